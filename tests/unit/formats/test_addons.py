"""Add-ons and the cloud's objects, from settings and files."""

import pytest

from plugins.plugin_utils.controller.addons import addon_files
from plugins.plugin_utils.formats import addon_images, kinds
from unit import builders

APP = """
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: shop, annotations: {since: 2024-01-01}}
spec:
  template:
    spec:
      containers:
        - {name: web, image: nginx, env: [{name: A, value: a}, {name: B, value: b}]}
        - {name: side, image: busybox}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop}}
"""


def load(version="1.34.3", **given):
    parts, findings = addon_files.load(builders.settings(**given), kinds.release(version))
    return parts, " ".join(each.text for each in findings)


def containers(*patches):
    parts, said = load(addons={"name": "shop", "manifest": APP, "patches": list(patches)})
    assert said == ""
    return parts["addon.shop"][1]["spec"]["template"]["spec"]["containers"]


def test_paths_name_themselves_and_keep_their_order(tmp_path):
    (tmp_path / "z one.yaml").write_text(APP)
    (tmp_path / "zeta.yml").write_bytes(b"\xef\xbb\xbf" + APP.replace("\n", "\r\n").encode())
    (tmp_path / "alpha").mkdir()
    (tmp_path / "alpha/a.yaml").write_text(APP)
    parts, _ = load(addons=f"{tmp_path}/zeta.yml, {tmp_path}/alpha/")
    assert list(parts) == ["addon.zeta", "addon.alpha"]
    assert parts["addon.zeta"] == parts["addon.alpha"]
    assert [each["kind"] for each in parts["addon.zeta"]] == ["Namespace", "Deployment"]
    assert parts["addon.zeta"][1]["metadata"]["annotations"] == {"since": "2024-01-01"}
    assert addon_images.of_containers(parts["addon.zeta"]) == [
        "docker.io/library/nginx:latest",
        "docker.io/library/busybox:latest",
    ]


def test_named_entries_merge_by_name_and_json_patches_follow():
    web = {"name": "web", "env": [{"name": "B", "value": "c"}]}
    merge = {
        "kind": "deployment",
        "spec": {"template": {"spec": {"containers": [web, {"name": "side", "$patch": "delete"}]}}},
    }
    replace = {"op": "replace", "path": "/spec/template/spec/containers/0/image", "value": "httpd"}
    assert containers(merge, {"kind": "Deployment", "name": "app", "patch": [replace]}) == [
        {"name": "web", "image": "httpd", "env": [{"name": "A", "value": "a"}, {"name": "B", "value": "c"}]}
    ]


@pytest.mark.parametrize(
    ("versions", "chosen"),
    [("", "123"), (">= 1.33", "23"), ("<=1.33", "12"), (">1.32, <v1.34", "2"), ("1.33", "2"), (["!=1.33.4"], "13")],
)
def test_add_ons_are_chosen_by_version(versions, chosen):
    addon = {"name": "a", "manifest": APP, "kubernetes": versions}
    picked = {
        key: load(version, addons=addon)[0] for key, version in zip("123", ("1.32.9", "1.33.4", "1.34.0"), strict=True)
    }
    assert "".join(key for key, parts in picked.items() if parts) == chosen


@pytest.mark.parametrize(
    ("addons", "words"),
    [
        ("absent.yaml", "holds absent, which cannot be read from"),
        ("https://example.com/a.yaml", "Download it beside the inventory"),
        ([{"name": "a", "manifest": APP}] * 2, "is there twice for 1.34.3"),
        ({"name": "a", "manifest": "kind: Pod\nspec: {}\n"}, "(number 1, a Pod) that lacks apiVersion"),
        (
            {"name": "a", "manifest": APP, "patches": {"kind": "Deployment", "metadata": {"name": "ap"}}},
            "matches no object",
        ),
        (
            {
                "name": "a",
                "manifest": APP,
                "patches": "{kind: Deployment, spec: {template: {spec: {containers: [{name: wb}]}}}}",
            },
            "no image in the container wb of the Deployment app",
        ),
    ],
)
def test_a_wrong_add_on_is_named(addons, words):
    assert words in load(addons=addons)[1]


def test_a_version_that_yaml_read_as_a_number_is_refused():
    assert "1.30 becomes 1.3" in builders.complaint(addons={"manifest": "a.yaml", "kubernetes": 1.3})


def test_the_cloud_s_secret_replaces_the_example_in_its_manifest():
    example = "{apiVersion: v1, kind: Secret, metadata: {name: vsphere-cloud-config}, stringData: {a: b}}\n---" + APP
    parts, _ = load(cloud_provider="vsphere", cloud_config="[Global]\r\n", cloud_manifest=example)
    assert [each["kind"] for each in parts["cloud"]] == ["Secret", "Namespace", "Deployment"]
    assert parts["cloud"][0]["data"] == {"vsphere.conf": "W0dsb2JhbF0K"}


def test_keys_and_times_stay_text_and_one_line_of_json_is_no_path():
    text = '{"apiVersion": v1, "kind": ConfigMap, "metadata": {"name": a}, "data": {404: gone, on: "x", start: 22:30}}'
    assert load(addons={"name": "a", "manifest": text})[0]["addon.a"][0]["data"] == {
        "404": "gone",
        "on": "x",
        "start": "22:30",
    }


def test_mounts_merge_by_their_path():
    def mounting(path):
        web = {"name": "web", "volumeMounts": [{"name": "files", "mountPath": path}]}
        return {"kind": "Deployment", "spec": {"template": {"spec": {"containers": [web]}}}}

    assert [each["mountPath"] for each in containers(mounting("/a"), mounting("/b"))[0]["volumeMounts"]] == ["/a", "/b"]


def test_no_message_quotes_a_secret():
    assert "hunter2" not in load(addons={"name": "a", "manifest": "kind: Secret\nword: !hunter2\n"})[1]
    assert "must be the text" in builders.complaint(cloud_config="files/cloud.conf")


def test_a_folder_with_a_kustomization_gives_what_that_lists(tmp_path):
    (tmp_path / "app/base").mkdir(parents=True)
    (tmp_path / "app/kustomization.yaml").write_text("{kind: Kustomization, resources: [base]}")
    (tmp_path / "app/base/kustomization.yaml").write_text("resources: [app.yaml]")
    (tmp_path / "app/base/app.yaml").write_text(APP)
    (tmp_path / "app/base/unlisted.yaml").write_text("kind: Pod")
    parts, said = load(addons=f"{tmp_path}/app")
    assert (said, [each["kind"] for each in parts["addon.app"]]) == ("", ["Namespace", "Deployment"])


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("kustomization.yaml", "{resources: [], patches: [a]}", "uses patches, where Slipway follows only `resources`"),
        ("kustomization.yaml", "resources: [https://example.com/a]", "lists an address"),
        ("kustomization.yaml", "resources: a.yaml", "has no list of paths"),
        ("kustomization.yaml", "resources: [.]", "lists itself"),
        ("values.yaml", "replicas: 2", "has a document (number 1) that lacks apiVersion"),
    ],
)
def test_the_file_at_fault_in_a_folder_is_named(tmp_path, name, text, words):
    (tmp_path / name).write_text(text)
    assert f"has {tmp_path / name}, which {words}" in load(addons={"name": "a", "manifest": str(tmp_path)})[1]
