"""The status report as a person reads it."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from ..base.problems import some

Report = dict[str, Any]
_STAMP = "%Y-%m-%dT%H:%M:%SZ"


def stamp(moment: datetime | None) -> str | None:
    return moment.strftime(_STAMP) if moment else None


def _table(*rows: Sequence[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _span(moment: str, now: datetime) -> str:
    seconds = abs((datetime.strptime(moment, _STAMP).replace(tzinfo=timezone.utc) - now).total_seconds())
    size, unit = next(
        (size, unit) for size, unit in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * size or size == 60
    )
    return f"{seconds // size:.0f} {unit}"


def _state(node: Report) -> str:
    if node["answers"] is False:
        return "UNREACHABLE"
    if node["joined"] is False:
        return "not joined"
    readiness = {True: "Ready", False: "NOT READY", None: "?"}[node["ready"]]
    return ", ".join([readiness, *(node["conditions"] or ()), *(["cordoned"] if node["cordoned"] else ())])


def _node(node: Report, report: Report, now: datetime) -> list[str]:
    end = node["certificates_expire"]
    return [
        node["host"],
        node["role"],
        _state(node),
        node["kubelet"] or "-",
        (node["api_server"] or "-") + (" on trial" if node["on_trial"] else ""),
        "-" if not end else "EXPIRED" if end <= report["time"] else _span(end, now),
    ]


def _member(member: Report) -> list[str]:
    return [
        member["name"] or member["address"],
        ("leader" if member["leader"] else "healthy") if member["healthy"] else "UNHEALTHY",
        member["version"] or "-",
        f"{member['size'] / 1e6:.0f} MB" if member["size"] else "-",
        ", ".join(member["alarms"]) or "-",
    ]


def _backups(report: Report, now: datetime) -> list[str]:
    """The newest of each master. The JSON has all."""
    by_host: dict[str, list[Report]] = {}
    for file in (file for file in report["backups"] if not file["is_on_controller"]):
        by_host.setdefault(file["host"], []).append(file)
    rows = [(host, str(len(own)), _span(own[0]["time"], now), own[0]["path"]) for host, own in sorted(by_host.items())]
    said = _table(("BACKUPS", "KEPT", "AGE", "NEWEST"), *rows) if rows else ["No master that answers keeps a backup."]
    for file in (file for file in report["backups"] if file["is_on_controller"]):
        said.append(f"A backup went to {file['host']}:{file['path']} {_span(file['time'], now)} ago.")
    return said


def _drift(report: Report) -> list[str]:
    """Hosts that have the same drift share a line."""
    drift = report["drift"]
    if not drift["known"]:
        return ["The drift is not known."]
    of_nodes = {node["host"]: node["drift"] for node in report["nodes"]}
    hosts_by_changes: dict[str, list[str]] = {}
    for host in drift["hosts"]:
        hosts_by_changes.setdefault(some(dict.fromkeys(of_nodes.get(host) or ["update it"]), 6), []).append(host)
    pending = [f"- {some(hosts)}: {changes}" for changes, hosts in hosts_by_changes.items()]
    if drift["cluster"]:
        pending.append(f"- In the cluster: {some(drift['cluster'], 12)}")
    said = ["There is drift, for which site.yml would:", *pending] if pending else ["There is no drift."]
    if unknown := [node["host"] for node in report["nodes"] if node["drift"] is None]:
        return [*(said if pending else ["There is no drift elsewhere."]), f"The drift of {some(unknown)} is not known."]
    return said


def lines(report: Report, now: datetime) -> list[str]:
    return [
        f"Cluster {report['cluster']} is {'healthy' if report['healthy'] else 'NOT HEALTHY'}.",
        *_table(
            ("HOST", "ROLE", "STATE", "KUBELET", "API", "CERTS"),
            *(_node(node, report, now) for node in report["nodes"]),
        ),
        *_table(("ETCD", "STATE", "VERSION", "SIZE", "ALARMS"), *map(_member, report["etcd"])),
        *_backups(report, now),
        *_drift(report),
        *report["drift"]["reasons"],
        *report["notes"],
    ]
