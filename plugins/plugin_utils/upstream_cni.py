"""Calico's and Flannel's upstream manifests, edited as data."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import yaml

from . import kinds, supply
from .problems import Invalid
from .settings import Settings

Object = dict[str, Any]
# What each needs open between nodes, beside Kubernetes' own ports.
PORTS = {"calico": ("179/tcp",), "flannel": ("8472/udp",)}


def load(text: str | bytes) -> list[Object]:
    try:
        objects = [each for each in yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)) if each]
    except (yaml.YAMLError, ValueError):  # A date that does not exist is a ValueError.
        raise Invalid("is not valid YAML.") from None
    if not all(isinstance(each, dict) and {"apiVersion", "kind", "metadata"} <= set(each) for each in objects):
        raise Invalid("is not a list of Kubernetes objects.")
    return objects


@contextmanager
def _known_shape() -> Iterator[None]:
    try:
        yield
    except Invalid:
        raise
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise Invalid(
            f"is not laid out as Slipway expects ({type(error).__name__}: {error}). Use the pinned release."
        ) from None


def _containers(objects: Iterable[Object]) -> list[Object]:
    pods = [each["spec"]["template"]["spec"] for each in objects if each["kind"] in ("DaemonSet", "Deployment")]
    return [container for pod in pods for container in (*pod.get("initContainers", ()), *pod["containers"])]


@_known_shape()
def images(objects: Iterable[Object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kinds.image(container["image"]) for container in _containers(objects)))


def _one(candidates: Sequence[Object], what: str) -> Object:
    if len(candidates) != 1:
        raise Invalid(f"has {len(candidates)} of {what}, where Slipway edits exactly one. Use the pinned release.")
    return candidates[0]


def _container(objects: list[Object], name: str) -> Object:
    return _one([each for each in _containers(objects) if each["name"] == name], f"the container {name}")


def _config(objects: list[Object], key: str) -> Object:
    return _one([each["data"] for each in objects if key in each.get("data", ())], f"the ConfigMap entry {key}")


def _set_env(container: Object, name: str, **source: Any) -> None:
    container["env"] = [*(each for each in container.get("env", ()) if each["name"] != name), {"name": name, **source}]


@_known_shape()
def edit(plugin: str, objects: list[Object], settings: Settings) -> list[Object]:
    """Changes `objects` in place, and returns them."""
    pods = str(settings.pod_cidr[0])
    if plugin == "calico":
        node = _container(objects, "calico-node")
        _set_env(node, "CALICO_IPV4POOL_CIDR", value=pods)
        _set_env(node, "IP_AUTODETECTION_METHOD", value="kubernetes-internal-ip")
        _config(objects, "veth_mtu")["veth_mtu"] = str(settings.cni_mtu or 0)
    else:
        node = _container(objects, "kube-flannel")
        _set_env(node, "NODE_IP", valueFrom={"fieldRef": {"fieldPath": "status.hostIP"}})
        node["args"] = [*node.get("args", ()), "--iface=$(NODE_IP)"]
        config = _config(objects, "net-conf.json")
        network = json.loads(config["net-conf.json"]) | {"Network": pods}
        if settings.cni_mtu:
            # Flannel takes the MTU of the link below its 50 bytes of VXLAN.
            network["Backend"]["MTU"] = settings.cni_mtu + 50
        config["net-conf.json"] = json.dumps(network, indent=2)
    for container in _containers(objects):
        container["image"] = supply.relocated(kinds.image(container["image"]), settings.image_repository)
    return objects


def complaints(plugin: str, settings: Settings, prefix: str = "slipway_") -> Iterable[str]:
    if plugin in PORTS and [each.version for each in settings.pod_cidr] != [4]:
        yield (
            f"{prefix}cni {plugin} takes only an IPv4 {prefix}pod_cidr in this release. Choose routed, or none with a"
            " network of your own."
        )
