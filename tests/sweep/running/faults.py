"""What can befall a call."""

from enum import Enum
from typing import NamedTuple


class Call(NamedTuple):
    """Hosts work side by side, so each counts its own calls."""

    host: str
    step: str
    ordinal: int

    def __str__(self):
        return f"{self.host}:{self.step}:{self.ordinal}"


class Way(Enum):
    # The host is away from this call to the end of the run.
    BEFORE = "before"
    AFTER = "after"
    # It is back for the next call.
    ONLY_BEFORE = "only-before"
    ONLY_AFTER = "only-after"
    # Until the run has ended: without power from the middle of the call, or cut off from the other hosts.
    POWER_CUT = "power-cut"
    PARTITION = "partition"
    # The playbook is killed once the call has taken effect.
    KILL = "kill"

    @property
    def arrives(self):
        return self not in (Way.BEFORE, Way.ONLY_BEFORE)

    @property
    def lasts(self):
        return self in (Way.BEFORE, Way.AFTER, Way.POWER_CUT)


class Fault(NamedTuple):
    way: Way
    calls: frozenset
    # For a power cut: before which of the call's effects.
    effect: int | None = None
    # The place of the play in which it strikes, with each batch counted as one.
    play: int = 0


USERS_TASK, REBOOT = "users-task", "reboot"


def is_first_contact(call):
    """A host that does not answer it is away, which is for the plan to judge."""
    return call.step in ("observation.claim_lock", "observation.observe", "observe") and call.ordinal == 1
