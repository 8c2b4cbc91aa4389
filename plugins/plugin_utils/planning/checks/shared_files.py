"""The keys that all masters must share. A copy that differs may be the only one of its key."""

from collections.abc import Iterable, Mapping

from ....module_utils.shared import etcd_members, layout
from ....module_utils.shared.operations.rotation import ENCRYPTION_KEY, FINISH
from ....module_utils.shared.state import HostState, Rotation
from ...base.problems import Finding, some
from ...model.observed import Observed
from ...pki import encryption
from ...settings import etcd_place


def check(observed: Observed) -> Iterable[Finding]:
    masters = observed.joined_masters
    states = [observed.states[host] for host in masters]
    if with_split_key(observed.states):
        yield Finding(
            None,
            f"The masters {some(masters)} hold different encryption keys, and Secrets may be under any of them. Delete"
            " none. Run site.yml, which gives every master all of them.",
        )
        return
    if observed.rotation and not observed.rotation["progress"]["done"]:
        return
    is_settled = not any(state.changing.get("encryption") for state in states)
    for name in etcd_members.shared_files(etcd_place.kind(observed.spec.common), encrypted=is_settled):
        if len({state.authorities[name] for state in states if name in state.authorities}) > 1:
            yield Finding(None, f"{layout.KUBERNETES_DIR}/{name} differs between {some(masters)}. {_way_out(name)}")


def _way_out(name: str) -> str:
    if name == layout.ENCRYPTION:
        return (
            "Secrets may be under any key in it, so delete none. Give all masters one file with the keys of every copy,"
            " and restart their API servers."
        )
    return "Move the wrong copies to another directory, and keep them. site.yml then replaces them."


def with_split_key(states: Mapping[str, HostState]) -> dict[str, HostState]:
    """All masters that have an encryption key, if those differ for no reason and can be merged. Otherwise none."""
    masters = {host: state for host, state in states.items() if state.joined and layout.ENCRYPTION in state.authorities}
    digests = {state.authorities[layout.ENCRYPTION] for state in masters.values()}
    if len(digests) < 2 or not all(map(_can_merge, masters.values())):
        return {}
    records = [state.rotation for state in masters.values() if state.rotation]
    return masters if all(_has_ended_elsewhere(record, masters.values()) for record in records) else {}


def _can_merge(state: HostState) -> bool:
    providers = state.encryption_providers
    writes_with_key = bool(providers) and providers[0] in encryption.KEYED
    return writes_with_key and "kms" not in providers and not state.changing.get("encryption")


def _has_ended_elsewhere(record: Rotation, masters: Iterable[HostState]) -> bool:
    """Whether the other masters finished this rotation without the one that still has its record."""
    if record["kinds"] != [ENCRYPTION_KEY]:
        return False
    final = record["digests"][FINISH][layout.ENCRYPTION]
    return any(state.authorities[layout.ENCRYPTION] == final for state in masters if not state.rotation)
