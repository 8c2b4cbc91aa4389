"""What the cluster itself stores: kubeadm's and kube-proxy's configuration, the network and the cloud's objects."""

import json
from collections.abc import Sequence

from ..cluster import kube, manifests, tokens
from ..host.ledger import Host
from ..host.process import wait_for
from ..shared import convergence, k8s, layout, networks
from ..shared.calls import Compare, Comparison, Store
from ..shared.errors import HostError, NotYet
from . import components
from .addons import record

# Each part that kubeadm stores, under the name of its ConfigMap, with the phase that writes it.
_PHASES = {
    "kubeadm-config": ("upload-config", "kubeadm"),
    "kubelet-config": ("upload-config", "kubelet"),
    "kube-proxy": ("addon", "kube-proxy"),
}


def edited(api: kube.Api, parts: record.Parts) -> dict[str, list[str]]:
    """The paths of the objects that are not as they were stored, by part."""

    def of_part(name: str) -> list[str]:
        if name not in _PHASES:
            return record.edited(api, name, parts[name])
        return [] if parts[name]["content"] == _digest(api, name) else [f"{kube.SYSTEM}/configmaps/{name}"]

    return {name: paths for name in parts if (paths := of_part(name))}


def converge(host: Host, request: Store) -> None:
    api = kube.Api(patience=request["timeout"])
    parts = {name: part for name, part in record.parts(api).items() if name in request["inputs"]}
    current = {name: part["inputs"] for name, part in parts.items()}
    drifted = edited(api, parts)
    for name, inputs in request["inputs"].items():
        if current.get(name) == inputs and name not in drifted and name not in request["forced"]:
            continue
        # A plan that was made while the API was down could not know the version that runs.
        is_network = name == layout.NETWORK_RECORD
        if is_network and networks.other_version(current.get(name, ""), inputs) and not request["upgrading"]:
            continue
        part: record.Part = {"inputs": inputs}
        if name not in _PHASES:
            part.update(_apply(api, name, request["objects"][name], request["timeout"]))
        elif name == "kube-proxy" and not request["is_new_cluster"]:
            _change_kube_proxy(api, request)
        elif not request["is_new_cluster"]:
            components.api_phase(*_PHASES[name], timeout=request["timeout"])
        if name == "kubeadm-config" and (request["upgrading"] or not _tells_joining_nodes(api, request["endpoint"])):
            refresh_join_rules(api, request["timeout"])
        part["content"] = _digest(api, name) if name in _PHASES else "whole"
        record.put(api, name, part)
        host.did("store", name)


def compare(request: Compare) -> list[Comparison]:
    """The objects that differ, as they are and as they would be. Nothing of a Secret leaves the host."""
    api = kube.Api(patience=request["timeout"])
    comparisons: list[Comparison] = []
    for name, objects in request["objects"].items():
        applier = manifests.Applier(api, name)
        for item in objects:
            if request["paths"] is None or applier.path(item) in request["paths"]:
                comparisons += _comparison(applier, item)
    return comparisons


def _comparison(applier: manifests.Applier, item: k8s.Object) -> list[Comparison]:
    hidden: Comparison = {"label": manifests.label(item), "before": {}, "after": {}}
    if not (live := applier.read(item)):
        return [{**hidden, "before": None}]
    try:
        before = _shown(live)
        after = _shown(applier.dry_run(item))
    except HostError:
        # One that needs another to be there first cannot be tried.
        return [hidden]
    if before == after:
        return []
    return [hidden if item["kind"] == "Secret" else {**hidden, "before": before, "after": after}]


def _shown(item: k8s.Object) -> k8s.Object:
    metadata = {key: item["metadata"][key] for key in ("labels", "annotations") if key in item["metadata"]}
    return {**{key: value for key, value in item.items() if key != "status"}, "metadata": metadata}


def _tells_joining_nodes(api: kube.Api, endpoint: str) -> bool:
    info = api.get("/api/v1/namespaces/kube-public/configmaps/cluster-info") or {}
    return f"https://{endpoint}" in info.get("data", {}).get("kubeconfig", "")


