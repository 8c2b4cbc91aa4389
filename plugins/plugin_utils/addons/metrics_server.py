"""metrics-server verifies the kubelets, and the API servers verify it."""

import json

from ...module_utils.shared.k8s import Object
from ...module_utils.shared.operations.addons import METRICS_SECRET
from ..base.problems import Invalid
from ..formats import manifest
from ..settings.table import Settings

_FOLDER = "/etc/metrics-server/tls"
# Not the key of its CA.
_VOLUME = {
    "name": "serving-certificate",
    "secret": {"secretName": METRICS_SECRET, "items": [{"key": name, "path": name} for name in ("tls.crt", "tls.key")]},
}


def check_kubelets(objects: list[Object], settings: Settings) -> None:
    verifies = "--kubelet-insecure-tls" not in json.dumps(objects)
    if verifies and settings.kubelet_serving_certs is False and not settings.kubelet_config.get("serverTLSBootstrap"):
        raise Invalid("verifies the kubelets, and slipway_kubelet_serving_certs is false. Remove that setting.")


def give_certificate(objects: list[Object]) -> None:
    """Unless the user's patches see to that. A master makes the Secret, and gives the APIService its CA."""
    server = manifest.container(objects, "metrics-server")
    unverified = [
        item for item in objects if item["kind"] == "APIService" and item["spec"].get("insecureSkipTLSVerify")
    ]
    if not unverified or any(arg.startswith("--tls-cert-file") for arg in server["args"]):
        return
    for item in unverified:
        del item["spec"]["insecureSkipTLSVerify"]
    server["args"] += [f"--tls-cert-file={_FOLDER}/tls.crt", f"--tls-private-key-file={_FOLDER}/tls.key"]
    server.setdefault("volumeMounts", []).append({"name": _VOLUME["name"], "mountPath": _FOLDER, "readOnly": True})
    manifest.owner(objects, server)["spec"]["template"]["spec"].setdefault("volumes", []).append(_VOLUME)


def wants_certificate(objects: list[Object]) -> bool:
    return any(json.dumps(_VOLUME) in json.dumps(item, default=str) for item in objects if item["kind"] == "Deployment")
