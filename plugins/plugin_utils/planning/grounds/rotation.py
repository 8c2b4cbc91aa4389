"""When a stage of a rotation may begin: once every host runs with the stage before."""

from collections.abc import Iterable, Mapping, Sequence

from ....module_utils.shared import layout
from ....module_utils.shared.operations.rotation import FINISH, SIGN, STAGES
from ....module_utils.shared.state import HostState, Rotation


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
