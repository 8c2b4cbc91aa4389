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
    end, drift = node["certificates_expire"], node["drift"]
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


def lines(report: Report, now: datetime) -> list[str]:
    drift, backup = report["drift"], report["last_backup"]
    pending = [*drift["hosts"], *drift["cluster"]] if drift["known"] else []
    return [
        f"Cluster {report['cluster']} is {'healthy' if report['healthy'] else 'NOT HEALTHY'}.",
        *_table(
            ("HOST", "ROLE", "STATE", "KUBELET", "API", "CERTS", "DRIFT"),
            *(_node(node, report, now) for node in report["nodes"]),
        ),
        *_table(("ETCD", "STATE", "VERSION", "SIZE", "ALARMS"), *map(_member, report["etcd"])),
        f"The last backup is {_span(backup, now)} old." if backup else "There is no record of a backup.",
        "The drift is not known."
        if not drift["known"]
        else f"Drift that site.yml would repair - {some(pending)}"
        if pending
        else "There is no drift.",
        *drift["reasons"],
        *report["notes"],
    ]
