"""`restore`: every master gets the backup's snapshot and keys, whatever it held before."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timezone
from pathlib import Path

from ...module_utils.cluster import snapshots
from ...module_utils.shared import calls, convergence, layout
from ...module_utils.shared.state import Detail
from ...module_utils.shared.version import Version
from ...module_utils.steps import backup as backups_on_host
from ...module_utils.steps import etcd_service, recovery
from ..artifacts import etcd_releases
from ..base.changes import Change
from ..base.invariants import present
from ..base.problems import Finding, Invalid, refuse_if_any, warning
from ..controller.backups import backup_file
from ..model.inventory import Spec
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import Cluster, NodeContext
from ..pki import authorities
from ..planning import (
    api_address_plan,
    cluster_wide,
    etcd_hosts,
    firewall_plan,
    host_plan,
    module_requests,
    plan,
    probes,
)
from ..planning.adopted_endpoint import kept_endpoint
from ..planning.checks import etcd_checks, membership, restore_checks
from ..planning.plan import Backup, Inputs, Plan
from ..planning.turn import CONTROLLER, Step, Turn
from ..running.operation import Operation, Unfinished
from ..settings import endpoint, etcd_place, usage
from ..settings.topics import karmada, upkeep
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import draining, finishing, load_balancers, preparing, restarting, rollout, storing

_BACKUP = run_store.Key[Backup]("backup")
_BACKUPS_KEYS = run_store.Key[dict[str, str]]("backup's keys")


def _check_request(spec: Spec) -> Iterable[Finding]:
    yield from membership.check_confirmation(spec)
    for host in (host for host in spec.roster.masters if host not in spec.in_play):
        yield Finding(host, "--limit leaves this master out, but all must be restored together. Include it.")


def make(inputs: Inputs) -> Plan:
    artifacts = present(inputs.artifacts)
    backup = present(inputs.backup)
    inputs, notes = _as_in_the_backup(inputs, backup)
    observed = inputs.observed
    findings = [
        *observed.naming,
        *notes,
        *restore_checks.check(observed, artifacts, backup),
        *membership.check_roles(observed),
        *restore_checks.check_etcd_hosts(observed, backup),
        *plan.check(observed, artifacts, inputs.now, inputs.scope, takes_backups_keys=True),
    ]
    early = {host: probes.before_any_change(host, wanted, observed) for host, wanted in probes.wanted(observed).items()}
    everyone = observed.everyone
    if any(finding.fatal for finding in findings) or not all(everyone.nodes[host].ips for host in everyone.states):
        return Plan(findings, early)

    cluster = _cluster(inputs, backup)
    members = etcd_hosts.contexts(observed, cluster)
    contexts = {
        host: NodeContext(inputs.spec.settings[host], observed.nodes[host], inputs.states[host], cluster)
        for host in observed.in_play
    }
    leader = contexts[cluster.leader]
    findings += (finding for context in members.values() for finding in etcd_checks.check_member(context))
    findings += plan.check_nodes(observed, contexts)
    wrote = Version.find(backup.facts["etcd"]["version"])
    reads = etcd_releases.version_of(leader.image("etcd"))
    if wrote and reads and not etcd_releases.can_read(reads, wrote):
        text = f"etcd {wrote} wrote the backup, and {reads} cannot read it. Set slipway_etcd_version to {wrote}."
        findings.append(Finding(None, text))
    if any(finding.fatal for finding in findings):
        return Plan(findings, early)
    if restore_checks.is_rotated(observed, backup):
        text = "The backup is from before a rotation, and the cluster gets its keys of then. Run rotate.yml afterwards."
        findings.append(warning(None, text))

    hosts = {host: _of_node(context, backup, inputs.now) for host, context in contexts.items()}
    hosts |= {host: _with_member(hosts.get(host), context, backup) for host, context in members.items()}
    marks = {context.node.name: cluster_wide.marks(context.node, context.settings) for context in contexts.values()}
    changes = {"ready": [], "stored": _to_store(leader, observed, backup)}
    made = Plan(findings, early, cluster, everyone.nodes, hosts, cluster_changes=changes, marks=marks)
    made = plan.with_late_nodes(made, contexts.values())
    made = plan.with_load_balancers(made, inputs, cluster.backends, is_new_cluster=False)
    services = {host: etcd_hosts.member(context, "restore", inputs.now) for host, context in members.items()}
    return replace(made, turns=_turns(made, services, inputs), conclusion=finishing.conclusion)


def _turns(made: Plan, services: Mapping[str, host_plan.HostPlan], inputs: Inputs) -> list[Turn]:
    """No host stops before all have the new data, and none starts on it while another has the old."""
    hosts = made.hosts
    masters = list(inputs.spec.roster.masters)
    control_plane = list(dict.fromkeys([*masters, *services]))
    workers = {
        host: own.without(preparing.CONCERNS) if host in services else own
        for host, own in hosts.items()
        if own.node.is_node and not own.node.master
    }
    replacing = [
        Step("Check the snapshot with etcd, and make the new data", _unpack, concerns=("unpack",)),
        Step("Stop every API server and etcd member", _stop, concerns=("stop",)),
        Step("Put the old data aside, and the new in its place", _replace_data, concerns=("data",)),
    ]
    member = Step("Start etcd on its dedicated hosts", _start_member, concerns=("member",))
    starting = [
        restarting.launch(_issue),
        restarting.WAIT,
        Step(
            "Replace the old masters' Node objects",
            _reconcile,
            on=made.leader,
            changes=[Change("reconcile", "the Node objects")],
        ),
        preparing.REGISTRY,
        draining.RECORD_VERSION,
    ]
    reconnecting = rollout.together("Reconnect the workers", present(made.cluster), list(workers), workers)
    hearing = Step("Wait for every kubelet to renew its lease", _wait_for_kubelets, on=made.leader)
    return [
        preparing.turn("Prepare the masters and the dedicated etcd hosts", control_plane, hosts),
        *load_balancers.one_at_a_time("Point the load balancers at them", made, inputs),
        Turn("Restore the masters", control_plane, replacing, hosts),
        Turn("Restore the masters", list(services), [member], services),
        Turn("Restore the masters", masters, starting, hosts),
        replace(reconnecting, steps=[*reconnecting.steps, draining.RECORD_VERSION]),
        Turn.once("Store what the backup may lack", [storing.store(made)]),
        Turn.once("Wait for the kubelets", [hearing]),
        finishing.turn(made, inputs.spec.common),
    ]


def _as_in_the_backup(inputs: Inputs, backup: Backup) -> tuple[Inputs, list[Finding]]:
    """The inputs with the backup's encryption, and without the workers that have yet to join."""
    spec = inputs.spec
    notes = []
    is_encrypted = backup.facts["settings"].get("encrypt_secrets") == "true"
    if spec.common.encrypt_secrets not in (None, is_encrypted):
        text = (
            "slipway_encrypt_secrets is not as in the backup, which this run follows. site.yml changes it afterwards."
        )
        notes.append(warning(None, text))
    workers = [host for host in spec.roster.hosts if host in inputs.states and host not in spec.roster.masters]
    blank = [host for host in workers if not inputs.states[host].joined]
    notes += [warning(host, "it has not joined. site.yml adds it afterwards.") for host in blank]
    # A blank worker may still be needed for its member of etcd.
    nodes = tuple(host for host in spec.roster.nodes if not (host in blank and host in spec.roster.etcd))
    in_play = spec.in_play - (set(blank) - set(spec.roster.etcd))
    spec = spec.with_settings(**plan.completed_settings(spec) | {"encrypt_secrets": is_encrypted})
    return replace(inputs, spec=replace(spec, roster=replace(spec.roster, nodes=nodes), in_play=in_play)), notes


