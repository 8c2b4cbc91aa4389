"""metrics-server's serving certificate, by which the API servers verify it.

It has a CA of its own, in the same Secret, so that a rotation of the cluster's does not concern it.
"""

import base64

from ...cluster import kube
from ...cluster.etcd import encoded
from ...host import der, signing
from ...shared.jobs import Signing
from ...shared.operations import addons

SECRET = f"{kube.SYSTEM}/secrets/{addons.METRICS_SECRET}"
_DEPLOYMENT = f"{kube.SYSTEM_APPS}/deployments/metrics-server"
_API_SERVICE = "/apis/apiregistration.k8s.io/v1/apiservices/v1beta1.metrics.k8s.io"
_NAMES = ("metrics-server.kube-system.svc",)


def _held(api: kube.Api) -> dict[str, signing.Pair]:
    data = {key: base64.b64decode(value).decode() for key, value in (api.get(SECRET) or {}).get("data", {}).items()}
    stems = [stem for stem in ("ca", "tls") if data.get(f"{stem}.crt") and data.get(f"{stem}.key")]
    return {stem: {"certificate": data[f"{stem}.crt"], "key": data[f"{stem}.key"]} for stem in stems}


def _is_trusted(api: kube.Api, authority: signing.Pair) -> bool:
    return bool((api.get(_API_SERVICE) or {"spec": {}})["spec"].get("caBundle") == encoded(authority["certificate"]))


def is_stale(api: kube.Api) -> bool:
    held = _held(api)
    if len(held) < 2 or any(der.is_due(pair["certificate"]) for pair in held.values()):
        return True
    return not _is_trusted(api, held["ca"])


def converge(api: kube.Api, settings: Signing) -> None:
    """metrics-server loads the files as they change."""
    held = _held(api)
    if len(held) < 2 or der.is_due(held["ca"]["certificate"]):
        _store(api, *signing.with_own_authority(_NAMES, settings))
    elif der.is_due(held["tls"]["certificate"]):
        _store(api, held["ca"], signing.renewed(held["tls"]["certificate"], held["ca"], settings))
    # Read again, for another master's timer may have been quicker.
    authority = _held(api).get("ca")
    if authority and not _is_trusted(api, authority):
        api.merge(_API_SERVICE, {"spec": {"caBundle": encoded(authority["certificate"])}})


def _store(api: kube.Api, authority: signing.Pair, serving: signing.Pair) -> None:
    """The Deployment owns the Secret, so the two are deleted together."""
    deployment = api.metadata(_DEPLOYMENT)
    if deployment is None:
        return
    owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": deployment["name"], "uid": deployment["uid"]}
    secret = {
        "metadata": {"name": addons.METRICS_SECRET, "ownerReferences": [owner]},
        "data": {
            f"{stem}.{suffix}": encoded(text)
            for stem, pair in (("ca", authority), ("tls", serving))
            for suffix, text in (("crt", pair["certificate"]), ("key", pair["key"]))
        },
    }
    if api.merge(SECRET, secret) is None:
        api.create(f"{kube.SYSTEM}/secrets", secret)
