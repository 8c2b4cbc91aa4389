"""The API server's way to the kubelets, for logs and exec: its right to call them, and their certificates."""

import base64
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ..host import process, web
from ..shared.calls import Approval, Nodes
from ..shared.errors import HostError, NotYet
from ..shared.k8s import KUBELET_CANNOT_AUTHORISE, KUBELET_CLIENT, RBAC, binds_kubelet_client
from ..shared.state import KubeletRequest
from ..shared.version import Version
from . import kube

_REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
# Each that is switched off, or that a firewall hides, costs a time-out.
_ASKED_AT_ONCE = 128


def grant(version: str, timeout: float) -> None:
    """Make that version's binding ahead of kubeadm, which does so only once all API servers have their certificate."""
    if not binds_kubelet_client(Version.of(version)):
        return
    binding = {
        "metadata": {"name": "kubeadm:apiserver-kubelet-client"},
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": "system:kubelet-api-admin"},
        "subjects": [{"apiGroup": RBAC, "kind": "User", "name": KUBELET_CLIENT}],
    }
    kube.Api(patience=timeout).create(f"/apis/{RBAC}/v1/clusterrolebindings", binding)


def unreached(api: kube.Api, names: Sequence[str], patience: float) -> dict[str, str]:
    """By node, why the API server gets no answer from its kubelet."""
    failures: dict[str, str] = {}

    def ask(name: str) -> None:
        try:
            api.text(f"{kube.NODES}/{name}/proxy/healthz", timeout=3)
            failures.pop(name, None)
        except web.HttpError as error:
            failures[name] = error.message[:200]
        except NotYet:
            failures[name] = "it does not answer"

    def check() -> None:
        with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
            list(pool.map(ask, list(failures) or names))
        if failures:
            raise NotYet

    with suppress(HostError):
        process.wait_for("the kubelets to answer", check, patience, interval=0.5)
    return failures


def silent(api: kube.Api, names: Sequence[str]) -> list[str]:
    """For most of a minute, and longer after a restore, the API lists a node as Ready that is switched off."""
    return sorted(
        name for name, why in unreached(api, names, patience=0).items() if KUBELET_CANNOT_AUTHORISE not in why
    )


def pending_requests(api: kube.Api) -> list[KubeletRequest]:
    return [
        {
            "name": item["metadata"]["name"],
            "user": item["spec"]["username"],
            "pem": base64.b64decode(item["spec"]["request"]).decode(errors="replace"),
        }
        for item in api.items(_REQUESTS, fieldSelector="spec.signerName=kubernetes.io/kubelet-serving")
        if not item["status"].get("conditions")
    ]


def wait_for_requests(request: Nodes) -> list[KubeletRequest]:
    """A kubelet asks only once its Node has addresses, which may be for a cloud to give."""
    api = kube.Api(patience=request["timeout"])

    def check() -> None:
        if {f"system:node:{name}" for name in request["names"]} - {each["user"] for each in pending_requests(api)}:
            raise NotYet

    with suppress(HostError):
        process.wait_for("the kubelets to ask for certificates", check, min(30, request["timeout"]), interval=1)
    return pending_requests(api)


def approve_request(api: kube.Api, name: str) -> None:
    approved = {"type": "Approved", "status": "True", "reason": "Slipway", "message": "It names only its own host."}
    api.merge(f"{_REQUESTS}/{name}/approval", {"status": {"conditions": [approved]}})


def approve(request: Approval) -> dict[str, str]:
    api = kube.Api(patience=request["timeout"])
    for name in request["requests"]:
        approve_request(api, name)
    return unreached(api, request["nodes"], patience=min(20, request["timeout"]))
