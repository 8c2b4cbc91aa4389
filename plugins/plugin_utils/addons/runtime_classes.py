"""The RuntimeClass of each handler in slipway_runtime_classes. A label leads its pods to the nodes that have it."""

from collections.abc import Iterable, Mapping

from ...module_utils.shared.k8s import Object
from ..base.problems import Invalid
from ..settings.table import Settings


def label(name: str) -> dict[str, str]:
    return {f"runtime.slipway.kubernetes/{name}": "true"}


def labels(settings: Settings) -> dict[str, str]:
    return {key: value for name in settings.runtime_classes for key, value in label(name).items()}


def objects(of_hosts: Iterable[Settings]) -> list[Object]:
    overheads: dict[str, Mapping[str, str]] = {}
    for name, entry in (pair for settings in of_hosts for pair in settings.runtime_classes.items()):
        overhead = {resource: str(amount) for resource, amount in entry.get("overhead", {}).items()}
        if overheads.setdefault(name, overhead) != overhead:
            raise Invalid(f"gives {name} two overheads, and a RuntimeClass has one. Make them agree.")
    return [
        {
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": name},
            "handler": name,
            "scheduling": {"nodeSelector": label(name)},
            **({"overhead": {"podFixed": overhead}} if overhead else {}),
        }
        for name, overhead in sorted(overheads.items())
    ]