def _cluster(inputs: Inputs, backup: Backup) -> Cluster:
    observed = inputs.observed
    roster = inputs.spec.roster
    nodes = observed.everyone.nodes
    cluster = Cluster(
        plan.with_kubeadm_images(present(inputs.artifacts), inputs.states),
        backends=tuple(sorted(nodes[host].ip for host in roster.masters)),
        masters={nodes[host].name: nodes[host].ip for host in roster.masters},
        leader=roster.masters[0],
        ca_holder=roster.masters[0],
        is_new_cluster=False,
        registry_password=plan.registry_password(inputs.states, roster.masters) or inputs.new_password,
        scope=inputs.scope,
        completed=plan.completed_settings(inputs.spec),
        etcd_hosts=None if observed.is_stacked else tuple(sorted(nodes[host].ip for host in roster.etcd)),
        former_endpoint=kept_endpoint(observed, inputs.scope),
        keeps_kube_vip=api_address_plan.keeps_kube_vip(observed, inputs.scope),
        is_restored=True,
        shared={name: digest for name, digest in backup.facts.get("sha256", {}).items() if name in layout.SHARED_FILES},
        issuers=backup.issuers,
        known_cas=tuple(sorted(observed.lineage(convergence.certificate_digests(backup.ca)))),
    )
    return firewall_plan.with_peers(cluster, observed)


