"""What crosses between controller and host about an add-on."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import TypedDict

from ..calls import Sent, Timed
from ..jobs import Signing
from ..k8s import Object

# In place of the fingerprint of one that is removed.
ABSENT = "absent"
# The kinds whose deletion loses data, with their names in a path of the API.
GUARDED = {
    "Namespace": "namespaces",
    "PersistentVolumeClaim": "persistentvolumeclaims",
    "PersistentVolume": "persistentvolumes",
    "CustomResourceDefinition": "customresourcedefinitions",
}


METRICS_SECRET = "slipway-metrics-server"


def identity(path: str) -> str:
    """An object stays the same under each version of its API."""
    return re.sub(r"^(/apis/[^/]+)/[^/]+", r"\1", path)


def holds_data(path: str) -> bool:
    return path.split("/")[-2] in GUARDED.values()


def label(path: str) -> str:
    *above, resource, name = path.split("/")
    kind = next((kind for kind, plural in GUARDED.items() if plural == resource), "")
    text = f"{kind} {name}" if kind else f"{resource}/{name}"
    return f"{text} in {above[-1]}" if above[-2] == "namespaces" else text


class Named(Timed):
    part: str
    # For a chart, the namespace of its release.
    release: str


class Held(TypedDict):
    # Empty unless it is whole, and unedited.
    inputs: str
    release: str
    manifest: str
    # helm began to uninstall it, and was cut off.
    is_half_removed: bool


class Install(Named):
    chart: Sent
    values: str
    # The release's objects until now.
    former: Sequence[Object]


class Uninstall(Named):
    # The release's, without what must stay.
    manifest: str


class Settle(Named):
    inputs: str
    objects: Sequence[Object]
    waits: bool
    # For metrics-server, if its objects want a serving certificate.
    signing: Signing | None


class Prune(Timed):
    parts: Sequence[str]
    is_confirmed: bool
