"""Which faults are found, and which are only effects. The scenario test_doctor.py plants those that a lab can have."""

import random
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest

from plugins.module_utils.cluster import kubelet_access
from plugins.module_utils.shared.errors import HostError, NotYet
from plugins.plugin_utils.diagnosis import all_faults, capacity_faults, doctor_report, faults, path_faults
from plugins.plugin_utils.diagnosis.faults import Fault, Kind
from plugins.plugin_utils.tasks import calling
from unit import reports
from unit.estate import IPS, wiped

GIB = 1 << 30


def outline(roots):
    return [(root.kind, root.host, [effect.kind for effect in root.effects]) for root in roots]


def trouble(unit, state="is stopped"):
    return {"unit": unit, "state": state, "evidence": "a line"}


def with_node(estate, name, **fields):
    return estate.with_live(nodes=estate.live.nodes | {name: replace(estate.live.nodes[name], **fields)})


def test_a_sound_cluster_has_none(sound):
    assert reports.roots(sound) == []


def test_a_stopped_kubelet_is_the_cause_and_no_port_is_blamed(sound):
    estate = with_node(sound, "w1", ready=False).with_live(unreached_kubelets={"w1": "connection refused"})
    seen = {
        "w1": {"services": [trouble("kubelet.service")]},
        "m1": {"unconnected": {IPS["w1"]: {"10250": "Connection refused"}}},
    }
    seen["w1"]["listening"] = []
    assert outline(reports.roots(estate, **seen)) == [(Kind.KUBELET, "w1", [Kind.NOT_READY, Kind.KUBELET_ACCESS])]
    problems = reports.status(estate, **seen)["problems"]
    assert problems[0].startswith("w1: kubelet.service is stopped")
    assert "10250" not in " ".join(problems)


def test_a_node_whose_runtime_is_down_is_not_ready_whatever_the_api_last_heard(sound):
    report = reports.status(sound, w2={"services": [trouble("containerd.service", "keeps exiting")]})
    assert (report["healthy"], [node["host"] for node in report["nodes"] if not node["ready"]]) == (False, ["w2"])


def test_a_full_disk_explains_what_it_stops_on_its_own_host_alone(sound):
    estate = with_node(sound, "w1", conditions={"DiskPressure": "kubelet has disk pressure"})
    full = {"kind": "disk", "subject": "/var/lib/kubelet", "used": 99, "limit": 100}
    down = [trouble("containerd.service", "keeps exiting"), trouble("kubelet.service", "keeps exiting")]
    assert outline(reports.roots(estate, w1={"gauges": [full], "services": down}, w2={"services": down})) == [
        (Kind.DISK, "w1", [Kind.RUNTIME, Kind.KUBELET, Kind.NODE_CONDITION]),
        (Kind.RUNTIME, "w2", [Kind.KUBELET]),
    ]


def test_two_lost_masters_explain_all_that_follows_on_every_host(sound):
    members = [member | {"healthy": False, "trouble": "no leader"} for member in sound.live.members]
    estate = sound.but(unreachable=["m2", "m3"]).having(
        "m1", cluster=None, api_error="it answered 500", etcd={"has_leader": False, "alarms": [], "members": members}
    )
    cut_off = {host: {"endpoint_error": "closed"} for host in ("m1", "w1", "w2")}
    roots = reports.roots(estate, **cut_off)
    assert [(root.kind, root.host) for root in roots] == [(Kind.UNREACHABLE, "m2"), (Kind.UNREACHABLE, "m3")]
    assert Kind.QUORUM in [effect.kind for effect in roots[0].effects]


def test_with_every_api_server_down_no_node_s_load_balancer_is_blamed(sound):
    estate = sound
    for host in sound.masters:
        estate = estate.having(host, cluster=None, api_error="refused")
    roots = reports.roots(estate, **{host: {"endpoint_error": "closed"} for host in sound.states})
    assert [(root.kind, root.host) for root in roots] == [(Kind.API_SERVER, host) for host in sound.masters]


def test_a_kubelet_that_still_asks_a_dead_master_has_no_fault_of_its_own(sound):
    answer = "answered 500: Authorization error (user=kube-apiserver-kubelet-client, verb=get)"
    estate = sound.with_live(unreached_kubelets={"w1": answer}).but(unreachable=["m1"])
    assert outline(reports.roots(estate)) == [(Kind.UNREACHABLE, "m1", [Kind.KUBELET_ACCESS])]


def test_a_host_that_came_back_blank_is_the_cause(sound):
    estate = with_node(wiped(sound, "w2"), "w2", ready=False)
    assert outline(reports.roots(estate)) == [(Kind.BLANK_HOST, "w2", [Kind.NOT_READY])]


def test_a_host_that_answers_with_an_error_is_not_called_unreachable_nor_left_out(sound):
    known = reports.examined(sound)
    known = replace(known, hosts={host: seen for host, seen in known.hosts.items() if host != "w1"})
    [fault] = all_faults.faults(known, {"w1": calling.silence_of(HostError("No space left on device"))}, sound.now)
    assert (fault.kind, fault.evidence, "Switch" in fault.fix) == (Kind.FAILED_CALL, "No space left on device", False)
    assert "--limit" not in " ".join(doctor_report.make(known, [fault], sound.now)["not_checked"])


