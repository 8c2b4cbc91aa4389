"""A host's name, address and folder."""

import re
from dataclasses import dataclass
from pathlib import Path

from .paths import LAB_ID, STATE
from .system import LabError

SUBNET = "10.77.0"
GATEWAY = f"{SUBNET}.1"
# `lab move` can also put a host here. Nothing routes between the two.
OTHER_SUBNET = "10.78.0"
SUBNET6 = "fd00:77::"
GATEWAY6 = f"{SUBNET6}1"
_HOSTS = STATE / "hosts"
_NUMBERS = {"m": range(11, 101), "w": range(101, 201)}
_OTHER_NUMBERS = range(201, 249)  # the last few addresses are left to the bastion and to tests


@dataclass(frozen=True)
class Host:
    name: str
    number: int

    @property
    def address(self) -> str:
        moved = self.folder / "address"
        return moved.read_text() if moved.exists() else f"{SUBNET}.{self.number}"

    @property
    def gateway(self) -> str:
        return f"{self.address.rpartition('.')[0]}.1"

    @property
    def address6(self) -> str:
        return f"{SUBNET6}{self.number}"

    @property
    def folder(self) -> Path:
        # The folder's name is the whole record, so no crash can leave half of one.
        return _HOSTS / f"{self.number}-{self.name}"

    @property
    def id(self) -> str:
        """Names its container, cgroup and network namespace."""
        return f"slipway-{LAB_ID}-{self.name}"


# The hardened hosts are reached through it. It is in no inventory.
BASTION = Host("bastion", 249)


def all_hosts() -> list[Host]:
    records = (folder.name.split("-", 1) for folder in sorted(_HOSTS.glob("*-*")))
    return [Host(name, int(number)) for number, name in records]


def find(name: str) -> Host:
    hosts = {host.name: host for host in all_hosts()}
    if name not in hosts:
        raise LabError(f"there is no host {name!r}. The lab has: {' '.join(hosts) or 'none'}.")
    return hosts[name]


def allocate(name: str, others: list[Host]) -> Host:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,61}[A-Za-z0-9])?", name):
        raise LabError(f"{name!r} is not a host name. Use up to 63 letters, digits, dots and hyphens.")
    if any(host.name == name for host in others):
        raise LabError(f"{name} exists already. `lab wipe {name}` makes it blank.")
    numbered = re.fullmatch(r"([mw])([1-9]\d*)", name)
    own = _NUMBERS[numbered[1]][int(numbered[2]) - 1 :][:1] if numbered else range(0)
    taken = {host.number for host in others}
    for number in (*own, *_OTHER_NUMBERS):
        if number not in taken:
            return Host(name, number)
    raise LabError(f"no address is left for {name}.")
