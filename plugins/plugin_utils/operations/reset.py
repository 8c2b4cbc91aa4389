"""The plan of `reset`: take off each host what its ledger lists."""

from ...module_utils.shared import etcd_members
from ..base.problems import Finding, some, warning
from ..model.stages import Stage
from ..planning.checks import membership
from ..planning.plan import Inputs
from .remove_node import Removal


def make(inputs: Inputs) -> Removal:
    observed, states = inputs.observed.as_recorded(), inputs.states
    spec, findings = observed.spec, list(membership.check_cluster_name(observed))
    # With --limit, a cluster may go on without these hosts.
    outside = [host for host in spec.roster.masters if host not in spec.in_play]
    survives = any(host in observed.unreachable or host in observed.joined_masters for host in outside)
    live = observed.live if survives else None
    for host in observed.in_play if live else ():
        node, state = observed.nodes[host], observed.states[host]
        if live and state.record and node.ips and etcd_members.member_at(live.members, node.ip):
            text = "it is a master of a cluster that --limit leaves running. Take it out with the playbook remove_node."
            findings.append(Finding(host, text))
        elif live and state.record and node.name in live.nodes:
            text = "its pods stop undrained, and its Node stays until it joins again."
            findings.append(warning(host, f"{text} The playbook remove_node does both."))
    for host in observed.in_play:
        if observed.states[host].traces and not observed.states[host].owned:
            text = "it holds a Kubernetes node that Slipway did not install, which is left alone."
            findings.append(warning(host, text))
    in_play = [host for host in spec.roster.all_hosts if host in spec.in_play]
    leaving = [host for host in in_play if host in states and states[host].owned]
    if live and spec.roster.load_balancers and set(spec.roster.load_balancers) <= set(leaving):
        text = "--limit leaves the cluster running, and takes all its load balancers away. Spare one."
        findings.append(Finding(None, text))
    summary = f"Reset {some(leaving, 20)}." if leaving else "No reachable host has anything of Slipway's."
    missed = tuple(
        f"{host} is unreachable, and was not reset ({reason})"
        for host, reason in inputs.unreachable.items()
        if host in spec.in_play
    )
    stages = {Stage.LEAVING: leaving, Stage.FINAL_HOST: in_play[:1]}
    return Removal(findings, stages=stages, summary=(summary,), final_lines=missed)
