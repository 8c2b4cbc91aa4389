"""A worker joins the masters. kubeadm's join would need a new Node, and so cost it its pods and their addresses."""

from __future__ import annotations

from functools import partial

from ...cluster import etcd, gate, static_pods
from ...host import disk
from ...host.ledger import Host, rollback_outcome
from ...host.process import attempt, run, wait_for
from ...network import reach
from ...shared import etcd_members, layout
from ...shared.calls import Join
from ...shared.errors import HostError
from .. import components, joining, member_repair


def promote(host: Host, request: Join) -> None:
    ip, timeout, is_stacked = request["ip"], request["timeout"], request["masters"] is None
    others = [other for other in request["etcd"] if other != ip]
    reach.require(request["probes"])
    paths = [file["path"] for file in request["files"]] + layout.generated_files("kubelet")
    paths += map(static_pods.revision_patch_path, layout.STATIC_PODS)
    # What an interrupted run saved is the worker's.
    before = {"node": host.ledger["node"], "files": disk.snapshot(paths)}
    host.ledger.setdefault("promoted_from", before)
    try:
        joining.begin(host, request)
        gate.wait_until_safe(
            ip,
            others,
            timeout,
            masters=request["masters"],
            stops_etcd=is_stacked,
            joins=True,
            excused=request["blank_masters"],
        )
        if is_stacked:
            _start_member(etcd.Etcd(others), request)
        components.start([name for name in request["inputs"] if name != "etcd"], ip, timeout, can_roll_back=True)
        components.api_phase("mark-control-plane", timeout=timeout, config=layout.KUBEADM_CONFIG)
    except (HostError, OSError) as error:
        raise HostError(f"{error}\n{_roll_back(host, others if is_stacked else [], request)}") from None
    del host.ledger["promoted_from"]
    joining.finish(host, request, "join")


def _start_member(cluster: etcd.Etcd, request: Join) -> None:
    ip, name, timeout = request["ip"], request["node"]["name"], request["timeout"]
    own = etcd_members.member_at(cluster.members(), ip)
    if own and not own["learner"] and components.has_etcd_data():
        # An interrupted run got this far. The member votes, so it stays.
        components.start(["etcd"], ip, timeout)
        return
    disk.remove(layout.manifest_path("etcd"))
    wait_for("an earlier member to stop", partial(reach.require_free, layout.ETCD_LISTENS), timeout)
    try:
        member_repair.enrol(
            cluster, name, [ip, *request["blank_masters"]], partial(components.launch, ["etcd"]), timeout
        )
    except HostError as error:
        raise HostError(f"{error}\netcd said:\n{static_pods.log_tail('etcd')}") from None
    components.wait_until_healthy(["etcd"], ip, timeout)


def _roll_back(host: Host, members: list[str], request: Join) -> str:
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
