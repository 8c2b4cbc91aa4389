"""The plan of `restore`: every master gets the snapshot and the backup's keys, whatever it held before."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.convergence import certificate_digests
from ...module_utils.shared.version import Version
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.problems import Finding, Refusal, some, waived, warning
from ..model.observed import Observed
from ..model.stages import Stage
from ..node.context import Cluster, NodeContext
from ..pki import authorities
from ..planning import (
    cluster_wide,
    etcd_hosts,
    firewall_plan,
    fixed_settings,
    former_endpoint,
    host_plan,
    kept_backups,
    plan,
    probes,
)
from ..planning.checks import etcd_checks, membership, upgrade_checks
from ..planning.host_plan import HostPlan
from ..planning.plan import Backup, Inputs, Plan
from ..settings import endpoint, etcd_place

_OF_ANOTHER_CLUSTER = (
    "it belongs to another cluster than the backup, for their CAs differ. Check slipway_backup_file and the inventory."
    " Reset it only if its own cluster is no longer needed."
)


def make(inputs: Inputs) -> Plan:
    spec, states, artifacts, backup, now = inputs.spec, inputs.states, inputs.artifacts, inputs.backup, inputs.now
    if not (artifacts and backup):
        raise Refusal(
            "A restore needs its artifacts, and a backup that was verified first, as in the playbook restore."
        )
    completed = plan.completed_settings(spec)
    completed["encrypt_secrets"] = backup.facts["settings"].get("encrypt_secrets") == "true"
    is_other = spec.common.encrypt_secrets not in (None, completed["encrypt_secrets"])
    text = "slipway_encrypt_secrets is not as in the backup, which this run follows. site.yml changes it afterwards."
    notes = [warning(None, text)] * is_other
    masters = spec.roster.masters
    blank = [host for host in spec.roster.hosts if host in states and host not in masters and not states[host].joined]
    # A blank worker may still be needed for its member of etcd.
    roster = replace(
        spec.roster, nodes=tuple(host for host in spec.roster.nodes if not (host in blank and host in spec.roster.etcd))
    )
    in_play = spec.in_play - (set(blank) - set(roster.etcd))
    spec = replace(spec.with_settings(**completed), roster=roster, in_play=in_play)
    inputs = replace(inputs, spec=spec)
    observed = inputs.observed
    everyone = observed.everyone
    findings = [
        *observed.naming,
        *notes,
        *_check(observed, artifacts, backup),
        *membership.check_roles(observed),
        *_check_etcd_hosts(observed, backup),
        *plan.check(observed, artifacts, now, inputs.scope, takes_backups_keys=True),
    ]
    findings += [warning(host, "it has not joined. site.yml adds it afterwards.") for host in blank]
    early = {host: probes.before_any_change(host, wanted, observed) for host, wanted in probes.wanted(observed).items()}
    if any(finding.fatal for finding in findings) or not all(everyone.nodes[host].ips for host in everyone.states):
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
        etcd_hosts=None if observed.is_stacked else tuple(sorted(everyone.nodes[host].ip for host in roster.etcd)),
        former_endpoint=former_endpoint.kept(observed, inputs.scope),
        is_restored=True,
        shared={name: digest for name, digest in backup.facts.get("sha256", {}).items() if name in layout.SHARED_FILES},
        issuers=backup.issuers,
        known_cas=tuple(sorted(observed.lineage(certificate_digests(backup.ca)))),
    )
    cluster = firewall_plan.with_peers(cluster, observed)
    members = etcd_hosts.contexts(observed, cluster)
    findings += (finding for context in members.values() for finding in waived(etcd_checks.check_member(context)))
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
        Stage.ETCD_HOSTS: list(members),
        Stage.WORKERS: [host for host in contexts if host not in masters],
        Stage.FINISHING: list(contexts),
        **{stage: [masters[0]] for stage in (Stage.FINAL_HOST, Stage.LEADER, Stage.CA_HOLDER)},
    }
    hosts = {host: _of_host(context, backup, now) for host, context in contexts.items()}
    for host, context in members.items():
        whole = hosts.get(host) or etcd_hosts.prepared(context)
        stops = [*whole.changes.get("stop", ()), Change("stop", layout.ETCD_UNIT)]
        whole = replace(whole, verb="restore", changes={**whole.changes, **_new_data(context, backup), "stop": stops})
        hosts[host] = etcd_hosts.with_member(
            replace(whole, skips_gate=True), etcd_hosts.member(context, "restore", now)
        )
    # The snapshot may be from before the cluster left an endpoint.
    is_elsewhere = endpoint.of_record(backup.facts["settings"]) != str(endpoint.of(spec.common))
    has_moved = not cluster.former_endpoint and (is_elsewhere or any(state.adopted for state in states.values()))
    parts = cluster_wide.stored_inputs(contexts[masters[0]]) if has_moved else ()
    stored = [Change("store", name) for name in parts if name.startswith("kube")]
    if cluster.has_firewall:
        # Or from before the nodes could see the masters that they must now admit.
        stored.append(Change("store", layout.FIREWALL_RECORD))
    stages[Stage.STORING] = [masters[0]] if stored else []
    result = Plan(
        findings,
        early,
        cluster,
        everyone.nodes,
        hosts,
        stages,
        {"ready": [], "stored": stored},
        {context.node.name: cluster_wide.marks(context.node, context.settings) for context in contexts.values()},
    )
    if _is_rotated(observed, backup):
        text = "The backup is from before a rotation, and the cluster gets its keys of then. Run rotate.yml afterwards."
        findings.append(warning(None, text))
    result = plan.with_late_nodes(result, contexts.values())
    return plan.with_load_balancers(result, inputs, backends, is_new_cluster=False)


def _is_rotated(observed: Observed, backup: Backup) -> bool:
    saved = backup.facts.get("sha256", {})
    held = (observed.states[host].authorities for host in observed.joined_masters)
    return any(files[name] != saved[name] for files in held for name in files.keys() & saved.keys())


def _of_host(context: NodeContext, backup: Backup, now: datetime) -> HostPlan:
    """Every kubelet restarts, to drop what it remembers, and to register if the backup is older than its node."""
    base = host_plan.make(context, now, restart=(*layout.STATIC_PODS, "kubelet"), api_is_down=True)
    more = {"record": [Change("record", f"version {context.cluster.new_version}")]}
    if context.node.master:
        more |= _new_data(context, backup) if etcd_place.is_stacked(context.settings) else {}
        more |= {"stop": [Change("stop", "the control plane")]}
    return replace(base, verb="restore", changes={**base.changes, **more}, skips_gate=True)


def _new_data(context: NodeContext, backup: Backup) -> dict[str, list[Change]]:
    has_data = layout.ETCD_DIR in context.state.traces
    kept = [Change("move aside", "etcd's old data", reason=f"to {old_data_dir(backup)}")] * has_data
    return {"unpack": [Change("unpack", "the snapshot")], "replace": [*kept, Change("restore", "etcd's data")]}


def _check_etcd_hosts(observed: Observed, backup: Backup) -> Iterable[Finding]:
    if observed.spec.common.etcd_endpoints:
        yield Finding(
            None,
            "slipway_etcd_endpoints is someone else's etcd, which Slipway never changes. Give its owner the backup's"
            " etcd.db, as docs/etcd.md shows.",
        )
    yield from etcd_checks.check_hosts(observed) if observed.spec.roster.etcd else ()
    for host in observed.spec.roster.etcd:
        state = observed.everyone.states.get(host)
        known = observed.lineage(certificate_digests(backup.issuers.get(authorities.ETCD, "")), layout.ETCD_CA)
        ca = backup.facts["sha256"][layout.ETCD_CA]
        if state is None or host not in observed.spec.in_play:
            yield Finding(
                host,
                "this host of etcd is unreachable or outside --limit, and would come back with the old data. Include"
                " it; or, if it is gone for good, take it out of the inventory.",
            )
        elif state.authorities.get(layout.ETCD_CA, ca) != ca and not known & state.cas(layout.ETCD_CA):
            yield Finding(host, _OF_ANOTHER_CLUSTER)


def old_data_dir(backup: Backup) -> str:
    return f"{layout.STATE_DIR}/etcd-{backup.began:%Y%m%d-%H%M%S}"


def _check(observed: Observed, artifacts: Artifacts, backup: Backup) -> Iterable[Finding]:
    spec, saved = observed.spec, dict(backup.facts["settings"])
    # A backup from the middle of an upgrade may hold what the new version wrote.
    saved["version"] = backup.facts.get("upgrading") or saved["version"]
    if etcd_members.kind(saved) != etcd_place.kind(spec.common):
        yield Finding(None, fixed_settings.etcd_change(etcd_place.kind(spec.common), etcd_members.kind(saved)))
    # A network may have been named since the cluster was adopted.
    unchecked = (
        "runtime",
        "etcd_version",
        "etcd",
        *fixed_settings.CHANGEABLE,
        *fixed_settings.IN_TRANSITION,
        *(("cni", "cni_encapsulation") if saved.get("cni") == "none" else ()),
    )
    for name, wanted in fixed_settings.of(spec.common, artifacts).items():
        if name not in unchecked and saved.get(name, wanted) != wanted:
            kept = kept_backups.alternatives(spec, observed.states) if name == "version" else ""
            text = f"slipway_{name} is {wanted}, but the backup was made with {saved[name]}. Set it to that."
            yield Finding(None, text + kept)
    known = observed.lineage(certificate_digests(backup.ca))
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
        elif state.record and state.ca and not known & state.cas():
            yield Finding(host, _OF_ANOTHER_CLUSTER)
    everyone = observed.everyone
    listed = {ip for host in spec.roster.control_plane for ip in everyone.nodes[host].ips}
    members = [member for state in everyone.states.values() for member in state.etcd.get("members", ())]
    others = [member for member in members if member["healthy"] and etcd_members.address(member) not in listed]
    unlisted = sorted(set(map(etcd_members.label, others)))
    if unlisted and not everyone.unreachable.keys() & set(spec.roster.control_plane):
        yield Finding(
            None,
            f"etcd also runs on {some(unlisted)}, which the inventory lacks, and which would serve the old data. List"
            " it, or shut it down.",
        )
