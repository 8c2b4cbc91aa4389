"""Calico's and Flannel's own manifests, edited for a cluster."""

import json
import subprocess

import pytest

from plugins.plugin_utils.artifacts import releases
from plugins.plugin_utils.controller import sourcing
from plugins.plugin_utils.formats import manifest
from unit import builders, networks
from unit.networks import MANIFESTS, config, containers, env

IMAGES = {
    "calico": tuple(f"quay.io/calico/{name}:v3.32.1" for name in ("cni", "node", "kube-controllers")),
    "flannel": ("ghcr.io/flannel-io/flannel-cni-plugin:v1.9.1-flannel3", "ghcr.io/flannel-io/flannel:v0.28.9"),
}
both = pytest.mark.parametrize("cni", MANIFESTS)


@pytest.fixture
def attempt(upstream, tmp_path):
    def of(cni, old="", new="", **given):
        text = (upstream / MANIFESTS[cni]).read_text()
        assert old in text
        (tmp_path / "cni.yaml").write_text(text.replace(old, new))
        return networks.attempt(cni, cni_source=str(tmp_path / "cni.yaml"), **given)

    return of


@pytest.fixture
def made(attempt):
    def of(cni, **given):
        artifacts, refusals = attempt(cni, **given)
        assert refusals == []
        return artifacts

    return of


def calico_env(artifacts, *names):
    return [env(artifacts, "calico-node").get(name) for name in names]


@pytest.mark.parametrize(
    ("mode", "ipip", "vxlan", "backend"),
    [("ipip", "Always", "Never", "bird"), (None, "Never", "Always", "vxlan"), ("none", "Never", "Never", "bird")],
)
def test_calico_runs_and_probes_bird_unless_it_has_vxlan(made, mode, ipip, vxlan, backend):
    artifacts = made("calico", cni_encapsulation=mode)
    assert calico_env(artifacts, "CALICO_IPV4POOL_IPIP", "CALICO_IPV4POOL_VXLAN") == [ipip, vxlan]
    assert config(artifacts)["calico_backend"] == backend
    for probe, word in (("livenessProbe", "live"), ("readinessProbe", "ready")):
        flags = containers(artifacts)["calico-node"][probe]["exec"]["command"][1:]
        assert flags == [f"-felix-{word}", *[f"-bird-{word}"] * (backend == "bird")]


@pytest.mark.parametrize(
    ("given", "assigned", "wanted"),
    [
        ({}, ("true", "false"), {"IP": "autodetect", "IP6": None, "FELIX_IPV6SUPPORT": "false"}),
        (
            builders.DUAL_STACK_IPV6_FIRST,
            ("true", "true"),
            {
                "CALICO_IPV4POOL_CIDR": "10.244.0.0/16",
                "CALICO_IPV6POOL_CIDR": "fd00:10::/56",
                "CALICO_IPV4POOL_IPIP": "Never",
                "CALICO_IPV6POOL_VXLAN": "Always",
                "CALICO_IPV6POOL_NAT_OUTGOING": "true",
                "IP6": "autodetect",
                "FELIX_IPV6SUPPORT": "true",
                "CALICO_ROUTER_ID": None,
            },
        ),
        (
            builders.IPV6_ONLY | {"cni_encapsulation": "none"},
            ("false", "true"),
            {"IP": "none", "CALICO_IPV4POOL_CIDR": "none", "CALICO_ROUTER_ID": "hash"},
        ),
        (
            builders.IPV6_ONLY | {"cni_mtu": 1400},
            ("false", "true"),
            {
                "CALICO_IPV4POOL_NODE_SELECTOR": "!all()",
                "CALICO_IPV4POOL_VXLAN": "Never",
                "CALICO_IPV6POOL_VXLAN": "Always",
                "FELIX_VXLANMTUV6": "1400",
            },
        ),
    ],
    ids=["IPv4", "both", "IPv6 with BGP", "IPv6 with VXLAN"],
)
def test_calico_serves_the_families_of_the_pod_range(made, given, assigned, wanted):
    artifacts = made("calico", **given)
    assert calico_env(artifacts, *wanted) == list(wanted.values())
    plugin = json.loads(config(artifacts)["cni_network_config"].replace("__CNI_MTU__", "1234"))["plugins"][0]
    assert (plugin["ipam"]["assign_ipv4"], plugin["ipam"]["assign_ipv6"], plugin["mtu"]) == (*assigned, 1234)
    assert config(artifacts)["veth_mtu"] == str(given.get("cni_mtu", 0))


