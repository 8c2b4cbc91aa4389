"""The plan of `backup`: which masters can give it, best first."""

from ..base.problems import Finding, warning
from ..model.observed import Observed
from ..model.stages import Stage
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan


def sources(observed: Observed) -> tuple[list[str], list[Finding]]:
    """Best is etcd's leader. Without quorum a member still gives what it has, which is then all that there is."""
    states = observed.states
    running = [host for host in observed.ca_holders if "version" in states[host].etcd]
    running.sort(key=lambda host: (not states[host].etcd["leads"], not states[host].etcd["has_leader"]))
    if not running:
        reasons = [f"{host}: {states[host].etcd.get('trouble', 'it lacks keys')}" for host in observed.joined_masters]
        reasons += [f"{host} is unreachable" for host in observed.spec.roster.masters if host in observed.unreachable]
        cause = "; ".join(reasons) or "none has joined a cluster"
        return [], [Finding(None, f"No master has a running etcd member and all keys ({cause}). Repair one first.")]
    if not states[running[0]].etcd["has_leader"]:
        return running, [warning(running[0], "etcd has no quorum, so this member may lack the last writes.")]
    return [host for host in running if states[host].etcd["has_leader"]], []


def make(inputs: Inputs) -> Plan:
    hosts, findings = sources(inputs.observed)
    findings += membership.check_one_cluster(inputs.observed)
    return Plan(findings, stages={Stage.BACKUP_SOURCE: hosts})
