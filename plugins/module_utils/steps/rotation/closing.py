"""What follows in the cluster once every node has a stage's files."""

from __future__ import annotations

import time

from ...cluster import etcd, kube, own_pods
from ...host import disk
from ...host.ledger import Host
from ...host.process import wait_for
from ...shared import convergence, layout
from ...shared.errors import NotYet
from ...shared.operations import rotation
from ...shared.operations.rotation import Close, Closed
from .. import etcd_upkeep, stored
from ..transitions import rewriting
from . import dependents


def close(host: Host, request: Close) -> Closed:
    stage, kinds, timeout = request["stage"], request["kinds"], request["timeout"]
    api, tokens = kube.Api(patience=timeout), []
    if rotation.CA in kinds:
        _publish_cas(api, timeout, drops_old=stage == rotation.FINISH)
        host.did("publish", "the CAs")
    now = time.time()
    if request["rewrite"]:
        rewriting.rewrite(host, request["rewrite"])
    if stage == rotation.SIGN and rotation.SERVICE_ACCOUNT_KEY in kinds:
        tokens = dependents.reissue_tokens(api, timeout)
        host.did("reissue", "the tokens in Secrets")
    if request["restarts_pods"]:
        dependents.mark_karmadas_tokens(api)
        own_pods.restart(api, request)
        host.did("restart", "the system's pods")
    if stage == rotation.FINISH and rotation.ENCRYPTION_KEY in kinds and request["has_own_etcd"]:
        # Earlier revisions are under the old key.
        wait_for("etcd", lambda: etcd_upkeep.compact_through(host, etcd.nearest(host.ledger), timeout), timeout)
    return {"actions": host.actions, "time": now, "tokens": tokens}


def _publish_cas(api: kube.Api, timeout: float, *, drops_old: bool) -> None:
    ca, front_proxy = (disk.read(f"{layout.PKI_DIR}/{name}.crt") or "" for name in ("ca", "front-proxy-ca"))
    stored.refresh_join_rules(api, timeout)
    if drops_old:
        # API servers only ever add to what aggregated servers trust.
        trusted = {"client-ca-file": ca, "requestheader-client-ca-file": front_proxy}
        api.put_config_map("extension-apiserver-authentication", trusted)
    wanted = convergence.certificate_digests(ca)

    def check() -> None:
        ending = {
            each["metadata"]["name"]
            for each in api.items("/api/v1/namespaces", fieldSelector="status.phase=Terminating")
        }
        for each in api.items("/api/v1/configmaps", fieldSelector="metadata.name=kube-root-ca.crt"):
            namespace = each["metadata"]["namespace"]
            if namespace not in ending and convergence.certificate_digests(each["data"].get("ca.crt", "")) != wanted:
                raise NotYet(f"the namespace {namespace} has others")

    wait_for("kube-controller-manager to give pods the CAs", check, timeout, interval=1)
