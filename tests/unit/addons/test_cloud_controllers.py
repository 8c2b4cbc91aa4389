"""Manifests that are laid out like each provider's own, with slipway_cloud_config."""

import base64
import copy
import json
import posixpath

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.controller import bundle_builder
from plugins.plugin_utils.controller.addons import addon_files, loading
from plugins.plugin_utils.formats import kinds, manifest
from unit import builders

CONFIG = "password: hunter2\n"
OLD_ROLE = "node-role.kubernetes.io/master"


def item(kind, name, namespace="kube-system", **rest):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": namespace}, **rest}


def controller(provider, *args, volume=None, namespace="kube-system", env=(), **pod):
    container = {"name": "c", "image": "ccm", "args": [f"--cloud-provider={provider}", *args], "env": list(env)}
    if volume:
        container["volumeMounts"] = [{"name": "config", "mountPath": "/etc/cloud"}]
        pod["volumes"] = [{"name": "config", **volume}]
    return item("DaemonSet", "ccm", namespace, spec={"template": {"spec": {"containers": [container], **pod}}})


NODE_MANAGER = item("Pod", "n", spec={"containers": [{"name": "n", "image": "azure-cloud-node-manager"}]})
STOCK = {
    "aws": [controller("aws")],
    "openstack": [
        controller(
            "openstack",
            "--cloud-config=$(FILE)",
            env=[{"name": "FILE", "value": "/etc/cloud/cloud.conf"}],
            volume={"secret": {"secretName": "cloud-config"}},
        )
    ],
    "vsphere": [
        controller("vsphere", "--cloud-config=/etc/cloud/v.conf", volume={"configMap": {"name": "example"}}),
        item("ConfigMap", "example", data={"v.conf": "vcenter: {your-vcenter-name-here: {}}"}),
        item("Secret", "logins", stringData={"a.password": "<ENTER_YOUR_VCENTER_PASSWORD>"}),
    ],
    "azure": [
        controller(
            "azure",
            *("--cloud-config=/etc/cloud/azure.json", "--controllers=*,-cloud-node"),
            *("--allocate-node-cidrs=true", "--cluster-cidr=10.244.0.0/16"),
            volume={"secret": {"secretName": "example"}},
            nodeSelector={OLD_ROLE: ""},
            tolerations=[{"key": OLD_ROLE, "effect": "NoSchedule"}],
        ),
        item("Secret", "example", stringData={"azure.json": '{"subscriptionId": "<subscription-id>"}'}),
        NODE_MANAGER,
    ],
}


def text_of(objects):
    return "\n---\n".join(map(json.dumps, objects))


def load(provider, objects, **given):
    usual = {"cloud_provider": provider, "cloud_config": CONFIG, "cloud_manifest": text_of(objects)}
    parts, findings = addon_files.load(builders.settings(**usual | given), kinds.release("1.34.3"))
    return parts["cloud"], [(each.fatal, each.text) for each in findings]


def pod_of(objects):
    return next(each for each in objects if each["kind"] == "DaemonSet")["spec"]["template"]["spec"]


def flags(objects):
    return dict(word.split("=", 1) for word in pod_of(objects)["containers"][0]["args"] if "=" in word)


def seen_files(objects):
    """What the kubelet would put in the controller's container."""
    pod, files = pod_of(objects), {}
    stored = {(each["kind"], each["metadata"]["name"]): each.get("data") for each in objects}
    for mount in pod["containers"][0]["volumeMounts"]:
        [volume] = [each for each in pod["volumes"] if each["name"] == mount["name"]]
        if source := volume.get("secret"):
            data = {
                key: base64.b64decode(text).decode() for key, text in stored["Secret", source["secretName"]].items()
            }
        else:
            data = stored["ConfigMap", source["name"]] if (source := volume.get("configMap")) else {}
        for each in (source or {}).get("items") or [{"key": key, "path": key} for key in data]:
            files[posixpath.join(mount["mountPath"], each["path"])] = data[each["key"]]
    return files


