"""Questions about Kubernetes' own objects, which stay mappings."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from . import layout
from .version import Version

Object = dict[str, Any]
RBAC = "rbac.authorization.k8s.io"
REVISION = "slipway.kubernetes/revision"
# The API server's user at the kubelets.
KUBELET_CLIENT = "kube-apiserver-kubelet-client"
# What a kubelet answers when its own request to the API fails.
KUBELET_CANNOT_AUTHORISE = "Authorization error"
# By minor, the patch release from which kubeadm binds that user, and leaves it out of the cluster's admins.
_BOUND_FROM = {33: 12, 34: 8, 35: 5, 36: 1}
_BAD_CONDITIONS = ("DiskPressure", "MemoryPressure", "PIDPressure", "NetworkUnavailable")


def binds_kubelet_client(version: Version) -> bool:
    _, minor, patch = version
    return patch >= _BOUND_FROM[minor] if minor in _BOUND_FROM else minor > max(_BOUND_FROM)


def flags_in(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values on a Go program's command line."""
    for word, following in zip(words, [*words[1:], "-"]):
        name, sign, value = word.lstrip("-").partition("=")
        if word.startswith("-"):
            yield name, value if sign else "true" if following.startswith("-") else following


def can_host_dns(node: Object) -> bool:
    taints = [taint for taint in node["spec"].get("taints", []) if taint["effect"] != "PreferNoSchedule"]
    return all(taint["key"] in (layout.CONTROL_PLANE_ROLE, "CriticalAddonsOnly") for taint in taints)


def selector(given: Object) -> str:
    """A LabelSelector as a query spells it."""
    forms = {"In": "{} in ({})", "NotIn": "{} notin ({})", "Exists": "{}", "DoesNotExist": "!{}"}
    terms = [f"{key}={value}" for key, value in given.get("matchLabels", {}).items()]
    for term in given.get("matchExpressions", ()):
        terms.append(forms[term["operator"]].format(term["key"], ",".join(term.get("values", ()))))
    return ",".join(terms)


def node_ips(node: Object) -> list[str]:
    return [entry["address"] for entry in node["status"].get("addresses", []) if entry["type"] == "InternalIP"]


def kubelet_version(node: Object) -> str:
    return str(node["status"].get("nodeInfo", {}).get("kubeletVersion", ""))


def bad_conditions(node: Object) -> dict[str, str]:
    """Those of Kubernetes' own that hold, each with its message. Other programs' conditions may be good when true."""
    return {
        condition["type"]: condition.get("message", "")
        for condition in node["status"].get("conditions", ())
        if condition["type"] in _BAD_CONDITIONS and condition["status"] == "True"
    }


def is_dns_crowded(pod_nodes: list[str | None], possible_nodes: int) -> bool:
    return len(pod_nodes) > 1 and len(set(pod_nodes)) == 1 and None not in pod_nodes and possible_nodes > 1


def _readiness(item: Object) -> Object:
    return next((cond for cond in item.get("status", {}).get("conditions", []) if cond["type"] == "Ready"), {})


def is_ready(item: Object) -> bool:
    return _readiness(item).get("status") == "True"


def why_not_ready(item: Object) -> str:
    status = item.get("status", {})
    for container in status.get("initContainerStatuses", []) + status.get("containerStatuses", []):
        if waiting := container["state"].get("waiting"):
            return f"{waiting.get('reason')} {waiting.get('message', '')}".strip()
        if code := container["state"].get("terminated", {}).get("exitCode"):
            return f"{container['name']} exited with status {code}"
    messages = [condition.get("message") for condition in [_readiness(item), *status.get("conditions", [])]]
    return next(filter(None, messages), "no status yet")


def has_labels(item: Object, labels: dict[str, str]) -> bool:
    return bool(labels.items() <= item["metadata"].get("labels", {}).items())


def revision(item: Object) -> str | None:
    """The revision of a pod, or of a workload's pods."""
    value: str | None = item["spec"].get("template", item)["metadata"].get("annotations", {}).get(REVISION)
    return value
