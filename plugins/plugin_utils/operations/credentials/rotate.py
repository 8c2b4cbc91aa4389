"""The plan of `rotate`: for each stage that is still to come, a rollout of the shared files as that stage has them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ....module_utils.shared import convergence, layout
from ....module_utils.shared.operations.rotation import (
    CA,
    ENCRYPTION_KEY,
    FINISH,
    KINDS,
    SERVICE_ACCOUNT_KEY,
    SIGN,
    STAGES,
    TRUST,
)
from ....module_utils.shared.state import Progress
from ...base.problems import Finding, Refusal, some, warning
from ...formats import x509
from ...kubeadm import components
from ...model.inventory import Spec
from ...model.observed import Observed
from ...model.stages import Stage, Stages
from ...node.context import NodeContext
from ...pki import authorities, encryption, rotation_record
from ...planning import fixed_settings, rotation_rollout, split_key
from ...planning.checks import confirmation, membership
from ...planning.grounds.rotation import has_missed_signing
from ...planning.host_plan import NO_WORK, HostPlan
from ...planning.plan import Inputs, Plan
from ...planning.rotation_rollout import Step
from .. import site

_NOT_BEGUN = Progress(serial=0, stage="", done=True, trusted=0, signed=0)
# A flag that names a file of the user's in place of one of these would keep the old key.
_FLAGS = {
    CA: {
        "client-ca-file": "ca.crt",
        "root-ca-file": "ca.crt",
        "tls-cert-file": "apiserver.crt",
        "cluster-signing-key-file": "ca.key",
    },
    SERVICE_ACCOUNT_KEY: {"service-account-signing-key-file": "sa.key", "service-account-private-key-file": "sa.key"},
}


@dataclass(frozen=True)
class RotationPlan(Plan):
    """Its own `hosts` show all stages together."""

    kinds: tuple[str, ...] = ()
    # As the masters have noted it.
    progress: Progress = field(default_factory=_NOT_BEGUN.copy)
    rollouts: Mapping[str, Plan] = field(default_factory=dict)
    # The CA has expired, so nothing works that could be kept working.
    is_recovery: bool = False
    is_bridged: bool = True
    # Those that this run cannot give the new CA.
    absent_nodes: Sequence[str] = ()

    def stages_in(self, rotation_stage: str) -> Stages:
        if rotation_stage in self.rollouts:
            return self.stages | self.rollouts[rotation_stage].stages
        return {} if rotation_stage else self.stages


def check_request(spec: Spec) -> Iterable[Finding]:
    yield from confirmation.check(spec)
    if not spec.common.rotate and "rotate" not in spec.invalid:
        yield Finding(None, f"slipway_rotate is not set. Give any of {', '.join(KINDS)}.")


def make(inputs: Inputs) -> Plan:
    spec, findings = membership.joined_only(inputs.spec, inputs.states)
    master = next((state for state in inputs.states.values() if state.record and state.record.master), None)
    if master is None or any(finding.fatal for finding in findings):
        return Plan([*spec.findings, *findings])
    inputs = replace(inputs, spec=spec, artifacts=fixed_settings.recorded_artifacts(master))
    # Here those two name the next CA.
    base = site.plan_nodes(replace(inputs, spec=spec.with_settings(ca_cert=None, ca_key=None)))
    observed, findings = inputs.observed, findings + base.findings
    if base.cluster is None:
        return Plan(findings)
    rotation, settings = observed.rotation, spec.with_settings(**base.cluster.completed).settings
    cas = [base.cluster.issuers[name] for name in authorities.names(spec.common) if name != authorities.FRONT_PROXY]
    is_recovery = (
        rotation["is_recovery"] if rotation else any(rotation_record.has_expired(ca, inputs.now) for ca in cas)
    )
    everyone = observed.everyone
    contexts = {
        host: NodeContext(settings[host], everyone.nodes[host], everyone.states[host], base.cluster)
        for host in everyone.in_play
    }
    findings += [
        *_check_hosts(observed, is_recovery=is_recovery),
        *_check_keys(inputs, contexts, is_recovery=is_recovery),
    ]
    if any(finding.fatal for finding in findings):
        return Plan(findings)
    kinds, progress = spec.common.rotate, rotation["progress"] if rotation else _NOT_BEGUN
    rollouts, before = dict[str, Plan](), progress["stage"] or None
    first = _first_stage(observed)
    for stage in [FINISH] if is_recovery else _stages(first, spec.common.rotate_until):
        # Only for the first do the hosts show what they lack.
        rollouts[stage] = rotation_rollout.make(
            observed, contexts, Step(stage, before, None if rollouts else rotation, is_recovery)
        )
        before = stage
    if is_recovery:
        findings.append(
            warning(None, "A CA has expired. All masters change at once, with no backup. Restart your pods afterwards.")
        )
    present = {contexts[host].node.name for host in observed.in_play}
    hosts = {host: _all_stages(context, rollouts) for host, context in contexts.items()}
    stages = {
        **{stage: base.stages[stage] for stage in (Stage.LEADER, Stage.CA_HOLDER, Stage.FINAL_HOST, Stage.BATCH)},
        Stage.BACKING_UP: [] if rotation or is_recovery else base.stages[Stage.FINAL_HOST],
        Stage.ROTATING: observed.joined_masters,
        Stage.SHOWING: list(contexts) if CA in kinds else observed.joined_masters,
    }
    return RotationPlan(
        findings,
        cluster=base.cluster,
        nodes=base.nodes,
        hosts=hosts,
        stages=stages,
        cluster_changes={stage: rollout.cluster_changes["close"] for stage, rollout in rollouts.items()},
        kinds=kinds,
        progress=progress,
        rollouts=rollouts,
        is_recovery=is_recovery,
        is_bridged=rotation["is_bridged"] if rotation else rotation_record.is_bridged(cas[0]),
        absent_nodes=sorted(set(observed.live.nodes) - present) if observed.live and CA in kinds else (),
    )


def _first_stage(observed: Observed) -> str:
    """The one that it is in, for a node may have missed it. While a master signs with the old keys, none is dropped."""
    rotation = observed.rotation
    if rotation is None:
        return TRUST
    masters = (observed.states[host] for host in observed.joined_masters)
    if rotation["progress"]["stage"] == FINISH and any(has_missed_signing(rotation, state) for state in masters):
        return SIGN
    return rotation["progress"]["stage"]


def _stages(first: str, until: str) -> Sequence[str]:
    at, last = STAGES.index(first), STAGES.index(until)
    return STAGES[min(at, last) : last + 1]


def _all_stages(context: NodeContext, rollouts: Mapping[str, Plan]) -> HostPlan:
    own = {stage: rollout.hosts[context.node.host].all_changes for stage, rollout in rollouts.items()}
    planned = list(dict.fromkeys(replace(change, reason="") for changes in own.values() for change in changes))
    return HostPlan(context.node, context.state, "update" if planned else "keep", {"node": planned}, NO_WORK)


def _check_hosts(observed: Observed, *, is_recovery: bool) -> Iterable[Finding]:
    spec, everyone = observed.spec, observed.everyone
    absent = [host for host in spec.roster.control_plane if host not in everyone.in_play]
    if absent := [*absent, *membership.unlisted_members(observed)]:
        text = f"A rotation takes every master and member of etcd, and this run lacks {some(absent)}."
        yield Finding(None, f"{text} Bring it into the run, or remove it with the playbook remove_node.")
    down = [host for host in observed.joined_masters if not observed.states[host].cluster]
    down += [member["name"] for member in observed.members if not member["healthy"]]
    if down and not (observed.rotation or is_recovery or split_key.is_planned(observed)):
        yield Finding(
            None,
            f"A rotation begins only on a healthy control plane, and {some(dict.fromkeys(down))} is not. Run site.yml"
            " first.",
        )


def _check_keys(inputs: Inputs, contexts: Mapping[str, NodeContext], *, is_recovery: bool) -> Iterable[Finding]:
    observed, settings = inputs.observed, inputs.spec.common
    kinds, until, rotation = set(settings.rotate), settings.rotate_until, observed.rotation
    holder = observed.states[str(observed.ca_holder)]
    if rotation and kinds != set(rotation["kinds"]):
        text = (
            f"A rotation of {','.join(rotation['kinds'])} is under way. Finish it first, with that in slipway_rotate."
        )
        yield Finding(None, text)
    elif is_recovery and (kinds != {CA} or until != FINISH):
        yield Finding(None, "A CA has expired. Replace it first, with slipway_rotate=ca and no slipway_rotate_until.")
    elif rotation and rotation["progress"]["stage"] == FINISH != until:
        yield Finding(None, f"slipway_rotate_until is {until}, but the old keys are being dropped. Leave it out.")
    if ENCRYPTION_KEY in kinds and not (rotation or set(holder.encryption_providers[:1]) & set(encryption.KEYED)):
        how = (
            f"{holder.encryption_providers[0]} writes them"
            if holder.encryption_providers
            else "slipway_encrypt_secrets is off"
        )
        yield Finding(
            None, f"slipway_rotate has {ENCRYPTION_KEY}, but no key of Slipway's encrypts Secrets: {how}. Leave it out."
        )
    try:
        given = authorities.user_ca(settings, "", inputs.now)
    except Refusal as refusal:
        given = None
        yield Finding(None, str(refusal))
    if given and CA in kinds:
        pem = x509.certificate_pem(given.certificate)
        if rotation and rotation["new_ca"].split() != pem.split():
            yield Finding(
                None, "slipway_ca_cert is not the CA that this rotation brings. Give that one, or remove the setting."
            )
        elif not rotation and convergence.certificate_digests(pem) & convergence.certificate_digests(holder.ca):
            yield Finding(
                None,
                "slipway_ca_cert is the CA that the cluster has. Give the new one; or remove it with its key, to have"
                " one made.",
            )
    for host, context in contexts.items():
        if CA in kinds and context.node.has_member and not context.runs_own_member:
            text = "its etcd is still the earlier installer's service, which reads a CA of its own."
            yield Finding(
                host, f"{text} Have Slipway run it first: change a flag in etcd.local.extraArgs, and run site.yml."
            )
        for pod in (layout.API_SERVER, layout.CONTROLLER_MANAGER) if context.node.master else ():
            flags = components.static_pod(pod, context.documents.cluster, context.settings.static_pod_patches).flags
            for flag, name in (pair for kind in kinds for pair in _FLAGS.get(kind, {}).items()):
                if not flags.get(flag, [f"/{name}"])[-1].endswith(f"/{name}"):
                    yield Finding(
                        host,
                        f"{pod} has --{flag}={flags[flag][-1]}, a file that Slipway does not replace. Take the flag"
                        " out first.",
                    )
