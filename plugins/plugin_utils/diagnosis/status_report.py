"""The health of a cluster as data, from what was observed."""

from collections.abc import Container, Iterable, Sequence
from datetime import datetime, timezone

from ...module_utils.shared import etcd_members
from ..base.problems import sentences
from ..kubeadm import trial
from ..model.observed import Observed
from ..planning import own_versions, plan_summary
from ..planning.plan import Plan
from . import all_faults, cluster_faults, faults, host_faults
from .faults import Fault, Kind
from .status_table import Report, stamp

FORMAT = 1
# With one of these on its host a Node does not work, however long the API still lists it as Ready.
_STOPS_NODE = (Kind.UNREACHABLE, Kind.BLANK_HOST, Kind.RUNTIME, Kind.KUBELET, Kind.API_ENDPOINT)


def _node(observed: Observed, host: str, drift: Plan | None, is_stopped: bool) -> Report:
    node = observed.nodes[host]
    state = observed.states.get(host)
    live = observed.live
    seen = live.nodes.get(node.name) if live else None
    pending = drift.host_changes.get(host) if drift else None
    return {
        "host": host,
        "name": node.name,
        "role": "master" if node.master else "worker",
        "addresses": list(seen.ips if seen else node.ips),
        "answers": None if host not in observed.states and host not in observed.unreachable else state is not None,
        "joined": state.joined if state else bool(seen) or None,
        "ready": seen.ready and not is_stopped if seen else None,
        "conditions": list(seen.conditions) if seen else None,
        "cordoned": bool(seen.marks["spec"].get("unschedulable")) if seen else None,
        "kubelet": seen.version if seen else None,
        "api_server": state.cluster.version if state and state.cluster else None,
        "on_trial": bool(trial.held_by(state)) if state else None,
        "certificates_expire": stamp(min(host_faults.expiries(state).values(), default=None)) if state else None,
        "drift": None if pending is None else [change.words for change in pending],
    }


def _members(observed: Observed) -> list[Report]:
    nodes = observed.nodes
    views = {nodes[host].ip: observed.states[host].etcd for host in observed.member_hosts if nodes[host].ips}
    return [
        {
            "name": member["name"],
            "address": etcd_members.address(member),
            "healthy": member["healthy"],
            "trouble": member["trouble"] or None,
            "leader": view.get("leads", False),
            "version": view.get("version"),
            "size": view.get("size"),
            "size_in_use": view.get("size_in_use"),
            "quota": view.get("quota") or None,
            "alarms": view.get("alarms", []),
        }
        for member in sorted(cluster_faults.listed_members(observed), key=lambda member: member["name"])
        for view in [views.get(etcd_members.address(member), {})]
    ]


def _backups(observed: Observed) -> list[Report]:
    """Newest first. Whether a controller still has its file cannot be known."""
    files = [(host, file) for host, state in observed.states.items() for file in state.backups]
    exports = [state.last_export for state in observed.states.values() if state.last_export]
    files += [(file["controller"], file) for file in sorted(exports, key=lambda file: file["time"])[-1:]]
    return [
        {
            "host": host,
            "is_on_controller": bool(file["controller"]),
            "path": file["path"],
            "time": stamp(datetime.fromtimestamp(file["time"], timezone.utc)),
            "size": file["size"],
        }
        for host, file in sorted(files, key=lambda entry: -entry[1]["time"])
    ]


def _problems(roots: Iterable[Fault]) -> Iterable[str]:
    """The way out of a mere effect would mislead."""
    for root in roots:
        if not root.is_warning:
            yield root.sentence
            yield from (effect.symptom for effect in root.effects if not effect.is_warning)


def _rotation(observed: Observed) -> Report | None:
    if (seen := observed.rotation) is None:
        return None
    return {"keys": seen["kinds"], "stage": seen["progress"]["stage"], "done": seen["progress"]["done"]}


def _notes(observed: Observed) -> Iterable[str]:
    if behind := own_versions.behind(observed):
        yield plan_summary.of_kubelets_behind({host: str(version) for host, version in behind.items()})
    if (on_trial := own_versions.on_trial(observed)) and (emulated := own_versions.of_masters(observed)):
        yield plan_summary.of_trial(on_trial[0], emulated)
    if rotation := _rotation(observed):
        where = "has done" if rotation["done"] else "is in"
        keys = ", ".join(rotation["keys"])
        yield f"The rotation of {keys} {where} the stage {rotation['stage']}. rotate.yml goes on."
    for host, state in observed.states.items():
        if state.upgrading:
            yield f"{host}: its upgrade to {state.upgrading} is not finished."


def _drift(drift: Plan | None, unknown: Sequence[str], unreachable: Container[str | None]) -> Report:
    """`unknown` has the reasons for which `site` could make no plan."""
    if drift is None or unknown or not drift.hosts:
        return {"known": False, "reasons": [*unknown, *sentences(drift.findings if drift else (), fatal=True)]}
    return {
        "known": True,
        "hosts": [*drift.changing_hosts, *drift.balancer_changes],
        "cluster": [change.words for changes in drift.cluster_changes.values() for change in changes],
        "reasons": sentences((finding for finding in drift.findings if finding.host not in unreachable), fatal=False)
        + sentences(drift.findings, fatal=True),
    }


def report(
    observed: Observed, found: Sequence[Fault], drift: Plan | None, unknown: Sequence[str], now: datetime
) -> Report:
    roots = faults.folded(found if observed.joined_masters else [*found, all_faults.has_no_cluster(observed)])
    problems = list(_problems(roots))
    warnings = [fault.sentence for fault in roots if fault.is_warning]
    stopped = {fault.host for fault in found if fault.kind in _STOPS_NODE}
    times = [max(state.last_backup, state.etcd.get("last_backup", 0)) for state in observed.states.values()]
    backed_up = max(times, default=0)
    return {
        "format": FORMAT,
        "cluster": observed.spec.common.cluster_name,
        "time": stamp(now),
        "healthy": not problems,
        "problems": problems,
        "notes": [*warnings, *_notes(observed)],
        "nodes": [_node(observed, host, drift, host in stopped) for host in observed.spec.roster.hosts],
        "etcd": _members(observed),
        "drift": _drift(drift, unknown, observed.unreachable),
        "rotation": _rotation(observed),
        "last_backup": stamp(datetime.fromtimestamp(backed_up, timezone.utc)) if backed_up else None,
        "backups": _backups(observed),
    }
