"""What a master finds out through its API server, and by calling what that server must call."""

from __future__ import annotations

import base64
import socket
import ssl
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from urllib.parse import urlsplit

from ...cluster import kube
from ...host import web
from ...shared import k8s, layout, networks
from ...shared.errors import NotYet
from ...shared.operations.examination import ClusterExamination, ExamineCluster, Extension
from .. import traffic
from . import services

_ADMISSION = "/apis/admissionregistration.k8s.io/v1"
_WEBHOOK_KINDS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")


def _shake_hands(address: tuple[str, int], name: str, ca: str) -> None:
    try:
        context = web.tls(ca, server_name=name, verify=True)
    except ssl.SSLError:
        raise NotYet("its caBundle holds no certificate") from None
    try:
        with socket.create_connection(address, 3) as plain, context.wrap_socket(plain):
            return
    except ssl.SSLCertVerificationError as error:
        raise NotYet(f"its certificate is not accepted: {error.verify_message}") from None
    except ssl.SSLError:
        return  # It answers, and may want the API server's own client certificate.
    except OSError as error:
        raise NotYet(f"{layout.host_port(*address)}: {error.strerror or error}") from None


def _webhook_error(api: kube.Api, client: k8s.Object) -> str:
    ca = base64.b64decode(client.get("caBundle", "")).decode(errors="replace")
    if "url" in client:
        url = urlsplit(client["url"])
        name = str(url.hostname)
        return services.error_of(partial(_shake_hands, (name, url.port or 443), name, ca))
    named = client["service"]
    service = api.get(f"/api/v1/namespaces/{named['namespace']}/services/{named['name']}")
    if service is None:
        return "that Service does not exist"
    address = (service["spec"].get("externalName") or service["spec"]["clusterIP"], named.get("port", 443))
    error = services.error_of(partial(_shake_hands, address, f"{named['name']}.{named['namespace']}.svc", ca))
    slices = f"/apis/discovery.k8s.io/v1/namespaces/{named['namespace']}/endpointslices"
    listed = api.items(slices, labelSelector=f"kubernetes.io/service-name={named['name']}") if error else ()
    ready = [each for item in listed for each in item.get("endpoints") or () if each["conditions"].get("ready", True)]
    return "that Service has no ready pod" if error and not ready and "externalName" not in service["spec"] else error


def _target(client: k8s.Object) -> str:
    """A URL may hold a secret in its path."""
    if "url" in client:
        return str(urlsplit(client["url"]).hostname)
    return f"the Service {client['service']['namespace']}/{client['service']['name']}"


def _webhooks(api: kube.Api) -> Iterator[Extension]:
    hooks = [
        (kind, configuration["metadata"]["name"], hook)
        for kind in _WEBHOOK_KINDS
        for configuration in api.items(f"{_ADMISSION}/{kind.lower()}s")
        for hook in configuration.get("webhooks") or ()
        # One with no rules is never called.
        if hook.get("rules")
    ]
    with ThreadPoolExecutor(32) as pool:
        errors = list(pool.map(lambda entry: _webhook_error(api, entry[2]["clientConfig"]), hooks))
    for (kind, name, hook), error in zip(hooks, errors):
        if error:
            target = _target(hook["clientConfig"])
            is_required = hook.get("failurePolicy") != "Ignore"
            yield {"kind": kind, "name": name, "target": target, "error": error, "is_required": is_required}


def _aggregated_apis(api: kube.Api) -> Iterator[Extension]:
    for item in api.items("/apis/apiregistration.k8s.io/v1/apiservices"):
        for condition in item.get("status", {}).get("conditions", ()):
            if item["spec"].get("service") and condition["type"] == "Available" and condition["status"] != "True":
                yield {
                    "kind": "APIService",
                    "name": item["metadata"]["name"],
                    "target": _target(item["spec"]),
                    "error": condition.get("message", ""),
                    "is_required": True,
                }


def examine(request: ExamineCluster) -> ClusterExamination:
    api = kube.Api(server=f"https://{layout.host_port(request['ip'], layout.API_PORT)}", patience=5)
    failed = api.items("/api/v1/pods", fieldSelector="status.phase=Failed", limit="500")
    targets = traffic.targets(api, networks.NETWORKS[request["cni"]])
    return {
        "targets": targets,
        "evicted_pods": Counter(pod["spec"]["nodeName"] for pod in failed if pod["status"].get("reason") == "Evicted"),
        "has_network_policies": targets["has_policies"]
        or bool(api.items("/apis/networking.k8s.io/v1/networkpolicies", limit="1")),
        "extensions": [*_webhooks(api), *_aggregated_apis(api)] if request["tries_extensions"] else [],
    }
