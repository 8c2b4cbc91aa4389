"""kube-proxy leaves its IPVS mode, in a guest whose kernel has IPVS.

The lab's image of kube-proxy has no modprobe, so kube-proxy leaves all the cleaning to Slipway.
"""

import pytest
from scenarios.harness import ROOT, Lab, eventually

LEFTOVERS = "ipvsadm --save; ip -brief link | grep kube-ipvs; ipset list -name; iptables-save | grep KUBE-IPVS"


@pytest.fixture(scope="module")
def lab():
    made = Lab(1, 0, "1.34.3", "--vm")
    made.include(ROOT / "tests/lab/emulation.yml")
    made.set(slipway_timeout=900)
    made.offer_packages("m1", "ipvsadm")
    made.ssh("m1", "apt-get update -qq && apt-get install -qy --no-install-recommends ipvsadm")
    return made


@pytest.mark.parametrize("mode", ["nftables", "iptables"])
def test_nothing_of_ipvs_is_left(lab, mode):
    lab.play(slipway_kube_proxy_mode="ipvs")
    lab.kubectl(f"-n kube-system expose deployment coredns --name={mode} --port=9153 --type=NodePort")
    port = lab.get(f"-n kube-system service {mode}")["spec"]["ports"][0]["nodePort"]
    eventually(lambda: f"10.77.0.11:{port}" in lab.ssh("m1", "ipvsadm --save --numeric"))
    assert "10.96.0.10" in lab.ssh("m1", "ip address show dev kube-ipvs0")

    run = lab.predicted(slipway_kube_proxy_mode=mode)
    assert "remove kube-proxy's IPVS rules" in run.of("m1")
    assert "DNS answers" in run.text
    assert lab.ssh("m1", LEFTOVERS, check=False) == ""
    assert lab.answers("controller", "m1", port)
    assert lab.play("--check", slipway_kube_proxy_mode=mode).changed == 0
