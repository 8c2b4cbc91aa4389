"""Certificates near and past their end, renewal on demand, the timers, and the status report."""

import subprocess
import sys
from datetime import timedelta

import pytest

from plugins.module_utils.host import disk
from plugins.module_utils.shared import convergence, layout
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.artifacts import catalog
from plugins.plugin_utils.diagnosis import status_table
from plugins.plugin_utils.pki import certificates
from unit import builders
from unit.estate import order, shares
from unit.reports import status as report


def test_expired_masters_all_get_certificates_before_any_restarts(built):
    estate = built.but(now=built.now + timedelta(days=400))
    for host in built.masters:
        estate = estate.having(host, cluster=None)
    made = estate.plan()
    assert order(made)["expired_masters"] == order(made)["ailing_masters"] == ["m1", "m2", "m3"]
    first = shares(made, "expired_masters")["m2"]
    assert (len(first.work.leaves), first.restarts, made.hosts["m2"].work.leaves) == (12, ["kubelet"], {})
    assert set(first.restart_later) == set(made.hosts["m2"].restarts) == set(layout.STATIC_PODS)
    assert list(estate.written("w1"))[2:] == [layout.KUBELET_IDENTITY, layout.KUBELET_CONFIG, layout.KUBELET_FLAGS]


def test_a_kubelet_is_left_to_renew_its_own_while_it_still_can(built):
    work = built.but(now=built.now + timedelta(days=330)).plan().hosts["w1"].work
    assert ([leaf.name for leaf in work.leaves], work.kubelet) == ([layout.KUBELET_SERVING], "")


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
    assert (made.work.files, len(made.work.leaves), len(made.restarts)) == ([], 12, 5)
    assert made.work.inputs == {name: held["inputs"] for name, held in built.states["m1"].components.items()}
    assert estate.restarts()["w2"] == ["kubelet"]
    assert "cannot be taken out of service while" in " ".join(
        estate.having("m1", cluster=None).but(limit=["m2"]).problems()
    )


def test_a_renewal_waits_for_nothing_that_it_does_not_need(built):
    unfit = built.having("w1", nameservers={"/etc/resolv.conf": ["127.0.0.1"]}, absent_modules=["overlay"], tools={})
    unfit = unfit.setting(embedded_registry=True, pod_cidr="192.0.2.0/24")
    assert len(unfit.problems()) >= 4
    assert set(unfit.but(operation="renew_certs").restarts()) == set(built.states)
    assert "slipway_service_cidr is" in built.setting(service_cidr="10.9.0.0/16").but(operation="renew_certs").problem()


def test_the_timers_are_on_restart_nothing_and_go_without_a_trace(blank, built):
    def timers(estate, host):
        return [path.rpartition("/")[2] for path in estate.states[host].owned if path.endswith(".timer")]

    assert (timers(built, "m2"), timers(built, "w1")) == (
        [layout.BACKUP_TIMER, layout.RENEW_TIMER],
        [layout.RENEW_TIMER],
    )
    never = {"backup_schedule": "never", "renew_schedule": " Never"}
    without = blank.setting(**never).applied()
    assert timers(without, "m2") == timers(without, "w1") == []
    assert without.but(common=built.common).plays() == {"preparing": list(built.states)}
    assert built.setting(**never).applied().states["m1"].files.keys() == without.states["m1"].files.keys()


@pytest.mark.parametrize(("lifetime", "schedule"), [("1y", "daily"), ("7d", "hourly"), ("10min", "*:*:0/20")])
def test_short_lives_are_looked_after_more_often(built, lifetime, schedule):
    timer = built.setting(cert_lifetime=lifetime).files("w1")[f"{layout.UNIT_DIR}/{layout.RENEW_TIMER}"]
    assert f"OnCalendar={schedule}\n" in timer.content


def test_no_certificate_outlasts_the_setting(blank):
    artifacts = builders.artifacts(more_images=[catalog.REGISTRY_IMAGE])
    estate = blank.having("e1", builders.host("192.0.2.31")).but(etcd=("e1",), artifacts=artifacts)
    estate = estate.setting(etcd_group="etcd", embedded_registry=True, bundle="/bundle", renew_schedule="weekly")
    held = {name: entry for state in estate.applied().states.values() for name, entry in state.credentials.items()}
    assert {"pki/kubelet", "pki/registry", "pki/etcd/peer", "pki/apiserver-etcd-client"} <= set(held)
    ends = {certificates.expiry(entry) for name, entry in held.items() if not name.endswith("ca")}
    assert ends == {estate.now + timedelta(days=365)}


