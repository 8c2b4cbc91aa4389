"""What the masters' timers run, with no controller: python -m agent.unattended JOB_FILE"""

from __future__ import annotations

import glob
import json
import os
import re
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from .cluster import gate, kube, lock, restore_tool, snapshots
from .host import disk
from .host.ledger import Host, Ledger, read_ledger, wait_for_other_runs
from .host.process import ENVIRONMENT, run, wait_for
from .shared import k8s, layout
from .shared.calls import Claim, LockHolder
from .shared.errors import HostError, NotYet
from .steps import components

_CARRYING_SECONDS = 3600


def _own_ledger(*also_unfinished: str) -> Ledger:
    ledger = read_ledger()
    unfinished = ("restoring", "resetting", "replacing_member", *also_unfinished)
    if any(map(ledger.get, unfinished)) or not (ledger["node"] or {}).get("joined"):
        raise HostError("A playbook has not finished on this host. If none is running, run it again.")
    return ledger


def back_up(job: dict[str, Any]) -> None:
    """`status` reports a failure until a later backup has gone all its way."""
    try:
        path = _write_backup(job)
        if "command" in job:
            _carry_off(path, job["command"])
    except (HostError, OSError) as error:
        disk.write(layout.BACKUP_FAILURE, f"at {lock.now()}: {error}", 0o600)
        raise
    disk.remove(layout.BACKUP_FAILURE)


def _write_backup(job: dict[str, Any]) -> str:
    held = wait_for_other_runs(exclusive=True)
    ledger = _own_ledger()
    os.makedirs(layout.BACKUP_DIR, mode=0o700, exist_ok=True)
    os.umask(0o077)
    path = f"{layout.BACKUP_DIR}/{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}.backup"
    plain, sealed, database = (f"{layout.BACKUP_DIR}/.{name}" for name in ("draft", "sealed", "snapshot"))
    recipients = [f"--recipient={key}" for key in job.get("recipients", ())]
    try:
        facts, files = snapshots.take(ledger, database)
        with open(plain, "wb") as stream:
            snapshots.pack(stream, facts, files, database)
        if recipients:
            run("age", *recipients, f"--output={sealed}", plain)
        disk.move_in(sealed if recipients else plain, path, 0o600)
    finally:
        for draft in (plain, sealed, database):
            disk.remove(draft)
    snapshots.note(ledger)
    # Only after a new one is whole, and only those that have a timer's name.
    for old in sorted(glob.glob(f"{layout.BACKUP_DIR}/{'[0-9]' * 8}-{'[0-9]' * 6}.backup"))[: -job["keep"]]:
        disk.remove(old)
    print(f"Wrote {path}")
    if warning := restore_tool.warning_for(ledger["node"]):
        print(warning)
    # No playbook need wait for the user's command.
    held.close()
    return path


def _carry_off(path: str, command: list[str]) -> None:
    """Its words may hold a password, and its output may repeat them, so only the journal gets that."""
    try:
        words = [word.replace("{}", path) for word in command]
        status = subprocess.call(words, stdin=subprocess.DEVNULL, env=ENVIRONMENT, timeout=_CARRYING_SECONDS)
    except subprocess.TimeoutExpired:
        raise HostError(f"slipway_backup_command did not end within {_CARRYING_SECONDS // 60} minutes.") from None
    if status:
        raise HostError(f"slipway_backup_command exited with {status}, so {path} is only on this master.")


def _seconds_left() -> float:
    output = run(layout.KUBEADM, "certs", "check-expiration", "--output=json", f"--config={layout.KUBEADM_CONFIG}")
    certs = json.loads(output)["certificates"]
    return float(min(cert["residualTime"] for cert in certs if not cert["missing"]))


@contextmanager
def _cluster_lock(seconds: int) -> Iterator[None]:
    """The masters' timers fire together, so each waits for the others. None waits for a playbook."""
    holder: LockHolder = {
        "run": secrets.token_hex(8),
        "user": "root",
        "place": socket.gethostname(),
        "playbook": lock.TIMER,
        "since": lock.now(),
        "operator": f"the timer at {read_ledger()['node']['ips'][0]}",
        "pid": os.getpid(),
    }
    replaces: list[str] = []

    def take() -> None:
        claim = Claim(holder=holder, seconds=seconds, replaces=replaces, is_renewal=False)
        if other := lock.claim(claim, needs_etcd=True):
            # systemd never runs one timer's service twice.
            replaces.extend([other["run"]] if other["operator"] == holder["operator"] else [])
            text = f"The cluster is locked by {lock.describe(other)}."
            raise NotYet(text) if other["playbook"] == lock.TIMER else HostError(f"{text} Nothing was renewed.")

    wait_for("its turn", take, 2 * seconds, interval=3)
    try:
        yield
    finally:
        lock.release(holder["run"])


def renew(job: dict[str, Any]) -> None:
    if not _own_ledger("upgrading").get("renewing") and _seconds_left() > job["seconds"] / 5:
        print("No certificate is in the last fifth of its life.")
        return
    if os.path.exists(f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"):
        raise HostError("kubeadm cannot renew while keys are rotated. Finish with rotate.yml, or run renew_certs.yml.")
    with _cluster_lock(6 * job["timeout"]):
        _renew(Host(), job)
    print("Renewed the certificates, and restarted the control plane.")


def _masters() -> list[str]:
    nodes = kube.Api().items(kube.NODES, labelSelector=layout.CONTROL_PLANE_ROLE)
    return [ips[0] for ips in map(k8s.node_ips, nodes) if ips]


def _renew(host: Host, job: dict[str, Any]) -> None:
    ledger, timeout = _own_ledger("upgrading"), job["timeout"]
    ip, pods = ledger["node"]["ips"][0], list(components.own_pods(ledger))
    if not set(pods) <= set(host.ledger["components"]):
        raise HostError("A run of site.yml was interrupted here. Run it again: it also renews.")
    is_stacked = "etcd" in pods
    gate.wait_until_safe(ip, [ip], timeout, masters=None if is_stacked else _masters(), stops_etcd=is_stacked)
    host.ledger["renewing"] = True
    host.save()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as config:
        # The host's own file says at most kubeadm's defaults.
        lifetimes = r"(?m)^(caCertificateValidityPeriod|certificateValidityPeriod): .*"
        config.write(re.sub(lifetimes, rf"\1: {job['lifetime']}", disk.read(layout.KUBEADM_CONFIG) or ""))
        config.flush()
        run(layout.KUBEADM, "certs", "renew", "all", f"--config={config.name}")
    components.start(pods, ip, timeout)
    del host.ledger["renewing"]
    components.record(host, {pod: host.ledger["components"][pod]["inputs"] for pod in pods}, "restart")


def main(job_file: str) -> None:
    job = json.loads(disk.read(job_file) or "")
    (back_up if job["job"] == "backup" else renew)(job)


if __name__ == "__main__":
    try:
        main(sys.argv[1])
    except HostError as error:
        sys.exit(str(error))
