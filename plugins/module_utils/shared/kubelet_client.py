"""The API server's user at the kubelets."""

from __future__ import annotations

from .version import Version

USER = "kube-apiserver-kubelet-client"
# By minor, the patch release from which kubeadm binds that user, and leaves it out of the cluster's admins.
_NARROW_FROM = {33: 12, 34: 8, 35: 5, 36: 1}


def is_narrow(version: Version) -> bool:
    _, minor, patch = version
    return patch >= _NARROW_FROM[minor] if minor in _NARROW_FROM else minor > max(_NARROW_FROM)
