"""What one task of a run leaves for later ones: observed state and the plan. It holds no secret setting.

The secrets in it are the embedded registry's pull password, etcd's snapshot during a backup or a restore, and the keys
of a joining master or a backup, sealed with a key that only memory holds. The folder is private, and ends with the run.
Variables would do too, but Ansible would template users' text in them again, and copy the whole plan for each host.
"""

import fcntl
import hashlib
import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ...module_utils.shared.calls import Boot, LockHolder, Probe, Readiness, Standing
from ...module_utils.shared.k8s import Object
from ...module_utils.shared.operations.adoption import Survey
from ...module_utils.shared.operations.compliance import Evidence
from ...module_utils.shared.state import HostState, Progress
from ..adoption.takeover import Takeover
from ..artifacts.catalog import Artifacts
from ..model.identity import Node
from ..model.inventory import Spec
from ..model.stages import Stages, Steps
from ..node.context import Cluster
from ..node.firewall import Peers
from ..operations.adopt import Adoption
from ..operations.remove_node import Removal
from ..planning.finishing.traffic_check import Outcome, Trial
from ..planning.host_plan import HostPlan
from ..planning.module_requests import Configuration
from ..planning.plan import Backup, Plan

Value = TypeVar("Value")


class Key(Generic[Value]):
    def __init__(self, name: str) -> None:
        self.name = name


class Position(NamedTuple):
    play: str
    # The first of its batch.
    host: str


class BackupOrder(NamedTuple):
    masters: list[str]
    # On the controller. With none, each of the masters keeps its own.
    path: Path | None


class Failure(NamedTuple):
    host: str
    task: str
    task_id: str
    is_connection_lost: bool


OPERATION = Key[str]("operation")
SPEC = Key[Spec]("spec")
# One whose variables give the cluster's settings, without loading those of all.
MASTER = Key[str]("master")
ARTIFACTS = Key[Artifacts]("artifacts")
ARTIFACT_PROBLEMS = Key[list[str]]("artifact problems")
STAGES = Key[Stages]("stages")
STEPS = Key[Steps]("steps")
PLAN = Key[Plan]("plan")
REMOVAL = Key[Removal]("removal")
ADOPTION = Key[Adoption]("adoption")
CLUSTER = Key[Cluster]("cluster")
BACKENDS = Key[tuple[str, ...]]("backends")
PEERS = Key[Peers]("peers")
NEW_CA = Key[str]("ca")
NETWORK_OBJECTS = Key[list[Object]]("network objects")
READINESS = Key[Readiness]("readiness")
BACKUP = Key[Backup]("backup")
BACKUP_ORDER = Key[BackupOrder]("backup order")
# For a restore: the backup's path on the host that has it, and its keys once it is verified.
KEPT_BACKUP = Key[str]("kept backup")
SEALED_BACKUP_KEYS = Key[bytes]("backup keys")
# The host whose settings count, whether it is built or only verified, and its contents.
BUNDLE = Key[tuple[str, bool, Artifacts]]("bundle")
KARMADA_CRDS = Key[list[Object]]("karmada crds")
# This run as the holder of the cluster's lock, and the masters on which it has it.
LOCK = Key[tuple[LockHolder, list[str]]]("lock")
HOST_CODE = Key[str]("host code")
TO_LOCK = Key[list[str]]("to lock")
RELEASED_RUN = Key[str]("released run")
IS_LOCKED_OUT = Key[bool]("locked out")
# By file: how many hosts need it, if several do; the addresses at which hosts serve it; how many are to.
DEMAND = Key[dict[str, int]]("demand")
SEEDS = Key[dict[str, list[str]]]("seeds")
RELAYS = Key[dict[str, int]]("relays")
OUTCOME = Key[Outcome]("outcome")
# The journal: whether changes have begun and not ended, where the run is, and its first failure.
IS_UNFINISHED = Key[bool]("unfinished")
POSITION = Key[Position]("position")
FAILURE = Key[Failure]("failure")
ENDED_TURNS = Key[set[str]]("ended turns")
# For each host, so that no task reads more than its own.
STATE = Key[HostState]("state")
UNREACHABLE = Key[str]("unreachable")
SURVEY = Key[Survey]("survey")
TAKEOVER = Key[Takeover]("takeover")
PROBES = Key[list[Probe]]("probes")
UNCLAIMED_ADDRESS = Key[str]("unclaimed address")
NEW_FOLDERS = Key[list[str]]("new folders")
IS_SHARING = Key[bool]("sharing")
# By a failure's fingerprint, in place of a host: the first that had it.
FAILED = Key[str]("failed")
BOOT = Key[Boot]("boot")
BLOCKED = Key[list[str]]("blocked")
NODE = Key[Node]("node")
HOST_PLAN = Key[HostPlan]("host plan")
CONFIGURATION = Key[Configuration]("configuration")
SEALED_CERTIFICATES = Key[bytes]("certificates")
# When the lock was last renewed there, or which other run has it.
LOCK_RENEWAL = Key[tuple[float, LockHolder | None]]("lock renewal")
HAS_PASSED_GATE = Key[bool]("gate")
EVIDENCE = Key[Evidence]("evidence")
PROGRESS = Key[Progress]("progress")
# What the steps that destroy rely on. A host's state as it was read again, in mid-run.
SHOWN = Key[HostState]("shown")
# By node name. The second is there once a drain has ended.
STANDING = Key[Standing]("standing")
WAS_EMPTIED = Key[bool]("emptied")
# By a `Ground`.
IS_PROVEN = Key[bool]("proven")
# By the master that took it.
HAS_BACKED_UP = Key[bool]("backed up")
# By a step of a restore and a host.
HAS_RESTORED = Key[bool]("restored")
TRIAL = Key[Trial]("trial")


class RunStore:
    def __init__(self, private_folder: str) -> None:
        self._folder = Path(private_folder) / "slipway"

    def _path(self, key: Key[Value], host: str) -> Path:
        return self._folder / hashlib.sha256(f"{key.name}\0{host}".encode()).hexdigest()

    def scratch(self, name: str) -> Path:
        """A place for a large file."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / name

    @contextmanager
    def turn(self, name: str) -> Iterator[None]:
        """For one task at a time, of those that run beside each other."""
        with self.scratch(f"{name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # A process that was forked meanwhile has the file too.
                fcntl.flock(lock, fcntl.LOCK_UN)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def put(self, key: Key[Value], value: Value, host: str = "") -> None:
        draft = self.scratch(f"draft.{os.getpid()}")
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self._path(key, host))

    def get(self, key: Key[Value], host: str = "") -> Value | None:
        with suppress(FileNotFoundError):
            value: Value = pickle.loads(self._path(key, host).read_bytes())
            return value
        return None

    def has(self, key: Key[Value], host: str = "") -> bool:
        return self._path(key, host).exists()

    def remove(self, key: Key[Value], host: str = "") -> None:
        self._path(key, host).unlink(missing_ok=True)

    def add_stages(self, stages: Stages) -> None:
        self.put(STAGES, {**(self.get(STAGES) or {}), **stages})
