"""What leaves an add-on, on the real API server."""

import json

import pytest

from plugins.module_utils.cluster import kube
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.shared.operations import addons
from plugins.module_utils.steps.addons import applying, pruning, record
from plugins.plugin_utils.controller import kubeconfig_file
from unit import api_server
from unit.steps.test_drift import by_hand, item

kubeconfig = api_server.api_server
MAPS = "/api/v1/namespaces/default/configmaps"


@pytest.fixture
def api(kubeconfig, monkeypatch):
    made = kube.Api(access=kubeconfig_file.access(str(kubeconfig)), patience=20)
    monkeypatch.setattr(kube, "Api", lambda **_: made)
    made.delete(f"{kube.SYSTEM}/configmaps/{record.NAME}")
    return made


def config(name, namespace="default", **fields):
    return item("v1", "ConfigMap", **fields) | {"metadata": {"name": name, "namespace": namespace}}


def settle(part, *objects):
    request = {"part": part, "release": "", "inputs": "x" if objects else addons.ABSENT, "objects": objects}
    applying.settle(None, request | {"waits": False, "signing": None, "timeout": 5})


def prune(*parts, is_confirmed=False):
    return pruning.prune(None, {"parts": parts, "is_confirmed": is_confirmed, "timeout": 5})


def test_another_version_of_its_api_is_the_same_object(api):
    spec = {"maxReplicas": 2, "scaleTargetRef": {"kind": "Deployment", "name": "web", "apiVersion": "apps/v1"}}
    for version in ("v1", "v2"):
        settle("addon.a", item(f"autoscaling/{version}", "HorizontalPodAutoscaler", spec=spec))
    prune("addon.a")
    assert api.get("/apis/autoscaling/v2/namespaces/default/horizontalpodautoscalers/web")


def test_what_a_failed_run_applied_is_still_pruned(api):
    with pytest.raises(HostError, match="refuses ConfigMap wrong"):
        settle("addon.a", config("first"), config("wrong", nonsense=1))
    assert applying.read({"part": "addon.a", "release": "", "timeout": 5})["inputs"] == ""
    settle("addon.a")
    assert (prune("addon.a"), api.get(f"{MAPS}/first"), record.parts(api)) == ({"addon.a": []}, None, {})


def test_a_confirmation_spares_what_is_not_the_add_ons_alone(kubeconfig, api):
    by_hand(kubeconfig, "create", "configmap", "kubeadms", "--from-literal=a=b", "--field-manager=kubeadm")
    spaces = [item("v1", "Namespace", name) for name in ("shared", "kube-public")]
    settle("addon.a", *spaces, config("kubeadms", data={"c": "d"}), config("both"))
    settle("addon.b", config("tenant", "shared"), config("both"))
    settle("addon.a")
    assert pruning.view(api, record.parts(api))["addon.a"]["leaving"] == []


def test_a_definition_waits_for_a_confirmation(api):
    names = {"kind": "Oar", "plural": "oars"}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": {"type": "object"}}}
    spec = {"group": "example.test", "scope": "Cluster", "names": names, "versions": [version]}
    settle("addon.a", item("apiextensions.k8s.io/v1", "CustomResourceDefinition", "oars.example.test", spec=spec))
    settle("addon.a")
    [path] = prune("addon.a")["addon.a"]
    assert (addons.label(path), bool(api.get(path))) == ("CustomResourceDefinition oars.example.test", True)
    assert (prune("addon.a", is_confirmed=True), api.get(path)) == ({"addon.a": []}, None)


def test_a_record_of_the_first_release_is_pruned_too(kubeconfig, api):
    by_hand(kubeconfig, "create", "configmap", "old")
    api.put_config_map(
        record.NAME, {"addon.a": json.dumps({"inputs": "1", "objects": [f"{MAPS}/old"], "content": "whole"})}
    )
    settle("addon.a", config("new"))
    prune("addon.a")
    assert [bool(api.get(f"{MAPS}/{name}")) for name in ("old", "new")] == [False, True]


def test_what_owns_a_claim_waits_for_a_confirmation(api):
    """An operator's object owns a workload, which owns the claim."""

    def owned_by(name):
        uid = api.get(f"{MAPS}/{name}")["metadata"]["uid"]
        return {"ownerReferences": [{"apiVersion": "v1", "kind": "ConfigMap", "name": name, "uid": uid}]}

    settle("addon.a", config("database"), config("plain"))
    api.create(MAPS, {"metadata": {"name": "replica", **owned_by("database")}})
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = {"metadata": {"name": "orders", **owned_by("replica")}, "spec": spec}
    api.create("/api/v1/namespaces/default/persistentvolumeclaims", claim)
    settle("addon.a")
    assert pruning.view(api, record.parts(api))["addon.a"]["guarded"] == [f"{MAPS}/database"]
    assert prune("addon.a") == {"addon.a": [f"{MAPS}/database"]}
    assert [bool(api.get(f"{MAPS}/{name}")) for name in ("database", "plain")] == [True, False]
    assert (prune("addon.a", is_confirmed=True), api.get(f"{MAPS}/database")) == ({"addon.a": []}, None)
