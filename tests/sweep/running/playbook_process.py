"""The process of ansible-playbook, which is a fork of the sweep's.

Before each play it asks the sweep whether to go on, or to fork a *branch*: a copy of the run that goes on from there
with a fault. That spares each case the plays before its call.
"""

import atexit
import ctypes
import gc
import os
import pickle
import shutil
import socket
import sys
from contextlib import suppress
from pathlib import Path

GO_ON, BRANCH, STOP = "go on", "branch", "stop"
_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans():
    """The processes that renew the lock outlive their playbook. This makes them children that can be waited for."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def become(arguments, scratch):
    """It never returns."""
    from ansible import constants
    from ansible.cli.playbook import PlaybookCLI

    status = 250
    try:
        # It would touch, and so copy, the pages that a fork shares.
        gc.disable()
        atexit._clear()
        os.chdir(Path.home())
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        private = _take_place(scratch, "trunk")
        private.mkdir()
        # Packing Ansible's own modules for a reboot takes longer than a whole run.
        (scratch / "packed").mkdir(exist_ok=True)
        (private / "ansiballz_cache").symlink_to(scratch / "packed")
        _ask_before_each_play(scratch)
        PlaybookCLI.cli_executor(["ansible-playbook", *map(str, arguments)])
    except SystemExit as end:
        status = int(end.code)
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        # As Ansible does at its exit. The lock is freed when this folder goes.
        shutil.rmtree(constants.DEFAULT_LOCAL_TMP, ignore_errors=True)
        os._exit(status)


def _take_place(scratch, name):
    """Its output, its name on the line, and the path of Ansible's private folder."""
    from ansible import constants

    os.environ["SWEEP_RUN"] = f"{name} {os.getpid()}"
    os.dup2(os.open(scratch / f"{name}.log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND), 1)
    os.dup2(1, 2)
    constants.DEFAULT_LOCAL_TMP = str(scratch / name)
    shutil.rmtree(scratch / name, ignore_errors=True)
    return scratch / name


def _ask(status_of_branch):
    with socket.socket(socket.AF_UNIX) as line:
        line.connect(os.environ["SWEEP_SOCKET"])
        line.sendall(pickle.dumps(("play", status_of_branch)))
        return pickle.load(line.makefile("rb"))


def _ask_before_each_play(scratch):
    from ansible.executor.task_queue_manager import FinalQueue, TaskQueueManager

    run_play = TaskQueueManager.run

    def run(manager, play):
        status = None
        while (order := _ask(status)) == BRANCH:
            if (status := _fork_branch()) is None:
                shutil.copytree(scratch / "trunk", _take_place(scratch, "branch"), symlinks=True)
                TaskQueueManager.run, manager._final_q = run_play, FinalQueue()
                break
        if order == STOP:
            sys.exit(0)
        return run_play(manager, play)

    TaskQueueManager.run = run


def _fork_branch():
    """None in the branch. In the trunk its exit status, once all its processes have ended."""
    sys.stdout.flush()
    if minder := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(minder, 0)[1])
    adopt_orphans()
    if not (branch := os.fork()):
        return None
    status = os.waitstatus_to_exitcode(os.waitpid(branch, 0)[1])
    with suppress(ChildProcessError):
        while True:
            os.wait()
    os._exit(status % 256)