@pytest.mark.parametrize(
    ("days", "due_from"), [(365, 73), (3650, 730), (90, 45), (20, 10)], ids=lambda days: f"{days} d"
)
def test_a_certificate_is_renewed_before_status_would_fail_for_it(days, due_from):
    assert convergence.is_renewal_due((due_from - 0.1) * convergence.DAY, days * convergence.DAY)
    assert not convergence.is_renewal_due((due_from + 0.1) * convergence.DAY, days * convergence.DAY)


def test_each_agent_has_all_that_it_imports(built, tmp_path):
    agents = [file for file in built.files("m1").values() if file.path.endswith(".pyz")]
    assert len(agents) == 3
    for agent in agents:
        disk.write(str(tmp_path / "agent.pyz"), agent.content, 0o600)
        done = subprocess.run([sys.executable, "-IS", "agent.pyz"], cwd=tmp_path, capture_output=True, text=True)
        assert "TypeError: main() missing 1 required positional argument" in done.stderr


def test_files_that_the_agent_no_longer_has_go_without_a_restart(built):
    estate, old = (
        built.setting(backup_schedule="daily").applied(),
        "/usr/local/lib/slipway/slipway-backup/agent/host.py",
    )
    estate = estate.having("m1", owned=[*estate.states["m1"].owned, old])
    assert list(map(str, estate.changes("m1"))) == [f"remove {old}"]


@pytest.mark.parametrize(
    ("value", "words"), [("0 3 * * *", "not as for cron"), (210, "Put it in quotes"), ("a\nb", "line break")]
)
def test_a_wrong_schedule_is_refused(value, words):
    assert words in builders.complaint(backup_schedule=value)


def test_drift_and_a_missing_backup_are_shown_and_are_no_illness(sound):
    made = report(sound.setting("w1", cni_mtu=None, swap="keep"))
    lines = status_table.lines(made, sound.now)
    assert (made["healthy"], made["drift"]["hosts"]) == (True, ["w1"])
    assert {
        "Cluster kubernetes is healthy.",
        "No master that answers keeps a backup.",
        "There is drift, for which site.yml would:",
    } <= set(lines)
    assert "m2    leader   3.6.5    5 MB  -" in lines


def test_each_illness_is_named(sound):
    def problems(estate):
        return " ".join(report(estate)["problems"])

    assert "w2 is unreachable" in problems(sound.but(unreachable=["w2"]))
    assert "m3 has the alarm NOSPACE" in problems(
        sound.having("m3", etcd=sound.states["m3"].etcd | {"alarms": ["NOSPACE"]})
    )
    assert "m1: kube-scheduler is down" in problems(sound.having("m1", unhealthy_pods={"kube-scheduler": "gone"}))
    assert "w1: the certificates kubelet.conf, pki/kubelet have expired" in problems(
        sound.but(now=sound.now + timedelta(days=366))
    )
    nobody = sound.but(unreachable=list(sound.states))
    assert "No reachable master" in problems(nobody)
    assert "NOT HEALTHY" in status_table.lines(report(nobody), sound.now)[0]


def test_status_fails_with_under_thirty_days_left(sound):
    assert report(sound.but(now=sound.now + timedelta(days=334)))["healthy"]
    made = report(sound.but(now=sound.now + timedelta(days=336)))
    assert "w1: the certificates kubelet.conf, pki/kubelet expire within 30 days (the first on" in " ".join(
        made["problems"]
    )


def test_status_fails_for_an_overdue_backup_and_says_where_each_is(sound):
    def file(hours, path, controller=""):
        return {"controller": controller, "path": path, "time": int(sound.now.timestamp()) - 3600 * hours, "size": 9}

    estate = sound.having("m1", backups=[file(30, "/old"), file(6, "/new")], last_export=file(3, "/tmp/gone", "ci-7"))
    made = report(estate.having("m2", missed_backup=sound.now.timestamp() - 3600))
    assert [text.partition(". ")[0] for text in made["problems"]] == [
        "m2: its backup of 2030-06-01 11:00 UTC is overdue"
    ]
    assert [(each["host"], each["path"]) for each in made["backups"]] == [
        ("ci-7", "/tmp/gone"),
        ("m1", "/new"),
        ("m1", "/old"),
    ]
    lines = status_table.lines(made, sound.now)
    assert {"m1       2     6 h  /new", "A backup went to ci-7:/tmp/gone 3 h ago."} <= set(lines)


def test_a_kubelet_that_cannot_start_gets_its_certificate_before_it_is_started(built):
    units = built.states["w1"].units | {layout.KUBELET_UNIT: Unit(exists=True, enabled=True)}
    assert built.having("w1", units=units).restarts() == {"w1": [layout.KUBELET_UNIT]}
    assert built.having("w1", units=units).but(now=built.now + timedelta(days=400)).restarts()["w1"] == ["kubelet"]