@pytest.mark.parametrize(
    ("given", "sizes"),
    [
        (builders.DUAL_STACK, ["26", "122"]),
        ({"pod_cidr": "10.7.0.0/26,fd00:7::/122", "node_prefix": 28, "node_prefix_ipv6": 124}, ["28", "124"]),
        ({"pod_cidr": "10.7.0.0/27"}, ["27", None]),
    ],
)
def test_calicos_blocks_fit_a_small_range(made, given, sizes):
    assert calico_env(made("calico", **given), "CALICO_IPV4POOL_BLOCK_SIZE", "CALICO_IPV6POOL_BLOCK_SIZE") == sizes


@pytest.mark.parametrize(
    ("interface", "methods"),
    [
        (None, ["kubernetes-internal-ip"] * 2),
        ("^eth.*|en0$", ["interface=^eth.*|en0$"] * 2),
        ("eth$(NODENAME)$$", ["interface=eth$$(NODENAME)$$$"] * 2),
        ("192.0.2.1", ["can-reach=192.0.2.1", "kubernetes-internal-ip"]),
        ("[2001:DB8::1]", ["kubernetes-internal-ip", "can-reach=2001:db8::1"]),
    ],
)
def test_calico_finds_the_interface(made, interface, methods):
    artifacts = made("calico", cni_interface=interface, **builders.DUAL_STACK)
    assert calico_env(artifacts, "IP_AUTODETECTION_METHOD", "IP6_AUTODETECTION_METHOD") == methods


def test_only_calicos_pods_on_the_hosts_network_get_the_endpoint(attempt):
    old = "          env:\n            # Choose which controllers"
    artifacts, _ = attempt(
        "calico", old, "          envFrom: [configMapRef: {name: kubernetes-services-endpoint}]\n" + old
    )
    assert (config(artifacts)["KUBERNETES_SERVICE_HOST"], config(artifacts)["KUBERNETES_SERVICE_PORT"]) == (
        "127.0.0.1",
        "7443",
    )
    readers = [name for name, each in containers(artifacts).items() if each.get("envFrom")]
    assert readers == ["upgrade-ipam", "install-cni", "calico-node"]


def test_flannel_gets_the_endpoint_without_brackets(made):
    found = env(made("flannel", api_balancer="external", api_endpoint="[2001:db8::9]:8443"), "kube-flannel")
    assert (found["KUBERNETES_SERVICE_HOST"], found["KUBERNETES_SERVICE_PORT"]) == ("2001:db8::9", "8443")


@pytest.mark.parametrize(
    ("mode", "mtu", "backend", "bridge_mtu"),
    [
        (None, None, {"Type": "vxlan"}, None),
        ("vxlan", 1400, {"Type": "vxlan", "MTU": 1450}, None),
        ("ipip", 1400, {"Type": "ipip"}, 1400),
        ("none", 1400, {"Type": "host-gw"}, 1400),
    ],
)
def test_each_backend_of_flannel_gets_the_mtu(made, mode, mtu, backend, bridge_mtu):
    data = config(made("flannel", cni_encapsulation=mode, cni_mtu=mtu))
    assert json.loads(data["net-conf.json"])["Backend"] == backend
    assert json.loads(data["cni-conf.json"])["plugins"][0]["delegate"].get("mtu") == bridge_mtu


@pytest.mark.parametrize(
    ("pods", "wanted", "flags"),
    [
        ("10.77.0.0/16", ["10.77.0.0/16", None], ["--iface=$(NODE_IP)"]),
        ("fd00:7::/56", [None, "fd00:7::/56"], ["--iface-regex=^$(NODE_IP)$"]),
        ("10.77.0.0/16,fd00:7::/56", ["10.77.0.0/16", "fd00:7::/56"], []),
    ],
)
def test_flannel_serves_the_families_of_the_pod_range(made, pods, wanted, flags):
    artifacts = made("flannel", pod_cidr=pods)
    network, node = json.loads(config(artifacts)["net-conf.json"]), containers(artifacts)["kube-flannel"]
    assert [network.get("Network"), network.get("IPv6Network")] == wanted
    assert [network["EnableIPv4"], network["EnableIPv6"]] == list(map(bool, wanted))
    assert node["args"] == ["--ip-masq", "--kube-subnet-mgr", "--healthz-port=8081", *flags]
    assert {"name": "NODE_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.hostIP"}}} in node["env"]


