"""A second kubelet judges the new configuration, while the one that serves the node still runs."""

import glob
import json
import os
import re
import tempfile

from ..host import disk, process
from ..shared import layout
from ..shared.errors import HostError

# The kubelet reads its kubeconfig once it has checked its flags and fields, and before it touches anything.
_DEAD_END = "/nonexistent/slipway-trial"
_PLAINEST = {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}


def require_accepted(*, is_new_binary: bool) -> None:
    os.makedirs(layout.RUN_DIR, mode=0o700, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=layout.RUN_DIR) as folder:
        phase = ("init", "phase", "kubelet-start", "--dry-run", f"--config={layout.KUBEADM_CONFIG}")
        process.attempt(layout.KUBEADM, *phase, env={"KUBEADM_INIT_DRYRUN_DIR": folder}, timeout=60)
        present = [layout.KUBELET_CONFIG, layout.KUBELET_FLAGS]
        drafts = [
            draft for path in present for draft in glob.glob(f"{folder}/**/{os.path.basename(path)}", recursive=True)
        ]
        is_unchanged = not is_new_binary and list(map(disk.read, drafts)) == list(map(disk.read, present))
        # If kubeadm fails, it does so again for the real files, and that is rolled back.
        if is_unchanged or len(drafts) != len(present):
            return
        config, flags = drafts
        said = objection(config, (disk.read(flags) or "").partition("=")[2].strip().strip('"').split(), folder)
    if said:
        raise HostError(
            "The kubelet refuses its new configuration, and was not restarted. Correct slipway_kubelet_config, or the"
            f" setting or patch that gives this. It said: {said}"
        )


def objection(config: str, flags: list[str], folder: str) -> str:
    """Nothing too where the trial itself does not work."""
    said = _last_words(config, flags, folder)
    if _DEAD_END in said:
        return ""
    disk.write(f"{folder}/plainest.json", json.dumps(_PLAINEST), 0o600)
    return said if _DEAD_END in _last_words(f"{folder}/plainest.json", [], folder) else ""


def _last_words(config: str, flags: list[str], folder: str) -> str:
    apart = [f"--{flag}={folder}/{flag}" for flag in ("root-dir", "cert-dir", "lock-file")]
    # With no runtime it could touch no pod, even if it got further.
    apart += [
        f"--kubeconfig={_DEAD_END}",
        "--bootstrap-kubeconfig=",
        f"--container-runtime-endpoint=unix://{_DEAD_END}",
    ]
    said = process.attempt(f"{layout.BIN_DIR}/kubelet", f"--config={config}", *flags, *apart, timeout=60).stderr
    failure = re.search(r'(?m)("command failed"|^Error: |^panic: )(.+\n?)*', said)
    # It goes on to print its whole configuration.
    return re.sub(r", path: &TypeMeta.*", "", failure[0] if failure else process.last_lines(said, 1)).strip()[:1000]
