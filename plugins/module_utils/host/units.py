"""Bringing one systemd service to its wanted files and state."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from ..shared import convergence, haproxy, layout
from ..shared.calls import FileSpec, ServiceSpec
from ..shared.errors import HostError, NotYet
from ..shared.version import Version
from . import disk, haproxy_reload, mount_points, systemd, web
from .ledger import Host, rollback_outcome
from .process import attempt, run, wait_for


class Checks(NamedTuple):
    """For a program that has more to say than an address of health can tell. Each raises HostError."""

    # Before a running service restarts, with its new files in place.
    accepts: Callable[[], None] = lambda: None
    serves: Callable[[], None] = lambda: None


_NO_CHECKS = Checks()


class _Down(HostError):
    """The service was restarted or reloaded, and does not work."""

    def __init__(self, text: str, step: str) -> None:
        super().__init__(text)
        self.step = step


def has_old_haproxy() -> bool:
    version = Version.find(attempt("haproxy", "-v").stdout)
    return version is not None and version < haproxy.READS_CONDITIONS


def for_this_host(service: ServiceSpec) -> ServiceSpec:
    """The plan cannot know the version of a package that is installed in the same run."""
    if service["unit"] != layout.LOAD_BALANCER_UNIT or not has_old_haproxy():
        return service
    files: list[FileSpec] = [
        {**file, "content": haproxy.without_conditions(file["content"])} for file in service["files"]
    ]
    return {**service, "files": files}


def converge(host: Host, service: ServiceSpec, timeout: float) -> None:
    converge_one_of_many(host, service, timeout, _NO_CHECKS)
    systemd.daemon_reload_if_owed()


def converge_one_of_many(host: Host, service: ServiceSpec, timeout: float, checks: Checks) -> None:
    """The daemon-reload for a new unit stays owed, since each costs as much as starting several services."""
    unit = service["unit"]
    service = for_this_host(service)
    if service["retired"]:
        attempt("systemctl", "disable", "--now", unit)
        host.remove(service["obsolete"])
        run("systemctl", "daemon-reload")
        return
    stale = [file for file in service["files"] if disk.differs(file)]
    before = disk.snapshot([*(file["path"] for file in stale), *service["obsolete"]])
    shown = systemd.show(unit)[unit]
    was_active = shown.get("ActiveState") == "active"
    was_unknown = shown.get("LoadState") == "not-found" and not was_active
    was_owed = bool(systemd.owed(unit))
    for file in stale:
        is_deleted = file["path"] in host.ledger["files"] and before[file["path"]] is None
        if need := convergence.need_of(file["needs"], is_deleted=is_deleted):
            systemd.owe(unit, need)
    try:
        _install(host, service, was_unknown=was_unknown)
        _start(host, service, timeout, checks)
    except (HostError, OSError) as error:
        if not was_active:
            raise
        failed_step = error.step if isinstance(error, _Down) else ""
        outcome = _roll_back(host, service, before, timeout, was_owed=was_owed, failed_step=failed_step)
        raise HostError(f"{error}\n{outcome}") from None
    # On a node that has joined, a restart that is left to kubeadm stays owed until kubeadm has done it.
    if service["running"] or not (host.ledger["node"] or {}).get("joined"):
        systemd.settle(unit)


def _install(host: Host, service: ServiceSpec, *, was_unknown: bool) -> None:
    unit = service["unit"]
    host.write(service["files"])
    host.remove(service["obsolete"])
    state = systemd.show(unit)[unit]
    is_new = state["UnitFileState"] != "enabled"
    if is_new:
        run("systemctl", "enable", "--no-reload", unit)
        host.did("enable", unit)
    if is_new or systemd.owed(unit) == "restart" or state["NeedDaemonReload"] == "yes":
        systemd.owe_daemon_reload()
        # A unit that systemd has just loaded for the first time is as its files are now.
        if not (was_unknown and state["LoadState"] == "loaded"):
            systemd.daemon_reload_if_owed()


def _start(host: Host, service: ServiceSpec, timeout: float, checks: Checks) -> None:
    unit = service["unit"]
    is_active = systemd.is_active(unit)
    step = convergence.next_step(is_active, [systemd.owed(unit)]) if service["running"] else None
    if step and is_active:
        checks.accepts()
    if step:
        host.did(step, unit)
        for file in (file for file in service["files"] if file["path"].endswith(f"/{unit}")):
            mount_points.make(file["content"])
        try:
            _run_step(step, service, timeout)
            checks.serves()
        except HostError as error:
            outcome = "did not reload" if step == "reload" else "did not come up"
            raise _Down(f"{unit} {outcome}: {error}\n{systemd.journal(unit)}", step) from None


def _roll_back(
    host: Host, service: ServiceSpec, before: dict[str, Any], timeout: float, *, was_owed: bool, failed_step: str
) -> str:
    unit = service["unit"]
    missing = host.put_back(before)
    if was_owed:
        missing.append("a new binary, or the files of an interrupted run, for which it was due to restart")
    attempt("systemctl", "daemon-reload")
    try:
        if failed_step:
            _revive(failed_step, service, timeout)
    except HostError as error:
        return f"{rollback_outcome(missing)} That did not help. {error}"
    if not missing:
        systemd.settle(unit)
    return rollback_outcome(missing, [unit] if failed_step else [])


def _revive(failed_step: str, service: ServiceSpec, timeout: float) -> None:
    """After a reload that failed the old process mostly still serves, and a restart would cut its connections."""
    if failed_step == "reload":
        with suppress(HostError):
            _run_step("reload", service, timeout)
            return
    _run_step("restart", service, timeout)


def restart(host: Host, unit: str, health: str, timeout: float) -> None:
    """Restart a service with the files that it has."""
    service = ServiceSpec(unit=unit, files=(), health=health, running=True, obsolete=(), retired=False)
    systemd.owe(unit, "restart")
    converge(host, service, timeout)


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
    if step == "reload" and service["unit"] in haproxy_reload.CONFIGS:
        haproxy_reload.reload(service["unit"], timeout)
    else:
        # A unit that waits between two crashes ignores "start".
        run("systemctl", "reload" if step == "reload" else "restart", service["unit"], timeout=timeout)
    if service["health"]:
        wait_until_healthy(service["unit"], service["health"], timeout)
