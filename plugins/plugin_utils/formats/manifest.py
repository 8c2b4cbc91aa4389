"""Finding and changing things in an upstream manifest. What is not where it should be is an error."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml

from ...module_utils.shared.k8s import Object
from ..base.files import fingerprint
from ..base.problems import Invalid
from .kinds import Endpoint

_WORKLOADS = ("DaemonSet", "Deployment", "StatefulSet", "Job", "CronJob")


def load(text: str | bytes) -> list[Object]:
    try:
        objects = [each for each in yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each]
    except (yaml.YAMLError, ValueError):  # A date that does not exist is a ValueError.
        raise Invalid("is not valid YAML.") from None
    if not all(isinstance(each, dict) and {"apiVersion", "kind", "metadata"} <= set(each) for each in objects):
        raise Invalid("is not a list of Kubernetes objects.")
    return objects


@contextmanager
def known_shape() -> Iterator[None]:
    try:
        yield
    except Invalid:
        raise
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        raise Invalid(
            f"is not laid out as Slipway expects ({type(error).__name__}: {error}). Use the pinned release."
        ) from None


def one(candidates: Sequence[Object], what: str) -> Object:
    if len(candidates) != 1:
        raise Invalid(f"has {len(candidates)} of {what}, where Slipway edits exactly one. Use the pinned release.")
    return candidates[0]


def template(workload: Object) -> Object:
    """Its pods' metadata and spec."""
    found: Object = workload["spec"].get("jobTemplate", workload)["spec"]["template"]
    return found


def workloads(objects: Iterable[Object]) -> list[Object]:
    return [each for each in objects if each["kind"] in _WORKLOADS]


def containers(objects: Iterable[Object]) -> list[Object]:
    pods = [template(each)["spec"] for each in workloads(objects)]
    return [each for pod in pods for each in (*(pod.get("initContainers") or ()), *pod["containers"])]


def off_host_network(objects: Iterable[Object]) -> list[Object]:
    return containers(each for each in workloads(objects) if not template(each)["spec"].get("hostNetwork"))


def container(objects: Iterable[Object], name: str) -> Object:
    return one([each for each in containers(objects) if each["name"] == name], f"the container {name}")


def owner(objects: Iterable[Object], held: Object) -> Object:
    """The workload with this container."""
    return one([each for each in workloads(objects) if held in containers([each])], f"the container {held['name']}")


def config(objects: Iterable[Object], key: str) -> Object:
    """The data of the ConfigMap with this key."""
    return one([each["data"] for each in objects if key in (each.get("data") or ())], f"the ConfigMap entry {key}")


def literal(text: str) -> str:
    """For a container's arguments and environment, where the kubelet expands `$(NAME)` and halves `$$`."""
    return re.sub(r"\$(?=[$(])", "$$", text)


def set_env(held: Object, name: str, **source: Any) -> None:
    held["env"] = [*(each for each in held.get("env", ()) if each["name"] != name), {"name": name, **source}]


def endpoint_env(api: Endpoint) -> dict[str, str]:
    """Kubernetes' clients join the two themselves, so an IPv6 address has no brackets."""
    return {"KUBERNETES_SERVICE_HOST": api.host, "KUBERNETES_SERVICE_PORT": str(api.port)}


def restart_with(workload: Object, *inputs: Any) -> None:
    """Pods read their ConfigMaps only when they start."""
    annotations = template(workload)["metadata"].setdefault("annotations", {})
    annotations["slipway.kubernetes/config"] = fingerprint(*inputs)
