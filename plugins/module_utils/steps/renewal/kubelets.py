"""The kubelets' serving certificates. Each goes through a Secret that only its node may read."""

import base64
import os
import socket
import ssl
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ...cluster import kube, kubelet_access
from ...host import der, disk, units, web
from ...host.ledger import Host, settled_ledger
from ...shared import jobs, k8s, layout
from . import offers

_LABEL = "slipway.kubernetes/kubelet-certificate"
_FORMAT = "v1"
# A kubelet that starts calls its pods not ready until it has probed them, so the nodes' restarts are spread out.
_SPACING_SECONDS = 60
_WINDOW_SECONDS = 7200
# There from just before the files change until the kubelet has restarted.
_UNSERVED = f"{layout.RUN_DIR}/kubelet-certificate-unserved"


def _secret_name(node: str) -> str:
    return f"slipway-kubelet-{node}"


def _served(node: k8s.Object) -> str:
    """The certificate whose key that node's kubelet proves to have, if the cluster's CA gave it to that node."""
    tls = web.tls(disk.read(f"{layout.KUBERNETES_DIR}/{layout.CA}"))
    tls.check_hostname = False
    for ip in k8s.node_ips(node):
        with suppress(OSError), tls.wrap_socket(socket.create_connection((ip, layout.KUBELET_PORT), 5)) as connection:
            subject = (connection.getpeercert() or {}).get("subject", ())
            if (("commonName", f"system:node:{node['metadata']['name']}"),) in subject:
                return ssl.DER_cert_to_PEM_cert(connection.getpeercert(binary_form=True) or b"")
    return ""


def _field(secret: k8s.Object, key: str) -> str:
    return base64.b64decode(secret["data"][key]).decode()


def _offer_in(secret: k8s.Object) -> offers.Offer:
    return offers.Offer(
        certificate=_field(secret, "certificate"), key=_field(secret, "key"), replaces=_field(secret, "replaces")
    )


def delay(position: int, nodes: int, lifetime: float) -> float:
    """The seconds that a node waits before it restarts its kubelet. All timers fire at the same time."""
    window = min(_WINDOW_SECONDS, lifetime / 10)
    return position * min(_SPACING_SECONDS, window / nodes)


def _post(api: kube.Api, node: k8s.Object, offer: offers.Offer, seconds: float) -> None:
    """The Node owns all three objects, so they are deleted with it."""
    own = node["metadata"]
    name = _secret_name(own["name"])
    owner = {"apiVersion": "v1", "kind": "Node", "name": own["name"], "uid": own["uid"]}
    metadata = {"name": name, "labels": {_LABEL: _FORMAT}, "ownerReferences": [owner]}
    rule = {"apiGroups": [""], "resources": ["secrets"], "resourceNames": [name], "verbs": ["get"]}
    binding = {
        "roleRef": {"apiGroup": k8s.RBAC, "kind": "Role", "name": name},
        "subjects": [{"apiGroup": k8s.RBAC, "kind": "User", "name": f"system:node:{own['name']}"}],
    }
    rights = f"/apis/{k8s.RBAC}/v1/namespaces/kube-system"
    api.create(f"{rights}/roles", {"metadata": metadata, "rules": [rule]})
    api.create(f"{rights}/rolebindings", {"metadata": metadata, **binding})
    api.create(f"{kube.SYSTEM}/secrets", {"metadata": metadata, "stringData": {**offer, "delay": str(seconds)}})
    print(f"Signed a certificate for the kubelet of {own['name']}.")


def sign(job: jobs.RenewalJob) -> None:
    """On a master, approve the kubelets' requests and offer them the certificates that are due."""
    api = kube.Api(patience=job["timeout"])
    requests = kubelet_access.pending_requests(api)
    if not (job["of_kubelets"] or requests):
        return
    nodes = api.items(kube.NODES)
    with ThreadPoolExecutor(32) as pool:
        served = [(node, certificate) for node, certificate in zip(nodes, pool.map(_served, nodes)) if certificate]
    by_user = {f"system:node:{node['metadata']['name']}": certificate for node, certificate in served}
    for request in requests:
        if request["user"] in by_user and asks_for_no_more(request["pem"], by_user[request["user"]]):
            kubelet_access.approve_request(api, request["name"])
            print(f"Approved the request {request['name']} of {request['user']}.")
    if job["of_kubelets"]:
        _renew_offers(api, served, job)


def asks_for_no_more(request: str, certificate: str) -> bool:
    """With serverTLSBootstrap a kubelet asks for its own. New names are for site.yml, which sees the host."""
    try:
        asked = der.requested_names(request)
        held = der.certified_names(certificate)
    except ValueError:
        return False
    return asked.subject == held.subject and asked.alternatives <= held.alternatives


def _renew_offers(api: kube.Api, served: list[tuple[k8s.Object, str]], job: jobs.RenewalJob) -> None:
    secrets = api.items(f"{kube.SYSTEM}/secrets", labelSelector=_LABEL)
    posted = {secret["metadata"]["name"]: _offer_in(secret) for secret in secrets}
    for position, (node, certificate) in enumerate(served):
        name = _secret_name(node["metadata"]["name"])
        if offers.stands(posted.get(name), certificate, job["signing"]):
            continue
        if name in posted:
            api.delete(f"{kube.SYSTEM}/secrets/{name}")
        if der.is_due(certificate, job["signing"]["lifetime"]):
            offer = offers.make(certificate, layout.CA, job["signing"])
            _post(api, node, offer, delay(position, len(served), job["signing"]["lifetime"]))


def collect(node: str, job: jobs.RenewalJob) -> None:
    """On a node, take the offer and restart the kubelet.

    A running kubelet gives a new certificate only to clients that name a host, and API servers do not.
    """
    api = kube.Api(layout.KUBELET_CONF, patience=job["timeout"])
    # A node has no right to its Secret before the first one.
    secret = api.call("GET", f"{kube.SYSTEM}/secrets/{_secret_name(node)}", absent=(403, 404))
    if secret and offers.fits(layout.KUBELET_SERVING, _offer_in(secret)):
        time.sleep(float(_field(secret, "delay")))
    elif not os.path.exists(_UNSERVED):
        return
    with Host() as host:
        # A playbook may have begun meanwhile.
        settled_ledger("upgrading")
        disk.write(_UNSERVED, "", 0o600)
        offers.take(host, {layout.KUBELET_SERVING: _offer_in(secret)} if secret else {})
        units.restart(host, layout.KUBELET_UNIT, layout.KUBELET_HEALTH, job["timeout"])
        disk.remove(_UNSERVED)
