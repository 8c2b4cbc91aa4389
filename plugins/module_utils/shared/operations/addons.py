"""What crosses between controller and host about an add-on."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypedDict

from ..calls import Call, Done, Sent, Timed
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


def is_guarded(path: str) -> bool:
    return path.split("/")[-2] in GUARDED.values()


def label(path: str) -> str:
    *above, resource, name = path.split("/")
    kind = next((kind for kind, plural in GUARDED.items() if plural == resource), "")
    return (f"{kind} {name}" if kind else f"{resource}/{name}") + f" in {above[-1]}" * (above[-2] == "namespaces")


class Named(Timed):
    part: str
    # For a chart, the namespace of its release.
    release: str


class Held(TypedDict):
    # Empty unless it is whole, and unedited.
    inputs: str
    release: str
    manifest: str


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


class Prune(Timed):
    parts: Sequence[str]
    is_confirmed: bool


READ: Call[Named, Held] = Call("store", "read")
INSTALL: Call[Install, Done] = Call("store", "install")
UNINSTALL: Call[Uninstall, Done] = Call("store", "uninstall")
SETTLE: Call[Settle, Done] = Call("store", "settle")
# The answer is the paths of what would leave each, if all were settled.
LEAVING: Call[Sequence[Settle], dict[str, list[str]]] = Call("store", "leaving")
# The answer is the paths of what stays for want of a confirmation, by part.
PRUNE: Call[Prune, dict[str, list[str]]] = Call("store", "prune")
