"""Rolling out kube-proxy's configuration. The DaemonSet's own rolling update would stall at a node that is down."""

import time
from collections.abc import Container, Sequence

from ..cluster import kube
from ..host.process import wait_for
from ..shared import k8s
from ..shared.calls import Store
from ..shared.errors import HostError, NotYet
from . import components

# kube-proxy has no readiness probe, so it counts as up when it has stayed so for this long.
_STEADY_SECONDS = 3


def change(api: kube.Api, request: Store) -> None:
    """Try the new configuration on one node before the others get it."""
    before = api.config_map("kube-proxy")
    components.api_phase("addon", "kube-proxy", timeout=request["timeout"])
    rollout = Rollout(api, request["timeout"])
    nodes = [node["metadata"]["name"] for node in api.items(kube.NODES) if k8s.is_ready(node)]
    # Such a node looks Ready for a while, and gets its new pod when its kubelet is started.
    rollout.delete_old_pods(request["stopped_kubelets"])
    nodes = [name for name in nodes if name not in request["stopped_kubelets"]]
    size = max(1, len(nodes) // 5)
    batches = [nodes[:1], *(nodes[first : first + size] for first in range(1, len(nodes), size))]
    for count, batch in enumerate(batches, 1):
        try:
            rollout.replace_pods(batch)
        except HostError as error:
            raise HostError(f"{error}\n{_roll_back(api, before, batches[:count], request)}") from None


def _roll_back(api: kube.Api, before: dict[str, str], batches: list[list[str]], request: Store) -> str:
    if not before:
        return "kube-proxy's new configuration stays, for there was none before."
    api.put_config_map("kube-proxy", before)
    outcome = "kube-proxy's old configuration is back" + (", but not its old image." if request["upgrading"] else ".")
    try:
        rollout = Rollout(api, request["timeout"])
        for batch in reversed(batches):
            rollout.replace_pods(batch)
    except HostError as error:
        return f"{outcome} That did not help. {error}"
    return outcome


class Rollout:
    """It begins once the ConfigMap is written. A pod that the DaemonSet replaces later, for a new image, has that."""

    def __init__(self, api: kube.Api, timeout: float) -> None:
        self._api = api
        self._timeout = timeout
        self._old = {_uid(pod) for pod in api.system_pods("kube-proxy")}
        self._ready_since: dict[str, float] = {}

    def delete_old_pods(self, nodes: Container[str]) -> None:
        for pod in self._api.system_pods("kube-proxy"):
            if _node(pod) in nodes and _uid(pod) in self._old:
                self._api.delete(kube.pod_path(pod))

    def replace_pods(self, nodes: Sequence[str]) -> None:
        self.delete_old_pods(nodes)
        wait_for("kube-proxy", lambda: self._require_steady(nodes), self._timeout, 0.3 + len(self._old) / 200)

    def _require_steady(self, nodes: Sequence[str]) -> None:
        pods = self._api.system_pods("kube-proxy")
        now = time.monotonic()
        self._ready_since = {_uid(pod): self._ready_since.get(_uid(pod), now) for pod in pods if k8s.is_ready(pod)}
        current = [pod for pod in pods if _node(pod) in nodes]
        for pod in current:
            if log := kube.crash_log(pod):
                raise HostError(f"kube-proxy keeps exiting on {_node(pod)}. It said:\n{log}")
        steady = [pod for pod in current if now - self._ready_since.get(_uid(pod), now) >= _STEADY_SECONDS]
        if len(steady) < len(nodes):
            reasons = [k8s.why_not_ready(pod) for pod in current if not k8s.is_ready(pod)]
            raise NotYet("; ".join(reasons) or "it is starting")


def _uid(pod: k8s.Object) -> str:
    return str(pod["metadata"]["uid"])


def _node(pod: k8s.Object) -> str:
    return str(pod["spec"].get("nodeName", ""))
