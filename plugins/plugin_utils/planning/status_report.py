"""The health of a cluster as data, from what was observed."""

from collections.abc import Container, Iterable, Sequence
from datetime import datetime, timedelta, timezone

from ...module_utils.shared import convergence, etcd_members, layout
from ..base.problems import sentences, some
from ..model.observed import Observed
from ..pki import certificates
from . import kubelet_requests
from .checks import membership
from .plan import Plan
from .status_table import Report

FORMAT = 1
_SOON = timedelta(days=convergence.CRITICAL_DAYS)
_NEARLY_FULL = 0.7


def _stamp(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None


def _expiries(observed: Observed, host: str) -> dict[str, datetime]:
    ends = {name: certificates.expiry(pem) for name, pem in observed.states[host].credentials.items()}
    return {name: end for name, end in ends.items() if end}


def _node(observed: Observed, host: str, drift: Plan | None) -> Report:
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
        "ready": seen.ready if seen else None,
        "cordoned": bool(seen.marks["spec"].get("unschedulable")) if seen else None,
        "kubelet": seen.version if seen else None,
        "api_server": state.cluster.version if state and state.cluster else None,
        "certificates_expire": _stamp(min(_expiries(observed, host).values(), default=None)) if state else None,
        "drift": None if pending is None else list(map(str, pending)),
    }


def _members(observed: Observed) -> list[Report]:
    nodes = observed.nodes
    views = {nodes[host].ip: observed.states[host].etcd for host in observed.member_hosts if nodes[host].ips}
    listed = observed.members or next((view["members"] for view in views.values() if "members" in view), [])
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
        for member in sorted(listed, key=lambda member: member["name"])
        for view in [views.get(etcd_members.address(member), {})]
    ]


def _certificate_problems(observed: Observed, host: str, now: datetime) -> Iterable[str]:
    ends = _expiries(observed, host)
    way_out = "site.yml renews all but a CA, which takes rotate.yml."
    if expired := [name for name, end in ends.items() if end <= now]:
        yield f"{host}: the certificates {some(expired)} have expired. {way_out}"
    if soon := [name for name, end in ends.items() if now < end < now + _SOON]:
        is_short = observed.spec.common.cert_lifetime <= 2 * _SOON
        advice = f"Raise slipway_cert_lifetime above {2 * _SOON.days} days." if is_short else way_out
        yield f"{host}: the certificates {some(soon)} expire within {_SOON.days} days. {advice}"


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
            "time": _stamp(datetime.fromtimestamp(file["time"], timezone.utc)),
            "size": file["size"],
        }
        for host, file in sorted(files, key=lambda entry: -entry[1]["time"])
    ]


