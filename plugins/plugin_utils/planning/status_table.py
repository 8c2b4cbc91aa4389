"""The status report as a person reads it."""

from collections.abc import Sequence
from datetime import datetime, timezone
from typing import Any

from ..base.problems import some

Report = dict[str, Any]


def _table(*rows: Sequence[str]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]


def _span(stamp: str, now: datetime) -> str:
    seconds = abs((datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%SZ").replace(tzinfo=timezone.utc) - now).total_seconds())
    size, unit = next(
        (size, unit) for size, unit in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= 2 * size or size == 60
    )
    return f"{seconds // size:.0f} {unit}"


def _state(node: Report) -> str:
    if node["answers"] is False:
        return "UNREACHABLE"
    if node["joined"] is False:
        return "not joined"
    return {True: "Ready", False: "NOT READY", None: "?"}[node["ready"]] + (", cordoned" if node["cordoned"] else "")


def _node(node: Report, report: Report, now: datetime) -> list[str]:
    end = node["certificates_expire"]
    drift = node["drift"]
    return [
        node["host"],
        node["role"],
        _state(node),
        node["kubelet"] or "-",
        node["api_server"] or "-",
        "-" if not end else "EXPIRED" if end <= report["time"] else _span(end, now),
        "?" if drift is None else str(len(drift) or "-"),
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


def lines(report: Report, now: datetime) -> list[str]:
    drift = report["drift"]
    pending = [*drift["hosts"], *drift["cluster"]] if drift["known"] else []
    return [
        f"Cluster {report['cluster']} is {'healthy' if report['healthy'] else 'NOT HEALTHY'}.",
        *_table(
            ("HOST", "ROLE", "STATE", "KUBELET", "API", "CERTS", "DRIFT"),
            *(_node(node, report, now) for node in report["nodes"]),
        ),
        *_table(("ETCD", "STATE", "VERSION", "SIZE", "ALARMS"), *map(_member, report["etcd"])),
        *_backups(report, now),
        "The drift is not known."
        if not drift["known"]
        else f"Drift that site.yml would repair - {some(pending)}"
        if pending
        else "There is no drift.",
        *drift["reasons"],
        *report["notes"],
    ]
