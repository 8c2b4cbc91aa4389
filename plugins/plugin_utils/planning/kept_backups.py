"""The backups that the masters keep, as a restore chooses among them."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import NamedTuple

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ..base.problems import Invalid, some
from ..formats import backups
from ..model.inventory import Spec


class Kept(NamedTuple):
    host: str
    path: str

    def __str__(self) -> str:
        return f"{self.host}:{self.path}"


def newest_first(spec: Spec, states: Mapping[str, HostState]) -> list[Kept]:
    """One from before a reset may be of another cluster, which the plan refuses to restore over the present one."""
    files = [(host, file) for host in spec.roster.masters if host in states for file in states[host].all_backups]
    files.sort(key=lambda entry: -entry[1]["time"])
    return [Kept(host, file["path"]) for host, file in files]


def alternatives(spec: Spec, states: Mapping[str, HostState], but: str = "") -> str:
    others = [str(kept) for kept in newest_first(spec, states) if str(kept) != but]
    return f" The masters have {some(others, 9)}." if others else ""


def choose(spec: Spec, states: Mapping[str, HostState], unreachable: Mapping[str, str]) -> Kept | None:
    """None for a file on the controller. Invalid follows the setting's name."""
    given, kept = spec.common.backup_file, newest_first(spec, states)
    if not given:
        raise Invalid(
            f"is not set, and has no default here. Name the backup, or give latest.{alternatives(spec, states)}"
        )
    host, _, path = given.partition(":")
    if not backups.is_latest(given):
        if not (path and host in spec.roster.masters):
            return None
        kept = [each for each in kept if each.host == host and path in (each.path, PurePath(each.path).name)]
    if not kept:
        away = [master for master in spec.roster.masters if master in unreachable]
        cause = f" {some(away)} did not answer." if away else ""
        raise Invalid(f"{given} matches no backup in {layout.BACKUP_DIR}.{cause}{alternatives(spec, states)}")
    return kept[0]
