"""The endpoint that an adopted cluster came with, which its clients use until a run moves them."""

from collections.abc import Iterable, Mapping

from ..base.problems import Finding, some, warning
from ..formats import kinds
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import NodeContext
from ..settings import endpoint


def in_use(observed: Observed) -> str:
    """The one that its clients still use. Empty once any has begun to leave it, so that the move is finished."""
    wanted = f"https://{endpoint.of(observed.spec.common)}"
    states = [state for state in observed.states.values() if state.record]
    formers = {state.adopted["endpoint"] if state.adopted else "" for state in states}
    servers = {
        state.credentials.get(name, {}).get("server") for state in states for name in ("admin.conf", "kubelet.conf")
    }
    return formers.pop() if len(formers) == 1 and wanted not in servers else ""


def master_behind(former: str) -> str | None:
    """The address of the one master that it is."""
    ip = kinds.as_ip(kinds.endpoint(former).host) if former else None
    return ip if ip and kinds.is_node_address(ip) else None


def may_float(former: str, observed: Observed) -> bool:
    """Whether it may be a floating address: it is neither a proxy on each node nor a master's own address."""
    host = kinds.endpoint(former).host
    ip = kinds.as_ip(host)
    return host != "localhost" and not (ip and (master_behind(former) is None or ip in observed.backends()))


def kept_endpoint(observed: Observed, scope: Scope) -> str:
    """A node that joins needs the new one, and an upgrade restarts everything anyway."""
    former = in_use(observed)
    served = (None, observed.spec.common.floating_address, *observed.backends())
    has_lost_it = Scope.SETTINGS in scope and master_behind(former) not in served
    return "" if observed.new_nodes or Scope.OTHER_VERSIONS in scope or has_lost_it else former


def check(observed: Observed, contexts: Mapping[str, NodeContext]) -> Iterable[Finding]:
    former = in_use(observed)
    moving = [context for context in contexts.values() if context.leaves_adopted_endpoint]
    if not (former and moving):
        return
    move = f"This run moves the cluster's clients from {former} to {moving[0].endpoint}"
    if outside := [host for host in observed.nodes if host not in observed.spec.in_play]:
        yield Finding(None, f"{move}, and --limit leaves out {some(outside)}. Include every node, this once.")
    else:
        yield warning(None, f"{move}. That restarts the control planes in turn, the kubelets and kube-proxy.")
