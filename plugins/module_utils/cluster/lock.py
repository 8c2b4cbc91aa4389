"""One master's part of the cluster's lock.

It is a file in /run, which needs no API, no quorum and no free disk. Where etcd answers it is also a key there, which
reaches the timers of masters that a playbook could not, and operators who reach other masters.
"""

from __future__ import annotations

import base64
import fcntl
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from ..host import disk
from ..host.ledger import read_ledger
from ..shared import etcd_members, layout
from ..shared.calls import Claim, LockHolder
from ..shared.errors import HostError, NotYet
from .etcd import Etcd, encoded, nearest

FORMAT = 1
TIMER = "slipway-renew"
# The timers of earlier releases use this key too, with no value.
_KEY = encoded("/slipway/renewal")
_EARLIER_TIMER: LockHolder = {
    "run": "earlier timer",
    "user": "root",
    "place": "a master",
    "playbook": TIMER,
    "since": "a time that it did not note",
    "operator": "",
    "pid": 0,
}
_ETCD_SECONDS = 2


def now() -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S UTC", time.gmtime())


def describe(holder: LockHolder) -> str:
    work = f"the timer {TIMER}" if holder["playbook"] == TIMER else f"the playbook {holder['playbook']}"
    return f"{holder['user']} on {holder['place']}, since {holder['since']}, for {work}"


def claim(request: Claim, *, needs_etcd: bool = False) -> LockHolder | None:
    """Take or renew the lock. Return who has it, if that is another run."""
    run = request["holder"]["run"]
    with _alone() as folder:
        # A run that lost the lock has an old plan, also when the run that took it has ended.
        successor: LockHolder | None = _read(f"{folder}/lost-by-{run}").get("holder")
        if successor:
            return successor
        held = _read(f"{folder}/held")
        other: LockHolder | None = held["holder"] if held and held["holder"]["run"] != run else None
        if other and held["until"] > time.monotonic() and other["run"] not in request["replaces"]:
            return other
        try:
            in_etcd = _claim_in_etcd(request)
        except HostError:
            if needs_etcd:
                raise
            in_etcd = None
        # A restore can bring an old key back in mid-run.
        if in_etcd and not request["is_renewal"]:
            return in_etcd
        # A host's own steady clock, so no two clocks need agree.
        record = {"format": FORMAT, "holder": request["holder"], "until": time.monotonic() + request["seconds"]}
        if other:
            disk.write(f"{folder}/lost-by-{other['run']}", json.dumps(record), 0o600)
        disk.write(f"{folder}/held", json.dumps(record), 0o600)
    return None


def release(run: str) -> None:
    with _alone() as folder:
        if _read(f"{folder}/held").get("holder", {}).get("run") == run:
            disk.remove(f"{folder}/held")
        with suppress(HostError):
            client = _own_member()
            holder, is_unchanged = _read_key(client)
            if holder and holder["run"] == run:
                deletion = {"compare": [is_unchanged], "success": [{"request_delete_range": {"key": _KEY}}]}
                client.call("kv/txn", deletion, timeout=_ETCD_SECONDS)


def forget_restored_holder() -> None:
    """A snapshot holds the lock of the run that took it."""
    _own_member().call("kv/deleterange", {"key": _KEY})


@contextmanager
def _alone() -> Iterator[str]:
    """Lock the lock's folder. For the host's own lock, a second run would wait as long as the first's module works."""
    os.makedirs(layout.RUN_DIR, mode=0o700, exist_ok=True)
    os.makedirs(layout.CLUSTER_LOCK, exist_ok=True)
    descriptor = os.open(layout.CLUSTER_LOCK, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield layout.CLUSTER_LOCK
    finally:
        os.close(descriptor)


def _read(path: str) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(disk.read(path) or "{}")
    return record


def _own_member() -> Etcd:
    ledger = read_ledger()
    node = ledger["node"]
    if not (node and node["master"] and node["joined"]) or etcd_members.kind(node["fixed"]) == etcd_members.EXTERNAL:
        raise NotYet("this host has no etcd of Slipway's")
    return nearest(ledger)


def _read_key(client: Etcd) -> tuple[LockHolder | None, dict[str, Any]]:
    """The key's holder, and the condition of a transaction that it is still so."""
    entry: dict[str, Any] = next(iter(client.call("kv/range", {"key": _KEY}, timeout=_ETCD_SECONDS).get("kvs", ())), {})
    holder = json.loads(base64.b64decode(entry["value"]))["holder"] if "value" in entry else _EARLIER_TIMER
    return holder if entry else None, {"key": _KEY, "target": "MOD", "mod_revision": entry.get("mod_revision", 0)}


def _claim_in_etcd(request: Claim) -> LockHolder | None:
    client = _own_member()
    value = encoded(json.dumps({"format": FORMAT, "holder": request["holder"]}))
    while True:
        holder, is_unchanged = _read_key(client)
        if holder and holder["run"] not in (request["holder"]["run"], *request["replaces"]):
            return holder
        lease = client.call("lease/grant", {"TTL": request["seconds"]}, timeout=_ETCD_SECONDS)["ID"]
        put = {"compare": [is_unchanged], "success": [{"request_put": {"key": _KEY, "value": value, "lease": lease}}]}
        if client.call("kv/txn", put, timeout=_ETCD_SECONDS).get("succeeded"):
            return None
