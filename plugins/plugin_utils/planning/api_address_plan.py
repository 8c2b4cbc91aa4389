"""What speaks against a floating address between the masters, and how it passes from kube-vip to Slipway."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..base.changes import Change
from ..base.invariants import present
from ..base.problems import Finding, some, warning
from ..model import kube_vip
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.balancers import api_address
from ..node.context import NodeContext
from ..settings import endpoint
from . import adopted_endpoint, fixed_settings, host_plan
from .host_plan import HostPlan, Waiver

TAKING_OVER = "kube_vip"


def _with_kube_vip(observed: Observed) -> list[str]:
    """The masters on which kube-vip floats the address that the settings give."""
    address = endpoint.floating_on_masters(observed.spec.common)
    return [host for host in observed.joined_masters if address and kube_vip.address(observed.states[host]) == address]


def keeps_kube_vip(observed: Observed, scope: Scope) -> bool:
    """Only `site` takes the address over, and only on all masters at once. Otherwise two would hold it."""
    has_all = set(observed.spec.roster.masters) <= set(observed.in_play)
    return bool(_with_kube_vip(observed)) and not (has_all and Scope.ETCD_MEMBERS in scope)


def taken_over_first(whole: HostPlan, context: NodeContext) -> tuple[HostPlan | None, HostPlan]:
    """Return the share of the turn that takes the address over, if this master has one, and what is left."""
    address = api_address.wanted(context)
    if not (address and kube_vip.address(context.state) == address):
        return None, whole
    removal = Change("remove", present(context.state.kube_vip)["manifest"])
    first, rest = host_plan.split(whole, context, {name: whole.changes[name] for name in ("system", "api_address")})
    changes = {"system": whole.changes["system"], TAKING_OVER: [*whole.changes["api_address"], removal]}
    return replace(first, changes=changes, waiver=Waiver.KUBE_VIP), replace(rest, verb="update")


def unclaimed(observed: Observed) -> dict[str, str]:
    """A master that asks its segment for the address, if that is new to the cluster."""
    address = endpoint.floating_on_masters(observed.spec.common)
    masters = [host for host in observed.in_play if observed.nodes[host].master]
    if not address or _with_kube_vip(observed):
        return {}
    is_known = any(api_address.is_set_up(address, state) for state in observed.states.values())
    return {} if is_known else dict.fromkeys(masters[:1], address)


def check(observed: Observed, contexts: Mapping[str, NodeContext]) -> Iterable[Finding]:
    yield from _check_change(observed)
    address = endpoint.floating_on_masters(observed.spec.common)
    if not address:
        return
    with_kube_vip = _with_kube_vip(observed)
    for host, context in contexts.items():
        state = context.state
        if host in with_kube_vip:
            if why := kube_vip.other_work(present(state.kube_vip)):
                text = f"kube-vip holds slipway_floating_address {address}, and must stay, for {why}."
                yield Finding(host, f"{text} Turn that off in its manifest, or choose another address.")
        elif state.address(address) and not api_address.is_set_up(address, state):
            yield Finding(host, f"the floating address {address} is its own. Choose a free one on its segment.")
    if any(context.cluster.keeps_kube_vip for context in contexts.values()):
        text = f"kube-vip still floats {address} on {some(with_kube_vip)}."
        yield warning(None, f"{text} site.yml takes that over in a run that has every master.")


def _check_change(observed: Observed) -> Iterable[Finding]:
    """No node may be left on its way to an address that this run takes away."""
    settings = observed.spec.common
    records = [fixed_settings.held_by(observed.states[host]) for host in observed.joined_masters]
    held = {fixed["floating_address"] for fixed in records if fixed and fixed["api_balancer"] != "external"}
    leaving = sorted(held - {"none", endpoint.floating_on_masters(settings)})
    if not leaving:
        return
    if settings.api_balancer == "external":
        yield Finding(
            None,
            f"slipway_api_balancer is external, and the masters still float {leaving[0]}, which that endpoint may lead"
            " to. Remove slipway_floating_address in a run of its own first.",
        )
    elif (former := adopted_endpoint.in_use(observed)) and adopted_endpoint.may_float(former, observed):
        yield Finding(
            None,
            f"slipway_floating_address is no longer {leaving[0]}, and the nodes still reach the API at {former}. Set"
            " it back until they have their own balancers, which a new node or an upgrade brings.",
        )
