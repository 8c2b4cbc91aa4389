"""The service that offers a master for the floating address, for just as long as its API server is ready."""

from __future__ import annotations

import signal
import subprocess
import sys
import time
from contextlib import suppress

from ..host import process, web
from ..network import netlink
from ..shared import layout
from ..shared.errors import NotYet

_API = f"127.0.0.1:{layout.API_PORT}"
_CHECK_SECONDS = 1
# An election in etcd makes every API server unready for a moment, and the address would only go round.
_PATIENCE_SECONDS = 5
# By then another master has told the clients that it has the address.
_TAKEOVER_SECONDS = 0.5
_RUN_DIR = f"/run/{layout.API_ADDRESS_UNIT.removesuffix('.service')}"
_KEEPALIVED = (
    *("/usr/sbin/keepalived", "--dont-fork", "--vrrp", f"--use-file={layout.API_ADDRESS_CONFIG}"),
    *(f"--pid={_RUN_DIR}/main.pid", f"--vrrp_pid={_RUN_DIR}/vrrp.pid"),
)


def _is_ready() -> bool:
    with suppress(NotYet):
        web.request(f"https://{_API}/readyz", timeout=3)
        return True
    return False


def _wait_until_unready(keepalived: subprocess.Popen[bytes]) -> None:
    last_ready = time.monotonic()
    while keepalived.poll() is None:
        time.sleep(_CHECK_SECONDS)
        if _is_ready():
            last_ready = time.monotonic()
        elif time.monotonic() - last_ready > _PATIENCE_SECONDS or not web.is_healthy(f"tcp://{_API}"):
            return


def _drop(address: str) -> None:
    """A keepalived that was killed leaves the address behind, and so does kube-vip."""
    for own in netlink.addresses():
        if own.ip == address:
            process.attempt("ip", "address", "delete", f"{own.ip}/{own.prefix}", "dev", own.device)


def _connections(address: str, *options: str) -> str:
    own = ("state", "established", "src", layout.host_port(address, layout.API_PORT))
    return process.attempt("ss", "--no-header", "--tcp", *options, *own).stdout


def _reset_latecomers(address: str) -> None:
    """Clients that came straight back would wait for an answer. A reset reaches them only from an address of ours."""
    if _connections(address):
        time.sleep(_TAKEOVER_SECONDS)
        process.attempt("ip", "address", "add", address, "dev", "lo")
        _connections(address, "--kill")
        _drop(address)


def _offer(address: str) -> None:
    keepalived = subprocess.Popen(_KEEPALIVED)
    try:
        _wait_until_unready(keepalived)
    finally:
        _connections(address, "--kill")
        keepalived.terminate()
        keepalived.wait()
        _drop(address)
        _reset_latecomers(address)


def main(address: str) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    _drop(address)
    while True:
        if _is_ready():
            print(f"The API server is ready, so this master may hold {address}.", flush=True)
            _offer(address)
            print(f"This master does not hold {address} until its API server is ready.", flush=True)
        time.sleep(_CHECK_SECONDS)
