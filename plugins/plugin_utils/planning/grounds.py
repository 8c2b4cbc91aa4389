"""What the cluster must show before a step that destroys. Each check gives the reasons against it."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum

from ...module_utils.shared import calls, layout
from ...module_utils.shared.operations.rotation import FINISH, SIGN, STAGES
from ...module_utils.shared.state import HostState, Rotation
from ..base.problems import some


class Ground(str, Enum):
    # Before an API server writes with a new key, and before one loses the key.
    KEY_IS_READ = "key_is_read"
    KEY_IS_UNUSED = "key_is_unused"
    # Before the former balancer stops, and the API's certificate loses its name.
    ENDPOINT_IS_LEFT = "endpoint_is_left"
    # Before a kubelet gets the new version, for it may be newer than no API server.
    API_IS_UPGRADED = "api_is_upgraded"


def obstacles(ground: Ground, state: HostState, expected: str) -> Iterable[str]:
    """`expected` is what the API server is to be made from, or where the kubelet is to reach it."""
    has_key = layout.ENCRYPTION in state.authorities
    api_server = state.components.get(layout.API_SERVER)
    runs_as_expected = bool(api_server and api_server["inputs"] == expected)
    if ground is Ground.API_IS_UPGRADED:
        if not runs_as_expected:
            yield "its API server does not run the new version"
    elif ground is Ground.KEY_IS_READ:
        if not (has_key and runs_as_expected):
            yield "its API server does not run with the encryption key"
    elif ground is Ground.KEY_IS_UNUSED:
        only_reads = list(state.encryption_providers[:1]) == ["identity"]
        if has_key and not (only_reads and api_server):
            yield "its API server may still write with the encryption key"
    elif state.credentials.get("kubelet.conf", {}).get("server") != expected:
        yield f"its kubelet does not use {expected}"


def undrained(standing: calls.Standing, *, was_emptied: bool, is_forced: bool) -> Iterable[str]:
    """`was_emptied` is what this run's drain saw. Pods that have come since then ignore the cordon."""
    if is_forced or not standing["is_ready"]:
        return
    if not standing["is_cordoned"]:
        yield "it is Ready, and not cordoned"
    elif standing["pods"] and not was_emptied:
        yield f"it is Ready, and still runs {some(standing['pods'])}"


def still_a_member(standing: calls.Standing) -> Iterable[str]:
    if standing["is_member"]:
        yield "etcd still lists it as a member"


def lacking(record: Rotation, stage: str, shown: Mapping[str, HostState]) -> Iterable[str]:
    """Why these hosts are not all at `stage`."""
    for host, state in shown.items():
        if stale := _stale_files(record, [stage], state):
            yield f"{host} does not have {stale[0]} as the stage {stage} has it"
        elif _awaits_restart(state):
            yield f"{host} has the files of the stage {stage}, and has not restarted with them"


def has_missed_signing(record: Rotation, state: HostState) -> bool:
    """For a master, once the old keys are being dropped."""
    return bool(_stale_files(record, [SIGN, FINISH], state))


def _stale_files(record: Rotation, stages: Sequence[str], state: HostState) -> list[str]:
    digests = record["digests"]
    rotated = [name for name in digests[FINISH] if len({digests[stage][name] for stage in STAGES}) > 1]
    wanted = {name: [digests[stage][name] for stage in stages] for name in rotated if _holds(state, name)}
    return [name for name in wanted if state.authorities.get(name) not in wanted[name]]


def _holds(state: HostState, name: str) -> bool:
    if state.record and state.record.master:
        return True
    return (name == layout.CA and state.joined) or (name == layout.ETCD_CA and state.has_member_service)


def _awaits_restart(state: HostState) -> bool:
    """A component's record is cleared before its files change, and written when it is healthy again."""
    if state.has_member_service and state.unit(layout.ETCD_UNIT).owed:
        return True
    if state.record is None:
        return False
    return (layout.API_SERVER if state.record.master else "kubelet") not in state.components
