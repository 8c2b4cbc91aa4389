"""One pull from Docker Hub for the cluster. The first host that needs an image pulls it, and the others get an archive.

Docker Hub limits the pulls of an address, and the hosts of a cluster often share one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ...module_utils.host import disk
from ...module_utils.shared import calls
from ...module_utils.steps import preparing
from ..artifacts import bundle
from ..artifacts.catalog import Artifact, Image
from ..base.files import fingerprint
from ..node import software
from ..node.context import NodeContext
from ..tasks.run_store import Key
from ..tasks.task import Task

# The labels of the images that several hosts of this run lack.
WANTED_BY_SEVERAL = Key[set[str]]("pulled once")
# By label. It is empty if the first host did not get so far, and then each pulls for itself.
_ARCHIVE = Key[list[Artifact]]("pulled archive")


def with_images_pulled_once(task: Task, pull: Callable[[Sequence[Image]], None]) -> NodeContext:
    """Return the context in which the host has those images, or their archives. `pull` makes it pull some itself."""
    context = task.context
    wanted = task.store.get(WANTED_BY_SEVERAL) or set()
    files = {image: file for image, file in software.from_docker_hub(context).items() if bundle.label(file) in wanted}
    if not files:
        return context
    task.activity = "waiting for the host that pulls from Docker Hub"
    with task.store.exclusive("pulling"):
        own = {image: file for image, file in files.items() if not task.store.has(_ARCHIVE, bundle.label(file))}
        for file in own.values():
            task.store.put(_ARCHIVE, [], bundle.label(file))
        if own:
            pull(list(own))
        for file in own.values():
            task.store.put(_ARCHIVE, _exported(task, file), bundle.label(file))
    archives = [archive for file in files.values() for archive in task.stored(_ARCHIVE, bundle.label(file))]
    artifacts = replace(context.cluster.artifacts, files=(*context.cluster.artifacts.files, *archives))
    runtime = context.settings.runtime
    held = [*(context.state.images.get(runtime) or ()), *(image.reference for image in own)]
    state = replace(context.state, images={**context.state.images, runtime: held})
    return replace(context, state=state, cluster=replace(context.cluster, artifacts=artifacts))


def _exported(task: Task, file: Artifact) -> list[Artifact]:
    name = f"image-{fingerprint(bundle.label(file))}"
    remote = task.remote_scratch(name)
    request = calls.ExportImage(runtime=task.context.host_runtime, reference=file.reference, destination=remote)
    if not task.call(preparing.export_image, request):
        return []
    copy = task.store.scratch(name)
    task.receive(remote, copy)
    return [replace(file, path=str(copy), sha256=disk.file_digest(str(copy)), size=copy.stat().st_size)]
