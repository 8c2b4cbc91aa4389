"""What speaks against moving hosts to new addresses."""

from collections.abc import Iterable, Mapping

from ....module_utils.shared import layout
from ...base.problems import Finding, some, warning
from ...kubeadm import components
from ...model.observed import Observed
from ...node.context import Cluster, NodeContext
from .. import encryption_change, new_addresses
from . import membership


def check(observed: Observed, cluster: Cluster, contexts: Mapping[str, NodeContext]) -> Iterable[Finding]:
    everyone = observed.everyone
    moving = [host for host, state in everyone.states.items() if state.moving]
    if not moving:
        return
    yield from _check_confirmation(everyone, cluster)
    if observed.new_nodes:
        text = f"Addresses change, and {some(observed.new_nodes)} would join. Add them to the inventory afterwards."
        yield Finding(None, text)
    if any(encryption_change.is_due(context) for context in contexts.values() if context.state.joined):
        yield Finding(None, "Addresses change, and so does slipway_encrypt_secrets. Change that in a run of its own.")
    if cluster.left_endpoints:
        yield Finding(None, "Addresses change, and so does the endpoint. Change that in a run of its own.")
    if set(moving) & set(observed.spec.roster.control_plane):
        yield from _check_control_plane(everyone, cluster)
    for host in (host for host in moving if host in contexts and not cluster.moves_together):
        yield from _check_listening(contexts[host])


def _check_confirmation(everyone: Observed, cluster: Cluster) -> Iterable[Finding]:
    """A move that has begun is finished without."""
    new = {host: state for host, state in everyone.states.items() if state.recorded_ips}
    refusals = list(membership.check_confirmation(everyone.spec)) if new else []
    for host, state in new.items():
        move = f"from {','.join(state.recorded_ips)} to {','.join(everyone.nodes[host].ips)}"
        yield Finding(host, f"it would move {move}.") if refusals else warning(host, f"it moves {move}.")
    yield from refusals
    if cluster.moves_together:
        yield warning(None, "etcd has no quorum at its old addresses, so the whole control plane moves at once.")


def _check_control_plane(everyone: Observed, cluster: Cluster) -> Iterable[Finding]:
    spec = everyone.spec
    if outside := [host for host in spec.roster.all_hosts if host not in spec.in_play]:
        text = f"The control plane's addresses change, and --limit leaves out {some(outside)}. Include them, this once."
        yield Finding(None, text)
    if absent := [host for host in spec.roster.control_plane if host in everyone.unreachable]:
        text = f"The control plane's addresses change, and this run lacks {some(absent)}. Bring it, or unlist it."
        yield Finding(None, text)
    for host in (host for host in spec.roster.control_plane if host in everyone.states):
        state = everyone.states[host]
        ip = everyone.nodes[host].ip
        if cluster.moves.get(ip, ip) != ip:
            text = f"etcd and the load balancers still know {ip} as the host that moves to {cluster.moves[ip]}."
            yield Finding(host, f"{text} Give it another address first, and this one in a later run.")
        lacking = [tool for tool in ("nft", "ip") if tool not in state.tools]
        if cluster.moves_together and new_addresses.has_member(state) and lacking:
            yield Finding(host, f"it lacks {some(lacking)}, by which etcd's members find each other. Install that.")
    members = spec.roster.etcd
    if len(members) > 1 and not cluster.moves_together and all(_is_new(everyone, host) for host in members):
        text = f"All of {some(members)} would move, and the API servers would lose etcd before they restart."
        yield Finding(None, f"{text} Keep the old slipway_node_ip of one until a second run.")


def _is_new(everyone: Observed, host: str) -> bool:
    return host in everyone.states and bool(everyone.states[host].recorded_ips)


def _check_listening(context: NodeContext) -> Iterable[Finding]:
    """The load balancers get a master's new address before its API server restarts."""
    if not (context.node.master and context.state.recorded_ips):
        return
    arguments = context.documents.cluster[components.SECTIONS[layout.API_SERVER]].get("extraArgs", ())
    if any(each["name"] == "bind-address" and each["value"] == context.node.ip for each in arguments):
        text = "its API server's bind-address keeps it from serving both addresses. Remove that flag in an earlier run."
        yield Finding(context.node.host, text)
