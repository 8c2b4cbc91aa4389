"""The `routed` network: objects for the cluster, and a service for each host."""

from __future__ import annotations

import inspect
from typing import Any

from ..module_utils import layout, routed_agent
from .files import File, Service, quoted, to_json, unit_file
from .settings import Settings
from .target import Target

_RBAC = "rbac.authorization.k8s.io"


def objects() -> list[dict[str, Any]]:
    # kube-proxy's token on every node can read the same.
    metadata = {"name": "slipway:routed"}
    return [
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "ClusterRole",
            "metadata": metadata,
            "rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}],
        },
        {
            "apiVersion": f"{_RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", **metadata},
            "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": "system:nodes"}],
        },
    ]


def service_of(
    settings: Settings, node_name: str, mtu: int, python: str, endpoint: str = layout.BALANCER_ENDPOINT
) -> Service:
    config = {
        "node": node_name,
        "pod_ranges": [str(each) for each in settings.pod_cidr],
        "mtu": settings.cni_mtu or mtu,
        "cni_folder": layout.CNI_CONFIG_DIR,
        "server": endpoint,
        "ca": f"{layout.PKI_DIR}/ca.crt",
        "identity": layout.KUBELET_IDENTITY,
    }
    start = f"{quoted(python)} -I {layout.ROUTED_AGENT} {layout.ROUTED_CONFIG}"
    files = (
        unit_file(layout.ROUTED_UNIT, "Routes to the other nodes' pods", {"ExecStart": start}, After="network.target"),
        File(layout.ROUTED_CONFIG, to_json(config), needs="restart"),
        File(layout.ROUTED_AGENT, inspect.getsource(routed_agent), needs="restart"),
    )
    return Service(layout.ROUTED_UNIT, files)


def service(target: Target) -> Service | None:
    if target.cluster.supply.cni != "routed":
        return None
    address = target.state.address(target.node.ip)
    return service_of(
        target.settings, target.node.name, address.mtu if address else 1500, target.state.python, target.endpoint
    )
