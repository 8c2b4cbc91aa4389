"""The API server's right to call the kubelets, for logs and exec."""

from __future__ import annotations

from ..shared.kubelet_client import USER, is_narrow
from ..shared.version import Version
from . import kube

_RBAC = "rbac.authorization.k8s.io"


def grant(version: str, timeout: float) -> None:
    """Make that version's binding ahead of kubeadm, which does so only once all API servers have their certificate."""
    if not is_narrow(Version.of(version)):
        return
    binding = {
        "metadata": {"name": "kubeadm:apiserver-kubelet-client"},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": USER}],
    }
    kube.Api(patience=timeout).create(f"/apis/{_RBAC}/v1/clusterrolebindings", binding)
