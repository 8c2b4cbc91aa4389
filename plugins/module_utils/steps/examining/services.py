"""Which of a host's services and static pods do not work now, each with the line that says why."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from ...cluster import static_pods
from ...host import disk, systemd, web
from ...host.ledger import Ledger
from ...runtime import cri
from ...shared import layout
from ...shared.errors import HostError
from ...shared.operations.examination import ServiceTrouble
from ...shared.runtimes import RUNTIMES
from .. import components

_Check = Callable[[], object]
# How the kubelet, the runtimes, HAProxy, keepalived, etcd and systemd word what ends them.
_FATAL = re.compile(
    r'"command failed"|level=fatal|"level":"(fatal|panic)"|^F\d{4} |^containerd: |\[ALERT\]|^[Ee]rror: |^panic: '
    r"|Failed at step|flag provided but not defined|^invalid value"
)
_ERROR = re.compile(r'^E\d{4} |level=error|"level":"(error|warn)"')
_CONFIGURATION = {
    layout.CONTAINERD_UNIT: layout.CONTAINERD_CONFIG,
    layout.KUBELET_UNIT: layout.KUBELET_CONFIG,
    layout.BALANCER_UNIT: layout.BALANCER_CONFIG,
    layout.LOAD_BALANCER_UNIT: layout.LOAD_BALANCER_CONFIG,
}
_OF_SLIPWAY = (
    *(layout.BALANCER_UNIT, layout.IPVS_UNIT),
    *(layout.LOAD_BALANCER_UNIT, layout.FLOATING_UNIT, layout.API_ADDRESS_UNIT),
)


def error_of(check: _Check) -> str:
    """It is tried twice, so that a busy moment is no fault."""
    for pause in (0.5, 0):
        try:
            check()
        except HostError as error:
            reason = str(error)
            time.sleep(pause)
        else:
            return ""
    return reason


def telling_line(starts: Sequence[Sequence[str]]) -> str:
    """`starts` has the log of each start, the latest first. That one may not have come as far as its error yet."""
    fatal = (line for log in starts[:2] for line in log if _FATAL.search(line))
    errors = (line for log in starts[:1] for line in reversed(log) if _ERROR.search(line))
    last = (line for log in starts[:1] for line in reversed(log))
    return next(fatal, "") or next(errors, "") or next(last, "")


def _line_at_fault(unit: str, said: str) -> str:
    named = re.search(r"(?:\brow |\bline |\.cfg:)(\d+)", said)
    path = _CONFIGURATION.get(unit)
    lines = (disk.read(path) or "").splitlines() if path else []
    if not (named and 0 < int(named[1]) <= len(lines)):
        return ""
    return f"; line {named[1]} of {path} is: {lines[int(named[1]) - 1].strip()}"


def _evidence(unit: str) -> str:
    starts = re.split(r"(?m)^(?:Starting |Scheduled restart|\S+: Scheduled restart).*$", systemd.journal(unit, 300))
    said = telling_line([text.strip().splitlines() for text in reversed(starts) if text.strip()])
    return said + _line_at_fault(unit, said)


def _expected(ledger: Ledger, runtime: str) -> Iterator[tuple[str, _Check | None]]:
    """The units that must run, each with a way to see that it answers."""
    if (ledger["node"] or {}).get("joined"):
        socket = ledger.get("socket", RUNTIMES[runtime].socket)
        yield RUNTIMES[runtime].unit, partial(cri.require_serving, socket)
        yield layout.KUBELET_UNIT, partial(web.check_health, layout.KUBELET_HEALTH)
    if (ledger.get("member") or {}).get("joined"):
        yield layout.ETCD_UNIT, None
    is_half_joined = ledger["node"] and not ledger["node"]["joined"]
    for unit in () if is_half_joined else (*_OF_SLIPWAY, layout.REGISTRY_UNIT):
        if f"{layout.UNIT_DIR}/{unit}" in ledger["files"]:
            yield unit, None


def _trouble(unit: str, check: _Check | None) -> ServiceTrouble | None:
    error = error_of(check) if check else ""
    shown = systemd.show(unit)[unit]
    state = shown.get("ActiveState", "inactive")
    if state == "inactive":
        return {"unit": unit, "state": "is stopped", "evidence": "systemd shows it as inactive"}
    if state in ("active", "reloading") and not error:
        return None
    # One that hangs takes the connection. One that is between two of its starts does not.
    if state == "active" and "timed out" in error:
        return {"unit": unit, "state": "runs, but does not answer", "evidence": error}
    is_exiting = state == "failed" or shown.get("NRestarts", "0") != "0" or state == "activating"
    return {"unit": unit, "state": "keeps exiting" if is_exiting else "does not answer", "evidence": _evidence(unit)}


def of_units(ledger: Ledger, runtime: str) -> list[ServiceTrouble]:
    return list(filter(None, (_trouble(unit, check) for unit, check in _expected(ledger, runtime))))


def _of_static_pod(ip: str, pod: str) -> list[str]:
    if not os.path.exists(layout.manifest_path(pod)):
        return [f"{layout.manifest_path(pod)} is missing", ""]
    error = error_of(partial(static_pods.check, pod, ip))
    return [error, telling_line(list(static_pods.logs(pod)))] if error else []


def of_static_pods(ledger: Ledger) -> dict[str, list[str]]:
    pods = components.own_pods(ledger) if (ledger["node"] or {}).get("joined") else ()
    with ThreadPoolExecutor(len(pods) or 1) as pool:
        troubles = list(pool.map(lambda pod: _of_static_pod(ledger["node"]["ips"][0], pod), pods))
    return {pod: trouble for pod, trouble in zip(pods, troubles) if trouble}
