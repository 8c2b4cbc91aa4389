"""The controller's part of the cluster's lock: who this run is, and a process for each master that renews it there.

Tasks could not do that. None runs while a user's own task takes an hour, and none after one has failed.
"""

import fcntl
import os
import pwd
import secrets
import signal
import socket
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from ...module_utils.cluster import lock
from ...module_utils.host import disk, process
from ...module_utils.shared.calls import LockHolder
from ...module_utils.shared.errors import HostError, NotYet
from ..base.files import fingerprint
from ..base.problems import Refusal
from . import private_api
from .run_store import Key, RunStore

LIFETIME = 180
_INTERVAL = 30
_RETRY = 5

# This run as the holder of the lock, and the masters on which it has it.
LOCK = Key[tuple[LockHolder, list[str]]]("lock")
# By master: when the lock was last renewed there, or which other run has it.
RENEWAL = Key[tuple[float, LockHolder | None]]("lock renewal")
_RELEASED_RUN = Key[str]("released run")


def new_holder(playbook: str, login: str | None) -> LockHolder:
    accounts = [os.environ.get("SUDO_USER"), os.environ.get("USER")]
    with suppress(KeyError):  # A container may run under a number alone.
        accounts.append(pwd.getpwuid(os.getuid()).pw_name)
    user = " as ".join(dict.fromkeys(filter(None, (*accounts, login)))) or f"user {os.getuid()}"
    # A pid means the same only within one boot and one namespace.
    pids = disk.read("/proc/sys/kernel/random/boot_id"), os.path.basename(os.path.realpath("/proc/self/ns/pid"))
    return {
        "run": secrets.token_hex(8),
        "user": user,
        "place": socket.gethostname(),
        "playbook": playbook,
        "since": lock.now(),
        "operator": fingerprint(user, socket.gethostname(), pids),
        "pid": os.getppid(),
    }


def is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        return ") Z " not in (disk.read(f"/proc/{pid}/stat") or "")
    except OSError:
        return False


def keep(
    store: RunStore, holder: LockHolder, master: str, renew: Callable[[], LockHolder | None], free: Callable[[], None]
) -> None:
    def once() -> None:
        began = time.time()
        other = renew()
        store.put(RENEWAL, (began, other), master)

    store.put(RENEWAL, (time.time(), None), master)
    with store.exclusive("lock"):
        _, masters = store.get(LOCK) or (holder, [])
        store.put(LOCK, (holder, [*masters, master]))
    while_locked(store, holder, once, free)


def while_locked(store: RunStore, holder: LockHolder, renew: Callable[[], None], free: Callable[[], None]) -> None:
    """`renew` and at last `free` are called in a new process, which has this task's connection."""
    with store.scratch("keepers").open("a") as keepers:
        fcntl.flock(keepers, fcntl.LOCK_SH)
        if os.fork():
            return
        try:
            _detach(keepers.fileno())
            began = time.time()
            due = began + _INTERVAL
            while is_running(holder["pid"]) and _is_wanted(store, holder):
                if time.time() >= due:
                    due = time.time() + (_INTERVAL if _succeeds(renew) else _RETRY)
                # A long run can spare a moment at its end, and looking often costs it more.
                time.sleep(min(0.3, 0.05 + (time.time() - began) / 200))
            # The modules of a run that was killed may still be at work, so its lock is left to expire.
            if not _is_wanted(store, holder):
                _free(free, has_ended=store.get(_RELEASED_RUN) != holder["run"])
        finally:
            os._exit(0)


def release(store: RunStore) -> None:
    holder, _ = store.get(LOCK) or (None, [])
    if holder is None:
        return
    store.put(_RELEASED_RUN, holder["run"])
    store.remove(LOCK)

    def have_ended() -> None:
        try:
            fcntl.flock(keepers, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise NotYet from None

    # On a master that has gone away, the lock expires.
    with store.scratch("keepers").open("a") as keepers, suppress(HostError):
        process.wait_for("the lock's release", have_ended, _INTERVAL, interval=0.02)


def require(store: RunStore) -> None:
    """Before each call to a host. After the controller has slept, this waits for the next renewal."""
    _, masters = store.get(LOCK) or (None, [])

    def check() -> None:
        renewals = list(filter(None, (store.get(RENEWAL, master) for master in masters)))
        others = [other for _, other in renewals if other]
        held = sum(time.time() - when < LIFETIME for when, other in renewals if not other)
        # A run that is about to be refused may for a moment have a master that has just rebooted.
        if others and len(others) >= held:
            raise Refusal(f"This run stops, for it lost the cluster's lock to {lock.describe(others[0])}.")
        if masters and not held:
            raise NotYet("no master answers. Run this again when one does.")

    process.wait_for("the cluster's lock to be renewed", check, _INTERVAL)


def _is_wanted(store: RunStore, holder: LockHolder) -> bool:
    """Ansible removes the store at any end of a playbook but a kill."""
    return (store.get(LOCK) or (None,))[0] == holder


def _time_out(*_: object) -> NoReturn:
    raise TimeoutError


def _detach(kept: int) -> None:
    """Whoever reads the playbook's output must not wait for this process, and Ctrl-C must not end it."""
    os.setsid()
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGALRM, _time_out)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for descriptor in {int(name) for name in os.listdir("/dev/fd")} - {kept, nowhere}:
        os.dup2(nowhere, descriptor)


def _succeeds(work: Callable[[], None]) -> bool:
    """There is nobody to tell of a failure. `require` notices what follows from it."""
    signal.alarm(2 * _INTERVAL)
    try:
        work()
    except Exception:
        return False
    finally:
        signal.alarm(0)
    return True


def _free(free: Callable[[], None], *, has_ended: bool) -> None:
    # Ansible removes the run's folder as the playbook ends, and may need one for a call.
    with tempfile.TemporaryDirectory() as folder:
        if has_ended:
            private_api.move_run_folder(folder)
        _succeeds(free)
