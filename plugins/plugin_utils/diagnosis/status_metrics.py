"""The status report in Prometheus' text format, as node_exporter's textfile collector reads it."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from .status_table import Report

_Sample = tuple[Mapping[str, str], float | None]
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})


def _seconds(stamp: str | None) -> float | None:
    return datetime.strptime(stamp, "%Y-%m-%dT%H:%M:%S%z").timestamp() if stamp else None


def _gauges(report: Report) -> Iterable[tuple[str, str, list[_Sample]]]:
    def of_nodes(key: str) -> list[_Sample]:
        return [({"host": node["host"]}, node[key]) for node in report["nodes"]]

    def of_members(key: str) -> list[_Sample]:
        return [({"member": member["name"] or member["address"]}, member[key]) for member in report["etcd"]]

    nodes = report["nodes"]
    drift = report["drift"]
    expiries: list[_Sample] = [({"host": node["host"]}, _seconds(node["certificates_expire"])) for node in nodes]
    versions: list[_Sample] = [
        ({"host": node["host"], "kubelet": node["kubelet"]}, 1) for node in nodes if node["kubelet"]
    ]
    pending = len(drift["hosts"]) + len(drift["cluster"]) if drift["known"] else None
    yield "status_timestamp_seconds", "When this report was made.", [({}, _seconds(report["time"]))]
    yield "healthy", "1 if the cluster is healthy.", [({}, report["healthy"])]
    yield "problems", "The number of problems in the report.", [({}, len(report["problems"]))]
    yield "drift", "The hosts that differ from the inventory, plus the cluster's own changes.", [({}, pending)]
    yield "last_backup_timestamp_seconds", "When the newest backup was taken.", [({}, _seconds(report["last_backup"]))]
    yield "host_reachable", "1 if the host answers over SSH.", of_nodes("answers")
    yield "node_ready", "1 if the Node is Ready, and its host shows nothing against that.", of_nodes("ready")
    yield "node_info", "The kubelet's version.", versions
    yield "certificate_expiry_timestamp_seconds", "When the host's first certificate expires.", expiries
    yield "etcd_member_healthy", "1 if the etcd member is healthy.", of_members("healthy")
    yield "etcd_size_bytes", "The size of the member's database.", of_members("size")
    yield "etcd_quota_bytes", "The size at which the member takes no more writes.", of_members("quota")


def text(report: Report) -> str:
    """What is not known has no sample."""
    lines = []
    for name, meaning, samples in _gauges(report):
        lines += [f"# HELP slipway_{name} {meaning}", f"# TYPE slipway_{name} gauge"]
        for own, value in samples:
            labels = {"cluster": report["cluster"], **own}
            pairs = ",".join(f'{key}="{label.translate(_ESCAPES)}"' for key, label in labels.items())
            if value is not None:
                lines.append(f"slipway_{name}{{{pairs}}} {value:.0f}")
    return "".join(f"{line}\n" for line in lines)
