"""What the masters' timers run, with no controller: python -m agent.unattended JOB_FILE"""

from __future__ import annotations

import base64
import glob
import json
import os
import re
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from .cluster import etcd, gate, restore_tool, snapshots
from .host import disk
from .host.ledger import Host
from .host.process import run, wait_for
from .shared import layout
from .shared.errors import HostError, NotYet
from .steps import components

_LOCK = base64.b64encode(b"/slipway/renewal").decode()


def back_up(host: Host, job: dict[str, Any]) -> None:
    os.makedirs(layout.BACKUP_DIR, mode=0o700, exist_ok=True)
    path = f"{layout.BACKUP_DIR}/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}.backup"
    temp, database = f"{layout.BACKUP_DIR}/.draft", f"{layout.BACKUP_DIR}/.snapshot"
    try:
        facts, files = snapshots.take(host.ledger, database)
        with open(os.open(temp, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as stream:
            snapshots.pack(stream, facts, files, database)
            stream.flush()
            os.fsync(stream.fileno())
        os.replace(temp, path)
    finally:
        disk.remove(temp)
        disk.remove(database)
    snapshots.note(host.ledger["node"])
    # Only after a new one is whole, and only those that have a timer's name.
    for old in sorted(glob.glob(f"{layout.BACKUP_DIR}/{'[0-9]' * 8}-{'[0-9]' * 6}.backup"))[: -job["keep"]]:
        disk.remove(old)
    print(f"Wrote {path}")
    if warning := restore_tool.warning(host.ledger["node"]["ips"][0]):
        print(warning)


def _seconds_left() -> float:
    output = run(layout.KUBEADM, "certs", "check-expiration", "--output=json", f"--config={layout.KUBEADM_CONFIG}")
    certs = json.loads(output)["certificates"]
    return float(min(cert["residualTime"] for cert in certs if not cert["missing"]))


@contextmanager
def _renewal_lock(client: etcd.Etcd, seconds: int) -> Iterator[None]:
    """One master at a time. The lock is in etcd, where it outlasts this master's API server, but not its death."""
    lease: dict[str, Any] = {}

    def take() -> None:
        lease.update(ID=client.call("lease/grant", {"TTL": seconds})["ID"])
        is_free = {"key": _LOCK, "target": "CREATE", "create_revision": 0}
        claim = {"compare": [is_free], "success": [{"request_put": {"key": _LOCK, "lease": lease["ID"]}}]}
        if not client.call("kv/txn", claim).get("succeeded"):
            client.call("lease/revoke", lease)
            raise NotYet("another master is renewing")

    wait_for("its turn", take, 2 * seconds, interval=3)
    try:
        yield
    finally:
        with suppress(HostError):
            client.call("lease/revoke", lease)


def renew(host: Host, job: dict[str, Any]) -> None:
    ip, pods, timeout = host.ledger["node"]["ips"][0], list(layout.STATIC_PODS), job["timeout"]
    if _seconds_left() > job["seconds"] / 5 and not host.ledger.get("renewing"):
        print("No certificate is in the last fifth of its life.")
        return
    if not set(pods) <= set(host.ledger["components"]):
        raise HostError("A run of site.yml was interrupted here. Run it again: it also renews.")
    with _renewal_lock(etcd.Etcd([ip]), 6 * timeout), tempfile.NamedTemporaryFile("w", encoding="utf-8") as config:
        gate.wait_until_safe(ip, [ip], timeout)
        host.ledger["renewing"] = True
        host.save()
        # The host's own file says at most kubeadm's defaults.
        lifetimes = r"(?m)^(caCertificateValidityPeriod|certificateValidityPeriod): .*"
        config.write(re.sub(lifetimes, rf"\1: {job['lifetime']}", disk.read(layout.KUBEADM_CONFIG) or ""))
        config.flush()
        run(layout.KUBEADM, "certs", "renew", "all", f"--config={config.name}")
        components.start(pods, ip, timeout)
        del host.ledger["renewing"]
        components.record(host, {pod: host.ledger["components"][pod]["inputs"] for pod in pods}, "restart")
    print("Renewed the certificates, and restarted the control plane.")


def main(job_file: str) -> None:
    job, host = json.loads(disk.read(job_file) or ""), Host()
    busy = any(map(host.ledger.get, ("restoring", "resetting", *(["upgrading"] if job["job"] == "renew" else []))))
    if busy or not (host.ledger["node"] or {}).get("joined"):
        raise HostError("A playbook has not finished on this host. Run it again.")
    (back_up if job["job"] == "backup" else renew)(host, job)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except HostError as error:
        sys.exit(str(error))
