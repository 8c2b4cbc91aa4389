"""A master is out of reach in mid-run. A short cut is ridden out, and a long one stops the run with nothing lost.

For each length of the cut, the tests run in order on one cluster.
"""

import time

import pytest
from scenarios.credentials import assert_all_readable, keys_in_etcd, write_secret
from scenarios.cuts import PowerCut, SshCut, after
from scenarios.harness import BUSYBOX, eventually
from scenarios.saved_labs import installed
from scenarios.writes import Writes

MASTERS = ["m1", "m2", "m3"]
# Either side of slipway_reconnect_timeout.
SHORT, LONG = 12, 150
REMOVE, ROTATE = "playbooks/remove_node.yml", "playbooks/rotate.yml"
KEY_FILE = "/etc/kubernetes/pki/encryption.json"
# A gap in service of this many seconds is no longer the fault of a busy machine.
OUTAGE = 60
# The longest that a client of Kubernetes backs off, and so goes on with a stale cache.
BACK_OFF = 60


@pytest.fixture(scope="module", params=[SHORT, LONG], ids=["short", "long"])
def seconds(request):
    return request.param


@pytest.fixture(scope="module")
def lab(seconds, tmp_path_factory):
    made = installed(3, 1)
    made.set(slipway_confirm="kubernetes", slipway_backup_file=f"{tmp_path_factory.mktemp('backups')}/")
    write_secret(made, "m1", "before")
    return made


@pytest.fixture(scope="module", autouse=True)
def writes(lab):
    """On the one host that is never removed or switched off."""
    return Writes(lab, "m1")


def run_through(lab, cut, seconds, watch=None, **options):
    """Return when the host is back."""
    with cut:
        run = lab.play(watch=watch or cut.watch, fails=seconds == LONG, **options)
        if seconds == LONG:
            assert not cut.is_over, "the run outlasted the cut"
            assert "The run stopped" in run.text, run.output[-3000:]


def ready_since(lab):
    return {
        node["metadata"]["name"]: condition["lastTransitionTime"]
        for node in lab.get("nodes")["items"]
        for condition in node["status"]["conditions"]
        if condition["type"] == "Ready"
    }


def test_a_master_loses_ssh_while_a_new_encryption_key_is_trusted(lab, writes, seconds):
    options = {"playbook": ROTATE, "slipway_rotate": "encryption-key"}
    old_keys, nodes = keys_in_etcd(lab), ready_since(lab)
    third_turn = after("TASK [Note the stage", *["TASK [Wait until the other masters"] * 3)
    run_through(lab, SshCut(lab, "m3", seconds, third_turn), seconds, **options)
    for master in MASTERS:
        write_secret(lab, master, f"through-{master}")
    secrets = ["before", *(f"through-{master}" for master in MASTERS)]
    assert_all_readable(lab, MASTERS, secrets)
    if seconds == LONG:
        assert keys_in_etcd(lab) == old_keys
        lab.play(**options)
        assert_all_readable(lab, MASTERS, secrets)
    [new_key] = keys_in_etcd(lab)
    assert new_key not in {None, *old_keys}
    assert len({lab.ssh(master, f"cat {KEY_FILE}") for master in MASTERS}) == 1
    assert lab.status()["rotation"] is None
    time.sleep(BACK_OFF)
    assert ready_since(lab) == nodes, "a node was NotReady for a while"
    writes.check("a rotation", longest=OUTAGE)


def test_a_master_loses_power_while_encryption_is_turned_off(lab, writes, seconds):
    lab.set(slipway_encrypt_secrets=False)
    last_master = lab.ssh("m3", f"pidof kube-apiserver; cat {KEY_FILE}")
    second_turn = after("TASK [Restart the API server with the key", "TASK [Wait until the other masters")
    run_through(lab, PowerCut(lab, "m2", seconds, second_turn), seconds)
    if seconds == LONG:
        assert lab.ssh("m3", f"pidof kube-apiserver; cat {KEY_FILE}") == last_master
        eventually(lambda: assert_all_readable(lab, MASTERS, ["before"]))
        eventually(lambda: lab.kubectl("get --raw /readyz --server https://$(hostname):6443", "m2"))
        lab.play()
    assert keys_in_etcd(lab) == {None}
    assert [lab.ssh(master, f"ls {KEY_FILE}", check=False) for master in MASTERS] == [""] * 3
    assert_all_readable(lab, MASTERS, ["before"])
    assert lab.play().changed == 0
    lab.assert_one_cluster(MASTERS, ["w1"])
    writes.check("turning encryption off", longest=OUTAGE)


def test_the_draining_master_loses_ssh_while_a_budget_protects_a_pod(lab, writes, seconds):
    lab.kubectl(f"create deployment guarded --image={BUSYBOX} -- sh -c 'trap exit TERM; sleep 9999 & wait'")
    lab.ssh("m1", "kubectl rollout status deployment/guarded --timeout=120s")
    lab.kubectl("create poddisruptionbudget guard --selector=app=guarded --min-available=1")
    process = lab.ssh("w1", "pgrep -fx 'sleep 9999'")
    cut = SshCut(lab, "m1", seconds, lambda said: "PLAY [Drain" in said and "w1" in lab.cordoned("m2"))
    is_guarded = True

    def release_the_pod():
        nonlocal is_guarded
        assert lab.ssh("w1", "pgrep -fx 'sleep 9999'") == process
        lab.ssh("w1", "systemctl is-active kubelet")
        lab.kubectl("delete poddisruptionbudget guard")
        is_guarded = False

    def watch(said):
        cut.watch(said)
        if cut.is_over and is_guarded:
            # Time enough to reconnect, and to wipe w1 if the run took the drain for done.
            time.sleep(10)
            release_the_pod()

    options = {"playbook": REMOVE, "slipway_remove": "w1"}
    run_through(lab, cut, seconds, watch, **options)
    if seconds == LONG:
        release_the_pod()
        lab.play(**options)
    assert not is_guarded, "the run ended while the budget still protected the pod"
    assert lab.ssh("w1", "pidof kubelet; ls -d /etc/kubernetes", check=False) == ""
    lab.unlist("w1")
    lab.assert_one_cluster(MASTERS)
    writes.check("removing a worker", longest=OUTAGE)


def test_the_master_that_stays_loses_ssh_as_two_others_are_removed(lab, writes, seconds):
    workers = sorted(set(lab.ready_nodes()) - set(MASTERS))
    options = {"playbook": REMOVE, "slipway_remove": "m2,m3"}
    before = [lab.ssh(master, "pidof etcd kube-apiserver kubelet") for master in MASTERS]
    run_through(lab, SshCut(lab, "m1", seconds, after("PLAY [Drain")), seconds, **options)
    if seconds == LONG:
        assert [lab.ssh(master, "pidof etcd kube-apiserver kubelet") for master in MASTERS] == before
        assert len(lab.etcdctl("member list")["members"]) == 3
        lab.play(**options)
    for master in ("m2", "m3"):
        assert lab.ssh(master, "ls -d /etc/kubernetes /var/lib/etcd", check=False) == ""
    lab.assert_one_cluster(["m1"], workers)
    assert_all_readable(lab, ["m1"], ["before"])
    writes.check("removing two masters", longest=OUTAGE)
