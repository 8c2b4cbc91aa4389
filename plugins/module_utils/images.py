"""Container images in the runtime's store."""

from __future__ import annotations

import os
import shutil
from typing import Any

from . import disk, layout, programs
from .process import attempt, run

_CTR = ("ctr", f"--address={layout.CONTAINERD_SOCKET}", "--namespace=k8s.io")
# The kubelet's garbage collection spares images with this label.
_PINNED = "io.cri-containerd.pinned=pinned"


class Containerd:
    def pinned(self) -> list[str] | None:
        """None when the runtime does not answer."""
        if not os.path.exists(layout.CONTAINERD_SOCKET):
            return None
        listed = attempt(*_CTR, "images", "list", "--quiet", 'labels."io.cri-containerd.pinned"==pinned', timeout=20)
        return None if listed.returncode else listed.stdout.split()

    def load(self, archive: str) -> None:
        run(*_CTR, "images", "import", "--local", archive)

    def rename(self, old: str, new: str) -> None:
        run(*_CTR, "images", "tag", "--force", old, new)

    def pin(self, reference: str) -> None:
        run(*_CTR, "images", "label", reference, _PINNED)

    def unpack(self, reference: str, folder: str) -> None:
        """Copy an image's files out, for a service that must run whatever the runtime does."""
        mounted, draft = f"{layout.RUN_DIR}/image", f"{folder}.draft"
        unmount = (*_CTR, "images", "unmount", "--rm", mounted)
        os.makedirs(mounted, exist_ok=True)
        os.makedirs(layout.ROOTS_DIR, exist_ok=True)
        attempt(*unmount)
        shutil.rmtree(draft, ignore_errors=True)
        run(*_CTR, "images", "mount", reference, mounted)
        try:
            run("cp", "--archive", "--no-target-directory", mounted, draft)
        finally:
            attempt(*unmount)
        os.chmod(draft, 0o755)
        run("sync", "--file-system", draft)
        os.rename(draft, folder)
        disk.relabel(folder)


def add(runtime: Containerd, image: dict[str, Any]) -> None:
    """The pin comes last, and is what later runs look for."""
    programs.verify(image)
    runtime.load(image["source"])
    os.unlink(image["source"])
    if image["reference"] != image["upstream"]:
        runtime.rename(image["upstream"], image["reference"])
    runtime.pin(image["reference"])