def refresh_join_rules(api: kube.Api, timeout: float) -> None:
    """The RBAC and the endpoint for joining nodes. kubeadm writes them only along with a token, which nobody needs."""
    before = set(tokens.names(api))
    components.api_phase("bootstrap-token", "--skip-token-print", timeout=timeout)
    for name in set(tokens.names(api)) - before:
        api.delete(f"{kube.SYSTEM}/secrets/{name}")


def _digest(api: kube.Api, name: str) -> str:
    return convergence.digest(json.dumps(api.config_map(name), sort_keys=True))


def _apply(api: kube.Api, name: str, objects: list[k8s.Object], timeout: float) -> record.Part:
    applier = manifests.Applier(api, name)
    try:
        stamps = record.stamps(applier, applier.apply(objects, timeout), manifests.manager_of(name))
    except HostError as error:
        raise HostError(f"{name}: {error}\nThe objects before that one stay applied.") from None
    return {"objects": list(stamps), "stamps": stamps}


def _change_kube_proxy(api: kube.Api, request: Store) -> None:
    """Try the new configuration on one node before the others get it."""
    before = api.config_map("kube-proxy")
    components.api_phase(*_PHASES["kube-proxy"], timeout=request["timeout"])
    nodes = [node["metadata"]["name"] for node in api.items(kube.NODES) if k8s.is_ready(node)]
    # Such a node looks Ready for a while, and gets its new pod when its kubelet is started.
    _delete_proxies(api, request["stopped_kubelets"])
    nodes = [name for name in nodes if name not in request["stopped_kubelets"]]
    size = max(1, len(nodes) // 5)
    batches = [nodes[:1], *(nodes[first : first + size] for first in range(1, len(nodes), size))]
    for count, batch in enumerate(batches, 1):
        try:
            _replace_proxies(api, batch, request["timeout"])
        except HostError as error:
            raise HostError(f"{error}\n{_roll_back_kube_proxy(api, before, batches[:count], request)}") from None


def _roll_back_kube_proxy(api: kube.Api, before: dict[str, str], batches: list[list[str]], request: Store) -> str:
    if not before:
        return "kube-proxy's new configuration stays, for there was none before."
    api.put_config_map("kube-proxy", before)
    outcome = "kube-proxy's old configuration is back" + (", but not its old image." if request["upgrading"] else ".")
    try:
        for batch in reversed(batches):
            _replace_proxies(api, batch, request["timeout"])
    except HostError as error:
        return f"{outcome} That did not help. {error}"
    return outcome


def _proxies(api: kube.Api, nodes: Sequence[str]) -> list[k8s.Object]:
    return [pod for pod in api.system_pods("kube-proxy") if pod["spec"].get("nodeName") in nodes]


def _delete_proxies(api: kube.Api, nodes: Sequence[str]) -> None:
    for pod in _proxies(api, nodes):
        api.delete(f"{kube.SYSTEM}/pods/{pod['metadata']['name']}")


def _replace_proxies(api: kube.Api, nodes: list[str], timeout: float) -> None:
    """The DaemonSet's own rolling update would stall at a node that is down."""
    _delete_proxies(api, nodes)
    healthy_polls = 0

    def check() -> None:
        # kube-proxy has no readiness probe: it counts as up when it has stayed so for some seconds.
        nonlocal healthy_polls
        current = _proxies(api, nodes)
        for pod in current:
            if log := kube.crash_log(pod):
                raise HostError(f"kube-proxy keeps exiting on {pod['spec']['nodeName']}. It said:\n{log}")
        healthy_polls = healthy_polls + 1 if len(current) == len(nodes) and all(map(k8s.is_ready, current)) else 0
        if healthy_polls < 4:
            reasons = [k8s.why_not_ready(pod) for pod in current if not k8s.is_ready(pod)]
            raise NotYet("; ".join(reasons) or "it is starting")

    wait_for("kube-proxy", check, timeout, interval=1)