def _to_store(leader: NodeContext, observed: Observed, backup: Backup) -> list[Change]:
    """The snapshot may be from before the cluster left an endpoint, or had a firewall that admits these masters."""
    is_elsewhere = endpoint.of_record(backup.facts["settings"]) != str(endpoint.of(leader.settings))
    is_adopted = any(state.adopted for state in observed.everyone.states.values())
    names = []
    if not leader.cluster.former_endpoint and (is_elsewhere or is_adopted):
        names += [name for name in cluster_wide.stored_inputs(leader) if name.startswith("kube")]
    if leader.cluster.has_firewall:
        names.append(layout.FIREWALL_RECORD)
    return [Change("store", name) for name in names]


def _of_node(context: NodeContext, backup: Backup, now: datetime) -> host_plan.HostPlan:
    """Every kubelet restarts, to drop what it remembers, and to register if the backup is older than its node."""
    base = host_plan.make(context, now, restart=(*layout.STATIC_PODS, "kubelet"), api_is_down=True)
    changes = {**base.changes, "record": [Change("record", f"version {context.cluster.new_version}")]}
    if context.node.master:
        changes["stop"] = [Change("stop", "the control plane")]
        if etcd_place.is_stacked(context.settings):
            changes |= _new_data(context, backup)
        changes = restarting.in_two_steps(replace(base, changes=changes))
    return replace(base, verb="restore", changes=changes, waiver=host_plan.Waiver.RESTORE)


def _with_member(of_node: host_plan.HostPlan | None, context: NodeContext, backup: Backup) -> host_plan.HostPlan:
    own = of_node or etcd_hosts.prepared(context)
    stops = [*own.changes.get("stop", ()), Change("stop", layout.ETCD_UNIT)]
    changes = {**own.changes, **_new_data(context, backup), "stop": stops}
    return replace(own, verb="restore", changes=changes, waiver=host_plan.Waiver.RESTORE)


def _new_data(context: NodeContext, backup: Backup) -> dict[str, list[Change]]:
    changes = [Change("restore", "etcd's data")]
    if layout.ETCD_DIR in context.state.traces:
        changes.insert(0, Change("move aside", "etcd's old data", reason=f"to {_old_data_dir(backup)}"))
    return {"unpack": [Change("unpack", "the snapshot")], "data": changes}


def _old_data_dir(backup: Backup) -> str:
    return f"{layout.STATE_DIR}/etcd-{backup.began:%Y%m%d-%H%M%S}"


def _verifying(inputs: Inputs) -> list[Step]:
    """The step runs on the master that has the backup, if one has. It says itself what is wrong with the choice."""
    master = CONTROLLER
    with suppress(Invalid):
        if kept := restore_checks.choose_kept(inputs.spec, inputs.states, inputs.unreachable):
            master = kept.host
    return [Step("Verify the backup", _verify, on=master, runs_in_check=True, shows="Show the backup")]


