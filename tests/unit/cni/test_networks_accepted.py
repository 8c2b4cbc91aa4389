"""The real API server takes each network's objects, under strict validation."""

import json
import re

import pytest

from plugins.module_utils.cluster import kube, manifests
from plugins.module_utils.shared.errors import HostError
from plugins.plugin_utils.controller import kubeconfig_file
from plugins.plugin_utils.node import routed
from unit import api_server, networks
from unit.api_server import apply

STOCK_RANGES = r"10\.244\.0\.0|192\.168\.0\.0/16|10\.0\.0\.0/8|fd00::/104"
FURTHER = {
    "calico": [{"cni_encapsulation": "ipip", "cni_interface": "192.0.2.1", "node_prefix": 28}],
    "flannel": [{"cni_encapsulation": "ipip", "cni_interface": "192.0.2.1", "cni_mtu": 1400}],
    "cilium": [{"kube_proxy_mode": "none"}, {"cilium_values": networks.HUBBLE}],
}


kubeconfig = api_server.api_server


@pytest.mark.parametrize("cni", FURTHER)
def test_each_variant_is_accepted_and_has_no_stock_range(kubeconfig, upstream, tmp_path, monkeypatch, cni):
    networks.put_helm_on_path(monkeypatch)
    source = networks.cilium_chart() if cni == "cilium" else upstream / networks.MANIFESTS[cni]
    variants = [{"pod_cidr": pods, **options} for pods in networks.RANGES for options in networks.OPTIONS]
    variants += [{"pod_cidr": networks.RANGES[0], **options} for options in FURTHER[cni]]
    distinct = {}
    for given in variants:
        artifacts, refusals = networks.attempt(cni, cni_source=str(source), cache_dir=str(tmp_path), **given)
        assert refusals == [], given
        # The help texts of Calico's CRDs have ranges as examples.
        text = json.dumps([each for each in artifacts.network if each["kind"] != "CustomResourceDefinition"])
        assert re.findall(STOCK_RANGES, text) == [], given
        assert all(pods in text for pods in given["pod_cidr"].split(",")), given
        distinct |= {json.dumps(each): each for each in artifacts.network}
    # A dry run leaves no namespace for the objects after it.
    if namespaces := [each for each in distinct.values() if each["kind"] == "Namespace"]:
        assert apply(kubeconfig, namespaces).returncode == 0
    done = apply(kubeconfig, distinct.values(), "--dry-run=server")
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("serverside-applied") == len(distinct)
    # And for real, the way that a master does.
    api = kube.Api(access=kubeconfig_file.access(str(kubeconfig)))
    applier = manifests.Applier(api, cni)
    applier.apply(artifacts.network, 20)
    assert all(map(applier.read, artifacts.network))


def test_routed_is_accepted_and_an_unknown_field_is_not(kubeconfig):
    objects = routed.objects()
    assert apply(kubeconfig, objects, "--dry-run=server").returncode == 0
    done = apply(kubeconfig, [objects[0] | {"rulez": []}], "--dry-run=server")
    assert done.returncode and "rulez" in done.stderr
    with pytest.raises(HostError, match=r"refuses ClusterRole slipway:routed.*rulez"):
        manifests.Applier(kube.Api(access=kubeconfig_file.access(str(kubeconfig))), "x").apply(
            [objects[0] | {"rulez": []}], 20
        )
