"""A master's part of the cluster's lock, with real etcd."""

import base64

import pytest

from plugins.module_utils.cluster import lock
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.steps.renewal import turns
from unit import etcd_cluster
from unit.etcd_cluster import IPS

members = etcd_cluster.members


def holder(run):
    return {
        "run": run,
        "user": run,
        "place": "laptop",
        "playbook": "site.yml",
        "since": "noon",
        "operator": run,
        "pid": 1,
    }


def claim(members, ip, run, seconds=60, replaces=(), is_renewal=False):
    """The run that has it instead."""
    members.become(ip)
    other = lock.claim({"holder": holder(run), "seconds": seconds, "replaces": replaces, "is_renewal": is_renewal})
    return other and other["run"]


def release(members, ip, run):
    members.become(ip)
    lock.release(run)


def test_runs_that_reach_different_masters_meet_in_etcd(members):
    assert [claim(members, IPS[0], "first"), claim(members, IPS[1], "second")] == [None, "first"]
    release(members, IPS[0], "second")
    assert claim(members, IPS[0], "second") == "first"
    release(members, IPS[0], "first")
    assert [claim(members, ip, "second") for ip in IPS] == [None] * 3


def test_it_needs_no_quorum_ends_by_time_and_then_stays_lost(members):
    for ip in IPS:
        members.kill(ip)
    assert [claim(members, IPS[0], "first"), claim(members, IPS[0], "second")] == [None, "first"]
    assert [claim(members, IPS[0], "first", 0, is_renewal=True), claim(members, IPS[0], "second")] == [None, None]
    release(members, IPS[0], "second")
    assert claim(members, IPS[0], "first", is_renewal=True) == "second"


def test_the_key_in_etcd_ends_by_time_or_is_broken(members):
    assert claim(members, IPS[0], "first", 2) is None
    members.wait_until(lambda: claim(members, IPS[1], "second") is None)
    assert [claim(members, IPS[2], "third"), claim(members, IPS[2], "third", replaces=["second"])] == ["second", None]


def test_a_timer_and_a_playbook_exclude_each_other(members):
    members.become(IPS[2])
    with turns.taken({"name": "m3", "ips": IPS[2:], "fixed": {}}, 60):
        members.become(IPS[0])
        other = lock.claim({"holder": holder("first"), "seconds": 60, "replaces": [], "is_renewal": False})
        assert lock.describe(other).endswith("for the timer slipway-renew")
        members.become(IPS[2])
    assert claim(members, IPS[0], "first") is None
    members.become(IPS[2])
    refusal = "locked by first on laptop, since noon, for the playbook site.yml"
    with pytest.raises(HostError, match=refusal), turns.taken({"name": "m3", "ips": IPS[2:], "fixed": {}}, 60):
        pass


def test_a_timer_of_the_first_release_holds_a_playbook_off(members):
    members.client.call("kv/put", {"key": base64.b64encode(b"/slipway/renewal").decode()})
    assert claim(members, IPS[0], "first") == "earlier timer"
    lock.forget_restored_holder()
    assert claim(members, IPS[0], "first") is None
