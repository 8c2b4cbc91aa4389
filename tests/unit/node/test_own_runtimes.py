"""The containerd and the CRI-O that Slipway installs, and the versions of any runtime."""

import base64
import json
import tomllib
from dataclasses import replace

import pytest
import tomli_w

from plugins.module_utils.shared import convergence, layout
from plugins.plugin_utils.artifacts import bundle, releases
from plugins.plugin_utils.base import toml_text
from plugins.plugin_utils.formats import kinds
from plugins.plugin_utils.node.runtimes import crio
from unit import builders
from unit.node.test_host_runtimes import CONTAINERD, CRIO, running


def offering(estate, name, version):
    files = [replace(each, version=version) if each.name == name else each for each in estate.artifacts.files]
    return estate.but(artifacts=replace(estate.artifacts, files=tuple(files)))


@pytest.mark.parametrize(("version", "newest"), [("2.1.9", 3), ("2.2.7", 3), ("2.3.4", 4)])
def test_containerd_reads_drop_ins_of_the_newest_format_that_it_knows(blank, version, newest):
    config = tomllib.loads(offering(blank, "containerd", version).written("w1")[layout.CONTAINERD_CONFIG])
    assert (config["version"], config["imports"]) == (newest, ["/etc/containerd/conf.d/*.toml"])


def test_the_format_follows_the_containerd_that_a_node_keeps(blank):
    kept = offering(offering(blank, "containerd", "2.1.9").applied(), "containerd", "2.3.4")
    assert kept.changes("w1") == []


@pytest.mark.parametrize("is_secret", [False, True])
def test_a_configuration_that_is_only_spelt_another_way_restarts_nothing(built, is_secret):
    held = built.states["w1"].files
    old = held[layout.CONTAINERD_CONFIG]["content"].replace(" = ", "=")
    known = {"content": None, "meaning": toml_text.meaning(old)} if is_secret else {"content": old}
    file = {"sha256": convergence.digest(old), "mode": 0o644, **known}
    estate = built.having("w1", files=held | {layout.CONTAINERD_CONFIG: file}, containerd_drop_ins=True)
    assert (list(estate.written("w1")), estate.restarts()) == ([layout.CONTAINERD_CONFIG], {})
    assert estate.setting(containerd_config={"oom_score": -9}).restarts()["w1"] == ["containerd.service"]


@pytest.mark.parametrize("drop_ins", [False, True])
def test_gaining_the_import_restarts_containerd_only_where_a_drop_in_waits(built, drop_ins):
    held = built.states["w1"].files
    old = tomli_w.dumps({"version": 3, "plugins": tomllib.loads(held[layout.CONTAINERD_CONFIG]["content"])["plugins"]})
    file = {"sha256": convergence.digest(old), "mode": 0o644, "content": old}
    estate = built.having("w1", files=held | {layout.CONTAINERD_CONFIG: file}, containerd_drop_ins=drop_ins)
    assert list(estate.written("w1")) == [layout.CONTAINERD_CONFIG]
    assert estate.restarts() == ({"w1": ["containerd.service"]} if drop_ins else {})


@pytest.mark.parametrize(
    ("kubernetes", "version", "outcome"),
    [
        ("1.31.4", "1.7.0", []),
        ("1.34.3", "1.7.28", []),
        ("1.34.3", "1.7.24", [False]),
        ("1.35.2", "2.0.7", [True]),
        ("1.35.2", "2.3.0", []),
        ("1.36.4", "1.7.30", [True]),
        ("1.37.0", "2.1.9", [True]),
        ("1.37.0", "2.2.0", []),
    ],
)
def test_containerd_is_held_against_its_makers_table(blank, kubernetes, version, outcome):
    estate = running(
        blank.but(artifacts=builders.artifacts(version=kubernetes)), "containerd", CONTAINERD | {"version": version}
    )
    assert [each.fatal for each in estate.attempt().findings if "its containerd is" in each.text] == outcome


