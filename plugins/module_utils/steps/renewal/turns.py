"""The masters' timers fire together, so each waits for the others. None waits for a playbook."""

import calendar
import os
import secrets
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from ...cluster import kube, lock
from ...host.process import wait_for
from ...shared import calls, etcd_members
from ...shared.errors import HostError, NotYet

_LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases"
_MICRO_TIME = "%Y-%m-%dT%H:%M:%S.000000Z"


@contextmanager
def taken(node: calls.NodeRecord, seconds: int) -> Iterator[None]:
    is_external = etcd_members.kind(node["fixed"]) == etcd_members.EXTERNAL
    # Slipway writes nothing into someone else's etcd. A playbook meets the lock's file all the same.
    lease = _lease(node["name"], seconds) if is_external else nullcontext()
    with lease, _cluster_lock(node["ips"][0], seconds, needs_etcd=not is_external):
        yield


@contextmanager
def _cluster_lock(ip: str, seconds: int, *, needs_etcd: bool) -> Iterator[None]:
    holder: calls.LockHolder = {
        "run": secrets.token_hex(8),
        "user": "root",
        "place": socket.gethostname(),
        "playbook": lock.TIMER,
        "since": lock.now(),
        "operator": f"the timer at {ip}",
        "pid": os.getpid(),
    }
    replaces: list[str] = []

    def take() -> None:
        claim = calls.Claim(holder=holder, seconds=seconds, replaces=replaces, is_renewal=False)
        if other := lock.claim(claim, needs_etcd=needs_etcd):
            # systemd never runs one timer's service twice.
            if other["operator"] == holder["operator"]:
                replaces.append(other["run"])
            text = f"The cluster is locked by {lock.describe(other)}."
            raise NotYet(text) if other["playbook"] == lock.TIMER else HostError(f"{text} Nothing was renewed.")

    wait_for("its turn", take, 2 * seconds, interval=3)
    try:
        yield
    finally:
        lock.release(holder["run"])


@contextmanager
def _lease(name: str, seconds: int) -> Iterator[None]:
    path = f"{_LEASES}/{lock.TIMER}"

    def take() -> None:
        api = kube.Api()
        api.create(_LEASES, {"metadata": {"name": lock.TIMER}})
        lease = api.once("GET", path)
        held = lease.get("spec", {})
        if held.get("holderIdentity") not in (None, name):
            since = calendar.timegm(time.strptime(held["acquireTime"], _MICRO_TIME))
            if time.time() < since + held["leaseDurationSeconds"]:
                raise NotYet(f"{held['holderIdentity']} has the Lease {lock.TIMER}.")
        now = time.strftime(_MICRO_TIME, time.gmtime())
        # With the version that was read, of two masters one gets a conflict.
        spec = {"holderIdentity": name, "acquireTime": now, "leaseDurationSeconds": seconds}
        api.once("PUT", path, {**lease, "spec": spec})

    wait_for("its turn", take, 2 * seconds, interval=3)
    try:
        yield
    finally:
        kube.Api().merge(path, {"spec": {"holderIdentity": None}})
