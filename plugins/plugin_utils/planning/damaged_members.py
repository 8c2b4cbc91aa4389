"""Masters whose etcd member cannot run on its data. They get a new member while the others have quorum."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.state import HostState
from ..base.changes import Change
from ..base.problems import Finding, warning
from ..model.observed import Observed
from .host_plan import HostPlan

CONCERN = "replace"


def _cause(state: HostState) -> str:
    return state.member_damage or "an interrupted run began to replace it"


def finding(host: str, state: HostState, obstacles: Sequence[str]) -> Finding:
    """Never a refusal, for this very run may be what repairs the others."""
    outcome = (
        f". It cannot be replaced while {'; '.join(obstacles)}. Repair them and run again, or restore a backup."
        if obstacles
        else f", and is replaced. Any old data is kept in {layout.STATE_DIR}."
    )
    return warning(host, f"its etcd member is damaged ({_cause(state)}){outcome}")


def with_replacements(observed: Observed, hosts: Mapping[str, HostPlan]) -> tuple[dict[str, HostPlan], list[Finding]]:
    members, planned = observed.members, dict(hosts)
    listed = set(map(etcd_members.address, members))
    # A master that was removed stays so. Its old disk may also be back in one that has since joined again.
    damaged = {
        host: _cause(plan.state)
        for host, plan in hosts.items()
        if plan.state.needs_member or (plan.state.member_damage and plan.node.ip in listed)
    }
    ips = [hosts[host].node.ip for host in damaged]
    if damaged and (reasons := etcd_members.replacement_obstacles(members, ips)):
        return planned, [finding(host, hosts[host].state, reasons) for host in damaged]
    findings = []
    for index, (host, why) in enumerate(damaged.items()):
        changes = [Change("replace", "the etcd member", reason=why)]
        for pod in layout.STATIC_PODS:
            changes += [Change("write", layout.manifest_path(pod)), Change("restart", pod)]
        own = hosts[host]
        planned[host] = replace(
            own, verb="update", changes={CONCERN: changes, **own.changes}, blank_masters=tuple(ips[index + 1 :])
        )
        findings.append(finding(host, own.state, []))
    return planned, findings
