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
from ..node import node_config
from ..node.context import NodeContext
from ..pki import certificates
from . import encryption_change, fixed_settings, grounds
from .checks import membership
from .draft import Draft
from .host_plan import NO_WORK, HostPlan, Waiver
from .plan import Inputs

_KEY = f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"
# The concern of each balancer that runs on the nodes.
_BALANCERS = {"haproxy": "balancer", "ipvs": "ipvs"}
_RECORD = [Change("record", "the settings")]


def left_endpoints(masters: Iterable[NodeContext]) -> tuple[str, ...]:
    return tuple(sorted({left for context in masters for left in context.left_endpoints}))


def with_transitions(draft: Draft, inputs: Inputs, observed: Observed) -> Draft:
    plan = draft.plan
    joined = {host: context for host, context in draft.contexts.items() if context.state.joined}
    is_encrypting = any(map(encryption_change.is_due, joined.values()))
    is_moving = bool(plan.cluster and plan.cluster.left_endpoints)
    balancers = [inputs.states[host] for host in observed.spec.roster.load_balancers if host in inputs.states]
    is_served = any(state.unit(layout.LOAD_BALANCER_UNIT).active for state in balancers)
    findings = [finding for context in joined.values() for finding in _check_balancer(context, is_served=is_served)]
    findings += [*plan.findings, *_check(observed, joined, is_moving=is_moving, is_encrypting=is_encrypting)]
    draft = replace(draft, plan=replace(plan, findings=findings))
    if draft.plan.is_refused:
        return draft

    masters = [host for host in observed.joined_masters if host in plan.hosts]
    # The holder of the keys makes the encryption key, if there is none.
    masters.sort(key=lambda host: host != observed.ca_holder)
    hosts = {}
    opening = dict(draft.opening)
    settling = {}
    for host in (host for host in joined if host in plan.hosts):
        context = joined[host]
        is_changing_master = host in masters and (is_moving or is_encrypting)
        if is_changing_master or context.left_endpoints or context.state.changing:
            opening[host], hosts[host], settling[host] = _in_three_turns(
                plan.hosts[host], context, opening.get(host), is_encrypting=is_encrypting and host in masters
            )
    draft = replace(draft.with_hosts(hosts), opening=opening, settling=settling)
    if is_encrypting:
        draft = encryption_change.with_turns(draft, masters)
    return _with_move(draft, observed, is_moving=is_moving)


def _with_move(draft: Draft, observed: Observed, *, is_moving: bool) -> Draft:
    moving = [draft.contexts[host] for host in draft.settling if draft.contexts[host].left_endpoints]
    expected = {context.node.host: f"https://{context.endpoint}" for context in moving}
    draft = replace(draft, proofs={**draft.proofs, grounds.Ground.ENDPOINT_IS_LEFT: expected})
    if not is_moving:
        return draft
    # The fingerprints of these leave the endpoint out, or do not show that it was another in between.
    names = ["kubeadm-config"]
    if observed.spec.common.kube_proxy_mode != "none":
        names.append("kube-proxy")
    changes = draft.plan.cluster_changes
    stored = [Change("store", name) for name in names]
    stored += [change for change in changes["stored"] if change.subject not in names]
    return replace(draft, plan=replace(draft.plan, cluster_changes={**changes, "stored": stored}))


def _names(context: NodeContext, endpoints: Iterable[str], why: str) -> node_config.Work:
    """The API server reads its certificate anew as it changes."""
    if not (context.node.master and context.cluster.left_endpoints):
        return NO_WORK
    [leaf] = (leaf for leaf in node_config.leaves(context) if leaf.name == certificates.API_SERVING)
    return replace(NO_WORK, leaves={leaf.with_names(kinds.endpoint(each).host for each in endpoints): why})


def _in_three_turns(
    whole: HostPlan, context: NodeContext, adopted: HostPlan | None, *, is_encrypting: bool
) -> tuple[HostPlan, HostPlan, HostPlan]:
    """The new way to the API is there before any client takes it, and the old goes after all have left it.

    `adopted` is the opening of an adopted host that leaves its first endpoint in the same run.
    """
    changing = Changing(encryption=True) if is_encrypting else Changing()
    left = set(context.left_endpoints)
    if context.node.master:
        left |= set(context.cluster.left_endpoints)
    early: dict[str, list[Change]] = {}
    late: dict[str, list[Change]] = {}
    if left:
        changing["endpoints"] = sorted(left)
        wanted = _BALANCERS.get(context.settings.api_balancer, "")
        early |= whole.only(("system", "images", wanted)).changes
        late |= whole.only(set(_BALANCERS.values()) - {wanted}).changes
    if adopted:
        early |= {concern: changes for concern, changes in adopted.changes.items() if changes}

    both_names = _names(context, context.cluster.left_endpoints, "it has both endpoints' names for now")
    last_work = _names(context, (), "it loses the former endpoint's name")
    if is_encrypting and not api_server.encrypts(context.settings) and layout.ENCRYPTION in context.state.authorities:
        last_work = replace(last_work, obsolete=[_KEY])

    def turn(work: node_config.Work, changes: Mapping[str, list[Change]]) -> HostPlan:
        changes = {**changes, "settings": _RECORD, "node": node_config.differences(context, work)}
        return replace(whole, changes=changes, work=work, waiver=Waiver.NOT_IN_SERVICE)

    first = replace(turn(both_names, early), changing=changing)
    rest = replace(whole.without([*early, *late, "settings"]), verb="update")
    return first, rest, turn(last_work, late)


def _check(
    observed: Observed, joined: Mapping[str, NodeContext], *, is_moving: bool, is_encrypting: bool
) -> Iterable[Finding]:
    spec = observed.spec
    settings = observed.spec.common
    if not (is_moving or is_encrypting):
        return
    what = "slipway_encrypt_secrets changes" if is_encrypting else "The endpoint changes"
    needed = [*spec.roster.masters, *(spec.roster.hosts if is_moving else ())]
    if outside := [host for host in dict.fromkeys(needed) if host not in spec.in_play]:
        yield Finding(None, f"{what}, and --limit leaves out {some(outside)}. Include them, this once.")
    if observed.new_nodes:
        yield Finding(None, f"{what}, and {some(observed.new_nodes)} would join. Add them to the inventory afterwards.")
    unreachable = [host for host in spec.roster.masters if host in observed.unreachable]
    if absent := [*unreachable, *membership.unlisted_members(observed)]:
        text = f"{what}, which takes every master, and this run lacks {some(absent)}. Bring it, or remove it."
        yield Finding(None, text)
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
    held = fixed_settings.held_by(context.state)
    wanted = fixed_settings.of(context.settings, context.cluster.artifacts)
    names = fixed_settings.OF_ENDPOINT if wanted["api_balancer"] == "external" else fixed_settings.OF_NODES_ENDPOINT
    differing = [name for name in names if held.get(name, wanted[name]) != wanted[name]]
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
