"""The wait for CoreDNS, on the real API server."""

import pytest

from plugins.module_utils.cluster import kube
from plugins.module_utils.shared.errors import NotYet
from plugins.module_utils.steps import dns
from plugins.plugin_utils.controller import kubeconfig_file
from unit import api_server

kubeconfig = api_server.api_server
LABELS = {"k8s-app": "kube-dns"}
SPEC = {"containers": [{"name": "coredns", "image": "coredns"}]}


@pytest.fixture(scope="module")
def api(kubeconfig):
    client = kube.Api(access=kubeconfig_file.access(str(kubeconfig)), patience=20)
    client.create(f"{kube.SYSTEM}/serviceaccounts", {"metadata": {"name": "default"}})
    spec = {"selector": {"matchLabels": LABELS}, "template": {"metadata": {"labels": LABELS}, "spec": SPEC}}
    client.create(f"{kube.SYSTEM_APPS}/deployments", {"metadata": {"name": "coredns"}, "spec": spec})
    for phase in ("Pending", "Running"):
        client.create(f"{kube.SYSTEM}/pods", {"metadata": {"name": phase.lower(), "labels": LABELS}, "spec": SPEC})
        client.merge(f"{kube.SYSTEM}/pods/{phase.lower()}/status", {"status": {"phase": phase}})
    return client


def test_a_running_pod_is_probed_early_only_in_a_run_that_has_changed_coredns(api):
    for has_changed, expected in ((False, []), (True, ["running"])):
        with pytest.raises(NotYet):
            dns._check_pods(api, all_of_them=has_changed)
        pods = api.system_pods("kube-dns")
        assert [pod["metadata"]["name"] for pod in pods if pod["metadata"].get("annotations")] == expected
