"""A kubeconfig on the controller to which its user has added."""

import pytest
import yaml

from plugins.plugin_utils.controller import kubeconfig_file
from plugins.plugin_utils.pki import certificates

OIDC = {"name": "oidc", "user": {"exec": {"command": "kubectl", "args": ["oidc-login"]}}}


CA = "-----BEGIN CERTIFICATE-----\nthe CA\n-----END CERTIFICATE-----\n"


def ours(key, ca=CA):
    return certificates.kubeconfig("shop", "https://192.0.2.11:6443", ca, "admin", {"client-key-data": key})


@pytest.fixture
def path(tmp_path):
    config = yaml.safe_load(ours("old"))
    config["users"].append(OIDC)
    config["contexts"][0]["context"]["namespace"] = "mine"
    config["contexts"].append({"name": "me", "context": {"cluster": "shop", "user": "oidc"}})
    config["clusters"][0]["cluster"]["proxy-url"] = "socks5://localhost:1080"
    (tmp_path / "config").write_text(yaml.safe_dump(config | {"current-context": "me"}))
    (tmp_path / "config").chmod(0o600)
    return tmp_path / "config"


def test_a_renewal_changes_only_slipway_s_own_credential(path):
    assert list(kubeconfig_file.check(str(path), CA)) == []
    assert kubeconfig_file.updated(str(path), ours("old")) is None
    renewed = kubeconfig_file.updated(str(path), ours("new"))
    assert yaml.safe_load(renewed.content) == yaml.safe_load(path.read_text().replace("data: old", "data: new"))


def test_a_file_with_nothing_added_is_written_as_it_is_issued(path):
    assert kubeconfig_file.updated(f"{path}.new", ours("new")).content == ours("new")
    assert not kubeconfig_file.is_only_slipways(path, CA)
    path.write_text(ours("old"))
    assert kubeconfig_file.updated(str(path), ours("new")).content == ours("new")
    assert kubeconfig_file.is_only_slipways(path, CA)


@pytest.mark.parametrize(
    "text", [ours("old", CA.replace("the", "another")), "notes", "clusters: [1]", "a: [", "clusters: [{name: a}]"]
)
def test_any_other_file_is_refused(path, text):
    path.write_text(text)
    [finding] = kubeconfig_file.check(str(path), CA)
    assert "is not a kubeconfig of this cluster alone" in finding.text


def test_a_user_s_file_never_carries_another_s_credential(path):
    [finding] = kubeconfig_file.check(str(path), CA, "slipway_user_file", "dev")
    assert "also logs in admin, oidc, which dev is not to get" in finding.text


def test_each_master_has_a_context_until_it_leaves(tmp_path):
    path = tmp_path / "admin.conf"
    content = certificates.kubeconfig("shop", "https://192.0.2.11:6443", "ca", "admin", {})

    def written(*masters):
        file = kubeconfig_file.updated(str(path), content, {name: f"https://{name}:6443" for name in masters})
        path.write_text(file.content)
        path.chmod(file.mode)
        return yaml.safe_load(file.content)

    config = written("m1", "m2", "m3")
    assert config["current-context"] == "admin@shop"
    assert config["contexts"][2] == {"name": "admin@shop/m2", "context": {"cluster": "shop/m2", "user": "admin"}}
    config["contexts"].append({"name": "mine", "context": {"cluster": "shop/m3", "user": "admin"}})
    path.write_text(yaml.safe_dump(config | {"current-context": "admin@shop/m2"}))
    config = written()
    assert [each["name"] for each in config["contexts"]] == ["admin@shop", "mine"]
    assert [each["name"] for each in config["clusters"]] == ["shop", "shop/m3"]
    assert config["current-context"] == "admin@shop"
    assert kubeconfig_file.updated(str(path), content) is None
