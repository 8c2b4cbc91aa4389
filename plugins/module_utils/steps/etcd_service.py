"""A member of etcd that runs as a service. Each step starts from whatever an interrupted run left."""

import os
from collections.abc import Sequence

from ..cluster import etcd, static_pods
from ..host import disk, process, systemd, units
from ..host.ledger import Host
from ..shared import etcd_members, layout
from ..shared.calls import FileSpec, MemberService, ServiceSpec
from ..shared.errors import HostError
from . import member_repair


def converge(host: Host, request: MemberService) -> None:
    step = request["step"]
    service = request["service"]
    if not host.ledger.get("member"):
        host.ledger["member"] = {**request["record"], "joined": False}
        host.save()
    if request["restarts"]:
        systemd.owe(layout.ETCD_UNIT, "restart")
    host.write(request["files"])
    share_certificates(host, request["files"])
    if service is None:
        if request["restarts"]:
            address = f"tcp://{layout.host_port(request['record']['ips'][0], layout.ETCD_CLIENT_PORT)}"
            units.restart(host, layout.ETCD_UNIT, address, request["timeout"])
        return
    os.makedirs(layout.ETCD_DIR, mode=0o700, exist_ok=True)
    if step in ("update", "restore"):
        units.converge(host, service, request["timeout"])
    else:
        _start_new_member(host, request, service)
        host.did(step, "the etcd member" if step == "replace" else "etcd")
    host.ledger["member"]["joined"] = True
    host.ledger.pop("replacing_member", None)
    if service["files"]:
        host.take_over(layout.ETCD_UNIT)
    host.keep_restricted()
    host.save()


def share_certificates(host: Host, files: Sequence[FileSpec]) -> None:
    """An adopted service reads its certificates from files of its own."""
    adopted = host.ledger.get("adopted")
    places = adopted["member_files"] if adopted and layout.ETCD_UNIT in adopted["units"] else {}
    contents = {file["path"]: file["content"] for file in files}
    for theirs, ours in places.items():
        if ours in contents:
            before = os.stat(theirs)
            disk.write(theirs, contents[ours], before.st_mode & 0o777)
            os.chown(theirs, before.st_uid, before.st_gid)


def _start_new_member(host: Host, request: MemberService, service: ServiceSpec) -> None:
    name = request["record"]["name"]
    ip = request["record"]["ips"][0]
    timeout = request["timeout"]

    def launch(peers: str, state: str = "existing") -> None:
        disk.write(layout.ETCD_JOIN_ENV, f"ETCD_INITIAL_CLUSTER={peers}\nETCD_INITIAL_CLUSTER_STATE={state}\n", 0o644)
        units.converge(host, service, timeout)

    leaving = [ip, *request["absent"]]
    cluster = etcd.Etcd([address for address in request["etcd"] if address not in leaving])
    try:
        if request["step"] == "init":
            stop()
            launch(f"{name}={etcd_members.peer_url(ip)}", "new")
        elif request["step"] == "join" and member_repair.has_voting_member(cluster, ip):
            stop()
            units.converge(host, service, timeout)
        else:
            member_repair.wait_for_others(cluster, leaving, timeout)
            host.ledger["replacing_member"] = request["step"] == "replace"
            host.save()
            stop()
            member_repair.enrol(cluster, name, leaving, launch, timeout)
        wait_until_healthy(ip, timeout)
    finally:
        # A member that loses its data must fail, and not start a new cluster.
        disk.remove(layout.ETCD_JOIN_ENV)


def stop(*, for_good: bool = False) -> None:
    process.attempt("systemctl", *(("disable", "--now") if for_good else ("stop",)), layout.ETCD_UNIT)
    if systemd.is_active(layout.ETCD_UNIT):
        raise HostError(f"{layout.ETCD_UNIT} does not stop.")


def wait_until_healthy(ip: str, timeout: float) -> None:
    try:
        process.wait_for("etcd", lambda: etcd.Etcd([ip]).check_health(etcd_members.client_url(ip)), timeout)
    except HostError as error:
        said = static_pods.log_summary(systemd.journal(layout.ETCD_UNIT).splitlines())
        raise HostError(f"{error}\netcd said:\n{said}") from None
