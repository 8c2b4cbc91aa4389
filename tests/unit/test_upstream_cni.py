"""Calico's and Flannel's own manifests, edited for a cluster."""

import json

import pytest

from plugins.plugin_utils import problems, releases, upstream_cni
from plugins.plugin_utils.controller import sourcing

from . import builders

NAMES = {"calico": "calico-v3.32.1.yaml", "flannel": "kube-flannel-v0.28.9.yml"}
IMAGES = {
    "calico": tuple(f"quay.io/calico/{name}:v3.32.1" for name in ("cni", "node", "kube-controllers")),
    "flannel": ("ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3", "ghcr.io/flannel-io/flannel:v0.28.9"),
}
both = pytest.mark.parametrize("cni", NAMES)


@pytest.fixture
def attempt(upstream, tmp_path):
    def of(cni, old="", new="", **given):
        text = (upstream / NAMES[cni]).read_text()
        assert old in text
        (tmp_path / "cni.yaml").write_text(text.replace(old, new))
        settings = builders.settings(cni_source=str(tmp_path / "cni.yaml"), **given)
        supply, findings = sourcing.with_network(builders.supply(cni=cni), settings)
        label = f"slipway_cni_source {settings.cni_source} "
        return supply, [each.removeprefix(label) for each in problems.sentences(findings, fatal=True)]

    return of


def containers(supply):
    pods = [each["spec"]["template"]["spec"] for each in supply.network if "template" in each.get("spec", ())]
    return {each["name"]: each for pod in pods for each in (*pod.get("initContainers", ()), *pod["containers"])}


def config(supply):
    [data] = (each["data"] for each in supply.network if each["kind"] == "ConfigMap")
    return data


@pytest.mark.parametrize(("mtu", "wanted"), [(None, "0"), (1400, "1400")])
def test_calico_gets_the_pod_range_the_nodes_address_and_the_mtu(attempt, mtu, wanted):
    supply, refusals = attempt("calico", pod_cidr="10.77.0.0/16", cni_mtu=mtu)
    env = containers(supply)["calico-node"]["env"]
    assert [each for each in env if each["name"] in ("CALICO_IPV4POOL_CIDR", "IP_AUTODETECTION_METHOD")] == [
        {"name": "CALICO_IPV4POOL_CIDR", "value": "10.77.0.0/16"},
        {"name": "IP_AUTODETECTION_METHOD", "value": "kubernetes-internal-ip"},
    ]
    assert (config(supply)["veth_mtu"], refusals) == (wanted, [])


@pytest.mark.parametrize(("mtu", "backend"), [(None, {"Type": "vxlan"}), (1400, {"Type": "vxlan", "MTU": 1450})])
def test_flannel_gets_the_pod_range_the_nodes_address_and_the_mtu(attempt, mtu, backend):
    supply, refusals = attempt("flannel", pod_cidr="10.77.0.0/16", cni_mtu=mtu)
    network, node = json.loads(config(supply)["net-conf.json"]), containers(supply)["kube-flannel"]
    assert (network["Network"], network["Backend"], refusals) == ("10.77.0.0/16", backend, [])
    assert node["args"] == ["--ip-masq", "--kube-subnet-mgr", "--healthz-port=8081", "--iface=$(NODE_IP)"]
    assert node["env"][-1] == {"name": "NODE_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}}


@both
def test_no_stock_range_or_registry_is_left(attempt, cni):
    # Calico's stock range is a comment, which people switch on.
    stock = '# - name: CALICO_IPV4POOL_CIDR\n            #   value: "192.168.0.0/16"' if cni == "calico" else ""
    supply, _ = attempt(cni, stock, stock.replace("# ", ""), pod_cidr="10.77.0.0/16", image_repository="r.example/k8s")
    text = json.dumps(supply.network)
    assert [text.count(each) for each in ("10.77.0.0/16", "10.244.0.0", "192.168.0.0")] == [1, 0, 0]
    assert supply.network_images == IMAGES[cni]
    assert {each["image"] for each in containers(supply).values()} == {
        f"r.example/k8s/{image.partition('/')[2]}" for image in IMAGES[cni]
    }


def test_with_only_a_version_the_pinned_calico_is_fetched_and_only_its_workloads_change(site, upstream):
    original = (upstream / NAMES["calico"]).read_bytes()
    site.put(releases.artifact("calico", "3.32.1", "", {}).url, original)
    supply, findings = sourcing.find(site.settings(version="1.34.3"))
    assert (supply.cni, findings) == ("calico", [])
    pairs = zip(supply.network, upstream_cni.load(original), strict=True)
    assert [(new["kind"], new["metadata"]["name"]) for new, old in pairs if new != old] == [
        ("DaemonSet", "calico-node")
    ]


@pytest.mark.parametrize(
    ("cni", "old", "new", "start"),
    [
        ("calico", "- name: calico-node\n", "- name: node\n", "has 0 of the container calico-node"),
        ("calico", 'veth_mtu: "0"', 'mtu: "0"', "has 0 of the ConfigMap entry veth_mtu"),
        ("flannel", "- name: install-cni\n", "- name: kube-flannel\n", "has 2 of the container kube-flannel"),
        ("flannel", "net-conf.json:", "network.json:", "has 0 of the ConfigMap entry net-conf.json"),
        ("flannel", '"Network":', "Network:", "is not laid out as Slipway expects"),
        ("flannel", " containers:", " workers:", "is not laid out as Slipway expects"),
        ("flannel", "kind: Namespace", "sort: Namespace", "is not a list of Kubernetes objects."),
        ("flannel", "kind: Namespace", "kind: [", "is not valid YAML."),
    ],
)
def test_a_manifest_of_another_shape_is_refused(attempt, cni, old, new, start):
    supply, [refusal] = attempt(cni, old, new)
    assert refusal.startswith(start)
    assert supply.network == ()


@both
@pytest.mark.parametrize("ranges", [builders.IPV6_ONLY, builders.DUAL_STACK], ids=["IPv6", "both"])
def test_ipv6_is_refused(attempt, cni, ranges):
    assert attempt(cni, **ranges)[1] == [
        f"slipway_cni {cni} takes only an IPv4 slipway_pod_cidr in this release. Choose routed, or none with a network"
        " of your own."
    ]


@pytest.mark.parametrize(
    ("cni", "end"), [("calico", "cannot be read: No such file or directory."), ("routed", "manifest. Remove it.")]
)
def test_a_source_that_is_missing_or_of_no_use_is_refused(tmp_path, cni, end):
    settings = builders.settings(cni_source=str(tmp_path / "none.yaml"))
    [finding] = sourcing.with_network(builders.supply(cni=cni), settings)[1]
    assert finding.text.endswith(end)
