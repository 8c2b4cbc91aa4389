"""Certificates near and past their end, renewal on demand, the timers, and the status report."""

import subprocess
import sys
from datetime import timedelta

import pytest

from plugins.module_utils.host import disk
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.operations import status
from plugins.plugin_utils.planning import status_table
from unit import builders


def test_expired_masters_all_get_certificates_before_any_restarts(built):
    estate = built.but(now=built.now + timedelta(days=400))
    for host in built.masters:
        estate = estate.having(host, cluster=None)
    made = estate.plan()
    assert made.stages["expired_masters"] == made.stages["ailing_masters"] == ["m1", "m2", "m3"]
    first = made.hosts["m2"].parts["certificates"]
    assert (len(first.work.leaves), first.restarts, made.hosts["m2"].work.leaves) == (11, ["kubelet"], {})
    assert set(first.restart_later) == set(made.hosts["m2"].restarts) == set(layout.STATIC_PODS)
    assert list(estate.written("w1")) == [layout.KUBELET_IDENTITY, layout.KUBELET_CONFIG, layout.KUBELET_FLAGS]


def test_a_kubelet_is_left_to_renew_its_own_while_it_still_can(built):
    assert "w1" not in built.but(now=built.now + timedelta(days=330)).restarts()


def test_a_kubelet_gets_a_certificate_if_its_own_could_end_before_the_api_is_back(built):
    short_lived = built.setting(cert_lifetime="1h").but(now=built.now + timedelta(days=400)).applied()
    assert not short_lived.plan().hosts["w1"].work.kubelet
    for host in built.masters:
        short_lived, built = short_lived.having(host, cluster=None), built.having(host, cluster=None)
    assert short_lived.plan().hosts["w1"].work.kubelet == "it ends within a day, and the API is down"
    assert not built.plan().hosts["w1"].work.kubelet


def test_renewal_on_demand_changes_no_configuration(built):
    estate = built.setting(api_server_args={"v": 3}).but(operation="renew_certs")
    made = estate.plan().hosts["m1"]
    assert (made.work.files, len(made.work.leaves), len(made.restarts)) == ([], 11, 5)
    assert made.work.inputs == {name: held["inputs"] for name, held in built.states["m1"].components.items()}
    assert estate.restarts()["w2"] == ["kubelet"]
    assert "cannot be changed while" in " ".join(estate.having("m1", cluster=None).but(limit=["m2"]).problems())


def test_a_renewal_waits_for_nothing_that_it_does_not_need(built):
    unfit = built.having("w1", nameservers={"/etc/resolv.conf": ["127.0.0.1"]}, absent_modules=["overlay"], tools={})
    unfit = unfit.setting(embedded_registry=True, pod_cidr="192.0.2.0/24")
    assert len(unfit.problems()) >= 4
    assert set(unfit.but(operation="renew_certs").restarts()) == set(built.states)
    assert "slipway_service_cidr is" in built.setting(service_cidr="10.9.0.0/16").but(operation="renew_certs").problem()


def test_the_timers_restart_nothing_and_go_without_a_trace(built):
    estate = built.setting(backup_schedule="daily", renew_schedule=True)
    assert estate.plays() == {"preparing": ["m1", "m2", "m3"]}
    assert estate.applied().plays() == {}
    assert estate.applied().but(common=built.common).applied().states["m1"].files == built.states["m1"].files


def test_the_timers_agent_has_all_that_it_imports(built, tmp_path):
    for path, file in built.setting(backup_schedule="daily").files("m1").items():
        if "/agent/" in path:
            disk.write(str(tmp_path / "agent" / path.partition("/agent/")[2]), file.content, 0o644)
    done = subprocess.run([sys.executable, "-BEsS", "-c", "import agent.unattended"], cwd=tmp_path, capture_output=True)
    assert done.stderr == b""


def test_files_that_the_agent_no_longer_has_go_without_a_restart(built):
    estate, old = (
        built.setting(backup_schedule="daily").applied(),
        "/usr/local/lib/slipway/slipway-backup/agent/host.py",
    )
    estate = estate.having("m1", owned=[*estate.states["m1"].owned, old])
    assert list(map(str, estate.changes("m1"))) == [f"remove {old}"]


@pytest.mark.parametrize(
    ("value", "words"), [("0 3 * * *", "not as for cron"), (210, "Put it in quotes"), ("a\nb", "calendar")]
)
def test_a_wrong_schedule_is_refused(value, words):
    assert words in builders.complaint(backup_schedule=value)


@pytest.fixture
def watched(built):
    estate = built.with_live(dns=built.live.dns | {"ready": 2})
    for host in built.masters:
        own = {"version": "3.6.5", "size": 5_000_000, "leads": host == "m2", "has_leader": True, "alarms": []}
        estate = estate.having(host, etcd=own | {"members": built.live.members})
    return estate


def report(estate):
    return status.report(estate.observed(), estate.attempt(), [], [], estate.now)


def test_drift_and_a_missing_backup_are_shown_and_are_no_illness(watched):
    made = report(watched.setting("w1", cni_mtu=None, swap="keep"))
    lines = status_table.lines(made, watched.now)
    assert (made["healthy"], made["drift"]["hosts"]) == (True, ["w1"])
    assert {
        "Cluster kubernetes is healthy.",
        "There is no record of a backup.",
        "Drift that site.yml would repair - w1",
    } <= set(lines)
    assert "m2    leader   3.6.5    5 MB  -" in lines


def test_each_illness_is_named(watched):
    def problems(estate):
        return " ".join(report(estate)["problems"])

    assert "w2 is unreachable" in problems(watched.but(unreachable=["w2"]))
    assert "m3 has the alarm NOSPACE" in problems(
        watched.having("m3", etcd=watched.states["m3"].etcd | {"alarms": ["NOSPACE"]})
    )
    assert "m1: kube-scheduler is down" in problems(watched.having("m1", unhealthy_pods={"kube-scheduler": "gone"}))
    assert "w1: the certificates kubelet.conf have expired" in problems(
        watched.but(now=watched.now + timedelta(days=366))
    )
    nobody = watched.but(unreachable=list(watched.states))
    assert "No reachable master" in problems(nobody)
    assert "NOT HEALTHY" in status_table.lines(report(nobody), watched.now)[0]


def test_a_kubelet_that_cannot_start_gets_its_certificate_before_it_is_started(built):
    units = built.states["w1"].units | {layout.KUBELET_UNIT: Unit(exists=True, enabled=True)}
    assert built.having("w1", units=units).restarts() == {"w1": [layout.KUBELET_UNIT]}
    assert built.having("w1", units=units).but(now=built.now + timedelta(days=400)).restarts()["w1"] == ["kubelet"]
