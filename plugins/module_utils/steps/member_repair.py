"""Telling that a master's etcd member cannot run on its data, and giving the master a new one."""

import json
import os
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice

from ..cluster import etcd, static_pods
from ..host import disk, systemd
from ..host.ledger import Host, Ledger
from ..host.process import run, wait_for
from ..shared import calls, etcd_members, layout
from ..shared.errors import HostError, NotYet
from . import components

# Damaged data fails in too many ways to list. With the manifest that last worked, all else that stops etcd is the host.
_CRASH = re.compile(r'"level":"(fatal|panic)"|^panic: |^fatal error: ')
_OF_THE_HOST = re.compile(
    r"no space left|quota exceeded|read-only file system|input/output error|permission denied|too many open files"
    r"|out of memory|cannot allocate|listen tcp|/pki/|tls: |x509: |downgrade|file already locked"
)
_STARTED = "ready to serve client requests"


def damage(ledger: Ledger) -> str:
    """The damage of a member that does not answer. One that is frozen, stopped or cut off has none."""
    if not components.has_etcd_data():
        return f"{layout.ETCD_DIR} has lost its data"
    if ledger.get("member"):
        return _damage_of_service(ledger)
    recorded = {**json.loads(disk.read(layout.ROLLBACK) or "{}").get("components", {}), **ledger["components"]}
    if "etcd" not in recorded or any(disk.read(path) != text for path, text in recorded["etcd"]["files"].items()):
        return ""
    return cause_of_crash(list(islice(static_pods.logs("etcd"), 2)))


def _damage_of_service(ledger: Ledger) -> str:
    """A crash counts as damage only under files of Slipway's own that have worked."""
    if systemd.owed(layout.ETCD_UNIT) or layout.ETCD_UNIT in ledger.get("adopted", {}).get("units", ()):
        return ""
    return cause_of_crash([systemd.journal(layout.ETCD_UNIT, 200).rpartition(_STARTED)[2].splitlines()])


def cause_of_crash(logs: list[list[str]]) -> str:
    """The latest start may not have come as far as the crash."""
    for lines in logs:
        if any("has been permanently removed" in line for line in lines):
            return etcd_members.REMOVED
        if crash := next(filter(_CRASH.search, lines), ""):
            said = re.findall(r'"(?:msg|error)":"((?:[^"\\]|\\.)*)"', crash)
            return "" if _OF_THE_HOST.search(crash) else f"it exits with: {(': '.join(said) or crash)[:200]}"
        if any(_STARTED in line for line in lines):
            break
    return ""


def replace(host: Host, request: calls.ReplaceMember) -> None:
    """The Node, its pods and its certificates stay. An interrupted run begins again, which is safe at any point."""
    timeout = request["timeout"]
    name = host.ledger["node"]["name"]
    leaving = [request["ip"], *request["damaged"]]
    cluster = etcd.Etcd([address for address in request["etcd"] if address not in leaving])
    wait_for_others(cluster, leaving, timeout)
    host.ledger["replacing_member"] = True
    host.save()
    # The API server goes too, for its caches may be of other data.
    components.stop_control_plane(host, name, timeout)
    run("systemctl", "start", layout.KUBELET_UNIT)
    enrol_pod(cluster, name, leaving, timeout)
    components.start(list(layout.STATIC_PODS[1:]), request["ip"], timeout)
    del host.ledger["replacing_member"]
    host.did("replace", "the etcd member")
    # A component with no record gets none of the settings here, so `reconfigure` still starts it anew.
    recorded = host.ledger["components"]
    components.record(host, {pod: recorded.get(pod, {}).get("inputs", "") for pod in layout.STATIC_PODS}, "restart")


def wait_for_others(cluster: etcd.Etcd, leaving: Sequence[str], timeout: float) -> None:
    def check() -> None:
        if reasons := etcd_members.replacement_obstacles(cluster.members(), leaving):
            raise NotYet("; ".join(reasons))

    wait_for("the other members to be healthy", check, timeout, interval=1)


def has_voting_member(cluster: etcd.Etcd, ip: str) -> bool:
    """Whether this host's member votes and has data, as an interrupted run may leave it.

    Such a member stays, for the others may have no quorum without it.
    """
    own = etcd_members.member_at(cluster.members(), ip)
    return bool(own and not own["learner"] and components.has_etcd_data())


def enrol(cluster: etcd.Etcd, name: str, leaving: Sequence[str], launch: Callable[[str], None], timeout: float) -> None:
    """Give the first of `leaving`, whose etcd is stopped, a new member. `launch` starts it with its list of peers."""
    # etcd takes no new member while an old one is missing.
    cluster.remove_all(leaving, timeout)
    components.move_etcd_data_aside()
    os.makedirs(layout.ETCD_DIR, mode=0o700, exist_ok=True)
    wait_for("etcd to take a new member", lambda: cluster.add_learner(leaving[0]), timeout, interval=1)
    peers = {member["name"] or name: member["peers"][0] for member in cluster.members()}
    launch(",".join(f"{peer}={url}" for peer, url in peers.items()))
    wait_for("the new member to catch up", lambda: cluster.promote(leaving[0]), timeout, interval=1)


def enrol_pod(cluster: etcd.Etcd, name: str, leaving: Sequence[str], timeout: float) -> None:
    try:
        enrol(cluster, name, leaving, partial(components.launch, ["etcd"]), timeout)
    except HostError as error:
        raise HostError(f"{error}\netcd said:\n{static_pods.log_tail('etcd')}") from None
    components.wait_until_healthy(["etcd"], leaving[0], timeout)
