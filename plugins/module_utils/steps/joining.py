"""Initialising a cluster and joining one. Each starts from whatever an interrupted run left."""

from __future__ import annotations

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

from ..cluster import etcd, gate, kube, static_pods, tokens
from ..host import credentials, disk, prior_files, systemd, web
from ..host.ledger import Host
from ..host.process import run, wait_for
from ..network import reach
from ..shared import etcd_members, layout
from ..shared.calls import Join
from ..shared.errors import HostError, NotYet
from ..shared.networks import NETWORKS
from ..shared.version import Version
from . import components

_JOIN_CONFIG = f"{layout.RUN_DIR}/join.yaml"
# Slipway has done these, or does them later, where a failure shows sooner and with the component's own log.
_DONE_BEFORE_INIT = "preflight,certs,kubeconfig,etcd,control-plane,kubelet-start,wait-control-plane"
_NOT_FOR_INIT = "upload-certs,kubelet-finalize,addon/coredns,show-join-command"
_NOT_FOR_JOIN = "preflight,control-plane-prepare,wait-control-plane"


def init_cluster(host: Host, request: Join) -> None:
    node, timeout = request["node"], request["timeout"]
    begin(host, request)
    if not glob.glob(f"{layout.MANIFESTS_DIR}/*.yaml"):
        components.init_phase("preflight", *_preflight_flags(request))
    components.give_kubelet_identity(request["kubelet"])
    if "etcd" in request["inputs"] and not components.has_etcd_data():
        _make_etcd_data(host, request)
    components.start(list(request["inputs"]), node["ips"][0], timeout)
    _wait_for_endpoint(request)
    _speed_up_registration(node["name"], timeout)
    skipped = f"--skip-phases={_DONE_BEFORE_INIT},{_NOT_FOR_INIT}"
    run(layout.KUBEADM, "init", f"--config={layout.SHARED_KUBEADM_CONFIG}", skipped, "--skip-token-print")
    api = kube.Api(patience=timeout)
    # kubeadm init always makes a token. Nobody else can have made one yet.
    for name in tokens.names(api):
        api.delete(f"{kube.SYSTEM}/secrets/{name}")
    finish(host, request, "found")


def _make_etcd_data(host: Host, request: Join) -> None:
    """With data, etcd then starts as a member that can never make an empty cluster again."""
    node, timeout = request["node"], request["timeout"]
    components.start(["kubelet", "etcd"], node["ips"][0], timeout)
    # The kubelet would stop the old pod only once it has reached the API, and so under a starting API server.
    components.stop_control_plane(host, node["name"], timeout)


def _preflight_flags(request: Join) -> list[str]:
    """kubeadm wants etcd's folder empty, which a disk of its own never is. Only a member's data is in the way."""
    # kubeadm refuses a check's name beside `all`.
    if not disk.listing(layout.ETCD_DIR) or components.has_etcd_data() or "all" in request["ignored_checks"]:
        return []
    return [f"--ignore-preflight-errors=DirAvailable-{layout.ETCD_DIR.replace('/', '-')}"]


def join_master(host: Host, request: Join) -> None:
    if request["masters"] is not None:
        _join_without_etcd(host, request)
        return
    node, timeout = request["node"], request["timeout"]
    ip = node["ips"][0]
    others = [other for other in request["etcd"] if other != ip]
    reach.require(request["probes"])
    begin(host, request)
    gate.wait_until_safe(ip, others, timeout, joins=True, excused=request["blank_masters"])
    api, cluster = kube.Api(patience=timeout), etcd.Etcd(others)
    own = etcd_members.member_at(cluster.members(), ip)
    if own and not own["learner"] and components.has_etcd_data():
        # An interrupted run got this far. The member votes, so it stays.
        components.start(list(request["inputs"]), ip, timeout)
        note_socket(request)
    else:
        # etcd takes no new member while an old one is missing.
        cluster.remove_all([ip, *request["blank_masters"]], timeout)
        _clear_earlier_attempt(host, api, node["name"])
        _kubeadm_join_master(api, request)
        # An API server that starts before its etcd member votes only crashes and backs off.
        made_by_join = () if request["stored_config_is_stale"] else ("kubelet", "etcd")
        components.wait_until_healthy(["etcd"], ip, timeout)
        components.start([name for name in request["inputs"] if name not in made_by_join], ip, timeout)
    finish(host, request, "join")


def _join_without_etcd(host: Host, request: Join) -> None:
    node, timeout = request["node"], request["timeout"]
    reach.require(request["probes"])
    begin(host, request)
    gate.wait_until_safe(node["ips"][0], (), timeout, masters=request["masters"], stops_etcd=False, joins=True)
    api = kube.Api(patience=timeout)
    _clear_earlier_attempt(host, api, node["name"])
    _kubeadm_join_master(api, request)
    made_by_join = () if request["stored_config_is_stale"] else ("kubelet",)
    components.start([name for name in request["inputs"] if name not in made_by_join], node["ips"][0], timeout)
    finish(host, request, "join")


def join_worker(host: Host, request: Join) -> None:
    reach.require(request["probes"])
    begin(host, request)
    resumed = os.path.exists(layout.KUBELET_CONF) and os.path.exists(layout.KUBELET_IDENTITY)
    if not resumed:
        _forget_kubelet()
        disk.remove(f"{layout.PKI_DIR}/ca.crt")
        with _join_config(request, request["token"]) as config:
            _kubeadm_join(config)
    disk.remove(layout.BOOTSTRAP_CONF)
    if resumed or request["stored_config_is_stale"]:
        components.start(["kubelet"], request["node"]["ips"][0], request["timeout"])
    if resumed:
        note_socket(request)
    finish(host, request, "join")


