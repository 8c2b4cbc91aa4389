"""Initialising a cluster, joining one, and promoting a worker. Each starts from whatever an interrupted run left."""

import glob
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from ..cluster import etcd, gate, kube, static_pods, tokens
from ..host import credentials, disk, prior_files, systemd, web
from ..host.ledger import Host, rollback_outcome
from ..host.process import attempt, run, wait_for
from ..network import reach
from ..shared import k8s, layout, networks
from ..shared.calls import Join, JoinToken, Timed
from ..shared.errors import HostError, NotYet
from ..shared.version import Version
from . import components, member_repair

_JOIN_CONFIG = f"{layout.RUN_DIR}/join.yaml"
# Slipway has done these, or does them later, where a failure shows sooner and with the component's own log.
_DONE_BEFORE_INIT = "preflight,certs,kubeconfig,etcd,control-plane,kubelet-start,wait-control-plane"
_NOT_FOR_INIT = "upload-certs,kubelet-finalize,addon/coredns,show-join-command"
_NOT_FOR_JOIN = "preflight,control-plane-prepare,wait-control-plane"


def join(host: Host, request: Join) -> None:
    if request["node"]["founder"]:
        init_cluster(host, request)
    elif request["is_promoted"]:
        _promote(host, request)
    elif request["node"]["master"]:
        _join_master(host, request)
    else:
        _join_worker(host, request)


def create_token(request: JoinToken) -> str:
    api = kube.Api(patience=request["timeout"])
    for name in request["replaced"]:
        api.forget_node(name)
    return tokens.create(api, request["lifetime"], request["timeout"])


def revoke_tokens(request: Timed) -> None:
    tokens.revoke_all(kube.Api(patience=request["timeout"]))


def init_cluster(host: Host, request: Join) -> None:
    name = request["node"]["name"]
    ip = request["ip"]
    timeout = request["timeout"]
    begin(host, request)
    if not glob.glob(f"{layout.MANIFESTS_DIR}/*.yaml"):
        components.init_phase("preflight", *_preflight_flags(request))
    components.give_kubelet_identity(request["kubelet"])
    if "etcd" in request["inputs"] and not components.has_etcd_data():
        # Once it has data, etcd starts as a member that can never make an empty cluster again.
        components.start(["kubelet", "etcd"], ip, timeout)
        # The kubelet would stop the old pod only once it has reached the API, and so under a starting API server.
        components.stop_control_plane(host, name, timeout)
    components.start(list(request["inputs"]), ip, timeout)
    what = f"the balancer at {request['endpoint']} to pass requests on to port {layout.API_PORT} of the masters"
    wait_for(what, lambda: web.check_health(f"https://{request['endpoint']}/readyz"), timeout)
    _speed_up_registration(name, timeout)
    skipped = f"--skip-phases={_DONE_BEFORE_INIT},{_NOT_FOR_INIT}"
    run(layout.KUBEADM, "init", f"--config={layout.SHARED_KUBEADM_CONFIG}", skipped, "--skip-token-print")
    api = kube.Api(patience=timeout)
    # kubeadm init always makes a token. Nobody else can have made one yet.
    for secret in tokens.names(api):
        api.delete(f"{kube.SYSTEM}/secrets/{secret}")
    finish(host, request, "init")


def _preflight_flags(request: Join) -> list[str]:
    """kubeadm wants etcd's folder empty, which a disk of its own never is. Only a member's data is in the way."""
    # kubeadm refuses a check's name beside `all`.
    if not disk.listing(layout.ETCD_DIR) or components.has_etcd_data() or "all" in request["ignored_checks"]:
        return []
    return [f"--ignore-preflight-errors=DirAvailable-{layout.ETCD_DIR.replace('/', '-')}"]


def _join_master(host: Host, request: Join) -> None:
    ip = request["ip"]
    timeout = request["timeout"]
    reach.require(request["probes"])
    begin(host, request)
    _wait_for_masters(request)
    api = kube.Api(patience=timeout)
    cluster = etcd.Etcd(_other_members(request)) if request["masters"] is None else None
    if cluster and member_repair.has_voting_member(cluster, ip):
        disk.remove(layout.BOOTSTRAP_CONF)
        components.start(list(request["inputs"]), ip, timeout)
        note_socket(request)
    else:
        if cluster:
            # etcd takes no new member while an old one is missing.
            cluster.remove_all([ip, *request["blank_masters"]], timeout)
        _clear_earlier_attempt(host, api, request["node"]["name"])
        _kubeadm_join_master(request)
        if cluster:
            # An API server that starts before its etcd member votes only crashes and backs off.
            components.wait_until_healthy(["etcd"], ip, timeout)
        made_by_join = () if request["stored_config_is_stale"] else ("kubelet", "etcd")
        components.start([name for name in request["inputs"] if name not in made_by_join], ip, timeout)
    finish(host, request, "join")


def _other_members(request: Join) -> list[str]:
    return [ip for ip in request["etcd"] if ip != request["ip"]]


