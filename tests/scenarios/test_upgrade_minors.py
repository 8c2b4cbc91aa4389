"""3 + 2 from 1.31 to 1.34, with a client writing and a Service being asked: in one run, and killed at each stage."""

import re

import pytest
from scenarios import shop
from scenarios.cuts import after
from scenarios.harness import Lab
from scenarios.writes import Writes
from slipway_lab import bundle

UPGRADE = "playbooks/upgrade.yml"
MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
RECONFIGURED = "TASK [Reconfigure the components"
IN_FIRST_WORKERS_TURN = after(*["TASK [Drain]"] * 4, RECONFIGURED)


def in_play(title, *texts):
    """Several titles may share a play."""

    def has_come(said):
        play = re.search(rf"PLAY \[.*{title}", said)
        return bool(play) and after(*texts)(said[play.end() :])

    return has_come


# Each is met by the run after the one that was killed at the stage before.
STAGES = (
    after("TASK [Add the images"),
    in_play("control planes to 1.32.3", RECONFIGURED, RECONFIGURED),
    in_play("control planes to 1.33.4", RECONFIGURED, RECONFIGURED, RECONFIGURED),
    in_play("control planes, one", RECONFIGURED, RECONFIGURED),
    after("TASK [Store the configuration"),
    after("TASK [Drain]", RECONFIGURED),
    IN_FIRST_WORKERS_TURN,
)


@pytest.fixture
def lab():
    made = Lab(3, 2, "1.31.4")
    made.play()
    shop.deploy(made)
    made.set(**made.of_version("1.34.3"))
    made.set(slipway_upgrade_via=[str(bundle.ensure(version)) for version in ("1.32.3", "1.33.4")])
    return made


def assert_upgraded(lab):
    lab.assert_one_cluster(MASTERS, WORKERS)
    nodes = lab.get("nodes")["items"]
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in nodes} == {"v1.34.3"}
    assert {taint["effect"] for node in nodes for taint in node["spec"].get("taints", ())} == {"NoSchedule"}
    assert all(
        "v1.34.3" in lab.ssh(host, "grep image: /etc/kubernetes/manifests/kube-apiserver.yaml") for host in MASTERS
    )
    assert lab.cordoned() == []
    assert lab.play(playbook=UPGRADE).changed == 0
    assert lab.play().changed == 0


def test_three_minors_in_one_run(lab):
    writes = Writes(lab, "w1")
    # No kubelet starts with this.
    lab.ssh("w2", "echo '{\"checksum\": 1}' >/var/lib/kubelet/cpu_manager_state")
    seen = set()

    def note_taints(said):
        if IN_FIRST_WORKERS_TURN(said) and not seen:
            seen.update(re.findall("awaits-upgrade", lab.kubectl("get node w2 -o yaml")))

    check = lab.play("--check", "--diff", playbook=UPGRADE)
    assert "The way to 1.34.3 leads through 1.32.3 and 1.33.4." in check.text
    with shop.staying_open(lab, WORKERS, "three minors", 10):
        run = lab.play(playbook=UPGRADE, watch=note_taints)
    run.assert_predicted_by(check)
    writes.check("three minors")
    assert seen == {"awaits-upgrade"}
    assert run.output.count("TASK [Drain]") == len(MASTERS + WORKERS)
    assert {action for action in run.of("w1") if action.startswith("install kubelet")} == {"install kubelet 1.34.3"}
    assert_upgraded(lab)


def test_killed_at_each_stage(lab):
    writes = Writes(lab, "w1")
    with shop.staying_open(lab, WORKERS, "seven kills", 10):
        for stage in STAGES:
            lab.play(playbook=UPGRADE, kill_when=stage)
        lab.play(playbook=UPGRADE)
    writes.check("seven kills")
    assert_upgraded(lab)
