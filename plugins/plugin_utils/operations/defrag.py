"""The plan of `defrag`: etcd's members in turn, with the leader last."""

from dataclasses import replace

from ...module_utils.shared import etcd_members
from ...module_utils.shared.version import Version
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..model.stages import Stage
from ..node.context import Cluster
from ..planning.checks import membership
from ..planning.host_plan import NO_WORK, HostPlan
from ..planning.plan import Inputs, Plan


def make(inputs: Inputs) -> Plan:
    observed = inputs.observed.as_recorded().everyone
    states, members, findings = observed.states, observed.members, list(membership.check_one_cluster(observed))
    if observed.spec.common.etcd_endpoints:
        return Plan([Finding(None, "slipway_etcd_endpoints is someone else's etcd, which Slipway never changes.")])
    healthy = {etcd_members.address(member) for member in members if member["healthy"]}
    order = [host for host in observed.member_hosts if host in observed.in_play and observed.nodes[host].ip in healthy]
    order.sort(key=lambda host: states[host].etcd.get("leads", False))
    alarms = {alarm for host in order for alarm in states[host].etcd.get("alarms", ())}
    if not order or "CORRUPT" in alarms:
        text = "No host of this run has an etcd member that serves. Run status.yml for the cause."
        return Plan([*findings, Finding(None, text)])
    # A full cluster takes no writes, and cannot even lose a dead master until it has room again.
    is_full = "NOSPACE" in alarms
    apis = {
        observed.nodes[host].ip: bool(states[host].cluster) for host in observed.joined_masters if observed.is_stacked
    }
    for host in () if is_full else order:
        if reasons := etcd_members.obstacles(members, observed.nodes[host].ip, apis, stops_etcd=True, joins=False):
            text = f"it cannot be defragmented while {'; '.join(reasons)}. Repair or remove that master first."
            findings.append(Finding(host, text))
    in_turn = {observed.nodes[host].ip for host in order}
    if others := [etcd_members.label(member) for member in members if etcd_members.address(member) not in in_turn]:
        findings.append(warning(None, f"Not defragmented, for they are down or outside this run: {some(others)}."))

    def of_host(host: str) -> HostPlan:
        changes = {
            "compact": [Change("compact", "etcd")] * (host == order[0]),
            "defragment": [Change("defragment", "etcd")],
            "disarm": [Change("clear", "the alarm NOSPACE")] * (is_full and host == order[-1]),
        }
        return HostPlan(observed.nodes[host], states[host], "update", changes, NO_WORK, skips_gate=is_full)

    addresses = etcd_members.EtcdTopology.of(members).addresses
    # Nothing is installed.
    cluster = Cluster(Artifacts(Version(0, 0), "none", (), ()), addresses, order[0], order[0], False)
    cluster = cluster if observed.is_stacked else replace(cluster, etcd_hosts=addresses)
    stages = {Stage.DEFRAGMENTING: order, Stage.FINAL_HOST: order[-1:]}
    return Plan(findings, {}, cluster, observed.nodes, {host: of_host(host) for host in order}, stages)
