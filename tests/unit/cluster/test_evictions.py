"""Which pods a drain and a rollout of kube-proxy end, on the real API server. With no kubelet, they linger."""

from types import SimpleNamespace

import pytest

from plugins.module_utils.cluster import drain, kube
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.steps import kube_proxy
from plugins.plugin_utils.controller import kubeconfig_file
from unit import api_server

kubeconfig = api_server.api_server
READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}


@pytest.fixture(scope="module")
def api(kubeconfig):
    client = kube.Api(access=kubeconfig_file.access(str(kubeconfig)), patience=20)
    client.create(f"{kube.SYSTEM}/serviceaccounts", {"metadata": {"name": "default"}})
    return client


def add_pod(api, name, node, **metadata):
    spec = {"nodeName": node, "containers": [{"name": "main", "image": "pause"}]}
    api.create(f"{kube.SYSTEM}/pods", {"metadata": {"name": name, **metadata}, "spec": spec})
    api.merge(f"{kube.SYSTEM}/pods/{name}/status", READY)


def ending(api, names):
    return [name for name in names if "deletionTimestamp" in api.get(f"{kube.SYSTEM}/pods/{name}")["metadata"]]


def test_a_slow_node_holds_up_only_the_workloads_that_it_shares_with_the_rest_of_its_batch(api):
    for node in ("w1", "w2", "w3"):
        api.create(kube.NODES, {"metadata": {"name": node}, **READY})
    pods = ["shop-w1", "shop-w2", "mail-w2", "mail-w3", "wiki-w3"]
    for name in pods:
        workload, node = name.split("-")
        owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": workload, "uid": workload, "controller": True}
        add_pod(api, name, node, ownerReferences=[owner])
    request = {"names": ["w1", "w2", "w3"], "later": [], "alive": [], "force": False, "drain_timeout": 0}
    with pytest.raises(HostError, match="for w1 to drain: kube-system/shop-w1 is still stopping"):
        drain.drain(SimpleNamespace(), api, request)
    assert ending(api, pods) == ["shop-w1", "mail-w2", "wiki-w3"]


def test_a_proxy_that_started_with_the_new_configuration_stays_and_must_prove_steady(api, monkeypatch):
    labels = {"k8s-app": "kube-proxy"}
    add_pod(api, "old", "p1", labels=labels)
    rollout = kube_proxy.Rollout(api, timeout=0)
    add_pod(api, "new", "p2", labels=labels)
    with pytest.raises(HostError, match="it is starting"):
        rollout.replace_pods(["p2"])
    monkeypatch.setattr(kube_proxy, "_STEADY_SECONDS", 0.001)
    rollout.replace_pods(["p2"])
    with pytest.raises(HostError, match="it is starting"):
        rollout.replace_pods(["p1"])
    assert ending(api, ["old", "new"]) == ["old"]