def _problems(observed: Observed, members: Sequence[Report], now: datetime) -> Iterable[str]:
    live = observed.live
    rotation = observed.rotation
    holder = observed.states.get(observed.ca_holder or "")
    trusted = convergence.certificate_digests(holder.ca) if holder else set()
    if rotation and not rotation["progress"]["done"]:
        yield f"The stage {rotation['progress']['stage']} of the rotation was interrupted. Run rotate.yml again."
    yield from (f"{host} is unreachable ({reason})" for host, reason in observed.unreachable.items())
    yield from sentences(membership.check_one_cluster(observed), fatal=True)
    if not observed.joined_masters:
        is_foreign = any(state.foreign_traces for state in observed.states.values())
        advice = " adopt.yml takes over the one that is there." if is_foreign else ""
        yield f"No reachable master has joined a cluster.{advice}"
    for host, state in observed.states.items():
        yield from _certificate_problems(observed, host, now)
        if state.restoring or state.resetting:
            yield f"{host}: its {'restore' if state.restoring else 'reset'} was interrupted. Run that playbook again."
        if state.backup_failure and state.unit(layout.BACKUP_TIMER).enabled:
            yield f"{host}: its timer's last backup failed {state.backup_failure} See journalctl -u slipway-backup."
        elif state.missed_backup:
            due = datetime.fromtimestamp(state.missed_backup, timezone.utc)
            yield (
                f"{host}: its backup of {due:%Y-%m-%d %H:%M} UTC is overdue. See `systemctl status"
                f" {layout.BACKUP_TIMER}`. site.yml starts that timer."
            )
        if state.changing:
            yield f"{host}: a change of the endpoint or of encryption was interrupted. site.yml finishes it."
        if trusted and state.joined and state.ca and not convergence.certificate_digests(state.ca) & trusted:
            yield f"{host}: it has a CA that the cluster no longer trusts. site.yml gives it the new one."
        if state.has_lost_ledger:
            yield f"{host}: {membership.LOST_LEDGER}"
        if state.needs_member:
            cause = state.member_damage or "an interrupted run began to replace it"
            yield f"{host}: its etcd member is damaged ({cause}). site.yml replaces it while the others have quorum."
        if host in observed.joined_masters and not state.cluster and not (state.needs_member and observed.is_stacked):
            yield f"{host}: its API server is not ready ({state.member_damage or state.api_error})"
        if live and state.joined and observed.nodes[host].name not in live.nodes:
            yield f"{host}: the cluster has no Node for it. site.yml brings it back."
        if state.joined and state.unit(layout.ROUTED_UNIT).exists and not state.unit(layout.ROUTED_UNIT).active:
            yield f"{host}: {layout.ROUTED_UNIT} is stopped, so its routes are not kept. site.yml starts it."
        if state.unit(layout.FIREWALL_UNIT).exists and not state.unit(layout.FIREWALL_UNIT).active:
            yield f"{host}: {layout.FIREWALL_UNIT} is stopped, so internal ports are open to all. site.yml starts it."
        yield from (f"{host}: etcd is unhealthy ({why})" for why in state.etcd.get("endpoints", {}).values())
        yield from (f"{host}: {pod} is down ({reason})" for pod, reason in state.unhealthy_pods.items())
    for member in members:
        if member["alarms"]:
            is_full = "NOSPACE" in member["alarms"]
            advice = " Delete objects that are no longer needed, and run defrag.yml." if is_full else ""
            yield f"etcd member {member['name']} has the alarm {', '.join(member['alarms'])}.{advice}"
        elif not member["healthy"]:
            yield f"etcd member {member['name'] or member['address']} is unhealthy ({member['trouble']})"
    masters = [*observed.joined_masters, *observed.member_hosts]
    if masters and not any(observed.states[host].etcd.get("has_leader") for host in masters):
        yield "etcd has no leader, so nothing can be read or written. Bring masters back, or restore a backup."
    if live and (unready := [name for name, node in live.nodes.items() if not node.ready]):
        yield f"Not Ready: {some(unready, 20)}."
    if live and live.network_errors:
        yield f"The pod network is unhealthy: {some(live.network_errors, 10)}."
    views = filter(None, (state.cluster for state in observed.states.values()))
    if unreached := {name: why for view in views for name, why in view.unreached_kubelets.items()}:
        yield kubelet_requests.of_unreached(unreached)
    if live and not live.dns.get("ready"):
        yield "No pod of CoreDNS is ready."


def quota_warnings(observed: Observed) -> Iterable[str]:
    for host, state in observed.states.items():
        size = state.etcd.get("size", 0)
        quota = state.etcd.get("quota", 0)
        if quota and size >= quota * _NEARLY_FULL and not state.etcd["alarms"]:
            yield (
                f"{host}: etcd has used {size / quota:.0%} of its quota of {quota >> 20} MiB, beyond which it takes no"
                f" writes. {state.etcd['size_in_use'] >> 20} MiB are in use, and defrag.yml frees the rest."
            )


def _rotation(observed: Observed) -> Report | None:
    if (seen := observed.rotation) is None:
        return None
    return {"keys": seen["kinds"], "stage": seen["progress"]["stage"], "done": seen["progress"]["done"]}


def _notes(observed: Observed) -> Iterable[str]:
    yield from quota_warnings(observed)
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
        "cluster": [str(change) for changes in drift.cluster_changes.values() for change in changes],
        "reasons": sentences((finding for finding in drift.findings if finding.host not in unreachable), fatal=False)
        + sentences(drift.findings, fatal=True),
    }


def report(
    observed: Observed, drift: Plan | None, unknown: Sequence[str], unreachable_balancers: Sequence[str], now: datetime
) -> Report:
    members = _members(observed)
    problems = list(_problems(observed, members, now))
    problems += [f"The load balancer {host} is unreachable." for host in unreachable_balancers]
    times = [max(state.last_backup, state.etcd.get("last_backup", 0)) for state in observed.states.values()]
    backed_up = max(times, default=0)
    return {
        "format": FORMAT,
        "cluster": observed.spec.common.cluster_name,
        "time": _stamp(now),
        "healthy": not problems,
        "problems": problems,
        "notes": list(_notes(observed)),
        "nodes": [_node(observed, host, drift) for host in observed.spec.roster.hosts],
        "etcd": members,
        "drift": _drift(drift, unknown, observed.unreachable),
        "rotation": _rotation(observed),
        "last_backup": _stamp(datetime.fromtimestamp(backed_up, timezone.utc)) if backed_up else None,
        "backups": _backups(observed),
    }
