"""A few random operations, each with a kill, a power cut or a partition at a random task, while a client writes.

SLIPWAY_SEEDS=7,8 runs other sequences. A seed fixes the operations and the faults, but not their exact moment.
"""

import os
import random

import pytest
from scenarios.harness import eventually
from scenarios.saved_labs import installed
from scenarios.writes import Writes

MASTERS = ["m1", "m2", "m3"]
FAULTS = ("kill", "power cut", "partition")
# All but the controller, which is the lab's gateway.
PARTITION = "iptables -I INPUT -i eth0 ! -s 10.77.0.1 -j DROP"


@pytest.fixture(scope="module")
def lab():
    return installed(3, 1)


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


def reconfigure(lab, chance):
    flags = {"snapshot-count": chance.randrange(10_000, 20_000)}
    lab.set(slipway_kubeadm_patches={"kind": "ClusterConfiguration", "etcd": {"local": {"extraArgs": flags}}})
    return {}


def lose_disk(lab, chance):
    lab.do("wipe", chance.choice(MASTERS))
    return {}


def renew(lab, chance):
    return {"playbook": "playbooks/renew_certs.yml"}


def defragment(lab, chance):
    return {"playbook": "playbooks/defrag.yml"}


def strike(lab, fault, host):
    lab.do("stop", host) if fault == "power cut" else lab.ssh(host, PARTITION)


def heal(lab, fault, host):
    if fault == "power cut":
        lab.do("start", host)
    elif fault == "partition":
        lab.ssh(host, PARTITION.replace("-I", "-D"))


@pytest.mark.parametrize("seed", [*map(int, os.environ.get("SLIPWAY_SEEDS", "1,2").split(","))])
def test_the_next_run_converges_and_no_acknowledged_write_is_lost(lab, writes, seed):
    chance = random.Random(seed)
    for operation, fault in zip(
        chance.sample([reconfigure, lose_disk, renew, defragment], 2), chance.sample(FAULTS, 2), strict=True
    ):
        request, host, struck = operation(lab, chance), chance.choice(MASTERS), []
        tasks = lab.play("--check", **request).output.partition("Show the plan")[2].count("TASK [")
        point = chance.randrange(1, max(2, tasks - 3))

        def is_time(said, point=point):
            return said.partition("Show the plan")[2].count("TASK [") >= point

        def watch(said, fault=fault, host=host, struck=struck):
            if is_time(said) and not struck:
                struck.append(strike(lab, fault, host))

        print(f"--- {operation.__name__}: {fault} of {host} at task {point} of {tasks}")
        if fault == "kill":
            lab.play(kill_when=is_time, **request)
        else:
            lab.play(fails=None, watch=watch, slipway_timeout=30, **request)
            assert struck
            heal(lab, fault, host)
        # While a master is still starting, a run is refused, with nothing changed.
        eventually(lambda request=request: lab.play("--check", fails=None, **request).status == 0, 180)
        lab.play(**request)
        assert lab.play("--check").changed == 0
        lab.assert_one_cluster(MASTERS, ["w1"])
        writes.check(operation.__name__, longest=600)
