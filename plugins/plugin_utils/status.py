"""The health of a cluster as data, from what was observed."""

from __future__ import annotations

from collections.abc import Container, Iterable, Sequence
from datetime import datetime, timedelta, timezone
from typing import Any

from ..module_utils import etcd, layout
from . import membership, pki
from .membership import Survey
from .plan import Plan
from .problems import sentences, some

FORMAT = 1
Report = dict[str, Any]
_SOON = timedelta(days=30)


def _stamp(moment: datetime | None) -> str | None:
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}" if moment else None


def _expiries(survey: Survey, host: str) -> dict[str, datetime]:
    ends = {name: pki.expiry(held) for name, held in survey.states[host].credentials.items()}
    return {name: end for name, end in ends.items() if end}


def _node(survey: Survey, host: str, drift: Plan | None) -> Report:
    node, state, live = survey.nodes[host], survey.states.get(host), survey.live
    seen = live.nodes.get(node.name) if live else None
    pending = drift.hosts.get(host) if drift else None
    return {
        "host": host,
        "name": node.name,
        "role": "master" if node.master else "worker",
        "addresses": list(seen.ips if seen else node.ips),
        "answers": None if host not in survey.states and host not in survey.silent else state is not None,
        "joined": state.joined if state else bool(seen) or None,
        "ready": seen.ready if seen else None,
        "cordoned": bool(seen.marks["spec"].get("unschedulable")) if seen else None,
        "kubelet": seen.version if seen else None,
        "api_server": state.cluster.version if state and state.cluster else None,
        "certificates_expire": _stamp(min(_expiries(survey, host).values(), default=None)) if state else None,
        "drift": list(map(str, pending.all_changes)) if pending else None,
    }


def _members(survey: Survey) -> list[Report]:
    views = {
        survey.nodes[host].ip: survey.states[host].etcd for host in survey.joined_masters if survey.nodes[host].ips
    }
    listed: list[etcd.Member] = next((view["members"] for view in views.values() if "members" in view), [])
    return [
        {
            "name": each["name"],
            "address": etcd.address(each),
            "healthy": each["healthy"],
            "trouble": each["trouble"] or None,
            "leader": view.get("leads", False),
            "version": view.get("version"),
            "size": view.get("size"),
            "alarms": view.get("alarms", []),
        }
        for each in sorted(listed, key=lambda each: each["name"])
        for view in [views.get(etcd.address(each), {})]
    ]


def _problems(survey: Survey, members: Sequence[Report], now: datetime) -> Iterable[str]:
    live = survey.live
    yield from (f"{host} does not answer ({reason})" for host, reason in survey.silent.items())
    yield from sentences(membership.check_one_cluster(survey), fatal=True)
    if not survey.joined_masters:
        yield "No master that answered has joined a cluster."
    for host, state in survey.states.items():
        if expired := [name for name, end in _expiries(survey, host).items() if end <= now]:
            yield f"{host}: the certificates {some(expired)} have expired. site.yml renews all but a CA."
        if state.restoring or state.resetting:
            yield f"{host}: its {'restore' if state.restoring else 'reset'} was interrupted. Run that playbook again."
        if host in survey.joined_masters and not state.cluster:
            yield f"{host}: its API server is not ready ({state.api_trouble})"
        if live and state.joined and survey.nodes[host].name not in live.nodes:
            yield f"{host}: the cluster has no Node for it. site.yml brings it back."
        if state.joined and state.unit(layout.ROUTED_UNIT).exists and not state.unit(layout.ROUTED_UNIT).active:
            yield f"{host}: {layout.ROUTED_UNIT} is stopped, so its routes are not kept. site.yml starts it."
        yield from (f"{host}: {pod} is down ({reason})" for pod, reason in state.ailments.items())
    for each in members:
        if each["alarms"]:
            yield f"etcd member {each['name']} has the alarm {', '.join(each['alarms'])}."
        elif not each["healthy"]:
            yield f"etcd member {each['name'] or each['address']} is unhealthy ({each['trouble']})"
    if survey.joined_masters and not any(survey.states[host].etcd.get("has_leader") for host in survey.joined_masters):
        yield "etcd has no leader, so nothing can be read or written. Bring masters back, or restore a backup."
    if live and (unready := [name for name, node in live.nodes.items() if not node.ready]):
        yield f"Not Ready: {some(unready, 20)}."
    if live and live.network_troubles:
        yield f"The pod network is not well: {some(live.network_troubles, 10)}."
    if live and not live.dns.get("ready"):
        yield "No pod of CoreDNS is ready."


def _notes(survey: Survey, now: datetime) -> Iterable[str]:
    for host, state in survey.states.items():
        if state.upgrading:
            yield f"{host}: its upgrade to {state.upgrading} is not finished."
        if soon := [name for name, end in _expiries(survey, host).items() if now < end < now + _SOON]:
            yield f"{host}: the certificates {some(soon)} expire within {_SOON.days} days."


def _drift(drift: Plan | None, unknown: Sequence[str], silent: Container[str | None]) -> Report:
    """`unknown` has the reasons for which `site` could make no plan."""
    if drift is None or unknown or not drift.hosts:
        return {"known": False, "reasons": [*unknown, *sentences(drift.findings if drift else (), fatal=True)]}
    return {
        "known": True,
        "hosts": [*(host for host, each in drift.hosts.items() if each.verb != "keep"), *drift.front_changes],
        "cluster": [str(change) for found in drift.cluster_changes.values() for change in found],
        "reasons": sentences((each for each in drift.findings if each.host not in silent), fatal=False)
        + sentences(drift.findings, fatal=True),
    }


def report(
    survey: Survey, drift: Plan | None, unknown: Sequence[str], silent_fronts: Sequence[str], now: datetime
) -> Report:
    members = _members(survey)
    problems = [
        *_problems(survey, members, now),
        *(f"The load balancer {host} does not answer." for host in silent_fronts),
    ]
    backed_up = max(
        (max(state.last_backup, state.etcd.get("last_backup", 0)) for state in survey.states.values()), default=0
    )
    return {
        "format": FORMAT,
        "cluster": survey.spec.common.cluster_name,
        "time": _stamp(now),
        "healthy": not problems,
        "problems": problems,
        "notes": list(_notes(survey, now)),
        "nodes": [_node(survey, host, drift) for host in survey.spec.roster.hosts],
        "etcd": members,
        "drift": _drift(drift, unknown, survey.silent),
        "last_backup": _stamp(datetime.fromtimestamp(backed_up, timezone.utc)) if backed_up else None,
    }
