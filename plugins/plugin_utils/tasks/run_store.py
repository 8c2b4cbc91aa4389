"""What one task of a run leaves for later ones: observed state and the plan. It holds no secret setting.

The secrets in it are the embedded registry's pull password, etcd's snapshot during a backup or a restore, and keys that
`Task.seal` has encrypted. The folder is private, and ends with the run.

Variables would do too, but Ansible would template users' text in them again, and copy the whole plan for each host.
"""

import fcntl
import hashlib
import os
import pickle
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from ...module_utils.shared.state import HostState
from ..artifacts.catalog import Artifacts
from ..base.interning import Interner
from ..model.identity import Node
from ..model.inventory import Spec
from ..model.observed import Silence
from ..node.context import Cluster
from ..planning.host_plan import HostPlan
from ..planning.plan import Inputs, Plan
from ..planning.turn import Stage, Turn
from . import private_api

Value = TypeVar("Value")
NO_PLAN = "Run the roles slipway.kubernetes.roster and slipway.kubernetes.plan first, as docs/operate/roles.md shows."


class Key(Generic[Value]):
    """The keys that only one file uses stand in that file."""

    def __init__(self, name: str) -> None:
        self.name = name


class Position(NamedTuple):
    # Its number in the plan, or the name of a turn that comes before there is a plan.
    turn: str
    step: int


# From the inventory.
PLAYBOOK = Key[str]("playbook")
SPEC = Key[Spec]("spec")
# The host whose variables give the cluster's settings, without loading those of all.
MASTER = Key[str]("master")
ARTIFACTS = Key[Artifacts]("artifacts")
# That of the artifacts, which are too large to load for each host.
VOLUME_DIR = Key[str]("volume directory")
STAGES = Key[dict[Stage, list[str]]]("stages")

# The plan. Its turns are kept by their names, and the hosts' plans by turn and host, so that no task reads all.
PLAN = Key[Plan]("plan")
# With a version, one of the plan's other clusters.
CLUSTER = Key[Cluster]("cluster")
TURN = Key[Turn]("turn")
HOST_PLAN = Key[HostPlan]("host plan")
NEW_CA = Key[str]("ca")

# By host.
STATE = Key[HostState]("state")
UNREACHABLE = Key[Silence]("unreachable")
NODE = Key[Node]("node")
KEPT_VERSION = Key[str]("kept version")


class RunStore:
    def __init__(self, private_folder: str) -> None:
        self._folder = Path(private_folder) / "slipway"

    def _path(self, key: Key[Value], name: str) -> Path:
        return self._folder / hashlib.sha256(f"{key.name}\0{name}".encode()).hexdigest()

    def scratch(self, name: str) -> Path:
        """A place for a large file."""
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / name

    @contextmanager
    def exclusive(self, name: str) -> Iterator[None]:
        """Let in one task at a time, of those that run beside each other."""
        with self.scratch(f"{name}.lock").open("a") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            try:
                yield
            finally:
                # A process that was forked meanwhile has the file too.
                fcntl.flock(lock, fcntl.LOCK_UN)

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    def put(self, key: Key[Value], value: Value, name: str = "") -> None:
        draft = self.scratch(f"draft.{os.getpid()}")
        draft.write_bytes(pickle.dumps(value))
        draft.replace(self._path(key, name))

    def get(self, key: Key[Value], name: str = "") -> Value | None:
        with suppress(FileNotFoundError):
            value: Value = pickle.loads(self._path(key, name).read_bytes())
            return value
        return None

    def has(self, key: Key[Value], name: str = "") -> bool:
        return self._path(key, name).exists()

    def remove(self, key: Key[Value], name: str = "") -> None:
        self._path(key, name).unlink(missing_ok=True)

    def silence(self, host: str) -> Silence:
        """Ansible drops a host that failed in an earlier play of the user's. It is as unknown as one that is down."""
        return self.get(UNREACHABLE, host) or Silence("it failed earlier in this playbook")

    def inputs(self, now: datetime) -> Inputs | None:
        """The spec without its secrets, and what the hosts have answered."""
        spec = self.get(SPEC)
        if spec is None:
            return None
        intern = Interner()
        states = {host: _interned(state, intern) for host in spec.roster.all_hosts if (state := self.get(STATE, host))}
        unreachable = {
            host: self.silence(host).reason
            for host in spec.roster.all_hosts
            if host not in states and (host in spec.in_play or host in spec.roster.control_plane)
        }
        return Inputs(spec, states, unreachable, self.get(ARTIFACTS), now)


def _interned(state: HostState, intern: Interner) -> HostState:
    """Most of a host's state is the same on all hosts, of which there may be thousands."""
    values = {name: intern(value) for name, value in vars(state).items() if name != "files"}
    files = {intern(path): intern(file) for path, file in state.files.items()}
    return HostState(**values, files=files)


def current() -> RunStore:
    return RunStore(private_api.run_folder())
