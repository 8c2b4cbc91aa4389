"""A control plane on trial: the next release's images, told to behave as the present minor version.

All else on the master stays at the present release, kubeadm too. So the trial is one patch for each pod, and it ends
when those are removed. The patches are also its only record.
"""

import json

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..base.files import File, to_json

PODS = (layout.API_SERVER, layout.CONTROLLER_MANAGER, layout.SCHEDULER)


def _path(pod: str) -> str:
    """It counts among the user's patches, and comes after them."""
    return f"{layout.PATCHES_DIR}/{pod}-custom999-trial+json.json"


def with_tag(reference: str, version: Version) -> str:
    return f"{reference.rpartition(':')[0]}:v{version}"


def patch(pod: str, image: str, emulated: Version) -> File:
    flag = f"--emulated-version={emulated.major}.{emulated.minor}"
    operations = [
        {"op": "replace", "path": "/spec/containers/0/image", "value": image},
        {"op": "add", "path": "/spec/containers/0/command/-", "value": flag},
    ]
    return File(_path(pod), to_json(operations), needs=pod)


def held_by(state: HostState) -> Version | None:
    """The release that this master has on trial."""
    file = state.files.get(_path(layout.API_SERVER))
    if not (file and file["content"]):
        return None
    return Version.find(json.loads(file["content"])[0]["value"].rpartition(":")[2])
