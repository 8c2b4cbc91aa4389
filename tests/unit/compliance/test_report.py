"""The controls' results. The scenario test_cis.py holds them against real hosts and kube-bench."""

import pytest

from plugins.plugin_utils.compliance import controls, report
from unit import builders
from unit.estate import Estate

SCHEDULER_CONF = "/etc/kubernetes/scheduler.conf"


def evidence(paths=(), **programs):
    processes = {
        name.replace("_", "-"): {"flags": flags, "config": config} for name, (flags, config) in programs.items()
    }
    seen = {pattern: [path for path in paths if path["path"] == pattern] for pattern in controls.WANTED["patterns"]}
    return {"processes": processes, "paths": seen, "encryption_providers": [], "objects": None}


def judged(number, seen, estate=None):
    made = report.make((estate or Estate(("m1", "m2"), ())).spec(), seen, builders.NOW)
    return next((row["result"], row["evidence"]) for row in made["controls"] if row["id"] == number)


def test_each_number_stands_once():
    numbers = [control.id for control in controls.CONTROLS]
    assert len(numbers) == len(set(numbers))


@pytest.mark.parametrize(("mode", "result"), [(0o600, "pass"), (0o400, "pass"), (0o444, "fail"), (0o700, "fail")])
def test_a_mode_is_judged_by_its_bits_and_one_host_fails_the_control(mode, result):
    seen = {
        host: evidence([{"path": SCHEDULER_CONF, "mode": own, "owner": "root:root"}])
        for host, own in (("m1", 0o600), ("m2", mode))
    }
    found, text = judged("1.1.15", seen)
    assert (found, "m1" in text, f"mode {mode:o}" in text) == (result, result == "pass", True)


@pytest.mark.parametrize(
    ("flags", "config", "result"),
    [
        ({}, "authentication: {anonymous: {enabled: false}}", "pass"),
        ({"anonymous-auth": "true"}, "authentication: {anonymous: {enabled: false}}", "fail"),
        ({}, "", "fail"),
    ],
)
def test_a_kubelets_flag_wins_over_its_file(flags, config, result):
    assert judged("4.2.1", dict.fromkeys(("m1", "m2"), evidence(kubelet=(flags, config))))[0] == result


def test_what_could_not_be_seen_never_passes():
    assert judged("1.2.2", {"m1": evidence(kube_apiserver=({}, ""))}) == ("fail", "m2: it is unreachable")
    assert judged("1.2.2", dict.fromkeys(("m1", "m2"), evidence())) == ("fail", "m1, m2: kube-apiserver is not running")
    assert judged("5.2.2", dict.fromkeys(("m1", "m2"), evidence()))[0] == "manual"


def test_an_exception_needs_a_control_and_a_reason():
    estate = Estate().setting(compliance_exceptions={"1.2.5": "", "9.9": "Why not.", 2.1: "The disk is ours."})
    assert [finding.text.split(". ")[0].partition(" ")[2] for finding in report.check_exceptions(estate.spec())] == [
        "has no reason for 1.2.5",
        f"names 9.9, which is no control of the {controls.BENCHMARK}",
    ]
    assert judged("2.1", {}, estate)[0] == "excepted"


def test_evidence_fails_a_control_that_the_benchmark_does_not_automate():
    seen = evidence(kube_apiserver=({}, ""))
    seen["paths"]["/etc/kubernetes/pki/**/*.key"] = [{"path": "/etc/kubernetes/pki/sa.key", "mode": 0o644}]
    hosts = dict.fromkeys(("m1", "m2"), seen)
    assert judged("1.1.21", hosts) == ("fail", "m1, m2: /etc/kubernetes/pki/sa.key has mode 644")
    assert [judged(number, hosts)[0] for number in ("1.2.27", "1.2.1", "1.2.11")] == ["fail", "manual", "manual"]