def note_socket(request: Join) -> None:
    """The last thing that kubeadm join does before 1.34. Its upgrades fail without it."""
    if Version.of(request["node"]["fixed"]["version"]).minor >= 34:
        return
    note = {"kubeadm.alpha.kubernetes.io/cri-socket": request["join"]["nodeRegistration"]["criSocket"]}
    api = kube.Api(layout.KUBELET_CONF, patience=request["timeout"])

    def annotate() -> None:
        if api.merge(f"{kube.NODES}/{request['node']['name']}", {"metadata": {"annotations": note}}) is None:
            raise NotYet("it has not registered")

    wait_for("the kubelet", annotate, request["timeout"])


def begin(host: Host, request: Join) -> None:
    if not host.ledger["node"]:
        # The network's installer replaces these, and a reset removes them.
        prior_files.keep_originals(
            f"{layout.CNI_BIN_DIR}/{name}" for name in NETWORKS[request["node"]["fixed"]["cni"]].plugins
        )
    host.ledger["node"] = {**request["node"], "joined": False}
    host.save()
    os.makedirs(layout.MANIFESTS_DIR, exist_ok=True)
    host.know_cas(layout.CA, request["known_cas"])
    host.write(request["files"])
    host.remove(request["obsolete"])
    components.validate()


def _wait_for_endpoint(request: Join) -> None:
    what = f"the balancer at {request['endpoint']} to pass requests on to port {layout.API_PORT} of the masters"
    wait_for(what, lambda: web.check_health(f"https://{request['endpoint']}/readyz"), request["timeout"])


def _speed_up_registration(name: str, timeout: float) -> None:
    """A kubelet that started before the API has backed off by up to 7 s. Its pods outlive a restart."""
    if kube.Api(layout.KUBELET_CONF, patience=timeout).get(f"{kube.NODES}/{name}") is None:
        run("systemctl", "restart", layout.KUBELET_UNIT)


def finish(host: Host, request: Join, verb: str) -> None:
    if request["node"]["master"] and not os.path.lexists(layout.ROOT_KUBECONFIG):
        host.claim([layout.ROOT_KUBECONFIG])
        os.makedirs(os.path.dirname(layout.ROOT_KUBECONFIG), mode=0o700, exist_ok=True)
        os.symlink(layout.ADMIN_CONF, layout.ROOT_KUBECONFIG)
    host.ledger["node"]["joined"] = True
    host.ledger["ca"] = credentials.ca_digest()
    components.record(host, request["inputs"], "start")
    host.did(verb, "the cluster")


def _forget_kubelet() -> None:
    run("systemctl", "stop", layout.KUBELET_UNIT)
    for path in (layout.KUBELET_CONF, layout.BOOTSTRAP_CONF, layout.KUBELET_IDENTITY):
        disk.remove(path)


def _clear_earlier_attempt(host: Host, api: kube.Api, name: str) -> None:
    """Take away what a former master of this name, or a half-done join, left here and in the cluster."""
    if any(os.path.exists(layout.manifest_path(pod)) for pod in layout.STATIC_PODS):
        components.stop_control_plane(host, name, 120)
    _forget_kubelet()
    if "etcd" in components.own_pods(host.ledger) and (aside := components.move_etcd_data_aside()):
        host.did("keep old etcd data in", aside)
    api.forget_node(name)


@contextmanager
def _join_config(request: Join, token: str) -> Iterator[str]:
    document = request["join"]
    document["discovery"]["bootstrapToken"]["token"] = token
    disk.write(_JOIN_CONFIG, json.dumps(document), 0o600)
    try:
        components.validate(_JOIN_CONFIG)
        yield f"--config={_JOIN_CONFIG}"
    finally:
        disk.remove(_JOIN_CONFIG)
        disk.remove(layout.BOOTSTRAP_CONF)


def _kubeadm_join_master(api: kube.Api, request: Join) -> None:
    is_stacked = "etcd" in request["inputs"]
    token = tokens.create(api, request["token_lifetime"], request["timeout"])
    try:
        with _join_config(request, token) as config:
            _kubeadm_join("phase", "preflight", config, *_preflight_flags(request))
            components.give_kubelet_identity(request["kubelet"])
            if is_stacked:
                static_pods.new_revision("etcd")
                os.makedirs(layout.ETCD_DIR, mode=0o700, exist_ok=True)
            _kubeadm_join(config, f"--skip-phases={_NOT_FOR_JOIN}")
    except HostError as error:
        if not (is_stacked and os.path.exists(layout.manifest_path("etcd"))):
            raise
        raise HostError(f"{error}\netcd said:\n{static_pods.log_tail('etcd')}") from None
    finally:
        tokens.revoke(api, token)


def _kubeadm_join(*arguments: str) -> None:
    try:
        run(layout.KUBEADM, "join", *arguments)
    except HostError as error:
        if not os.path.exists(layout.KUBELET_CONFIG):
            raise
        raise HostError(f"{error}\nThe kubelet said:\n{systemd.journal(layout.KUBELET_UNIT)}") from None
