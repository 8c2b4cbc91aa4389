"""A live cluster's new endpoint, and encryption at rest turned on or off. Each takes every master more than one turn.

The first turn records the new settings and notes what is changing, and the last takes that note away. So whichever way
the settings then go, an interrupted run is finished from what the hosts show.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.state import Changing
from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..formats import kinds
from ..kubeadm import api_server
from ..model.observed import Observed
from ..model.stages import Stage
from ..node import node_config
from ..node.context import NodeContext
from ..node.node_config import Work
from ..pki import certificates
from . import fixed_settings
from .checks import membership
from .grounds.turns import Ground
from .host_plan import NO_WORK, HostPlan
from .plan import Inputs, Plan

OPENING, ENCRYPTION, SETTLING = "balancer", "encryption", "settling"
_KEY = f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"
_RECORD = [Change("record", "the settings")]


def left_endpoints(masters: Iterable[NodeContext]) -> tuple[str, ...]:
    return tuple(sorted({left for context in masters for left in context.left_endpoints}))


def _changes_encryption(context: NodeContext) -> bool:
    state, wanted = context.state, str(api_server.encrypts(context.settings)).lower()
    is_other = fixed_settings.held_by(state).get("encrypt_secrets", wanted) != wanted
    # A restored backup may be from the middle of such a change.
    is_half = wanted == "true" and list(state.encryption_providers[:1]) == ["identity"] and not state.adopted
    return context.node.master and state.joined and (is_other or is_half or bool(state.changing.get("encryption")))


def with_transitions(plan: Plan, inputs: Inputs, observed: Observed, contexts: Mapping[str, NodeContext]) -> Plan:
    joined = {host: context for host, context in contexts.items() if context.state.joined}
    is_encrypting = any(map(_changes_encryption, joined.values()))
    is_moving = bool(plan.cluster and plan.cluster.left_endpoints)
    roster = observed.spec.roster
    is_served = any(
        inputs.states[host].unit(layout.LOAD_BALANCER_UNIT).active
        for host in roster.load_balancers
        if host in inputs.states
    )
    findings = [finding for context in joined.values() for finding in _check_balancer(context, is_served=is_served)]
    findings += [*plan.findings, *_check(observed, joined, is_moving=is_moving, is_encrypting=is_encrypting)]
    hosts = dict(plan.hosts)
    masters = [host for host in observed.joined_masters if host in hosts]
    # It makes the key, if there is none.
    masters.sort(key=lambda host: host != observed.ca_holder)
    taking_part = [
        host
        for host, context in joined.items()
        if host in hosts
        and (context.left_endpoints or context.state.changing or (host in masters and (is_moving or is_encrypting)))
    ]
    if not taking_part or any(finding.fatal for finding in findings):
        return replace(plan, findings=findings)
    for host in taking_part:
        hosts[host] = _with_first_and_last_turn(
            hosts[host], joined[host], is_encrypting=is_encrypting and host in masters
        )
    stages = {**plan.stages, Stage.SETTLING: taking_part}
    stages[Stage.BALANCING] = list(dict.fromkeys([*stages[Stage.BALANCING], *taking_part]))
    # What is left of a node's other changes must wait for the first turn.
    for host in (host for host in taking_part if host in stages[Stage.PREPARING] and is_moving):
        stages[Stage.PREPARING] = [other for other in stages[Stage.PREPARING] if other != host]
        later = Stage.CHANGING_MASTERS if host in masters else Stage.CHANGING_WORKERS
        stages[later] = [*stages[later], host]
    if is_encrypting:
        turns_on = api_server.encrypts(observed.spec.common)
        for host in masters:
            hosts[host] = _with_encryption(hosts[host], joined[host], turns_on=turns_on, is_last=host == masters[-1])
        stages[Stage.ENCRYPTING] = masters
        more = [host for host in masters if host not in stages[Stage.UNHEALTHY_MASTERS] and hosts[host].changes["node"]]
        rolling = {*stages.get(Stage.EARLY_MASTERS, ()), *stages[Stage.CHANGING_MASTERS], *more}
        # Every API server reads the key before one writes with it, and until the Secrets need it no more.
        stages |= {Stage.EARLY_MASTERS: [], Stage.CHANGING_MASTERS: []}
        stages[Stage.EARLY_MASTERS if turns_on else Stage.CHANGING_MASTERS] = [
            host for host in masters if host in rolling
        ]
    changes = dict(plan.cluster_changes)
    if is_moving:
        # Their fingerprints leave the endpoint out, or do not show that it was another in between.
        names = ["kubeadm-config", *["kube-proxy"] * (observed.spec.common.kube_proxy_mode != "none")]
        rest = [change for change in changes["stored"] if change.subject not in names]
        changes["stored"] = [*(Change("store", name) for name in names), *rest]
        stages[Stage.STORING] = stages[Stage.FINAL_HOST]
    planned = replace(plan, findings=findings, hosts=hosts, stages=stages, cluster_changes=changes)
    return _with_proofs(planned, joined)


def _with_proofs(plan: Plan, contexts: Mapping[str, NodeContext]) -> Plan:
    """What the hosts must show between the turns, and which turn relies on it."""
    masters, settling = plan.stages.get(Stage.ENCRYPTING, []), plan.stages[Stage.SETTLING]
    hosts, proofs = dict(plan.hosts), {}
    if masters and api_server.encrypts(contexts[masters[0]].settings):
        proofs[Ground.KEY_IS_READ] = {host: node_config.inputs(contexts[host])[layout.API_SERVER] for host in masters}
        for host in masters:
            hosts[host] = _relying_on(Ground.KEY_IS_READ, hosts[host], ENCRYPTION)
    elif masters:
        proofs[Ground.KEY_IS_UNUSED] = dict.fromkeys(masters, "")
        for host in masters:
            whole = replace(hosts[host], grounds=(Ground.KEY_IS_UNUSED,))
            hosts[host] = _relying_on(Ground.KEY_IS_UNUSED, whole, SETTLING)
    if moving := [host for host in settling if contexts[host].left_endpoints]:
        proofs[Ground.ENDPOINT_IS_LEFT] = {host: f"https://{contexts[host].endpoint}" for host in moving}
        for host in settling:
            hosts[host] = _relying_on(Ground.ENDPOINT_IS_LEFT, hosts[host], SETTLING)
    stages = {**plan.stages, **{ground.stage: list(expected) for ground, expected in proofs.items()}}
    return replace(plan, hosts=hosts, stages=stages, proofs=proofs)


def _relying_on(ground: Ground, whole: HostPlan, name: str) -> HostPlan:
    part = whole.parts[name]
    return replace(whole, parts={**whole.parts, name: replace(part, grounds=(*part.grounds, ground))})


def _part(whole: HostPlan, context: NodeContext, work: Work, changes: Mapping[str, list[Change]]) -> HostPlan:
    return replace(whole, changes={**changes, "node": node_config.differences(context, work)}, work=work, parts={})


def _names(context: NodeContext, endpoints: Iterable[str], why: str) -> Work:
    """The API server reads its certificate anew as it changes."""
    if not (context.node.master and context.cluster.left_endpoints):
        return NO_WORK
    [leaf] = (leaf for leaf in node_config.leaves(context) if leaf.name == certificates.API_SERVING)
    names = leaf.profile.sans | {kinds.endpoint(each).host for each in endpoints}
    return replace(NO_WORK, leaves={replace(leaf, profile=replace(leaf.profile, sans=names)): why})


def _with_first_and_last_turn(whole: HostPlan, context: NodeContext, *, is_encrypting: bool) -> HostPlan:
    """The new way to the API is there before any client takes it, and the old goes after all have left it."""
    early, late = dict[str, list[Change]](), dict[str, list[Change]]()
    changing = Changing(encryption=True) if is_encrypting else Changing()
    if left := sorted({*context.left_endpoints, *(context.cluster.left_endpoints if context.node.master else ())}):
        changing["endpoints"] = left
        wanted = {"haproxy": "balancer", "ipvs": "ipvs"}.get(context.settings.api_balancer)
        early = {name: whole.changes.get(name, []) for name in ("system", "images", *filter(None, [wanted]))}
        late = {name: whole.changes.get(name, []) for name in ("balancer", "ipvs") if name != wanted}
    # An adopted cluster may be leaving its first endpoint in the same run.
    early |= whole.parts[OPENING].changes if OPENING in whole.parts else {}
    both = _names(context, context.cluster.left_endpoints, "it has both endpoints' names for now")
    first = replace(_part(whole, context, both, {**early, "settings": _RECORD}), skips_gate=True, changing=changing)
    last_work = _names(context, (), "it loses the former endpoint's name")
    if is_encrypting and not api_server.encrypts(context.settings) and layout.ENCRYPTION in context.state.authorities:
        last_work = replace(last_work, obsolete=[_KEY])
    last = replace(_part(whole, context, last_work, {**late, "settings": _RECORD}), skips_gate=True)
    rest = {name: [] if name in (*early, *late, "settings") else own for name, own in whole.changes.items()}
    return replace(whole, verb="update", changes=rest, parts={**whole.parts, OPENING: first, SETTLING: last})


def _with_encryption(whole: HostPlan, context: NodeContext, *, turns_on: bool, is_last: bool) -> HostPlan:
    """On: the key reads, then writes. Off: it only reads, and then the API server loses it. Secrets go between."""
    state = context.state
    has_key, writes = (
        layout.ENCRYPTION in state.authorities,
        list(state.encryption_providers[:1]) not in ([], ["identity"]),
    )
    if turns_on and layout.API_SERVER in whole.work.inputs:
        names = [name for name in whole.work.authority_files if name != layout.ENCRYPTION]
        names += [layout.ENCRYPTION] * (writes or not has_key)
        work, writes = replace(whole.work, authority_files=names, key_writes=False), False
        whole = replace(whole, work=work, changes={**whole.changes, "node": node_config.differences(context, work)})
    work = NO_WORK
    if (turns_on or has_key) and (writes != turns_on or (layout.API_SERVER not in state.components and not turns_on)):
        # Off, it restarts from the configuration that it has.
        wanted = node_config.inputs(context)
        restart = node_config.api_server_restart(wanted if turns_on else {})
        names = [layout.ENCRYPTION] * (writes != turns_on)
        work = replace(NO_WORK, authority_files=names, inputs=restart, key_writes=turns_on)
        if not turns_on and layout.API_SERVER not in whole.work.inputs:
            again = replace(whole.work, inputs=node_config.api_server_restart(wanted) | whole.work.inputs)
            whole = replace(
                whole, work=again, changes={**whole.changes, "node": node_config.differences(context, again)}
            )
    any_has_key = turns_on or layout.ENCRYPTION in context.cluster.shared
    rewrite = {"secrets": [Change("rewrite", "the Secrets")] * (is_last and any_has_key)}
    return replace(whole, parts={**whole.parts, ENCRYPTION: _part(whole, context, work, rewrite)})


def _check(
    observed: Observed, joined: Mapping[str, NodeContext], *, is_moving: bool, is_encrypting: bool
) -> Iterable[Finding]:
    spec, settings = observed.spec, observed.spec.common
    if not (is_moving or is_encrypting):
        return
    what = "slipway_encrypt_secrets changes" if is_encrypting else "The endpoint changes"
    needed = [*spec.roster.masters, *(spec.roster.hosts if is_moving else ())]
    if outside := [host for host in dict.fromkeys(needed) if host not in spec.in_play]:
        yield Finding(None, f"{what}, and --limit leaves out {some(outside)}. Include them, this once.")
    if observed.new_nodes:
        yield Finding(None, f"{what}, and {some(observed.new_nodes)} would join. Add them to the inventory afterwards.")
    if absent := [
        *(host for host in spec.roster.masters if host in observed.unreachable),
        *membership.unlisted_members(observed),
    ]:
        yield Finding(
            None, f"{what}, which takes every master, and this run lacks {some(absent)}. Bring it, or remove it."
        )
    if observed.rotation:
        yield Finding(None, f"{what}, and keys are being rotated. Set it back, and finish with rotate.yml first.")
    down = [host for host in observed.joined_masters if not observed.states[host].cluster]
    has_key = any(layout.ENCRYPTION in observed.states[host].authorities for host in observed.joined_masters)
    # With a key, turning encryption on is the one way in which a repair loses nothing.
    if down and is_encrypting and not (has_key and api_server.encrypts(settings)):
        text = (
            f"{what}, and the API server of {some(down)} is not ready. Repair it first, with that set to"
            f" {str(has_key).lower()}."
        )
        yield Finding(None, text)
    if is_moving:
        context = joined[observed.joined_masters[0]]
        move = f"This run moves the cluster from {some(context.cluster.left_endpoints)} to {context.endpoint}"
        yield warning(None, f"{move}. To keep a former name in the API's certificate, put it in slipway_cert_sans.")


def _check_balancer(context: NodeContext, *, is_served: bool) -> Iterable[Finding]:
    """A balancer of Slipway's serves one address, so it cannot serve the old and the new."""
    held, wanted = fixed_settings.held_by(context.state), fixed_settings.of(context.settings, context.cluster.artifacts)
    differing = [name for name in fixed_settings.OF_ENDPOINT if held.get(name, wanted[name]) != wanted[name]]
    if not differing or "api_balancer" in differing or context.has_adopted_endpoint:
        return
    if wanted["api_balancer"] == "external":
        old, new = (kinds.endpoint(fixed["api_endpoint"]) for fixed in (held, wanted))
        is_renamed = differing == ["api_endpoint"] and old.port == new.port and wanted["floating_address"] != "none"
        if is_renamed or not is_served:
            return
    yield Finding(
        context.node.host,
        f"slipway_{differing[0]} is {wanted[differing[0]]}, and its balancer would drop {held[differing[0]]} before the"
        " nodes have left that. Move to slipway_api_balancer haproxy first, and from there to the new one.",
    )


def promoted(inputs: Inputs) -> Inputs:
    """To the plan, a worker among the masters is a master that has begun to join."""
    states = dict(inputs.states)
    for host in inputs.spec.roster.masters:
        if (state := states.get(host)) and state.record and state.joined and not state.record.master:
            states[host] = replace(state, record=replace(state.record, master=True, joined=False), is_promoted=True)
    return replace(inputs, states=states)
