"""What `status` and the plan say, and what they do not take for drift."""

from dataclasses import replace

import pytest
from prometheus_client.parser import text_string_to_metric_families

from plugins.module_utils.host import process
from plugins.module_utils.shared.errors import HostError, NotYet
from plugins.plugin_utils.base.changes import Change
from plugins.plugin_utils.diagnosis import status_metrics, status_table
from plugins.plugin_utils.planning import plan_summary
from unit import builders, reports

STEERING = {"timeout": 60, "reconnect_timeout": 5, "batch": 1, "drain_timeout": 9, "force_drain": True}
STEERING |= {"break_lock": True, "pipelining": False, "share_files": False, "cache_dir": "/elsewhere", "confirm": "x"}
STEERING |= {"upgrade_drain": False, "upgrade_backup": False, "status_file": "a", "backup_file": "b"}


@pytest.mark.parametrize("name", STEERING)
def test_a_setting_that_only_steers_a_run_is_no_drift(sound, name):
    drift = reports.status(sound.setting(**{name: STEERING[name]}))["drift"]
    assert (drift["known"], drift["hosts"], drift["cluster"]) == (True, [], [])


def test_drift_is_named(sound):
    report = reports.status(sound.setting(node_kubelet_config={"maxPods": 50}, node_labels="a=b"))
    lines = status_table.lines(report, sound.now)
    [of_hosts] = (line for line in lines if line.startswith("- m1, m2, m3, w1, w2: "))
    assert ("write /var/lib/kubelet/config.yaml" in of_hosts, "restart kubelet" in of_hosts) == (True, True)
    assert any(line.startswith("- In the cluster: label and taint m1") for line in lines)


def test_the_plan_speaks_of_kubernetes_and_not_of_records(blank):
    text = " ".join(plan_summary.changes(blank.attempt()))
    assert [word for word in (" found ", "mark ", "store ") if word in text] == []
    assert "apply the pod network" in text
    assert Change("store", "addon.shop").words == "apply the add-on shop"
    assert Change("write", "/etc/{x}").words == "write /etc/{x}"


def test_coredns_at_no_replica_is_a_fault_and_drift(sound):
    report = reports.status(sound.with_live(dns=sound.live.dns | {"ready": 0, "nodes": [], "is_scaled_to_zero": True}))
    assert report["problems"] == ["CoreDNS is scaled to 0 replicas, so no name resolves. site.yml scales it up."]
    assert report["drift"]["cluster"] == ["scale up CoreDNS"]


@pytest.mark.parametrize(
    ("running", "wanted", "said"), [("iptables", "nftables", 1), ("nftables", "ipvs", 1), ("iptables", "ipvs", 0)]
)
def test_the_plan_says_that_calico_follows_kube_proxy(blank, running, wanted, said):
    estate = blank.but(artifacts=builders.artifacts(cni="calico")).applied().with_live(proxy_mode=running)
    lines = plan_summary.changes(estate.setting(kube_proxy_mode=wanted).attempt())
    assert " ".join(lines).count("Calico follows kube-proxy") == said


def test_a_node_that_an_upgrade_left_out_is_named(sound):
    record = sound.states["w2"].record
    estate = sound.having("w2", record=replace(record, fixed=record.fixed | {"version": "1.31.4"}))
    assert reports.status(estate)["notes"] == [
        "The kubelet of w2 still runs Kubernetes 1.31.4. upgrade.yml upgrades it."
    ]


def test_prometheus_reads_the_metrics(sound):
    report = reports.status(sound.but(unreachable=["w2"])) | {"cluster": 'a "b"\\\n'}
    samples = {
        (sample.name, sample.labels.get("host")): sample
        for family in text_string_to_metric_families(status_metrics.text(report))
        for sample in family.samples
    }
    assert (samples["slipway_healthy", None].value, samples["slipway_healthy", None].labels) == (
        0,
        {"cluster": 'a "b"\\\n'},
    )
    assert [samples["slipway_node_ready", host].value for host in ("w1", "w2")] == [1, 0]
    assert samples["slipway_status_timestamp_seconds", None].value == sound.now.timestamp()
    assert ("slipway_certificate_expiry_timestamp_seconds", "w2") not in samples


def test_progress_names_each_command_and_cuts_no_word(monkeypatch):
    seen = []
    monkeypatch.setattr(process.subprocess, "run", lambda *_, **__: seen.extend(process.activities))
    process.attempt("/usr/local/bin/helm", "upgrade", "shop", "--values=-")
    assert seen == ["running helm upgrade shop"]

    def check():
        seen.extend(process.activities)
        raise NotYet("unmistakable " * 30)

    with pytest.raises(HostError):
        process.wait_for("it", check, 0.05, interval=0.03)
    assert seen[-1].endswith(" unmistakable ...")
