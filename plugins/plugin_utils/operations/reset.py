"""The plan of `reset`: take off each host what its ledger lists."""

from __future__ import annotations

from ...module_utils.shared import etcd_members
from ..base.problems import Finding, some, warning
from ..model.stages import Stage
from ..planning import membership
from ..planning.plan import Inputs
from .remove_node import Removal


def make(inputs: Inputs) -> Removal:
    observed, states = inputs.observed.as_recorded(), inputs.states
    spec, findings = observed.spec, list(membership.check_cluster_name(observed))
    # With --limit, a cluster may go on without these hosts.
    outside = [host for host in spec.roster.masters if host not in spec.in_play]
    live = (
        observed.live
        if any(host in observed.unreachable or host in observed.joined_masters for host in outside)
        else None
    )
    for host in observed.in_play if live else ():
        node, state = observed.nodes[host], observed.states[host]
        if live and state.record and node.ips and etcd_members.member_at(live.members, node.ip):
            findings.append(
                Finding(
                    host,
                    "it is a master of a cluster that --limit leaves running. Take it out with the playbook"
                    " remove_node.",
                )
            )
        elif live and state.record and node.name in live.nodes:
            findings.append(
                warning(
                    host,
                    "its pods stop undrained, and its Node stays until it joins again. The playbook remove_node does"
                    " both.",
                )
            )
    for host in observed.in_play:
        if observed.states[host].traces and not observed.states[host].owned:
            findings.append(
                warning(host, "it holds a Kubernetes node that Slipway did not install, which is left alone.")
            )
    leaving = [host for host in spec.roster.everyone if host in spec.in_play and host in states and states[host].owned]
    if live and spec.roster.load_balancers and set(spec.roster.load_balancers) <= set(leaving):
        findings.append(
            Finding(None, "--limit leaves the cluster running, and takes all its load balancers away. Spare one.")
        )
    summary = f"Reset {some(leaving, 20)}." if leaving else "No reachable host has anything of Slipway's."
    missed = tuple(
        f"{host} is unreachable, and was not reset ({reason})"
        for host, reason in inputs.unreachable.items()
        if host in spec.in_play
    )
    return Removal(
        findings,
        stages={
            Stage.LEAVING: leaving,
            Stage.FINAL_HOST: [host for host in spec.roster.everyone if host in spec.in_play][:1],
        },
        summary=(summary,),
        final_lines=missed,
    )
