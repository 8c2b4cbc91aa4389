"""Which of the masters' backups a restore takes, and what speaks against restoring it."""

from collections.abc import Iterable, Mapping
from pathlib import PurePath
from typing import NamedTuple

from ....module_utils.shared import etcd_members, layout
from ....module_utils.shared.convergence import certificate_digests
from ....module_utils.shared.state import HostState
from ...artifacts.catalog import Artifacts
from ...base.problems import Finding, Invalid, some, warning
from ...formats import backups
from ...model.inventory import Spec
from ...model.observed import Observed
from ...pki import authorities
from ...settings import etcd_place
from .. import fixed_settings
from ..plan import Backup
from . import etcd_checks

_OF_ANOTHER_CLUSTER = (
    "it belongs to another cluster than the backup, for their CAs differ. Check slipway_backup_file and the inventory."
    " Reset it only if its own cluster is no longer needed."
)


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


def choose_kept(spec: Spec, states: Mapping[str, HostState], unreachable: Mapping[str, str]) -> Kept | None:
    """None for a file on the controller. Invalid follows the setting's name."""
    given = spec.common.backup_file
    kept = newest_first(spec, states)
    if not given:
        text = f"is not set, and has no default here. Name the backup, or give latest.{alternatives(spec, states)}"
        raise Invalid(text)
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


def check(observed: Observed, artifacts: Artifacts, backup: Backup) -> Iterable[Finding]:
    spec = observed.spec
    saved = dict(backup.facts["settings"])
    # A backup from the middle of an upgrade may hold what the new version wrote.
    saved["version"] = backup.facts.get("upgrading") or saved["version"]
    if etcd_members.kind(saved) != etcd_place.kind(spec.common):
        yield Finding(None, fixed_settings.etcd_change(etcd_place.kind(spec.common), etcd_members.kind(saved)))
    # A network may have been named since the cluster was adopted.
    unchecked = (
        "runtime",
        "etcd_version",
        "etcd",
        *fixed_settings.CHANGEABLE,
        *fixed_settings.IN_TRANSITION,
        *(("cni", "cni_encapsulation") if saved.get("cni") == "none" else ()),
    )
    for name, wanted in fixed_settings.of(spec.common, artifacts).items():
        if name not in unchecked and saved.get(name, wanted) != wanted:
            kept = alternatives(spec, observed.states) if name == "version" else ""
            text = f"slipway_{name} is {wanted}, but the backup was made with {saved[name]}. Set it to that."
            yield Finding(None, text + kept)
    known = observed.lineage(certificate_digests(backup.ca))
    for host in spec.roster.hosts:
        state = observed.states.get(host)
        if observed.nodes[host].master and state is None:
            yield Finding(
                host,
                f"this master is unreachable ({observed.unreachable[host]}), and would come back with the old data."
                " Bring it back; or, if it is gone for good, take it out of the inventory.",
            )
        elif state is None:
            yield warning(
                host,
                "it is not reached, so it keeps the old masters. When it is back, run site.yml, or upgrade.yml if it"
                " has another version.",
            )
        elif state.record and state.ca and not known & state.cas():
            yield Finding(host, _OF_ANOTHER_CLUSTER)
    listed = {ip for host in spec.roster.control_plane for ip in observed.everyone.nodes[host].ips}
    members = [member for state in observed.everyone.states.values() for member in state.etcd.get("members", ())]
    others = [member for member in members if member["healthy"] and etcd_members.address(member) not in listed]
    unlisted = sorted(set(map(etcd_members.label, others)))
    if unlisted and not observed.everyone.unreachable.keys() & set(spec.roster.control_plane):
        yield Finding(
            None,
            f"etcd also runs on {some(unlisted)}, which the inventory lacks, and which would serve the old data. List"
            " it, or shut it down.",
        )


def check_etcd_hosts(observed: Observed, backup: Backup) -> Iterable[Finding]:
    if observed.spec.common.etcd_endpoints:
        yield Finding(
            None,
            "slipway_etcd_endpoints is an unmanaged external etcd, which Slipway never changes. Give its owner the"
            " backup's etcd.db, as docs/configure/etcd.md shows.",
        )
    yield from etcd_checks.check_hosts(observed) if observed.spec.roster.etcd else ()
    for host in observed.spec.roster.etcd:
        state = observed.everyone.states.get(host)
        known = observed.lineage(certificate_digests(backup.issuers.get(authorities.ETCD, "")), layout.ETCD_CA)
        ca = backup.facts["sha256"][layout.ETCD_CA]
        if state is None or host not in observed.spec.in_play:
            yield Finding(
                host,
                "this dedicated etcd host is unreachable or outside --limit, and would come back with the old data."
                " Include it; or, if it is gone for good, take it out of the inventory.",
            )
        elif state.authorities.get(layout.ETCD_CA, ca) != ca and not known & state.cas(layout.ETCD_CA):
            yield Finding(host, _OF_ANOTHER_CLUSTER)


def is_rotated(observed: Observed, backup: Backup) -> bool:
    saved = backup.facts.get("sha256", {})
    held = (observed.states[host].authorities for host in observed.joined_masters)
    return any(files[name] != saved[name] for files in held for name in files.keys() & saved.keys())
