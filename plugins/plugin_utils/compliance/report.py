"""Each control's result over all hosts, as data and as a table."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any

from ...module_utils.shared.operations.compliance import Evidence
from ..base.problems import Finding, some
from ..model.inventory import Spec
from . import controls

FORMAT = 1
Report = dict[str, Any]


def check_exceptions(spec: Spec) -> Iterable[Finding]:
    for number, reason in spec.common.compliance_exceptions.items():
        if number not in (control.id for control in controls.CONTROLS):
            text = f"names {number}, which is no control of the {controls.BENCHMARK}. Give a number such as 1.2.5."
            yield Finding(None, f"slipway_compliance_exceptions {text}")
        elif not (isinstance(reason, str) and reason.strip()):
            yield Finding(None, f"slipway_compliance_exceptions has no reason for {number}. Give one, as text.")


def _hosts(spec: Spec, seen: Mapping[str, Evidence]) -> dict[str, list[str]]:
    roster = spec.roster
    running = {host: own["processes"] for host, own in seen.items()}
    is_stacked = not spec.common.etcd_endpoints and not any("etcd" in running.get(host, ()) for host in roster.etcd)
    groups = {
        controls.MASTERS: roster.masters,
        controls.MEMBERS: roster.masters if is_stacked else roster.etcd,
        controls.NODES: roster.hosts,
        controls.PROXIES: () if spec.common.kube_proxy_mode == "none" else roster.hosts,
        controls.CLUSTER: sorted(roster.masters, key=lambda host: host not in seen or not seen[host]["objects"])[:1],
    }
    return {name: [host for host in hosts if host in spec.in_play] for name, hosts in groups.items()}


def _judged(control: controls.Control, hosts: Sequence[str], seen: Mapping[str, Evidence]) -> tuple[str, str]:
    """The evidence is that of the hosts that fail it, if any do."""
    if control.test is None:
        return "manual", "Only those who use the cluster can tell."
    if not hosts:
        return "manual", f"This run has no {'master' if control.of == controls.CLUSTER else control.of}."
    outcomes = {
        host: control.test.judge(seen[host]) if host in seen else (False, "it is unreachable") for host in hosts
    }
    holds = all(passed for passed, _ in outcomes.values())
    by_text: dict[str, list[str]] = {}
    for host, (passed, text) in outcomes.items():
        if passed == holds:
            by_text.setdefault(text, []).append(host)
    evidence = "; ".join(f"{some(names, 20)}: {text}" for text, names in by_text.items())
    return "pass" if holds else "manual" if control.needs_judgement else "fail", evidence


def make(spec: Spec, seen: Mapping[str, Evidence], now: datetime) -> Report:
    hosts = _hosts(spec, seen)
    rows = []
    for control in controls.CONTROLS:
        result, evidence = _judged(control, hosts[control.of], seen)
        row = {"id": control.id, "title": control.title, "result": result, "evidence": evidence}
        if result != "pass" and (reason := spec.common.compliance_exceptions.get(control.id)):
            row |= {"result": "excepted", "reason": reason.strip()}
        rows.append({**row, "automated": control.is_automated})
    counts = Counter(row["result"] for row in rows)
    return {
        "format": FORMAT,
        "benchmark": controls.BENCHMARK,
        "cluster": spec.common.cluster_name,
        "time": f"{now:%Y-%m-%dT%H:%M:%SZ}",
        "hosts": list(seen),
        "totals": {result: counts[result] for result in ("pass", "fail", "manual", "excepted")},
        "controls": rows,
    }


def _line(row: Report) -> str:
    result = row["result"]
    evidence = row.get("reason") or row["evidence"]
    shown = evidence if result == "fail" or len(evidence) <= 100 else f"{evidence[:97]}..."
    return f"{row['id']:<7} {result.upper() if result == 'fail' else result:<8} {row['title']:<58} {shown}"


def lines(report: Report) -> list[str]:
    totals = ", ".join(f"{count} {result}" for result, count in report["totals"].items())
    return [
        f"{'CONTROL':<7} {'RESULT':<8} {'':<58} EVIDENCE",
        *map(_line, report["controls"]),
        f"{report['benchmark']} - {totals}.",
    ]


def failures(report: Report) -> list[str]:
    return [
        f"{row['id']} ({row['title']}) fails. {row['evidence']}"
        for row in report["controls"]
        if row["result"] == "fail"
    ]
