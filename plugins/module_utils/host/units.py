"""Bringing one systemd service to its wanted files and state."""

from __future__ import annotations

from ..shared import convergence
from ..shared.calls import ServiceSpec
from ..shared.errors import HostError, NotYet
from . import disk, systemd, web
from .ledger import Host
from .process import attempt, run, wait_for


def converge(host: Host, service: ServiceSpec, timeout: float) -> None:
    unit = service["unit"]
    if service["retired"]:
        attempt("systemctl", "disable", "--now", unit)
        host.remove(service["obsolete"])
        run("systemctl", "daemon-reload")
        return
    stale = [file for file in service["files"] if disk.differs(file)]
    before = disk.snapshot([file["path"] for file in stale])
    for need in filter(None, {file["needs"] for file in stale}):
        systemd.owe(unit, need)
    host.write(service["files"])
    host.remove(service["obsolete"])

    state = systemd.show(unit)[unit]
    is_new = state["UnitFileState"] != "enabled"
    if is_new:
        run("systemctl", "enable", "--no-reload", unit)
        host.did("enable", unit)
    if is_new or systemd.owed(unit) == "restart" or state["NeedDaemonReload"] == "yes":
        run("systemctl", "daemon-reload")
    was_active = state["ActiveState"] == "active"
    step = convergence.next_step(was_active, [systemd.owed(unit)]) if service["running"] else None
    if step:
        host.did(step, unit)
        try:
            _run_step(step, service, timeout)
        except HostError as error:
            message = f"{unit} did not come up: {error}\n{systemd.journal(unit)}"
            if was_active and before:
                disk.restore(before)
                run("systemctl", "daemon-reload")
                attempt("systemctl", "restart", unit)
                message += "\nIts old files are back."
            raise HostError(message) from None
    # On a node that has joined, a restart that is left to kubeadm stays owed until kubeadm has done it.
    if service["running"] or not (host.ledger["node"] or {}).get("joined"):
        systemd.settle(unit)


def wait_until_healthy(unit: str, url: str, timeout: float) -> None:
    def restarts() -> int:
        return int(systemd.show(unit)[unit].get("NRestarts") or 0)

    allowed = restarts() + 2

    def check() -> None:
        try:
            web.check_health(url)
        except NotYet:
            if restarts() > allowed:
                raise HostError(f"{unit} keeps exiting.") from None
            raise

    wait_for(unit, check, timeout)


def _run_step(step: str, service: ServiceSpec, timeout: float) -> None:
    # A unit that waits between two crashes ignores "start".
    run("systemctl", "reload" if step == "reload" else "restart", service["unit"], timeout=timeout)
    if service["health"]:
        wait_until_healthy(service["unit"], service["health"], timeout)
