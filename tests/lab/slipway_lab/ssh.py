"""The lab's key, its SSH options and its shared connections."""

import shlex
from pathlib import Path

from . import network
from .host import BASTION, Host
from .paths import STATE
from .system import run, succeeds

KEY = STATE / "key"
PUBLIC_KEY = STATE / "key.pub"
CLIENTS = {name: STATE / "bin" / name for name in ("ssh", "sftp", "scp")}
_SOCKETS = STATE / "ssh"
_OPTIONS = {
    "StrictHostKeyChecking": "no",
    "UserKnownHostsFile": "/dev/null",
    "IdentitiesOnly": "yes",
    "LogLevel": "ERROR",
    "ConnectTimeout": "5",
    "ServerAliveInterval": "5",
    "ServerAliveCountMax": "4",
    # Both ends share the machine's cores.
    "Ciphers": "aes128-gcm@openssh.com,chacha20-poly1305@openssh.com",
    "KexAlgorithms": "curve25519-sha256",
}
_SHARING = {"ControlMaster": "auto", "ControlPersist": "60s", "ControlPath": f"{_SOCKETS}/%h_%p_%r"}


def prepare() -> None:
    _SOCKETS.mkdir()
    if not KEY.exists():  # a saved lab brings its own
        generate_key(KEY)
    # With these the inventory works outside `lab run` too (under molecule), and never reaches a real 10.77.0.0/24.
    for name, client in CLIENTS.items():
        client.parent.mkdir(exist_ok=True)
        client.write_text(f'#!/bin/sh\nexec {shlex.join(network.enter())} {name} "$@"\n')
        client.chmod(0o755)


def generate_key(path: Path) -> None:
    run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "slipway-lab", "-f", path)


def _arguments(options: dict[str, str]) -> list[str]:
    return ["-F", "/dev/null", *(word for name, value in options.items() for word in ("-o", f"{name}={value}"))]


def ansible_arguments() -> str:
    return shlex.join(_arguments(_OPTIONS | _SHARING))


def through_bastion() -> str:
    """ProxyJump would not hand the lab's key and options to the first hop."""
    hop = ["ssh", *_arguments(_OPTIONS), "-i", str(KEY), "-W", "%h:%p", f"ops@{BASTION.address}"]
    return shlex.join(["-o", f"ProxyCommand={shlex.join(hop)}"])


def command(host: Host, words: list[str]) -> list[str]:
    options = _arguments(_OPTIONS | {"BatchMode": "yes"})
    return [*network.enter(), "ssh", *options, "-i", str(KEY), "--", f"root@{host.address}", *words]


def answers(host: Host) -> bool:
    """No login is tried: a test may have closed root's."""
    return succeeds(*network.enter(), "ssh-keyscan", "-T", "2", "-t", "ed25519", host.address)


def close_connections(host: Host | None = None) -> None:
    """A shared connection to a host that lost power would hang its next user."""
    for socket in _SOCKETS.glob(f"{host.address}_*" if host else "*"):
        succeeds("ssh", "-F", "/dev/null", "-S", socket, "-O", "exit", "lab", timeout=5)
        socket.unlink(missing_ok=True)
