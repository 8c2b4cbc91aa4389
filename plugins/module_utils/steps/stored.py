"""What the cluster itself stores: kubeadm's and kube-proxy's configuration, the network and the cloud's objects."""

import json

from ..cluster import kube, manifests, tokens
from ..host.ledger import Host
from ..shared import convergence, k8s, layout, networks
from ..shared.calls import Compare, Comparison, Store
from ..shared.errors import HostError
from . import components, kube_proxy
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
            kube_proxy.change(api, request)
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
