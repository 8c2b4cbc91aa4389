"""The plan of `restore`: every master gets the snapshot and the backup's keys, whatever it held before."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.version import Version
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.problems import Finding, Refusal, some, warning
from ..model.observed import Observed
from ..model.stages import Stage
from ..node.context import Cluster, NodeContext
from ..planning import cluster_wide, fixed_settings, host_plan, plan, probes
from ..planning.checks import membership, upgrade_checks
from ..planning.host_plan import HostPlan
from ..planning.plan import Backup, Inputs, Plan


def make(inputs: Inputs) -> Plan:
    spec, states, artifacts, backup, now = inputs.spec, inputs.states, inputs.artifacts, inputs.backup, inputs.now
    if not (artifacts and backup):
        raise Refusal(
            "A restore needs its artifacts, and a backup that was verified first, as in the playbook restore."
        )
    completed = plan.completed_settings(spec)
    if spec.common.encrypt_secrets is None:
        completed["encrypt_secrets"] = backup.facts["settings"].get("encrypt_secrets") == "true"
    masters = spec.roster.masters
    blank = [host for host in spec.roster.hosts if host in states and host not in masters and not states[host].joined]
    spec = replace(spec.with_settings(**completed), in_play=spec.in_play - set(blank))
    inputs = replace(inputs, spec=spec)
    observed = inputs.observed
    findings = [
        *observed.naming,
        *_check(observed, artifacts, backup),
        *membership.check_roles(observed),
        *plan.check(observed, artifacts, now, inputs.scope),
    ]
    findings += [warning(host, "it has not joined. site.yml adds it afterwards.") for host in blank]
    early = {host: probes.before_any_change(wanted, observed) for host, wanted in probes.wanted(observed).items()}
    if any(finding.fatal for finding in findings) or not all(observed.nodes[host].ips for host in observed.states):
        return Plan(findings, early)
    backends = tuple(sorted(observed.nodes[host].ip for host in masters))
    cluster = Cluster(
        plan.with_kubeadm_images(artifacts, states),
        backends,
        masters[0],
        masters[0],
        False,
        registry_password=plan.registry_password(states, masters) or inputs.new_password,
        scope=inputs.scope,
        completed=completed,
    )
    contexts = {
        host: NodeContext(spec.settings[host], observed.nodes[host], states[host], cluster) for host in observed.in_play
    }
    findings += plan.check_nodes(observed, contexts)
    wrote = Version.find(backup.facts["etcd"]["version"])
    reads = Version.find(contexts[masters[0]].image("etcd").rpartition(":")[2])
    if wrote and reads and not upgrade_checks.is_one_step(wrote, reads):
        text = f"etcd {wrote} wrote the backup, and {reads} cannot read it. Set slipway_etcd_version to {wrote}."
        findings.append(Finding(None, text))
    if any(finding.fatal for finding in findings):
        return Plan(findings, early)
    stages = {
        Stage.MASTERS: list(masters),
        Stage.WORKERS: [host for host in contexts if host not in masters],
        Stage.FINISHING: list(contexts),
        **{stage: [masters[0]] for stage in (Stage.FINAL_HOST, Stage.LEADER, Stage.CA_HOLDER)},
    }
    result = Plan(
        findings,
        early,
        cluster,
        observed.nodes,
        {host: _of_host(context, backup, now) for host, context in contexts.items()},
        stages,
        {"ready": []},
        {context.node.name: cluster_wide.marks(context.node, context.settings) for context in contexts.values()},
    )
    return plan.with_load_balancers(result, inputs, backends, is_new_cluster=False)


def _of_host(context: NodeContext, backup: Backup, now: datetime) -> HostPlan:
    """Every kubelet restarts, to drop what it remembers, and to register if the backup is older than its node."""
    base = host_plan.make(context, now, restart=(*layout.STATIC_PODS, "kubelet"), api_is_down=True)
    more = {"record": [Change("record", f"version {context.cluster.new_version}")]}
    if context.node.master:
        has_data = layout.ETCD_DIR in context.state.traces
        kept = [Change("move aside", "etcd's old data", reason=f"to {old_data_dir(backup)}")] * has_data
        more |= {
            "unpack": [Change("unpack", "the snapshot")],
            "stop": [Change("stop", "the control plane")],
            "replace": [*kept, Change("restore", "etcd's data")],
        }
    return replace(base, verb="restore", changes={**base.changes, **more}, skips_gate=True)


def old_data_dir(backup: Backup) -> str:
    return f"{layout.STATE_DIR}/etcd-{backup.began:%Y%m%d-%H%M%S}"


def _check(observed: Observed, artifacts: Artifacts, backup: Backup) -> Iterable[Finding]:
    spec, saved = observed.spec, dict(backup.facts["settings"])
    # A backup from the middle of an upgrade may hold what the new version wrote.
    saved["version"] = backup.facts.get("upgrading") or saved["version"]
    for name, wanted in fixed_settings.of(spec.common, artifacts).items():
        if name not in ("runtime", "etcd_version") and saved.get(name, wanted) != wanted:
            yield Finding(
                None, f"slipway_{name} is {wanted}, but the backup was made with {saved[name]}. Set it to that."
            )
    for host in spec.roster.hosts:
        state, is_master = observed.states.get(host), observed.nodes[host].master
        if is_master and host not in spec.in_play:
            yield Finding(host, "--limit leaves this master out, but all must be restored together. Include it.")
        elif is_master and state is None:
            yield Finding(
                host,
                f"this master is unreachable ({observed.unreachable[host]}), and would come back with the old data."
                " Bring it back; or, if it is gone for good, take it out of the inventory.",
            )
        elif state is None:
            yield warning(
                host,
                "it is not reached, so it keeps the old masters. When it is back, run site.yml, or upgrade.yml if it"
                " has another version.",
            )
        elif state.record and state.ca and state.ca.split() != backup.ca.split():
            yield Finding(host, "it belongs to another cluster than the backup, for their CAs differ. Reset it first.")
    listed = {ip for host in spec.roster.masters for ip in observed.nodes[host].ips}
    members = [member for state in observed.states.values() for member in state.etcd.get("members", ())]
    others = [member for member in members if member["healthy"] and etcd_members.address(member) not in listed]
    unlisted = sorted(set(map(etcd_members.label, others)))
    if unlisted and not observed.unreachable.keys() & set(spec.roster.masters):
        yield Finding(
            None,
            f"etcd also runs on {some(unlisted)}, which the inventory lacks, and which would serve the old data. List"
            " it among the masters, or shut it down.",
        )