@pytest.mark.parametrize(
    ("provider", "secret"),
    {
        "aws": "cloud-config",
        "openstack": "cloud-config",
        "vsphere": "vsphere-cloud-config",
        "azure": "azure-cloud-provider",
    }.items(),
)
def test_each_controller_reads_the_users_configuration_and_no_example_is_applied(provider, secret):
    objects, findings = load(provider, STOCK[provider])
    path = flags(objects)["--cloud-config"].replace("$(FILE)", "/etc/cloud/cloud.conf")
    assert (findings, seen_files(objects)[path]) == ([], CONFIG)
    assert [each["metadata"]["name"] for each in objects if each["kind"] in ("Secret", "ConfigMap")] == [secret]


@pytest.mark.parametrize(
    ("provider", "given"),
    [
        ("openstack", STOCK["openstack"][0]),
        ("azure", controller("azure", "--cloud-config=", "--cloud-config-secret-name=azure-cloud-provider")),
        ("external", controller("external")),
        *((name, load(name, STOCK[name])[0][1]) for name in ("aws", "vsphere")),
    ],
)
def test_a_controller_that_already_fits_only_restarts_with_its_configuration(provider, given):
    [fitted], expected = load(provider, [given])[0][1:], copy.deepcopy(given)
    manifest.restart_with(expected, CONFIG)
    assert fitted == expected
    manifest.restart_with(expected, "password: another\n")
    assert fitted != expected


@pytest.mark.parametrize("volume", [{"configMap": {"name": "own"}}, {"hostPath": {"path": "/etc/cloud"}}])
def test_a_volume_with_other_files_stays(volume):
    own = item("ConfigMap", "own", data={"v.conf": "old", "ca.crt": "a CA"})
    objects, _ = load("vsphere", [controller("vsphere", "--cloud-config", "/etc/cloud/v.conf", volume=volume), own])
    assert seen_files(objects)[flags(objects)["--cloud-config"]] == CONFIG
    assert pod_of(objects)["volumes"][0] == {"name": "config", **volume}


def test_logins_that_were_patched_in_stay():
    patch = {"kind": "Secret", "stringData": {"b.password": "mine"}}
    objects, _ = load("vsphere", [], cloud_manifest={"manifest": text_of(STOCK["vsphere"]), "patches": [patch]})
    assert objects[-1]["stringData"] == {"b.password": "mine"}


def test_azures_controller_can_run_on_a_new_master_and_takes_the_clusters_pod_range():
    objects, _ = load("azure", STOCK["azure"], pod_cidr="10.7.0.0/16")
    pod = pod_of(objects)
    assert pod["nodeSelector"] == {layout.CONTROL_PLANE_ROLE: ""}
    assert {layout.CONTROL_PLANE_ROLE, layout.UNINITIALISED} <= {each["key"] for each in pod["tolerations"]}
    assert [flags(objects)[name] for name in ("--cluster-cidr", "--allocate-node-cidrs")] == ["10.7.0.0/16", "false"]


def test_azure_needs_its_node_manager():
    alone = copy.deepcopy(STOCK["azure"][:2])
    [(fatal, text)] = load("azure", alone)[1]
    assert (fatal, "slipway_cloud_manifest leaves the nodes to a cloud-node-manager" in text) == (True, True)
    assert load("azure", alone, addons={"name": "n", "manifest": text_of([NODE_MANAGER])})[1] == []
    del pod_of(alone)["nodeSelector"]
    assert load("azure", alone)[1] == [(False, text)]


@pytest.mark.parametrize("provider", ["vsphere", "azure"])
def test_an_example_configuration_is_refused_but_for_a_bundle(provider):
    [(fatal, text)] = load(provider, STOCK[provider], cloud_config=None)[1]
    assert (fatal, text.endswith(" example. Give yours in slipway_cloud_config.")) == (True, True)
    settings = builders.settings(version="1.34.3", cloud_provider=provider, cloud_manifest=text_of(STOCK[provider]))
    artifacts, _ = loading.with_addons(builders.artifacts(), builders.alone(settings), for_bundle=True)
    assert "docker.io/library/ccm:latest" in bundle_builder.with_addon_images(settings, artifacts).extra_images


def test_a_controller_in_another_namespace_gets_a_warning():
    [(fatal, text)] = load("aws", [controller("aws", namespace="cloud")])[1]
    assert (fatal, "runs its controller in cloud, where it cannot read slipway_cloud_config" in text) == (False, True)


def test_a_malformed_workload_is_refused():
    [(fatal, text)] = load("aws", [item("DaemonSet", "ccm", spec={})])[1]
    assert (fatal, "is not laid out as Kubernetes expects" in text) == (True, True)