def _wait_for_masters(request: Join) -> None:
    gate.wait_until_safe(
        request["ip"],
        _other_members(request),
        request["timeout"],
        masters=request["masters"],
        stops_etcd=request["masters"] is None,
        joins=True,
        excused=request["blank_masters"],
    )


def _join_worker(host: Host, request: Join) -> None:
    reach.require(request["probes"])
    begin(host, request)
    resumed = os.path.exists(layout.KUBELET_CONF) and os.path.exists(layout.KUBELET_IDENTITY)
    if not resumed:
        _forget_kubelet()
        disk.remove(f"{layout.PKI_DIR}/ca.crt")
        by_token = {**request["join"]["discovery"]["bootstrapToken"], "token": request["token"]}
        with _join_config(request, {"bootstrapToken": by_token}) as config:
            _kubeadm_join(config)
    disk.remove(layout.BOOTSTRAP_CONF)
    if resumed or request["stored_config_is_stale"]:
        components.start(["kubelet"], request["ip"], request["timeout"])
    if resumed:
        note_socket(request)
    finish(host, request, "join")


def _promote(host: Host, request: Join) -> None:
    """Make a worker a master. kubeadm's join would need a new Node, and so cost it its pods and their addresses."""
    timeout = request["timeout"]
    is_stacked = request["masters"] is None
    others = _other_members(request)
    reach.require(request["probes"])
    paths = [file["path"] for file in request["files"]] + layout.generated_files("kubelet")
    paths += map(static_pods.revision_patch_path, layout.STATIC_PODS)
    # What an interrupted run saved is the worker's.
    before = {"node": host.ledger["node"], "files": disk.snapshot(paths)}
    host.ledger.setdefault("promoted_from", before)
    try:
        begin(host, request)
        _wait_for_masters(request)
        if is_stacked:
            _start_member(etcd.Etcd(others), request)
        names = [name for name in request["inputs"] if name != "etcd"]
        components.start(names, request["ip"], timeout, can_roll_back=True)
        components.api_phase("mark-control-plane", timeout=timeout, config=layout.KUBEADM_CONFIG)
    except (HostError, OSError) as error:
        raise HostError(f"{error}\n{_demote(host, others if is_stacked else [], request)}") from None
    del host.ledger["promoted_from"]
    finish(host, request, "join")


def _start_member(cluster: etcd.Etcd, request: Join) -> None:
    ip = request["ip"]
    timeout = request["timeout"]
    if member_repair.has_voting_member(cluster, ip):
        components.start(["etcd"], ip, timeout)
        return
    disk.remove(layout.manifest_path("etcd"))
    wait_for("an earlier member to stop", partial(reach.require_free, layout.ETCD_LISTENS), timeout)
    member_repair.enrol_pod(cluster, request["node"]["name"], [ip, *request["blank_masters"]], timeout)


def _demote(host: Host, members: list[str], request: Join) -> str:
    before = host.ledger["promoted_from"]
    try:
        if members:
            etcd.Etcd(members).remove_all([request["ip"]], request["timeout"])
        components.stop_control_plane(host, request["node"]["name"], request["timeout"])
        if members:
            components.move_etcd_data_aside()
    except HostError as error:
        attempt("systemctl", "start", layout.KUBELET_UNIT)
        return f"It could not be made a worker again, so run site.yml to go on. {error}"
    host.ledger["node"] = before["node"]
    del host.ledger["promoted_from"]
    missing = host.put_back(before["files"])
    run("systemctl", "restart", layout.KUBELET_UNIT)
    return f"It is a worker again. {rollback_outcome(missing, ['kubelet'])}"


def note_socket(request: Join) -> None:
    """Annotate the Node with its socket, as kubeadm join does last before 1.34. kubeadm's upgrades fail without it."""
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
            f"{layout.CNI_BIN_DIR}/{name}" for name in networks.NETWORKS[request["node"]["fixed"]["cni"]].plugins
        )
    host.ledger["node"] = {**request["node"], "joined": False}
    host.save()
    os.makedirs(layout.MANIFESTS_DIR, exist_ok=True)
    components.write_files(host, request)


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
def _join_config(request: Join, discovery: k8s.Object) -> Iterator[str]:
    disk.write(_JOIN_CONFIG, json.dumps({**request["join"], "discovery": discovery}), 0o600)
    try:
        components.validate(_JOIN_CONFIG)
        yield f"--config={_JOIN_CONFIG}"
    finally:
        disk.remove(_JOIN_CONFIG)
        disk.remove(layout.BOOTSTRAP_CONF)


def _kubeadm_join_master(request: Join) -> None:
    """A master has its admin.conf already. A token would wait for the controller manager of a new cluster."""
    is_stacked = "etcd" in request["inputs"]
    try:
        with _join_config(request, {"file": {"kubeConfigPath": layout.ADMIN_CONF}}) as config:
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


def _kubeadm_join(*arguments: str) -> None:
    try:
        run(layout.KUBEADM, "join", *arguments)
    except HostError as error:
        if not os.path.exists(layout.KUBELET_CONFIG):
            raise
        raise HostError(f"{error}\nThe kubelet said:\n{systemd.journal(layout.KUBELET_UNIT)}") from None