def _verify(task: Task) -> Result:
    inputs = task.inputs()
    settings = inputs.spec.common
    try:
        kept = restore_checks.choose_kept(inputs.spec, inputs.states, inputs.unreachable)
    except Invalid as error:
        refuse_if_any([Finding(None, f"slipway_backup_file {error}")])
    name = str(kept or settings.backup_file)
    try:
        path = _fetched(task, kept.path) if kept else Path(name).expanduser().absolute()
        facts, files = backup_file.verify(path, settings, task.store.scratch("snapshot"))
    except Invalid as error:
        others = restore_checks.alternatives(inputs.spec, inputs.states, name) if kept else ""
        refuse_if_any([Finding(None, f"slipway_backup_file {name} {error}{others}")])
    finally:
        task.store.scratch("backup").unlink(missing_ok=True)
    task.seal(_BACKUPS_KEYS, files)
    issuers = {name: files[f"{name}.crt"] for name in authorities.COMMON_NAMES if f"{name}.crt" in files}
    task.store.put(_BACKUP, Backup(facts, files[layout.CA], task.now, issuers))
    task.store.put(run_store.NEW_CA, files[layout.CA])
    taken = datetime.fromtimestamp(facts["created"], timezone.utc)
    return {
        "summary": [f"{name} is intact. All that the cluster stored after {taken:%Y-%m-%d %H:%M:%S} UTC is undone."]
    }


def _fetched(task: Task, path: str) -> Path:
    remote = task.remote_scratch("backup")
    copy = task.store.scratch("backup")
    task.call(backups_on_host.copy, calls.CopyBackup(path=path, destination=remote))
    task.receive(remote, copy)
    return copy


def _with_backup(task: Task, inputs: Inputs) -> Inputs:
    return replace(inputs, backup=task.stored(_BACKUP))


def _unpack(task: Task) -> calls.Done:
    backup = task.stored(_BACKUP)
    nodes = task.stored(run_store.PLAN).nodes.values()
    members = [node for node in nodes if node.has_member] or [node for node in nodes if node.master]
    request: calls.Unpack = {
        "name": "The snapshot",
        "source": task.send(str(task.store.scratch("snapshot")), "snapshot"),
        "sha256": backup.facts["sha256"][snapshots.DATABASE],
        "node": task.context.node.name,
        "runtime": task.context.host_runtime,
        "image": task.context.image("etcd"),
        "members": {node.name: node.ip for node in members},
        "token": f"slipway-{backup.began:%Y%m%d%H%M%S}",
        "bump": backup.bump,
    }
    return task.change(recovery.unpack, request)


def _stop(task: Task) -> calls.Done:
    context = task.context
    request: calls.Stop = {
        "record": module_requests.record(context) if context.node.master else None,
        "member": module_requests.member_record(context) if context.node.has_member else None,
        "was_joined": context.state.joined,
        "timeout": task.settings.timeout,
    }
    return task.change(recovery.stop, request)


def _replace_data(task: Task) -> calls.Done:
    return task.change(recovery.replace, _old_data_dir(task.stored(_BACKUP)))


def _issue(task: Task) -> module_requests.Issued:
    return module_requests.issue(task.context, task.plan, task.unseal(_BACKUPS_KEYS) or {}, task.now)


def _start_member(task: Task) -> calls.Done:
    return task.change(etcd_service.converge, module_requests.member(task.context, task.plan, _issue(task)))


def _reconcile(task: Task) -> calls.Done:
    made = task.stored(run_store.PLAN)
    request: calls.Reconcile = {
        "marks": {node.name: made.marks[node.name] for node in made.nodes.values() if node.master},
        "listed": [node.name for node in made.nodes.values()],
        "version": task.cluster.new_version,
        "timeout": task.settings.timeout,
    }
    return task.change(recovery.reconcile, request)


def _wait_for_kubelets(task: Task) -> calls.Done:
    names = list(task.stored(run_store.PLAN).marks)
    return task.change(recovery.wait_for_kubelets, module_requests.nodes(task.cluster, names, task.settings.timeout))


OPERATION = Operation(
    make,
    Scope.CERTIFICATES | Scope.SETTINGS | Scope.KUBERNETES_VERSION,
    may_follow=Unfinished.ANY & ~Unfinished.RESET,
    check_request=_check_request,
    uses=usage.all_but("addons", karmada.Karmada, upkeep.Upgrades, upkeep.Rotation, upkeep.Users, upkeep.Reports),
    needs_artifacts=True,
    observes=(Detail.ETCD,),
    reading_steps=_verifying,
    gather=_with_backup,
)
