"""A context for each master, in the kubeconfig of a cluster whose API has no address that outlives one."""

from collections.abc import Mapping
from typing import Any

# A kubeconfig with each list as a mapping by name.
Config = dict[str, Any]


def added(ours: Config, servers: Mapping[str, str]) -> Config:
    """`ours` has one cluster and one context, and `servers` has each master's URL by its node's name."""
    [(cluster_name, cluster)] = ours["clusters"].items()
    [(context_name, context)] = ours["contexts"].items()
    clusters = dict(ours["clusters"])
    contexts = dict(ours["contexts"])
    for node, server in servers.items():
        own_cluster = f"{cluster_name}/{node}"
        own_context = f"{context_name}/{node}"
        clusters[own_cluster] = {"name": own_cluster, "cluster": cluster["cluster"] | {"server": server}}
        contexts[own_context] = {"name": own_context, "context": context["context"] | {"cluster": own_cluster}}
    return ours | {"clusters": clusters, "contexts": contexts}


def without_former(held: Config, ours: Config) -> Config:
    """Drop those that `ours` no longer has. A cluster stays for a context that the user has made."""

    def is_former(name: object, kind: str) -> bool:
        return str(name).startswith(f"{next(iter(ours[kind]))}/") and name not in ours[kind]

    contexts = {name: entry for name, entry in held["contexts"].items() if not is_former(name, "contexts")}
    used = {(entry.get("context") or {}).get("cluster") for entry in contexts.values()}
    clusters = {
        name: entry for name, entry in held["clusters"].items() if name in used or not is_former(name, "clusters")
    }
    kept = held | {"clusters": clusters, "contexts": contexts}
    if is_former(held.get("current-context"), "contexts"):
        kept["current-context"] = ours["current-context"]
    return kept
