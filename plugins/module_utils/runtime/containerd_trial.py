"""A second containerd judges the new configuration, while the one that serves the node still runs."""

import glob
import os
import re
import shutil
import signal
import subprocess
from contextlib import suppress

from ..host import disk, process
from ..shared import layout
from ..shared.errors import HostError
from . import cri

_CONTAINERD = (f"{layout.BIN_DIR}/containerd", f"--config={layout.CONTAINERD_CONFIG}")
# On the real one's file system, which decides what snapshotters there are.
_FOLDER = f"{layout.CONTAINERD_DATA}/slipway-trial"
# It sees none of the real one's sockets and ports, and all that it starts ends with it.
_APART = (
    *("unshare", "--mount", "--net", "--pid", "--fork", "--kill-child", "--mount-proc", "sh", "-ec"),
    'mount -t tmpfs trial /run; for each in /proc/sys/net/ipv?/ip_nonlocal_bind; do echo 1 >$each; done; exec "$@"',
    "sh",
)
_KEEPS_DATA_ELSEWHERE = re.compile(r"""root_path = ["'][^"']|\[proxy_plugins\.""")
_CRI_IS_LOST = re.compile(r'(?m)^(?=.*failed to load plugin).*\bid[=":]+io\.containerd\.(cri\.v1|grpc\.v1\.cri).*')
_EXIT = re.compile(r"(?m)^containerd: .*")
_PATIENCE = 15


def _refusal(said: str) -> HostError:
    return HostError(
        "containerd refuses its new configuration, and was not restarted. Correct slipway_containerd_config,"
        f" slipway_runtime_classes or {layout.CONTAINERD_DROP_INS}. It said: {said}"
    )


def require_accepted() -> None:
    dump = process.attempt(*_CONTAINERD, "config", "dump", timeout=60)
    if dump.returncode:
        raise _refusal(process.last_lines(dump.stderr, 2))
    # Two must not share a snapshotter's data, and a trial would lack the disk that one has to itself.
    has_own_disk = any(map(os.path.ismount, glob.glob(f"{layout.CONTAINERD_DATA}/*snapshotter*")))
    if has_own_disk or _KEEPS_DATA_ELSEWHERE.search(dump.stdout) or not process.which("unshare"):
        return
    shutil.rmtree(_FOLDER, ignore_errors=True)
    os.makedirs(_FOLDER, mode=0o700)
    try:
        said = _try()
    finally:
        shutil.rmtree(_FOLDER, ignore_errors=True)
    if said:
        raise _refusal(said)


def _try() -> str:
    """What containerd says against it. Nothing too where the trial itself does not work."""
    socket = f"{_FOLDER}/containerd.sock"
    log = f"{_FOLDER}/log"
    places = (f"--root={_FOLDER}/root", "--state=/run/containerd", f"--address={socket}", "--log-level=warn")
    command = ("timeout", "--signal=KILL", str(2 * _PATIENCE), *_APART, *_CONTAINERD, *places)
    with open(log, "wb") as output:
        trial = subprocess.Popen(
            command,
            env=process.ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )

    def verdict() -> None:
        if trial.poll() is None and not _CRI_IS_LOST.search(disk.read(log) or ""):
            cri.require_serving(socket)

    try:
        with suppress(HostError):
            process.wait_for("containerd to try its new configuration", verdict, _PATIENCE, interval=0.1)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(trial.pid, signal.SIGKILL)
        trial.wait()
    said = disk.read(log) or ""
    objection = _CRI_IS_LOST.search(said) or _EXIT.search(said)
    return objection[0] if objection else ""
