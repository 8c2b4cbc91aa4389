"""A cluster whose address the real kube-vip floats is adopted, and gains a master. The tests run in order."""

import subprocess

import pytest
import yaml
from scenarios import adopted, foreign
from scenarios.harness import Lab, eventually
from scenarios.writes import OutsideWrites
from slipway_lab import archives, brought

MASTERS = ["m1", "m2", "m3"]
ADDRESS = "10.77.0.250"
IMAGE = "lab.test/kube-vip:1"
MANIFEST = "/etc/kubernetes/manifests/kube-vip.yaml"

pytestmark = pytest.mark.skipif(not brought.find("kube-vip"), reason=f"{brought.VARIABLE} has no kube-vip")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("kube-vip")


def manifest(kubeconfig):
    """As kube-vip's own guide has it made."""
    options = ["--interface=eth0", f"--address={ADDRESS}", "--controlplane", "--arp", "--leaderElection"]
    command = [brought.find("kube-vip"), "manifest", "pod", *options, f"--k8sConfigPath=/etc/kubernetes/{kubeconfig}"]
    pod = yaml.safe_load(subprocess.check_output(command, text=True))
    pod["spec"]["containers"][0]["image"] = IMAGE
    return yaml.safe_dump(pod)


@pytest.fixture(scope="module")
def lab(folder):
    made = Lab(3, 1)
    archives.write_image(folder / "image", IMAGE, {"kube-vip": brought.find("kube-vip")}, {"Entrypoint": ["/kube-vip"]})

    def before_init():
        for master in MASTERS:
            made.ssh(master, "ctr -n k8s.io images import --local -", (folder / "image").read_bytes())
        made.put("m1", MANIFEST, manifest("super-admin.conf"))

    foreign.build(made, MASTERS, ["w1"], {"controlPlaneEndpoint": f"{ADDRESS}:6443"}, before_init=before_init)
    for master in MASTERS[1:]:
        made.put(master, MANIFEST, manifest("admin.conf"))
    eventually(lambda: all(made.ssh(master, "pidof kube-vip") for master in MASTERS))
    return made


@pytest.fixture(scope="module")
def writes(lab):
    return OutsideWrites(lab, ADDRESS)


def test_adopt_finds_the_address(lab, writes, folder):
    assert f"site.yml takes {ADDRESS} over from kube-vip" in adopted.read(lab, [*MASTERS, "w1"], folder).text
    settings = yaml.safe_load((folder / "adopted.yml").read_text())
    assert (settings["slipway_api_balancer"], settings["slipway_floating_address"]) == ("haproxy", ADDRESS)
    lab.predicted(playbook=adopted.ADOPT, slipway_confirm="kubernetes")
    lab.include(folder / "adopted.yml")
    writes.check("the adoption", longest=2)


def test_the_address_is_taken_over(lab, writes):
    servers = adopted.running(lab, MASTERS, "kube-apiserver|kubelet")
    lab.predicted()
    writes.check("the takeover from kube-vip", longest=10)
    assert [lab.ssh(master, f"pidof kube-vip; ls {MANIFEST}", check=False) for master in MASTERS] == [""] * 3
    assert len(lab.holders(ADDRESS, MASTERS)) == 1
    assert adopted.running(lab, MASTERS, "kube-apiserver|kubelet") == servers
    assert lab.play().changed == 0


def test_the_address_stays_while_the_nodes_need_it(lab):
    refused = lab.play(fails=True, slipway_floating_address="10.77.0.251")
    assert f"the nodes still reach the API at {ADDRESS}:6443" in refused.text


def test_a_new_master_can_hold_it(lab, writes):
    lab.do("add", "m4")
    foreign.give_network(lab, "m4")
    lab.predicted()
    lab.assert_one_cluster([*MASTERS, "m4"], ["w1"])
    assert lab.play().changed == 0
    writes.check("a new master", longest=10)
    for master in MASTERS:
        lab.ssh(master, "systemctl stop slipway-api-address")
    eventually(lambda: lab.holders(ADDRESS, [*MASTERS, "m4"]) == ["m4"], 10)
    writes.check("its turn with the address", longest=10)