def test_crio_must_be_of_kubernetes_minor(blank):
    wrong = "w1: its CRI-O is 1.33.5, and Kubernetes 1.34.3 needs CRI-O 1.34. Upgrade it."
    assert running(blank, "crio", CRIO | {"version": "1.33.5"}).problem() == wrong
    serving = running(blank, "crio", CRIO).applied()
    assert serving.having("w1", runtimes={"host-crio": CRIO | {"version": "1.33.5"}}).warnings() == [wrong]


def test_podmans_network_is_no_obstacle_to_crio(blank):
    podmans = {"cni_configs": ["87-podman-bridge.conflist"]}
    assert running(blank, "crio", CRIO).having("w1", **podmans).problems() == []
    assert "of another network" in blank.having("w1", **podmans).problem()


def test_cilium_needs_the_usual_plugin_folder(blank):
    problem = running(blank.but(artifacts=builders.artifacts(cni="cilium")), "containerd", CONTAINERD).problem()
    assert problem.startswith("w1: its containerd looks for CNI plugins in /usr/lib/cni, but cilium installs them in")


@pytest.fixture
def on_crio(blank):
    return blank.setting("w1", runtime="crio").having("w1", tools=blank.states["w1"].tools | {"podman": "/bin/podman"})


def test_crio_is_installed_in_containerds_place_and_converges(on_crio):
    programs = {
        host: [each.subject.split()[0] for each in plan.changes["programs"]]
        for host, plan in on_crio.plan().hosts.items()
    }
    assert programs["w1"] == ["kubeadm", "kubelet", "cni-plugins", "crictl", "cri-o"]
    assert "cri-o" not in programs["w2"]
    written = on_crio.written("w1")
    assert "unix:///var/run/crio/crio.sock" in written[layout.KUBEADM_CONFIG]
    assert "unix:///var/run/crio/crio.sock" in written[layout.CRICTL_CONFIG]
    assert not [path for path in written if "containerd" in path]
    assert on_crio.applied().plays() == {}


def test_crio_gets_mirrors_logins_and_proxies(on_crio):
    registries = {
        "docker.io": {"mirrors": ["https://m.example/hub", "http://plain.example:5000"]},
        "m.example": {"username": "me", "password": 'a"b'},
    }
    estate = on_crio.setting(registries=registries, https_proxy="proxy.example:3128")
    files = estate.files("w1")
    [hub, *_] = tomllib.loads(files["/etc/containers/registries.conf.d/90-slipway.conf"].content)["registry"]
    assert hub["mirror"] == [
        {"location": "m.example/hub", "insecure": False},
        {"location": "plain.example:5000", "insecure": True},
    ]
    logins = files[tomllib.loads(files[crio.CONFIG].content)["crio"]["image"]["global_auth_file"]]
    assert logins.secret
    assert base64.b64decode(json.loads(logins.content)["auths"]["m.example"]["auth"]) == b'me:a"b'
    assert "EnvironmentFile=/etc/slipway/proxy.env" in files["/etc/systemd/system/crio.service"].content
    assert estate.warnings() == []


def test_a_bundle_must_hold_the_crio_that_a_host_wants(on_crio):
    artifacts = replace(on_crio.artifacts, files=tuple(x for x in on_crio.artifacts.files if x.name != "cri-o"))
    assert "w1: slipway_bundle lacks cri-o for amd64" in on_crio.but(artifacts=artifacts).problem()
    assert list(bundle.gaps(artifacts, builders.settings(), {"crio"})) == ["lacks cri-o for amd64."]
    assert list(bundle.gaps(artifacts, builders.settings())) == []


@pytest.mark.parametrize(("kubernetes", "wanted"), [("1.34.3", "1.34.11"), ("1.37.1", "1.37.0")])
def test_crio_follows_kubernetes_minor(kubernetes, wanted):
    pins = "cri-o/1.34.9 cri-o/1.34.11 cri-o/1.35.0 crictl/1.35.0 runc/1.9.0 containerd/2.3.4 cni-plugins/1.9.1"
    table = {f"{pin}/amd64": "a" * 64 for pin in pins.split()}
    found = releases.files_for(kinds.release(kubernetes), "none", builders.settings(), table)
    assert {each.version for each in found if each.name == "cri-o"} == {wanted}
