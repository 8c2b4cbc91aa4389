"""Finding and changing things in an upstream manifest. What is not where it should be is an error."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from ...module_utils.shared.k8s import Object
from ..base import files, yaml_text
from ..base.problems import Invalid
from . import addons, kinds

_WORKLOADS = ("DaemonSet", "Deployment", "StatefulSet", "Job", "CronJob")


def load(text: str | bytes) -> list[Object]:
    return _objects(yaml_text.as_go_reads(text, addons.SCALE))


def of_helm(text: str | bytes) -> list[Object]:
    return _objects(yaml_text.as_helm_accepts(text, addons.SCALE))


def _objects(documents: list[Any]) -> list[Object]:
    objects = [obj for obj in addons.unlisted(documents) if obj]
    if not all(isinstance(obj, dict) and {"apiVersion", "kind", "metadata"} <= set(obj) for obj in objects):
        raise Invalid("is not a list of Kubernetes objects.")
    return objects


@contextmanager
def known_shape() -> Iterator[None]:
    try:
        yield
    except Invalid:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        text = f"is not laid out as Slipway expects ({type(error).__name__}: {error}). Use the pinned release."
        raise Invalid(text) from None


def one(candidates: Sequence[Object], what: str) -> Object:
    if len(candidates) != 1:
        raise Invalid(f"has {len(candidates)} of {what}, where Slipway edits exactly one. Use the pinned release.")
    return candidates[0]


def template(workload: Object) -> Object:
    """The metadata and spec of a workload's pods."""
    pod: Object = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
    return pod


def workloads(objects: Iterable[Object]) -> list[Object]:
    return [obj for obj in objects if obj["kind"] in _WORKLOADS]


def containers(objects: Iterable[Object]) -> list[Object]:
    pods = [template(workload)["spec"] for workload in workloads(objects)]
    return [container for pod in pods for container in (*(pod.get("initContainers") or ()), *pod["containers"])]


def off_host_network(objects: Iterable[Object]) -> list[Object]:
    return containers(obj for obj in workloads(objects) if not template(obj)["spec"].get("hostNetwork"))


def container(objects: Iterable[Object], name: str) -> Object:
    return one([entry for entry in containers(objects) if entry["name"] == name], f"the container {name}")


def owner(objects: Iterable[Object], container: Object) -> Object:
    """The workload with this container."""
    owners = [workload for workload in workloads(objects) if container in containers([workload])]
    return one(owners, f"the container {container['name']}")


def config(objects: Iterable[Object], key: str) -> Object:
    """The data of the ConfigMap with this key."""
    return one([obj["data"] for obj in objects if key in (obj.get("data") or ())], f"the ConfigMap entry {key}")


def literal(text: str) -> str:
    """Text escaped for a container's arguments and environment, where the kubelet expands `$(NAME)` and halves `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def set_env(container: Object, name: str, **source: Any) -> None:
    container["env"] = [*(var for var in container.get("env", ()) if var["name"] != name), {"name": name, **source}]


def endpoint_env(api: kinds.Endpoint) -> dict[str, str]:
    """Kubernetes' clients join the two themselves, so an IPv6 address has no brackets."""
    return {"KUBERNETES_SERVICE_HOST": api.host, "KUBERNETES_SERVICE_PORT": str(api.port)}


def restart_with(workload: Object, *inputs: Any) -> None:
    """Pods read their ConfigMaps only when they start."""
    annotations = template(workload).setdefault("metadata", {}).setdefault("annotations", {})
    annotations["slipway.kubernetes/config"] = files.fingerprint(*inputs)
