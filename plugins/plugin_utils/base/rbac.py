"""Roles and their bindings as data."""

from ...module_utils.shared.k8s import RBAC, Object


def nodes_may_watch_nodes(name: str) -> list[Object]:
    """The rights of an agent with the kubelet's certificate. kube-proxy's token on every node can read the same."""
    metadata = {"name": name}
    return [
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "ClusterRole",
            "metadata": metadata,
            "rules": [{"apiGroups": [""], "resources": ["nodes"], "verbs": ["list", "watch"]}],
        },
        {
            "apiVersion": f"{RBAC}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": metadata,
            "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", **metadata},
            "subjects": [{"apiGroup": RBAC, "kind": "Group", "name": "system:nodes"}],
        },
    ]
