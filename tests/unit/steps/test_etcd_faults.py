"""Real members of etcd that are full, frozen, corrupt or have lost their data."""

import base64
import random
import shutil
import signal
from types import SimpleNamespace

import pytest

from plugins.module_utils.cluster import etcd, gate
from plugins.module_utils.shared import etcd_members
from plugins.module_utils.shared.errors import HostError, NotYet
from plugins.module_utils.steps import cluster_view, etcd_upkeep, member_repair
from unit import etcd_cluster
from unit.etcd_cluster import IPS, QUOTA

members = etcd_cluster.members
HOST = SimpleNamespace(did=lambda *_: None)
FIRST, *OTHERS = IPS


def key(text):
    return base64.b64encode(text.encode()).decode()


def put(members, name, size=10):
    members.client.call("kv/put", {"key": key(name), "value": key("x" * size)})


def defrag(members):
    etcd_upkeep.compact(HOST, {"ip": FIRST, "timeout": 30})
    for ip in IPS:
        members.become(ip)
        etcd_upkeep.defragment(HOST, {"ip": ip, "timeout": 30})
    etcd_upkeep.disarm(HOST, {"ip": FIRST, "timeout": 30})


def test_a_full_cluster_is_writable_again_only_once_its_filler_is_gone(members, monkeypatch):
    put(members, "kept")
    with pytest.raises(NotYet, match="database space exceeded"):
        [put(members, f"filler/{number}", 200_000) for number in range(200)]
    status = cluster_view.of_etcd(FIRST)
    assert (status["alarms"], status["quota"]) == (["NOSPACE"], QUOTA)
    assert members.health() == dict.fromkeys(IPS, True)
    with monkeypatch.context() as smaller, pytest.raises(HostError, match="the alarm NOSPACE stays"):
        # etcd takes its file's room in large steps, so the filler itself is some way below the quota.
        smaller.setattr(etcd_upkeep, "quota", lambda: QUOTA // 2)
        defrag(members)
    members.client.call("kv/deleterange", {"key": key("filler/"), "range_end": key("filler0")})
    defrag(members)
    put(members, "later")
    assert members.client.call("kv/range", {"key": key("kept")})["count"] == "1"
    assert [(found["alarms"], found["size"] < QUOTA / 10) for found in map(cluster_view.of_etcd, IPS)] == [
        ([], True)
    ] * 3


def test_a_frozen_member_closes_the_gate_for_the_others_and_is_not_taken_for_damaged(members):
    members.processes[FIRST].send_signal(signal.SIGSTOP)
    members.wait_until(lambda: members.health(OTHERS) == {FIRST: False, **dict.fromkeys(OTHERS, True)})
    with pytest.raises(HostError, match=f"etcd member {FIRST} .* is unhealthy"):
        gate.wait_until_safe(OTHERS[0], IPS, 0)
    with pytest.raises(NotYet, match="would have no quorum"):
        etcd.Etcd(OTHERS).remove(OTHERS[0])
    assert member_repair.cause_of_crash([members.log(FIRST)]) == ""


def test_a_leader_that_passes_the_gate_leads_no_more(members):
    [leader] = (ip for ip in IPS if cluster_view.of_etcd(ip)["leads"])
    gate.wait_until_safe(leader, IPS, 10, stops_etcd=False, stops_api=False)
    assert cluster_view.of_etcd(leader)["leads"]
    gate.wait_until_safe(leader, IPS, 10, stops_api=False)
    assert not cluster_view.of_etcd(leader)["leads"]


def overwrite(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(random.Random(0).randbytes(min(path.stat().st_size - start, 1 << 16)))


DAMAGE = {
    "the database's head": lambda data: overwrite(data / "snap/db", 0),
    "the database's pages": lambda data: overwrite(data / "snap/db", 8192),
    "a database cut short": lambda data: (data / "snap/db").write_bytes((data / "snap/db").read_bytes()[:8192]),
    "the log": lambda data: overwrite(next(data.glob("wal/*.wal")), 200),
    "no log": lambda data: shutil.rmtree(data / "wal"),
}


def test_damaged_data_is_told_from_a_fault_of_the_host(members):
    for number in range(20):
        put(members, f"key{number}", 1000)
    members.processes[FIRST].terminate()
    members.processes[FIRST].wait()
    data, good = members.folder / FIRST / "member", members.folder / "good"
    data.rename(good)

    def cause(damage, **flags):
        shutil.rmtree(data, ignore_errors=True)
        shutil.copytree(good, data)
        damage(data)
        members.start(FIRST, state="existing", **flags)
        members.processes[FIRST].wait(60)
        # The next start has only just begun.
        return member_repair.cause_of_crash([members.log(FIRST)[:2], members.log(FIRST)])

    assert [name for name, damage in DAMAGE.items() if not cause(damage).startswith("it exits with: ")] == []
    assert cause(lambda _: None, **{"listen-client-urls": etcd_members.client_url(OTHERS[0])}) == ""
    assert cause(lambda _: None, **{"peer-key-file": members.folder / "pki/gone.key"}) == ""


def replace_first(members):
    others = etcd.Etcd(OTHERS)
    assert etcd_members.replacement_obstacles(others.members(), [FIRST]) == []
    members.kill(FIRST)
    others.remove_all([FIRST], 60)
    shutil.rmtree(members.folder / FIRST)
    members.wait_until(lambda: others.add_learner(FIRST) is None)
    members.start(FIRST, state="existing")
    members.wait_until(lambda: others.promote(FIRST) is None)
    members.wait_until_healthy()
    put(members, "later")
    assert etcd.Etcd([FIRST]).call("kv/range", {"key": key("kept"), "serializable": True})["count"] == "1"


def damaged(members):
    return {etcd_members.address(each): each["damage"] for each in etcd.Etcd(OTHERS).members() if each["damage"]}


def test_the_member_of_a_corrupt_alarm_is_named_and_can_be_replaced(members):
    put(members, "kept")
    own = etcd_members.member_at(members.client.members(), FIRST)
    members.client.call("maintenance/alarm", {"action": "ACTIVATE", "memberID": own["id"], "alarm": "CORRUPT"})
    members.wait_until(lambda: damaged(members) == {FIRST: "etcd has raised the alarm CORRUPT for it"})
    assert cluster_view.of_etcd(OTHERS[0])["alarms"] == ["CORRUPT"]
    replace_first(members)


def test_a_member_that_started_afresh_is_not_healthy_and_can_be_replaced(members):
    put(members, "kept")
    members.kill(FIRST)
    shutil.rmtree(members.folder / FIRST)
    members.start(FIRST, peers=[FIRST])
    members.wait_until(lambda: damaged(members) == {FIRST: "it leads a cluster of its own"})
    replace_first(members)


def test_a_removed_member_that_comes_back_with_its_data_disturbs_nothing(members):
    members.kill(FIRST)
    etcd.Etcd(OTHERS).remove_all([FIRST], 60)
    members.start(FIRST)
    members.processes[FIRST].wait(60)
    assert member_repair.cause_of_crash([members.log(FIRST)]) == etcd_members.REMOVED
    assert members.health(OTHERS) == dict.fromkeys(OTHERS, True)


def test_only_a_quorum_says_who_is_a_member(members):
    members.client.remove_all([FIRST], 30)
    staying = etcd.Etcd(OTHERS[:1])
    members.wait_until(lambda: staying.peer_urls() == set(map(etcd_members.peer_url, OTHERS)))
    members.kill(OTHERS[1])
    with pytest.raises(NotYet):
        staying.peer_urls()
