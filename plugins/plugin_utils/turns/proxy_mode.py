"""The turn that follows kube-proxy's move away from IPVS."""

from collections.abc import Iterable
from dataclasses import replace

from ...module_utils.shared import calls, layout
from ...module_utils.steps import proxy_mode as on_host
from ..base.changes import Change
from ..base.problems import Finding, warning
from ..formats import kinds
from ..node.context import NodeContext
from ..planning.draft import Draft
from ..planning.turn import Step, Turn
from ..tasks.task import Task

_LEFTOVERS = {"ipvs_mode": [Change("remove", "kube-proxy's IPVS rules")]}


def _leaving(draft: Draft) -> list[NodeContext]:
    """The nodes that have those rules, and whose kube-proxy has another mode once this run has stored it."""
    cluster = draft.plan.cluster
    if not cluster or cluster.is_partial or cluster.stale_for_workers:
        return []
    contexts = [draft.contexts[host] for host in draft.plan.hosts if host in draft.contexts]
    with_rules = [own for own in contexts if any(each.device == layout.IPVS_DEVICE for each in own.state.addresses)]
    with_proxy = [own for own in with_rules if own.state.joined and own.settings.kube_proxy_mode != "none"]
    return [own for own in with_proxy if own.documents.proxy.get("mode") != "ipvs"]


def _can_clean(context: NodeContext) -> bool:
    """In the mode nftables kube-proxy cleans up itself, but only if modprobe works in its container."""
    return "ipvsadm" in context.state.tools


def check(draft: Draft) -> Iterable[Finding]:
    for context in _leaving(draft):
        if not _can_clean(context):
            text = "it may keep kube-proxy's IPVS rules. Install ipvsadm and run again, or reboot it."
            yield warning(context.node.host, text)


def leaving_ipvs(draft: Draft) -> Turn:
    hosts = [context.node.host for context in _leaving(draft) if _can_clean(context)]
    plans = {host: replace(draft.plan.hosts[host], changes=_LEFTOVERS) for host in hosts}
    step = Step("Remove its virtual servers and its addresses", _leave_ipvs, concerns=tuple(_LEFTOVERS))
    return Turn("Remove what kube-proxy's IPVS mode has left", hosts, [step], plans)


def _served_at(given: str | None, port: int) -> str:
    """kube-proxy takes an address with or without a port."""
    ip = kinds.as_ip(given or "127.0.0.1")
    served = kinds.Endpoint(ip, port) if ip else kinds.endpoint(given)
    return layout.host_port({"0.0.0.0": "127.0.0.1", "::": "::1"}.get(served.host, served.host), served.port)


def _leave_ipvs(task: Task) -> calls.Done:
    proxy = task.context.documents.proxy
    request = calls.ProxyMode(
        metrics=_served_at(proxy.get("metricsBindAddress"), layout.METRICS_PORTS["kube-proxy"]),
        health=_served_at(proxy.get("healthzBindAddress"), layout.PROXY_HEALTH_PORT),
        timeout=task.settings.timeout,
    )
    return task.change(on_host.leave_ipvs, request)
