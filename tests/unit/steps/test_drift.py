"""Hand edits to applied objects, on the real API server."""

import json
from types import SimpleNamespace

import pytest

from plugins.module_utils.cluster import kube
from plugins.module_utils.steps import stored
from plugins.module_utils.steps.addons import record
from plugins.plugin_utils.controller import kubeconfig_file
from unit import api_server

kubeconfig = api_server.api_server
POD = {"containers": [{"name": "web", "image": "web:1", "env": [{"name": "MODE", "value": "safe"}]}]}
TEMPLATE = {"metadata": {"labels": {"app": "web"}}, "spec": POD}
HOOK = {"name": "a.example.test", "admissionReviewVersions": ["v1"], "sideEffects": "None"}
HOOK |= {"clientConfig": {"service": {"name": "web", "namespace": "default"}, "caBundle": "Cg=="}}
SCHEMA = {"openAPIV3Schema": {"type": "object"}}
CRD = {"group": "example.test", "scope": "Cluster", "names": {"kind": "Boat", "plural": "boats"}}
CRD |= {"versions": [{"name": "v1", "served": True, "storage": True, "schema": SCHEMA}]}


def item(version, kind, name="web", **fields):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields}


OBJECTS = [
    item("v1", "ConfigMap", data={"a": "1", "b": "2"}),
    item("v1", "Secret", stringData={"password": "right-password"}),
    item(
        "apps/v1", "Deployment", spec={"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": TEMPLATE}
    ),
    item("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", webhooks=[HOOK]),
    item(
        "rbac.authorization.k8s.io/v1",
        "ClusterRole",
        aggregationRule={"clusterRoleSelectors": [{"matchLabels": {"a": "b"}}]},
        rules=[],
    ),
    item("apiextensions.k8s.io/v1", "CustomResourceDefinition", "boats.example.test", spec=CRD),
]


@pytest.fixture
def api(kubeconfig, monkeypatch):
    made = kube.Api(access=kubeconfig_file.access(str(kubeconfig)), patience=20)
    monkeypatch.setattr(kube, "Api", lambda **_: made)
    store()
    return made


def store(name="addon-web", inputs="first", upgrading=False):
    actions = []
    request = {"inputs": {name: inputs}, "objects": {name: OBJECTS if name == "addon-web" else []}}
    request |= {"upgrading": upgrading, "is_new_cluster": False, "stopped_kubelets": [], "forced": [], "timeout": 20}
    stored.converge(SimpleNamespace(did=lambda *words: actions.append(words)), request)
    return actions


def read(api):
    parts = record.parts(api)
    return {name: part["inputs"] for name, part in parts.items()}, stored.edited(api, parts)


def by_hand(kubeconfig, *words):
    done = api_server.kubectl(kubeconfig, *words)
    assert done.returncode == 0, done.stderr


def patch(kind, body, *flags):
    return "patch", kind, "web", "--patch", json.dumps(body), *flags


EDITS = {
    "a value": (patch("configmap", {"data": {"a": "by-hand"}}), "by-hand"),
    "a key removed": (patch("configmap", {"data": {"b": None}}), '"b": "2"'),
    "an image": (("set", "image", "deployment/web", "web=web:by-hand"), "web:by-hand"),
    "a variable": (("set", "env", "deployment/web", "MODE=by-hand"), "by-hand"),
    "the replicas": (("scale", "deployment/web", "--replicas=0"), '"replicas": 0'),
    "a secret": (patch("secret", {"stringData": {"password": "wrong-password"}}), ""),
    "a definition": (
        (
            "patch",
            "crd/boats.example.test",
            "--type=json",
            '-p=[{"op":"add","path":"/spec/versions/0/served","value":false}]',
        ),
        '"served": false',
    ),
    "a deletion": (("delete", "configmap/web"), ""),
}


@pytest.mark.parametrize("name", EDITS)
def test_an_edit_is_seen_shown_and_put_back(kubeconfig, api, name):
    words, shown = EDITS[name]
    by_hand(kubeconfig, *words)
    inputs, edited = read(api)
    assert (inputs["addon-web"], len(edited["addon-web"])) == ("first", 1)
    request = {"objects": {"addon-web": OBJECTS}, "paths": edited["addon-web"], "timeout": 20}
    compared = json.dumps(stored.compare(request))
    assert (shown in compared, "password" in compared) == (True, False)
    assert [store(), read(api)[1], store()] == [[("store", "addon-web")], {}, []]
    assert [each for each in stored.compare(request) if each["before"] != each["after"]] == []


NO_DRIFT = {
    "a label of the user's": ("label", "deployment/web", "team=shop"),
    "a restart": ("rollout", "restart", "deployment/web"),
    "an autoscaler": patch(
        "deployment",
        {"spec": {"replicas": 7}},
        "--subresource=scale",
        "--type=merge",
        "--field-manager=kube-controller-manager",
    ),
    "an injected CA": patch(
        "validatingwebhookconfiguration", {"webhooks": [{"name": HOOK["name"], "clientConfig": {"caBundle": "YQ=="}}]}
    ),
    "aggregated rules": patch("clusterrole", {"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
}


@pytest.mark.parametrize("name", NO_DRIFT)
def test_what_others_are_meant_to_set_is_no_drift(kubeconfig, api, name):
    by_hand(kubeconfig, *NO_DRIFT[name])
    assert (read(api)[1], store()) == ({}, [])


def test_a_record_of_the_first_release_is_applied_once_and_keeps_its_version(api):
    part = {"inputs": "3.30.0 old", "objects": ["/api/v1/namespaces/default/configmaps/web"], "content": "whole"}
    api.put_config_map(record.NAME, {"network": json.dumps(part)})
    assert (read(api)[0]["network"], list(read(api)[1])) == ("3.30.0 old", ["network"])
    assert store("network", "3.32.1 new") == []
    assert [store("network", "3.30.0 old"), store("network", "3.30.0 old")] == [[("store", "network")], []]
    assert store("network", "3.32.1 new", upgrading=True) == [("store", "network")]