@pytest.mark.parametrize(
    ("pods", "ips"),
    [("10.77.0.0/16,fd00:7::/56", "192.0.2.5,2001:db8::5"), ("fd00:7::/56,10.77.0.0/16", "2001:db8::5,192.0.2.5")],
)
def test_flannel_in_dual_stack_is_given_both_of_the_nodes_addresses(made, pods, ips):
    node = containers(made("flannel", pod_cidr=pods))["kube-flannel"]
    assert node["command"][-1] == "/opt/bin/flanneld"
    said = subprocess.check_output([*node["command"][:-1], "echo", "--ip-masq"], env={"NODE_IPS": ips}, text=True)
    assert said.split() == ["--ip-masq", "--iface=192.0.2.5", "--public-ipv6=2001:db8::5"]


@pytest.mark.parametrize(
    ("interface", "flag"),
    [("192.0.2.1", "--iface-can-reach=192.0.2.1"), ("en.*|$(POD_NAME)", "--iface-regex=en.*|$$(POD_NAME)")],
)
def test_flannel_finds_the_interface(made, interface, flag):
    assert containers(made("flannel", cni_interface=interface))["kube-flannel"]["args"][3:] == [flag]


@both
def test_a_change_to_the_config_map_alone_replaces_the_pods(made, cni):
    def pods(mtu):
        return [each["spec"]["template"] for each in made(cni, cni_mtu=mtu).network if each["kind"] == "DaemonSet"]

    assert pods(1400) == pods(1400) != pods(1300)


@both
def test_no_stock_range_or_registry_is_left(attempt, cni):
    # Calico's stock range is a comment, which people switch on.
    stock = '# - name: CALICO_IPV4POOL_CIDR\n            #   value: "192.168.0.0/16"' if cni == "calico" else ""
    artifacts, _ = attempt(
        cni, stock, stock.replace("# ", ""), pod_cidr="10.77.0.0/16", image_repository="r.example/k8s"
    )
    text = json.dumps(artifacts.network)
    assert [text.count(each) for each in ("10.77.0.0/16", "10.244.0.0", "192.168.0.0")] == [1, 0, 0]
    assert artifacts.network_images == IMAGES[cni]
    assert {each["image"] for each in containers(artifacts).values()} == {
        f"r.example/k8s/{image.partition('/')[2]}" for image in IMAGES[cni]
    }


def test_with_only_a_version_the_pinned_calico_is_fetched_and_only_its_nodes_configuration_changes(site, upstream):
    original = (upstream / MANIFESTS["calico"]).read_bytes()
    site.put(releases.artifact("calico", "3.32.1", "", {}).url, original)
    artifacts, findings = sourcing.find(site.settings(version="1.34.3"))
    assert (artifacts.cni, findings) == ("calico", [])
    stock = manifest.load(original)
    assert [each["metadata"]["name"] for each in artifacts.network if each not in stock] == [
        *("calico-config", "kubernetes-services-endpoint", "calico-node")
    ]


@pytest.mark.parametrize(
    ("cni", "old", "new", "start"),
    [
        ("calico", "- name: calico-node\n", "- name: node\n", "has 0 of the container calico-node"),
        ("calico", 'veth_mtu: "0"', 'mtu: "0"', "has 0 of the ConfigMap entry veth_mtu"),
        ("calico", "name: CALICO_IPV4POOL_IPIP", "name: IPIP", "has 0 of the variable CALICO_IPV4POOL_IPIP"),
        ("calico", "calico_backend: ", "backend: ", "has 0 of the ConfigMap entry calico_backend"),
        ("calico", '"type": "calico-ipam"', '"type": "host-local"', "has 0 of the CNI plugin calico-ipam"),
        ("calico", "name: kubernetes-services-endpoint", "name: api", "has 0 of the reference to kubernetes-"),
        ("flannel", '"Network":', '"Networks":', "is not laid out as Slipway expects"),
        ("flannel", "- name: install-cni\n", "- name: kube-flannel\n", "has 2 of the container kube-flannel"),
        ("flannel", "net-conf.json:", "network.json:", "has 0 of the ConfigMap entry net-conf.json"),
        ("flannel", '"Network":', "Network:", "is not laid out as Slipway expects"),
        ("flannel", " containers:", " workers:", "is not laid out as Slipway expects"),
        ("flannel", "kind: Namespace", "sort: Namespace", "is not a list of Kubernetes objects."),
        ("flannel", "kind: Namespace", "kind: [", "is not valid YAML"),
    ],
)
def test_a_manifest_of_another_shape_is_refused(attempt, cni, old, new, start):
    artifacts, [refusal] = attempt(cni, old, new)
    assert refusal.startswith(start)
    assert artifacts.network == ()


@pytest.mark.parametrize("cni", ["calico", "cilium"])
def test_a_source_that_is_missing_is_refused(tmp_path, cni):
    _, refusals = networks.attempt(cni, cni_source=str(tmp_path / "none"))
    assert refusals == ["cannot be read: No such file or directory."]
