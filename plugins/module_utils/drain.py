"""Emptying nodes through evictions, which respect disruption budgets."""

from __future__ import annotations

import re
from typing import Any

from . import kube, web
from .host import Host
from .process import HostError, NotYet, wait_for

# On a node that Slipway cordoned, so that even a later run knows whose cordon it is.
_CORDONED = "slipway.kubernetes/cordoned"


def drain(host: Host, api: kube.Api, names: list[str], timeout: float, *, force: bool) -> None:
    """All are cordoned first, so that no pod moves twice. On failure, every cordon of ours is undone."""
    try:
        for name in names:
            if not _node(api, name)["spec"].get("unschedulable"):
                _cordon(api, name, True)
        for name in names:
            wait_for(f"{name} to drain", lambda name=name: _evict_all(api, name, force), timeout, interval=1)  # type: ignore[misc]
            host.did("drain", name)
    except HostError as error:
        for name in names:
            if _CORDONED in _node(api, name)["metadata"].get("annotations", {}):
                _cordon(api, name, False)
        raise HostError(
            f"{error}\nNo node was removed, and Slipway's cordons are undone. Give the workload room or replicas"
            " elsewhere, raise slipway_drain_timeout, or set slipway_force_drain to override disruption budgets."
        ) from None


def _node(api: kube.Api, name: str) -> kube.Object:
    return api.get(f"{kube.NODES}/{name}") or {"metadata": {}, "spec": {}}


def _cordon(api: kube.Api, name: str, on: bool) -> None:
    api.merge(
        f"{kube.NODES}/{name}",
        {"metadata": {"annotations": {_CORDONED: "true" if on else None}}, "spec": {"unschedulable": on or None}},
    )


def _stays(pod: kube.Object) -> bool:
    return any(owner["kind"] in ("DaemonSet", "Node") for owner in pod["metadata"].get("ownerReferences", []))


def _evict_all(api: kube.Api, name: str, force: bool) -> None:
    # Pods on a dead node never confirm their end. They go when its Node object does.
    if not kube.is_ready(_node(api, name)):
        return
    pods = [pod for pod in api.items("/api/v1/pods", fieldSelector=f"spec.nodeName={name}") if not _stays(pod)]
    if pods:
        reasons = sorted(
            (_evict(api, pod["metadata"], force) for pod in pods), key=lambda reason: "budget" not in reason
        )
        raise NotYet("; ".join(reasons[:5]) + ".")


def _evict(api: kube.Api, metadata: dict[str, Any], force: bool) -> str:
    """Return why the pod is still there."""
    namespace, name = metadata["namespace"], metadata["name"]
    path = f"/api/v1/namespaces/{namespace}/pods/{name}"
    try:
        if "deletionTimestamp" not in metadata:
            api.once(
                "POST", f"{path}/eviction", {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
            )
    except web.HttpError as error:
        if force:
            api.delete(path)
        elif budget := re.search(r"The disruption budget (\S+) ([^\"]*)", error.body):
            return (
                f"the disruption budget {namespace}/{budget.group(1)} blocks the pod {name}: it"
                f" {budget.group(2).rstrip('.')}"
            )
        elif error.status != 404:
            return f"{namespace}/{name} cannot be evicted: {error}"
    return f"{namespace}/{name} is still stopping"
