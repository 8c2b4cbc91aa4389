"""What Calico, Flannel and Cilium have in common, and which settings each network can honour."""

import re
import warnings
from collections.abc import Iterable
from typing import Protocol

from ...module_utils.shared.k8s import Object
from ...module_utils.shared.networks import NETWORKS
from ..formats import kinds, manifest, sources
from ..model import cidrs
from ..settings.reader import shown
from ..settings.table import Settings
from . import calico, cilium, flannel

IPV6_MTU = 1280


class _Plugin(Protocol):
    def encapsulation(self, settings: Settings) -> str: ...
    def openings(self, settings: Settings) -> tuple[str, ...]: ...
    def edit(self, objects: list[Object], settings: Settings, api: kinds.Endpoint | None) -> None: ...


_PLUGINS: dict[str, _Plugin] = {"calico": calico, "flannel": flannel, "cilium": cilium}


def encapsulation(plugin: str, settings: Settings) -> str:
    return _PLUGINS[plugin].encapsulation(settings) if plugin in _PLUGINS else "none"


def openings(plugin: str, settings: Settings) -> tuple[str, ...]:
    """What must be open between nodes, beside Kubernetes' own ports. A bare number is an IP protocol."""
    return _PLUGINS[plugin].openings(settings) if plugin in _PLUGINS else ()


@manifest.known_shape()
def images(objects: Iterable[Object]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(kinds.image(container["image"]) for container in manifest.containers(objects)))


@manifest.known_shape()
def edit(plugin: str, objects: list[Object], settings: Settings, api: kinds.Endpoint | None) -> list[Object]:
    """Changes `objects` in place, and returns them. With no `api`, pods use the Service `kubernetes`."""
    _PLUGINS[plugin].edit(objects, settings, api)
    for container in manifest.containers(objects):
        container["image"] = sources.relocated(kinds.image(container["image"]), settings.image_repository)
    return objects


def complaints(plugin: str, settings: Settings, api: kinds.Endpoint | None) -> Iterable[str]:
    for name in NETWORKS[plugin].unused_settings:
        if value := getattr(settings, name):
            yield f"slipway_{name}{shown(name, value)} means nothing to slipway_cni {plugin}. Remove it."
    if plugin == "none":
        return
    if settings.kube_proxy_mode == "none" and plugin != "cilium":
        yield (
            f"slipway_kube_proxy_mode none leaves slipway_cni {plugin} without Services. Remove it, or choose cilium,"
            " which replaces kube-proxy."
        )
    if plugin == "routed" and settings.cni_encapsulation not in (None, "none"):
        yield (
            f"slipway_cni_encapsulation {settings.cni_encapsulation} is not something that slipway_cni routed does."
            " Remove it, or choose calico or flannel."
        )
    for pods in (cidr for cidr in settings.pod_cidr if cidr.version == 6):
        if settings.cni_encapsulation == "ipip" and plugin in ("calico", "flannel"):
            yield (
                f"slipway_cni_encapsulation ipip carries only IPv4, not slipway_pod_cidr {pods}. Choose vxlan or none."
            )
        if (settings.cni_mtu or IPV6_MTU) < IPV6_MTU:
            yield f"slipway_cni_mtu {settings.cni_mtu} is too small for IPv6. Give {IPV6_MTU} or more."
    if plugin in _PLUGINS and settings.cni_interface and (fault := _interface_fault(settings.cni_interface, settings)):
        yield f"slipway_cni_interface {settings.cni_interface} {fault}"
    elif plugin == "flannel":
        yield from flannel.complaints(settings)
    elif plugin == "cilium":
        yield from cilium.complaints(settings, api)


def _interface_fault(given: str, settings: Settings) -> str | None:
    if address := kinds.as_ip(given):
        if kinds.family(address) not in [cidr.version for cidr in settings.pod_cidr]:
            return (
                f"is IPv{kinds.family(address)}, but slipway_pod_cidr {cidrs.joined(settings.pod_cidr)} is not. Give"
                " an address of that family."
            )
        return None if kinds.is_node_address(address) else "leads to no other host. Give an address on their network."
    if re.search(r"/|^[0-9.]+$|^[-a-z]+=|^[0-9a-fA-F]*:[0-9a-fA-F]*:", given):
        return "is neither an address nor a pattern of names. Give one such as 192.0.2.1 or eth.*, and nothing else."
    # Calico splits its patterns at commas, and Flannel does not.
    if "," in given:
        return "has a comma. Join patterns with |, as in eth.*|en.*."
    return None if _is_re2(given) else "is not a regular expression that Go takes. Give one such as eth.*|en.*."


def _is_re2(pattern: str) -> bool:
    try:
        # Python warns about [[:digit:]], which Go knows.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return not re.search(r"\(\?(<?[=!]|[>#(]|P=)|\\[1-9Z]|[*+?]\+", pattern)
