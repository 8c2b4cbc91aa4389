"""The API server's right to call the kubelets, for logs and exec."""

from __future__ import annotations

from collections.abc import Sequence

from . import kube

USER = "kube-apiserver-kubelet-client"
# By minor, the patch release from which kubeadm binds that user, and leaves it out of the cluster's admins.
_NARROW_FROM = {33: 12, 34: 8, 35: 5, 36: 1}
_RBAC = "rbac.authorization.k8s.io"


def is_narrow(version: Sequence[int]) -> bool:
    _, minor, patch = version
    return patch >= _NARROW_FROM[minor] if minor in _NARROW_FROM else minor > max(_NARROW_FROM)


def grant(version: str, timeout: float) -> None:
    """Make that version's binding ahead of kubeadm, which does so only once all API servers have their certificate."""
    if not is_narrow([int(part) for part in version.split(".")]):
        return
    binding = {
        "metadata": {"name": "kubeadm:apiserver-kubelet-client"},
        "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": USER}],
    }
    kube.Api(patience=timeout).create(f"/apis/{_RBAC}/v1/clusterrolebindings", binding)