def test_blank_hosts_are_not_called_fit_while_a_setting_is_wrong(blank):
    paths = {host: {"paths": {IPS["m1"]: {"delay": 0, "wanted": 1500, "largest": 1500}}} for host in IPS}
    known = reports.examined(blank, **paths)
    assert "are fit for one" in doctor_report.verdict(doctor_report.make(known, [], blank.now))
    spec = replace(known.observed.spec, set_aside=("slipway_bundle does not exist.",))
    report = doctor_report.make(replace(known, observed=replace(known.observed, spec=spec)), [], blank.now)
    assert "could not make every check" in doctor_report.verdict(report)


def test_the_port_of_the_tunnel_that_the_cluster_has_is_named(sound):
    for host, state in sound.states.items():
        fixed = state.record.fixed | {"cni": "calico", "cni_encapsulation": "ipip"}
        sound = sound.having(host, record=replace(state.record, fixed=fixed))
    targets = {"addresses": {"w2": ["10.244.9.1"]}}
    cluster = {"targets": targets, "evicted_pods": {}, "has_network_policies": False, "extensions": []}
    [fault] = reports.roots(sound, cluster=cluster, w1={"unconnected": {"10.244.9.1": {"10256": "timed out"}}})
    assert fault.fix.startswith("calico needs 179/tcp and IP protocol 4 open")


def test_every_kubelet_that_is_silent_is_found_however_many():
    def refuse(path, timeout):
        raise NotYet

    names = [f"w{number:03}" for number in range(300)]
    assert kubelet_access.silent(SimpleNamespace(text=refuse), names) == names


def test_a_clock_and_an_expired_certificate_are_named(sound):
    [clock] = reports.roots(sound.having("w2", skew=900))
    assert (clock.host, clock.cause, clock.is_warning) == ("w2", "its clock is 15 min ahead of the controller's", False)
    assert [root.is_warning for root in reports.roots(sound.having("w2", skew=20))] == [True]
    roots = reports.roots(sound.but(now=sound.now + timedelta(days=366)), w1={"endpoint_error": "expired"})
    assert {root.kind for root in roots} == {Kind.EXPIRED_CERTIFICATE}


def test_a_far_member_and_a_slow_disk_are_warnings(sound):
    far = {"delay": 0.15, "wanted": 1500, "largest": 1500}
    slow = {"directory": "/var/lib/etcd", "median": 0.004, "percentile_99": 0.031}
    seen = {host: {"paths": {IPS["m3"]: far, IPS["w1"]: far}} for host in ("m1", "m2")} | {"m3": {"disk_sync": slow}}
    roots = reports.roots(sound, **seen)
    assert [(root.kind, root.host, root.is_warning) for root in roots] == [
        (Kind.SLOW_DISK, "m3", True),
        (Kind.ETCD_DELAY, "m3", True),
    ]
    assert ("31 ms" in roots[0].evidence, "150 ms" in roots[1].evidence) == (True, True)
    assert reports.status(sound, **seen)["healthy"]


@pytest.mark.parametrize(
    ("kind", "used", "limit", "outcome"),
    [
        ("disk", 16 * GIB, 20 * GIB, []),
        ("disk", 17 * GIB, 20 * GIB, ["warning"]),
        ("disk", 19 * GIB, 20 * GIB, ["fault"]),
        ("disk", 950 * GIB, 1000 * GIB, []),
        ("memory", 90, 100, []),
        ("memory", 96, 100, ["fault"]),
        ("inodes", 0, 0, []),
        ("conntrack", 91, 100, ["fault"]),
    ],
)
def test_what_is_near_its_limit(kind, used, limit, outcome):
    found = capacity_faults.of_gauges("w1", [{"kind": kind, "subject": "/", "used": used, "limit": limit}])
    assert ["warning" if fault.is_warning else "fault" for fault in found] == outcome


def test_a_host_that_loses_packets_with_all_is_one_fault():
    lossy = {"delay": 0, "wanted": 1500, "largest": 1400}
    host_at = {ip: host for host, ip in IPS.items()}
    paths = {host: {IPS["w1"]: lossy} for host in IPS} | {"w1": dict.fromkeys(set(host_at) - {IPS["w1"]}, lossy)}
    [fault] = path_faults.of_packet_sizes(Kind.HOST_MTU, paths, host_at)
    assert (fault.host, fault.peers) == ("w1", ("m1", "m2", "m3", "w2"))


def test_folding_loses_no_fault_and_hides_none_behind_a_warning():
    dice = random.Random(1)
    for _ in range(200):
        given = [
            Fault(dice.choice(list(Kind)), dice.choice([None, *IPS]), str(number), is_warning=dice.random() < 0.2)
            for number in range(12)
        ]
        roots = faults.folded(given)
        assert sorted(each.cause for root in roots for each in (root, *root.effects)) == sorted(
            each.cause for each in given
        )
        assert [root for root in roots if root.is_warning and root.effects] == []


def test_a_cause_stands_before_all_that_it_explains():
    assert [
        (kind, other) for kind, others in faults._EXPLAINS.items() for other in others if other.value <= kind.value
    ] == []
