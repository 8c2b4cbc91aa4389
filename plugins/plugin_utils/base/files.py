"""Files and services as data, and the formats that they are written in."""

import base64
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, cast

from ...module_utils.shared import convergence, layout
from ...module_utils.shared.calls import FileSpec, ServiceSpec, ServiceStep

NOTICE = "# Written by Slipway, which puts it back if it is edited.\n"


@dataclass(frozen=True)
class File:
    path: str
    content: str
    mode: int = 0o644
    # What a change calls for: "restart" or "reload" of its service, or the name of a component to restart.
    needs: str | None = None

    @property
    def secret(self) -> bool:
        return not self.mode & 0o004

    @property
    def spec(self) -> FileSpec:
        return cast("FileSpec", asdict(self))


@dataclass(frozen=True)
class Service:
    unit: str
    files: tuple[File, ...]
    # An address that answers once the service works.
    health: str | None = None
    running: bool = True
    # Slipway's files that are no longer wanted.
    obsolete: tuple[str, ...] = ()
    # The whole service is no longer wanted.
    retired: bool = False

    def step(self, timeout: int) -> ServiceStep:
        return {"kind": "service", "service": cast("ServiceSpec", asdict(self)), "timeout": timeout}


def retired(unit: str, owned: Iterable[str], *prefixes: str) -> Service | None:
    """A service that is no longer wanted, if the host has it. `prefixes` are those of its files' paths."""
    paths = tuple(path for path in owned if path.startswith((f"{layout.UNIT_DIR}/{unit}", *prefixes)))
    return Service(unit, (), obsolete=paths, running=False, retired=True) if paths else None


def to_json(data: Any) -> str:
    return json.dumps(data, indent=1, sort_keys=True) + "\n"


def to_base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


def fingerprint(*parts: Any) -> str:
    return convergence.digest(json.dumps(parts, sort_keys=True, default=str))[:16]


def quoted(word: str) -> str:
    """One word of a systemd unit, with nothing in it expanded."""
    return json.dumps(word, ensure_ascii=False).replace("%", "%%")


def unit_file(name: str, description: str, service: Mapping[str, str | Sequence[str]], **unit: str) -> File:
    sections: dict[str, Mapping[str, str | Sequence[str]]] = {
        "Unit": {"Description": description, "StartLimitIntervalSec": "0", **unit},
        "Service": {"Restart": "always", "RestartSec": "1", **service},
        "Install": {"WantedBy": "multi-user.target"},
    }

    def lines(entries: Mapping[str, str | Sequence[str]]) -> Iterable[str]:
        for key, value in entries.items():
            yield from (f"{key}={item}\n" for item in ([value] if isinstance(value, str) else value))

    content = "\n".join(f"[{section}]\n{''.join(lines(entries))}" for section, entries in sections.items())
    return File(f"{layout.UNIT_DIR}/{name}", NOTICE + content, needs="restart")
