"""Making evicted pods prefer the nodes that are upgraded already, so that each pod moves once."""

from collections.abc import Container, Iterable
from functools import partial

from ..host.process import wait_for
from ..shared import k8s
from . import kube

_TAINT = {"key": "slipway.kubernetes/awaits-upgrade", "effect": "PreferNoSchedule"}
_SECONDS = 60


def avoid_only(api: kube.Api, names: Container[str]) -> None:
    """Taint these nodes, and no other."""
    for node in api.items(kube.NODES):
        is_wanted = node["metadata"]["name"] in names
        if _is_avoided(node) != is_wanted:
            _set(api, node["metadata"]["name"], is_wanted)


def stop_avoiding(api: kube.Api, nodes: Iterable[k8s.Object]) -> None:
    for node in filter(_is_avoided, nodes):
        _set(api, node["metadata"]["name"], False)


def _is_avoided(node: k8s.Object) -> bool:
    return _TAINT in node["spec"].get("taints", ())


def _set(api: kube.Api, name: str, is_wanted: bool) -> None:
    wait_for(f"the taints of {name}", partial(_try_to_set, api, name, is_wanted), _SECONDS)


def _try_to_set(api: kube.Api, name: str, is_wanted: bool) -> None:
    """The list is replaced whole, so the version guards against losing a taint that arrived meanwhile."""
    node = api.get(f"{kube.NODES}/{name}")
    if node is None:
        return
    others = [taint for taint in node["spec"].get("taints", ()) if taint != _TAINT]
    taints = [*others, _TAINT] if is_wanted else others
    version = node["metadata"].get("resourceVersion")
    api.merge(f"{kube.NODES}/{name}", {"metadata": {"resourceVersion": version}, "spec": {"taints": taints}})
