"""Which settings each network refuses, and what it needs of hosts."""

import pytest

from plugins.plugin_utils.cni import upstream_cni
from plugins.plugin_utils.planning.checks import network_checks
from unit import builders, networks

V6, BOTH = builders.IPV6_ONLY, builders.DUAL_STACK


def values(**tree):
    return {"cilium_values": tree}


@pytest.mark.parametrize(
    ("cni", "given", "start"),
    [
        *((cni, values(debug=1), "cilium_values means nothing") for cni in ("calico", "flannel", "routed", "none")),
        *((cni, {"kube_proxy_mode": "none"}, "kube_proxy_mode none leaves") for cni in ("calico", "flannel", "routed")),
        *((cni, {"cni_interface": "eth0"}, "cni_interface eth0 means nothing") for cni in ("routed", "none")),
        *((cni, {"cni_encapsulation": "ipip", **BOTH}, "cni_encapsulation ipip carries") for cni in networks.MANIFESTS),
        ("none", {"cni_mtu": 1400}, "cni_mtu 1400 means nothing"),
        ("none", {"cni_encapsulation": "none"}, "cni_encapsulation none means nothing"),
        ("routed", {"cni_encapsulation": "vxlan"}, "cni_encapsulation vxlan is not something"),
        ("routed", {"cni_mtu": 1279, **V6}, "cni_mtu 1279 is too small for IPv6"),
        ("calico", {"cni_interface": "2001:db8::1"}, "cni_interface 2001:db8::1 is IPv6, but"),
        ("calico", {"cni_interface": "127.0.0.1"}, "cni_interface 127.0.0.1 leads to no other host"),
        ("calico", {"cni_interface": "eth0,eth1"}, "cni_interface eth0,eth1 has a comma"),
        *(
            ("calico", {"cni_interface": text}, f"cni_interface {text} is neither")
            for text in ("192.0.2.0/24", "192.0.2.256", "2001:db8:::1", "interface=eth0")
        ),
        *(
            ("flannel", {"cni_interface": text}, f"cni_interface {text} is not a regular expression")
            for text in ("*eth", "eth(", "(?!lo).*", r"(e)\1")
        ),
        ("flannel", {"cni_interface": "2001:db8::1", **BOTH}, "cni_interface 2001:db8::1 is an IPv6 address"),
        ("cilium", {"cni_encapsulation": "ipip"}, "cni_encapsulation ipip is not something"),
        ("cilium", {"cni_interface": "192.0.2.1"}, "cni_interface 192.0.2.1 is more than"),
        ("cilium", {"cni_interface": "bond0|eth[01]"}, "cni_interface bond0|eth[01] is more than"),
        ("cilium", {"pod_cidr": "10.7.0.0/25"}, "pod_cidr 10.7.0.0/25 does not split"),
        ("cilium", values(ipam={"mode": "eni"}), "cilium_values sets ipam.mode to eni"),
        ("cilium", values(ipv6={"enabled": True}), "cilium_values sets ipv6.enabled to true, but slipway_pod_cidr"),
        ("cilium", values(ipv4=None), "cilium_values sets ipv4.enabled to null"),
        ("cilium", values(kubeProxyReplacement=True), "cilium_values sets kubeProxyReplacement to true"),
        ("cilium", values(k8sServiceHost="auto"), "cilium_values sets k8sServiceHost to auto"),
        ("cilium", values(MTU=9000) | {"cni_mtu": 1400}, "cilium_values sets MTU to 9000, but slipway_cni_mtu"),
        ("routed", {"cni_source": "/a.yaml"}, "means nothing to slipway_cni routed"),
    ],
)
def test_what_a_network_cannot_honour_is_refused(cni, given, start):
    [refusal] = networks.attempt(cni, **given)[1]
    assert refusal.removeprefix("slipway_").startswith(start)


@pytest.mark.parametrize(
    ("cni", "given"),
    [
        ("routed", {"cni_encapsulation": "none", "cni_mtu": 1280, **V6}),
        ("none", {"kube_proxy_mode": "none"}),
        ("calico", {"cni_interface": "^en[[:alnum:]]+$"}),
        ("flannel", {"cni_interface": "2001:db8::1", **V6}),
        ("cilium", values(kubeProxyReplacement="true", MTU=9000) | {"kube_proxy_mode": "none"}),
    ],
)
def test_what_it_can_honour_is_not(cni, given):
    assert list(upstream_cni.complaints(cni, builders.settings(**given), None)) == []


@pytest.mark.parametrize(
    ("cni", "given", "wanted"),
    [
        ("calico", {}, "4789/udp"),
        ("calico", {"cni_encapsulation": "ipip"}, "179/tcp 4"),
        ("calico", BOTH, "4789/udp"),
        ("calico", {"cni_encapsulation": "none"}, "179/tcp"),
        ("flannel", {}, "8472/udp"),
        ("flannel", {"cni_encapsulation": "ipip"}, "4"),
        ("flannel", {"cni_encapsulation": "none"}, ""),
        ("cilium", {}, "4240/tcp 8472/udp"),
        ("cilium", {"cni_encapsulation": "none"}, "4240/tcp"),
        ("cilium", values(tunnelProtocol="geneve", **networks.HUBBLE), "4240/tcp 6081/udp 4244/tcp"),
        (
            "cilium",
            values(tunnelPort=99, encryption={"enabled": True, "type": "wireguard"}),
            "4240/tcp 99/udp 51871/udp",
        ),
        ("routed", {}, ""),
    ],
)
def test_the_openings_follow_the_encapsulation(cni, given, wanted):
    assert upstream_cni.openings(cni, builders.settings(**given)) == tuple(wanted.split())


@pytest.mark.parametrize(
    ("release", "fit"),
    [
        ("5.10.0-33-amd64", True),
        ("6.1.0-28-arm64", True),
        ("10.0", True),
        ("4.18.0-553.16.1.el8_10.x86_64", True),
        ("4.18.0-513.5.1.el8_9.x86_64", False),
        ("4.18.0-1020-gcp", False),
        ("4.19.0-27-amd64", False),
        ("5.4.0-200-generic", False),
    ],
)
def test_cilium_checks_the_kernel_and_flannel_takes_any(release, fit):
    found = list(network_checks.kernel_complaints("cilium", release))
    assert [release in each for each in found] == ([] if fit else [True])
    assert list(network_checks.kernel_complaints("flannel", release)) == []
