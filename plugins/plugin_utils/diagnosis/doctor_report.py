"""The report of `doctor`, as data and as a person reads it."""

from collections.abc import Sequence
from datetime import datetime

from ..base.problems import some
from . import faults, path_faults
from .examined import Examined
from .faults import Fault
from .status_table import Report, stamp

FORMAT = 1
_MOST_SHOWN = 20
_MOST_EFFECTS = 8


def _as_data(fault: Fault) -> Report:
    return {
        "kind": fault.kind.name.lower(),
        "host": fault.host,
        "other_hosts": list(fault.peers),
        "cause": fault.cause,
        "evidence": fault.evidence,
        "fix": fault.fix,
        "effects": list(map(_as_data, fault.effects)),
    }


def _milliseconds(seconds: float) -> float:
    return round(seconds * 1000, 3)


def _measurements(examined: Examined, host: str) -> Report:
    seen = examined.hosts[host]
    sync = seen["disk_sync"]
    delays = list(path_faults.member_delays(examined, host).values())

    def largest(*, of_hosts: bool) -> int | None:
        sizes = [path["largest"] for ip, path in seen["paths"].items() if (ip in examined.host_at) == of_hosts]
        return min(sizes, default=None)

    return {
        "host": host,
        "disk_sync_median_ms": sync and _milliseconds(sync["median"]),
        "disk_sync_p99_ms": sync and _milliseconds(sync["percentile_99"]),
        "etcd_delay_ms": _milliseconds(max(delays)) if delays else None,
        "largest_host_packet": largest(of_hosts=True),
        "largest_pod_packet": largest(of_hosts=False),
        "usage": seen["gauges"],
    }


def _not_checked(examined: Examined, measurements: Sequence[Report]) -> list[str]:
    observed = examined.observed
    lines = []
    if left_out := [host for host in observed.nodes if host not in observed.spec.in_play]:
        lines.append(f"The hosts outside --limit: {some(left_out)}.")
    is_any_blank = any(not state.traces for state in observed.states.values())
    if is_any_blank and observed.spec.set_aside:
        lines.append(
            "Whether blank hosts suit the Kubernetes version and the pod network, for a setting is wrong or the bundle"
            " cannot be read. See the warnings above."
        )
    if observed.joined_masters and not examined.cluster:
        lines.append("Node conditions, pod traffic, DNS, webhooks and aggregated APIs, for no API server answers.")
    silent = [
        each["host"] for each in measurements if each["host"] in observed.states and not each["largest_host_packet"]
    ]
    if silent and len(observed.states) > 1:
        lines.append(f"The size and the delay of packets from {some(silent)}, whose pings get no answer.")
    if without_address := [host for host, ips in examined.pod_addresses.items() if not ips]:
        lines.append(f"Pod traffic to {some(without_address)}, which have no tunnel address and no pod of kube-system.")
    return lines


def make(examined: Examined, roots: Sequence[Fault], now: datetime) -> Report:
    observed = examined.observed
    findings = [_as_data(fault) for fault in roots if not fault.is_warning]
    measurements = [_measurements(examined, host) for host in examined.hosts]
    return {
        "format": FORMAT,
        "cluster": observed.spec.common.cluster_name,
        "time": stamp(now),
        "healthy": not findings,
        "has_cluster": any(state.traces for state in observed.states.values()),
        "findings": findings,
        "warnings": [_as_data(fault) for fault in roots if fault.is_warning],
        "measurements": measurements,
        "not_checked": _not_checked(examined, measurements),
    }


def _headline(finding: Report) -> str:
    return faults.headline(finding["host"], finding["cause"])


def _lines_of(label: str, finding: Report) -> list[str]:
    effects = finding["effects"]
    details = [("Evidence", finding["evidence"]), ("Fix", finding["fix"])]
    details += [("Effect", _headline(effect)) for effect in effects[:_MOST_EFFECTS]]
    if more := effects[_MOST_EFFECTS:]:
        details.append(("Effect", f"and {len(more)} more"))
    return [f"{label} {_headline(finding)}.", *(f"   {name}: {text}" for name, text in details if text)]


def _counted(count: int, noun: str) -> str:
    return f"{count or 'no'} {noun}{'s' if count > 1 else ''}"


def verdict(report: Report) -> str:
    found = _counted(len(report["findings"]), "fault")
    if report["has_cluster"]:
        return f"The doctor found {found} in the cluster {report['cluster']}."
    if any(finding["kind"] in ("unreachable", "failed_call") for finding in report["findings"]):
        return f"No host that answers holds a cluster. The doctor found {found}."
    if report["healthy"] and report["not_checked"]:
        return "The hosts hold no cluster. The doctor found no fault, but could not make every check of their fitness."
    fitness = "fit" if report["healthy"] else "not fit"
    return f"The hosts hold no cluster, and are {fitness} for one. The doctor found {found}."


def lines(report: Report) -> list[str]:
    said = [verdict(report)]
    for number, finding in enumerate(report["findings"][:_MOST_SHOWN], 1):
        said += _lines_of(f"{number}.", finding)
    for finding in report["warnings"][:_MOST_SHOWN]:
        said += _lines_of("Warning:", finding)
    if hidden := len(report["findings"][_MOST_SHOWN:]) + len(report["warnings"][_MOST_SHOWN:]):
        said.append(f"{hidden} more are in the JSON of slipway_doctor_file.")
    for each in (each for each in report["measurements"] if each["disk_sync_p99_ms"] is not None):
        delay = f" The farthest member is {each['etcd_delay_ms']:.2f} ms away." if each["etcd_delay_ms"] else ""
        said.append(
            f"{each['host']}: 99% of the syncs of etcd's disk take up to {each['disk_sync_p99_ms']:.1f} ms.{delay}"
        )
    return [*said, *(f"Not checked: {line}" for line in report["not_checked"])]
