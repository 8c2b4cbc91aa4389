"""Container images in the runtime's store."""

from __future__ import annotations

import glob
import os
import re
import shutil
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress

from ..host import disk
from ..host.process import attempt, doing, last_lines, run
from ..shared import layout
from ..shared.calls import ImageSpec, Sent
from ..shared.errors import HostError
from ..shared.state import HostRuntime
from . import cri

_AT_ONCE = 3
# The seconds before each try of a pull.
_PAUSES = (0, 2, 8)


class Containerd:
    unit = layout.CONTAINERD_UNIT

    def __init__(self, socket: str, snapshotter: str = "") -> None:
        self.socket = socket
        self._ctr = ("ctr", f"--address={socket}", "--namespace=k8s.io", "images")
        self._snapshotter = [f"--snapshotter={snapshotter}"] if snapshotter else []

    def kept(self) -> list[str]:
        return run(*self._ctr, "list", "--quiet", 'labels."io.cri-containerd.pinned"==pinned', timeout=20).split()

    def load(self, archive: str, reference: str) -> None:
        run(*self._ctr, "import", "--local", *self._snapshotter, archive)

    def save(self, reference: str, archive: str) -> None:
        run(*self._ctr, "export", "--local", archive, reference)

    def name(self, old: str, new: str) -> None:
        run(*self._ctr, "tag", "--force", old, new)

    def keep(self, reference: str) -> None:
        """The kubelet's garbage collection spares an image with this label."""
        run(*self._ctr, "label", reference, "io.cri-containerd.pinned=pinned")

    def release(self, reference: str) -> None:
        attempt(*self._ctr, "label", reference, "io.cri-containerd.pinned=")

    @contextmanager
    def mounted(self, reference: str) -> Iterator[str]:
        # containerd names a mount for its folder, and frees the name only with its next garbage collection.
        os.makedirs(layout.RUN_DIR, exist_ok=True)
        folder = tempfile.mkdtemp(prefix="image", dir=layout.RUN_DIR)
        try:
            run(*self._ctr, "mount", *self._snapshotter, reference, folder)
            yield folder
        finally:
            # Also those of a run that was killed.
            for each in glob.glob(f"{layout.RUN_DIR}/image*/"):
                attempt(*self._ctr, "unmount", "--rm", *self._snapshotter, each.rstrip("/"))
                with suppress(OSError):
                    os.rmdir(each)


class Crio:
    """CRI-O has no tool of its own for this. podman shares its store."""

    unit = layout.CRIO_UNIT

    def __init__(self, socket: str) -> None:
        self.socket = socket

    def kept(self) -> list[str]:
        return cri.image_names(self.socket)

    def load(self, archive: str, reference: str) -> None:
        self.name(run("podman", "pull", "--quiet", f"oci-archive:{archive}").split()[-1], reference)

    def save(self, reference: str, archive: str) -> None:
        run("podman", "save", "--quiet", "--format=oci-archive", f"--output={archive}", reference)

    def name(self, old: str, new: str) -> None:
        run("podman", "tag", old, new)

    def keep(self, reference: str) -> None:
        """CRI-O's configuration lists the pinned images."""

    release = keep

    @contextmanager
    def mounted(self, reference: str) -> Iterator[str]:
        folder = run("podman", "image", "mount", reference).strip()
        try:
            yield folder
        finally:
            attempt("podman", "image", "unmount", reference)


def store_of(runtime: HostRuntime) -> Containerd | Crio:
    socket = runtime.get("socket", layout.CONTAINERD_SOCKET)
    return Crio(socket) if socket == layout.CRIO_SOCKET else Containerd(socket, runtime.get("snapshotter", ""))


def kept(runtime: HostRuntime) -> list[str] | None:
    """The images that are safe from garbage collection, or None when the runtime does not answer."""
    store = store_of(runtime)
    try:
        return store.kept() if os.path.exists(store.socket) else None
    except HostError:
        return None


def add_all(
    store: Containerd | Crio, images: Sequence[ImageSpec], archives: Mapping[str, Sent], timeout: float
) -> Iterator[str]:
    """Add several images at a time. Yield the reference of each that was added, also when another fails.

    An archive is removed once it is imported, which leaves its room, on the disk and in memory, to the next image.
    """
    users = Counter(image["archive"] for image in images)

    def add(image: ImageSpec) -> None:
        archive = archives[image["archive"]]["source"] if image["archive"] else ""
        with doing(f"adding {image['reference']}, image {images.index(image) + 1} of {len(images)}"):
            _add(store, image, archive, timeout)
        if archive and users[image["archive"]] == 1:
            disk.remove(archive)

    # The sandbox's image may be our pause image under another name, so it comes last.
    for batch in ([image for image in images if (image["name"] == "sandbox") == last] for last in (False, True)):
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            jobs = {image["reference"]: pool.submit(add, image) for image in batch}
            wait(jobs.values(), return_when=FIRST_EXCEPTION)
            pool.shutdown(cancel_futures=True)
        yield from (reference for reference, job in jobs.items() if not (job.cancelled() or job.exception()))
        for job in (job for job in jobs.values() if not job.cancelled()):
            job.result()


def _add(store: Containerd | Crio, image: ImageSpec, archive: str, timeout: float) -> None:
    """Add an image from its archive, else from its registry. The pin comes last, and is what later runs look for."""
    reference = image["reference"]
    upstream = image["upstream"]
    if image["name"] == "sandbox":
        # The pause image that the host's own runtime asks for. Where it is absent, ours stands in.
        if reference not in cri.image_names(store.socket):
            store.name(upstream, reference)
    elif archive:
        store.load(archive, upstream)
        if reference != upstream:
            store.name(upstream, reference)
    else:
        _pull(store, reference, timeout)
    store.keep(reference)


def _pull(store: Containerd | Crio, reference: str, timeout: float) -> None:
    for pause in _PAUSES:
        time.sleep(pause)
        with suppress(cri.Declined):
            cri.pull(store.socket, reference, timeout)
            return
    journal = attempt("journalctl", "--unit", store.unit, "--lines=50", "--output=cat", "--no-pager").stdout
    errors = [line.replace('\\"', "'") for line in journal.splitlines() if reference in line and "rror" in line]
    said = last_lines("\n".join(errors), 1)
    if re.search(r"(?i)too ?many ?requests", "".join(errors[-1:])):
        advice = (
            "Its registry limits the pulls from this address, and answers 429 Too Many Requests. Wait, give"
            " slipway_registries a login or a mirror for that registry, or install from a bundle."
        )
    else:
        advice = (
            "Check slipway_image_repository, slipway_registries, slipway_trusted_cas and the proxy settings, or install"
            " from a bundle."
        )
    raise HostError(f"The runtime cannot pull {reference}. {advice} It said:\n{said}")


def unpack(store: Containerd | Crio, reference: str, folder: str) -> None:
    """Copy an image's files out, for a service that must run whatever the runtime does."""
    temp = f"{folder}.draft"
    os.makedirs(os.path.dirname(folder), exist_ok=True)
    shutil.rmtree(temp, ignore_errors=True)
    with store.mounted(reference) as source:
        run("cp", "--archive", "--no-target-directory", source, temp)
    os.chmod(temp, 0o755)
    run("sync", "--file-system", temp)
    os.rename(temp, folder)
    disk.relabel(folder)
