"""The objects whose deletion takes data with it, because the garbage collector then deletes a claim or a volume."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from ...cluster import kube, manifests
from ...shared.errors import HostError
from ...shared.k8s import Object
from ...shared.operations import addons


def find(api: kube.Api) -> dict[str, Object]:
    """By their paths, without the version of their API. The owners of owners count too."""
    applier, owners = manifests.Applier(api, ""), dict[str, Object]()
    kinds = ("persistentvolumeclaims", "persistentvolumes", "namespaces")
    pending = [item["metadata"] for kind in kinds for item in api.pages(f"/api/v1/{kind}")]
    while pending:
        owned = pending.pop()
        # A pod's claim is an ephemeral volume.
        for reference in (reference for reference in owned.get("ownerReferences", ()) if reference["kind"] != "Pod"):
            metadata = {"name": reference["name"], "namespace": owned.get("namespace", "")}
            owner = {"apiVersion": reference["apiVersion"], "kind": reference["kind"], "metadata": metadata}
            # An API that does not answer cannot delete its objects either.
            with suppress(HostError):
                if (path := applier.path(owner)) and addons.identity(path) not in owners:
                    owners[addons.identity(path)] = owner
                    pending += filter(None, [api.metadata(path)])
    return owners


def guarded(api: kube.Api, paths: Iterable[str]) -> list[str]:
    """Those that go only with a confirmation."""
    listed = list(paths)
    owners = {} if all(map(addons.holds_data, listed)) else find(api)
    return [path for path in listed if addons.holds_data(path) or addons.identity(path) in owners]
