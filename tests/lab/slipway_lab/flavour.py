"""What kind of hosts this lab has."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from . import likeness
from .host import BASTION, Host
from .paths import STATE

FILE = STATE / "flavour.json"
DEBIAN = ("13", "12", "mixed")
NETWORKS = ("routed", "calico", "flannel", "none")
RUNTIMES = ("containerd", "crio")
LIKE = (*likeness.SYSTEMS, "mixed")
_OF_MIXED = {"m2": "rhel", "w2": "ubuntu"}


@dataclass(frozen=True)
class Flavour:
    vm: bool = False
    debian: str = DEBIAN[0]
    cni: str = NETWORKS[0]
    runtime: str = RUNTIMES[0]
    like: str = LIKE[0]

    def ways(self, host: Host) -> likeness.Likeness:
        if host == BASTION:
            return likeness.PLAIN
        return likeness.SYSTEMS[_OF_MIXED.get(host.name, "debian") if self.like == "mixed" else self.like]

    def is_guest(self, host: Host) -> bool:
        return self.vm and host != BASTION

    @property
    def has_bastion(self) -> bool:
        return self.like == "mixed" or likeness.SYSTEMS[self.like].is_hardened

    def suite(self, host: Host) -> str:
        """In a mixed lab m1, m3, w2 and so on are the older."""
        is_older = self.debian == "mixed" and host.number % 2 == host.name.startswith("m")
        return "bookworm" if self.debian == "12" or is_older else "trixie"

    def save(self) -> None:
        FILE.write_text(json.dumps(asdict(self)))


def current() -> Flavour:
    return Flavour(**json.loads(FILE.read_text())) if FILE.exists() else Flavour()
