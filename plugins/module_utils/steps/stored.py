"""What the cluster itself stores: kubeadm's and kube-proxy's configuration, the network and the add-ons."""

from __future__ import annotations

import json
from typing import Any

from ..cluster import kube, manifests, tokens
from ..host.ledger import Host
from ..host.process import wait_for
from ..shared import convergence, k8s
from ..shared.calls import Store
from ..shared.errors import HostError, NotYet
from ..shared.k8s import Object
from . import components

RECORD = "slipway"
_RECORD_FORMAT = "1"
# Each part that kubeadm stores, under the name of its ConfigMap, with the phase that writes it.
_PHASES = {
    "kubeadm-config": ("upload-config", "kubeadm"),
    "kubelet-config": ("upload-config", "kubelet"),
    "kube-proxy": ("addon", "kube-proxy"),
}


def held_inputs(api: kube.Api) -> dict[str, str]:
    """What each part was made from. A part that was edited since is left out."""
    record = api.config_map(RECORD)
    if record.get("format", _RECORD_FORMAT) != _RECORD_FORMAT:
        raise HostError(
            f"The ConfigMap {RECORD} has format {record['format']}, from a newer Slipway. Upgrade the collection."
        )
    parts = {name: json.loads(record[name]) for name in record if name != "format"}
    return {name: part["inputs"] for name, part in parts.items() if part["content"] == _content(api, name, part)}


def converge(host: Host, request: Store) -> None:
    api = kube.Api(patience=request["timeout"])
    current = held_inputs(api)
    for name, inputs in request["inputs"].items():
        if current.get(name) == inputs:
            continue
        part: dict[str, Any] = {"inputs": inputs}
        if name not in _PHASES:
            part["objects"] = _apply(api, name, request["objects"][name], request["timeout"])
        elif name == "kube-proxy" and not request["is_new_cluster"]:
            _change_kube_proxy(api, request["timeout"])
        elif not request["is_new_cluster"]:
            components.api_phase(*_PHASES[name], timeout=request["timeout"])
        if name == "kubeadm-config" and request["upgrading"]:
            _refresh_join_rules(api, request["timeout"])
        part["content"] = _content(api, name, part)
        api.put_config_map(RECORD, {"format": _RECORD_FORMAT, name: json.dumps(part)})
        host.did("store", name)


def _refresh_join_rules(api: kube.Api, timeout: float) -> None:
    """The new version's RBAC for joining nodes. kubeadm writes it only along with a token, which nobody needs."""
    before = set(tokens.names(api))
    components.api_phase("bootstrap-token", "--skip-token-print", timeout=timeout)
    for name in set(tokens.names(api)) - before:
        api.delete(f"{kube.SYSTEM}/secrets/{name}")


def _content(api: kube.Api, name: str, part: dict[str, Any]) -> str:
    if name not in _PHASES:
        return "whole" if all(_exists(api, path) for path in part["objects"]) else "incomplete"
    return convergence.digest(json.dumps(api.config_map(name), sort_keys=True))


def _exists(api: kube.Api, path: str) -> bool:
    """An add-on whose own webhook or API is down must not make the whole cluster look so."""
    try:
        return api.get(path) is not None
    except HostError:
        return True


def _apply(api: kube.Api, name: str, objects: list[Object], timeout: float) -> list[str]:
    """Return the API paths of the objects whose loss a later run should notice."""
    applier = manifests.Applier(api, name)
    try:
        applier.apply(objects, timeout)
    except HostError as error:
        raise HostError(f"{name}: {error}") from None
    # A CRD is large to read, and a Job may delete itself when it is done.
    return [str(applier.path(item)) for item in objects if item["kind"] not in ("CustomResourceDefinition", "Job")]


def _change_kube_proxy(api: kube.Api, timeout: float) -> None:
    """Try the new configuration on one node before the others get it."""
    before = api.config_map("kube-proxy")
    components.api_phase(*_PHASES["kube-proxy"], timeout=timeout)
    nodes = [node["metadata"]["name"] for node in api.items(kube.NODES) if k8s.is_ready(node)]
    try:
        _replace_proxies(api, nodes[:1], timeout)
    except HostError as error:
        if not before:
            raise
        api.put_config_map("kube-proxy", before)
        _replace_proxies(api, nodes[:1], timeout)
        raise HostError(f"{error}\nkube-proxy's old configuration is back.") from None
    size = max(1, len(nodes) // 5)
    for first in range(1, len(nodes), size):
        _replace_proxies(api, nodes[first : first + size], timeout)


def _replace_proxies(api: kube.Api, nodes: list[str], timeout: float) -> None:
    """The DaemonSet's own rolling update would stall at a node that is down."""

    def pods() -> list[Object]:
        return [pod for pod in api.system_pods("kube-proxy") if pod["spec"].get("nodeName") in nodes]

    for pod in pods():
        api.delete(f"{kube.SYSTEM}/pods/{pod['metadata']['name']}")
    healthy_polls = 0

    def check() -> None:
        # kube-proxy has no readiness probe: it counts as up when it has stayed so for some seconds.
        nonlocal healthy_polls
        current = pods()
        for pod in current:
            if log := kube.crash_log(pod):
                raise HostError(f"kube-proxy keeps exiting on {pod['spec']['nodeName']}. It said:\n{log}")
        healthy_polls = healthy_polls + 1 if len(current) == len(nodes) and all(map(k8s.is_ready, current)) else 0
        if healthy_polls < 4:
            reasons = [k8s.why_not_ready(pod) for pod in current if not k8s.is_ready(pod)]
            raise NotYet("; ".join(reasons) or "it is starting")

    wait_for("kube-proxy", check, timeout, interval=1)
