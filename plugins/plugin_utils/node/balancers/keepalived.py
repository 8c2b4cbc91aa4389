"""keepalived's configuration and service, for a floating address or for IPVS."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ...base.files import NOTICE, File, unit_file

RUNS_SCRIPTS = {"script_user": "root", "enable_script_security": None}


def _lines(block: Mapping[str, Any], depth: int = 0) -> Iterable[str]:
    indent = "  " * depth
    for key, value in block.items():
        if isinstance(value, dict):
            yield from (f"{indent}{key} {{\n", *_lines(value, depth + 1), f"{indent}}}\n")
        else:
            yield f"{indent}{key}{'' if value is None else f' {value}'}\n"


def config_file(path: str, blocks: Mapping[str, Any]) -> File:
    return File(path, NOTICE + "".join(_lines(blocks)), needs="reload")


def unit(
    name: str, description: str, mode: str, config: str, commands: Mapping[str, list[str]] | None = None, **order: str
) -> File:
    """`mode` is vrrp or check. Its own pid files let it run beside the host's keepalived."""
    stem = name.removesuffix(".service")
    pids = f"--pid=/run/{stem}/main.pid --vrrp_pid=/run/{stem}/vrrp.pid --checkers_pid=/run/{stem}/checkers.pid"
    service: dict[str, str | Sequence[str]] = {
        "RuntimeDirectory": stem,
        "OOMScoreAdjust": "-999",
        **(commands or {}),
        "ExecStart": f"/usr/sbin/keepalived --dont-fork --{mode} --use-file={config} {pids}",
        "ExecReload": f"systemctl kill --kill-who=main --signal=HUP {name}",
        "KillMode": "mixed",
    }
    return unit_file(name, description, service, Wants="network-online.target", After="network-online.target", **order)
