"""Riding out a lost connection to a host."""

from collections.abc import Callable
from typing import Any, TypeVar

from ansible.errors import AnsibleConnectionFailure

from ...module_utils.host.process import wait_for
from ...module_utils.shared.errors import HostError, NotYet

Outcome = TypeVar("Outcome")
# A host that answers, and drops each call all the same, must not hold the run for ever.
_MOST_TRIES = 5
_PAUSE = 2


class Unreachable(Exception):
    pass


def notice_silence(connection: Any) -> None:
    """Left to itself, ssh waits a quarter of an hour for a host that has lost its power.

    ssh takes the first value that it is given, so the user's own arguments win.
    """
    if connection.transport == "ssh":
        own = connection.get_option("ssh_extra_args") or ""
        connection.set_option("ssh_extra_args", f"{own} -o ServerAliveInterval=15")


def persist(connection: Any, work: Callable[[], Outcome], patience: Callable[[], int]) -> Outcome:
    """Do `work`, and again whenever the connection is lost and comes back within `patience` seconds."""
    for _ in range(_MOST_TRIES):
        try:
            return work()
        except AnsibleConnectionFailure as error:
            reason = _one_line(error)
        if not patience():
            break
        _wait_for_connection(connection, patience())
    raise Unreachable(reason)


def _wait_for_connection(connection: Any, timeout: int) -> None:
    def answers() -> None:
        connection.close()
        try:
            connection.exec_command("true", sudoable=False)
        except AnsibleConnectionFailure as error:
            raise NotYet(_one_line(error)) from None

    try:
        wait_for("it to come back", answers, timeout, interval=_PAUSE)
    except HostError as error:
        raise Unreachable(str(error)) from None


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())
