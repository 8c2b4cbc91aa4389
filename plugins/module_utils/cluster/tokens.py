"""Short-lived bootstrap tokens."""

import secrets
import string
import time

from ..host.process import wait_for
from ..shared.errors import NotYet
from . import kube

_LABEL = "slipway.kubernetes/join-token"


def create(api: kube.Api, lifetime: float, timeout: float) -> str:
    alphabet = string.ascii_lowercase + string.digits
    public, private = ("".join(secrets.choice(alphabet) for _ in range(size)) for size in (6, 16))
    secret = {
        "metadata": {"name": f"bootstrap-token-{public}", "labels": {_LABEL: "true"}},
        "type": "bootstrap.kubernetes.io/token",
        "stringData": {
            "token-id": public,
            "token-secret": private,
            "expiration": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() + lifetime)),
            "usage-bootstrap-authentication": "true",
            "usage-bootstrap-signing": "true",
            "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        },
    }
    api.create(f"{kube.SYSTEM}/secrets", secret)

    def signed() -> None:
        # kubeadm would wait for this too, but in steps of five seconds.
        info = api.get("/api/v1/namespaces/kube-public/configmaps/cluster-info") or {}
        if f"jws-kubeconfig-{public}" not in info.get("data", {}):
            raise NotYet("kube-controller-manager has not signed cluster-info")

    wait_for("the join token", signed, timeout)
    return f"{public}.{private}"


def revoke_all(api: kube.Api) -> None:
    """Revoke Slipway's tokens, also those that a killed run left. Tokens that others made carry no label, and stay."""
    for secret in api.items(f"{kube.SYSTEM}/secrets", labelSelector=_LABEL):
        api.delete(f"{kube.SYSTEM}/secrets/{secret['metadata']['name']}")


def names(api: kube.Api) -> list[str]:
    """The names of all bootstrap tokens' Secrets, whoever made them."""
    listed = api.items(f"{kube.SYSTEM}/secrets", fieldSelector="type=bootstrap.kubernetes.io/token")
    return [secret["metadata"]["name"] for secret in listed]
