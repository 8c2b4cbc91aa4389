"""The values for Cilium's chart, and what its rendering and its hosts must be like."""

import json
import re
from collections.abc import Iterable
from functools import reduce
from typing import Any

from ...module_utils.shared import k8s, layout
from ..base.problems import Invalid, some
from ..formats import kinds, manifest
from ..model import cidrs
from ..settings.table import Settings

NAMESPACE = "kube-system"
_TUNNEL_PORTS = {"vxlan": 8472, "geneve": 6081}
_TUNNEL_OVERHEAD = {4: 50, 6: 70}
_ENCRYPTION_OPENINGS = {"wireguard": "51871/udp", "ipsec": "50"}
_IMAGES = (
    *("image", "operator.image", "envoy.image", "certgen.image", "nodeinit.image", "clustermesh.apiserver.image"),
    *("hubble.relay.image", "hubble.ui.backend.image", "hubble.ui.frontend.image", "encryption.ztunnel.image"),
    "standaloneDnsProxy.image",
    *(f"authentication.mutual.spire.install.{image}" for image in ("initImage", "agent.image", "server.image")),
)
_ABSENT = object()


def encapsulation(settings: Settings) -> str:
    return settings.cni_encapsulation or "vxlan"


def values(settings: Settings, api: kinds.Endpoint | None) -> dict[str, Any]:
    decided = {path: value for group in _decided(settings, api).values() for path, value in group.items()}
    layers = [*_nested(_defaults(settings)), settings.cilium_values, *_nested(decided)]
    merged: dict[str, Any] = reduce(_merge, layers, {})
    return merged


def _defaults(settings: Settings) -> dict[str, Any]:
    """The values that `cilium_values` may change."""
    is_native = encapsulation(settings) == "none"
    return {
        "cluster.name": re.sub(r"[._]", "-", settings.cluster_name.lower())[:32].rstrip("-"),
        "ipam.mode": "cluster-pool",
        # With Hubble, the chart makes new TLS keys at each rendering.
        "hubble.enabled": False,
        "hubble.peerService.clusterDomain": settings.dns_domain,
        # A second one would stay pending on a cluster of one node.
        "operator.replicas": 1,
        "autoDirectNodeRoutes": is_native,
        **dict.fromkeys(("rollOutCiliumPods", "operator.rollOutPods", "envoy.rollOutPods"), True),
        # An image's digest changes when it is put in a bundle.
        **{f"{image}.useDigest": False for image in _IMAGES},
        **{f"ipv{pods.version}NativeRoutingCIDR": str(pods) for pods in settings.pod_cidr if is_native},
    }


def _decided(settings: Settings, api: kinds.Endpoint | None) -> dict[str, dict[str, Any]]:
    """What the rest of the cluster relies on, under the name of what decides it."""
    pools: dict[int, kinds.CIDR] = {cidr.version: cidr for cidr in settings.pod_cidr}
    tunnelled = encapsulation(settings) != "none"
    decided: dict[str, dict[str, Any]] = {
        "slipway_pod_cidr": {},
        "slipway_cni_encapsulation": {"routingMode": "tunnel" if tunnelled else "native"},
        "slipway_kube_proxy_mode": {"kubeProxyReplacement": settings.kube_proxy_mode == "none"},
        "the runtime's configuration": {"cni.binPath": layout.CNI_BIN_DIR, "cni.confPath": layout.CNI_CONFIG_DIR},
    }
    for family, share in ((4, "slipway_node_prefix"), (6, "slipway_node_prefix_ipv6")):
        pods = pools.get(family)
        pool = f"ipam.operator.clusterPoolIPv{family}"
        decided["slipway_pod_cidr"] |= {
            f"ipv{family}.enabled": bool(pods),
            f"{pool}PodCIDRList": [str(pods)] if pods else [],
        }
        if pods:
            decided[share] = {f"{pool}MaskSize": cidrs.node_prefix(settings, pods)}
    if tunnelled:
        decided["slipway_pod_cidr"]["underlayProtocol"] = f"ipv{min(pools)}"
    if settings.cni_encapsulation == "vxlan":
        decided["slipway_cni_encapsulation"]["tunnelProtocol"] = "vxlan"
    if settings.cni_mtu:
        # Cilium takes the MTU of the link below its tunnel.
        overhead = _TUNNEL_OVERHEAD[min(pools)] if tunnelled else 0
        decided["slipway_cni_mtu"] = {"MTU": settings.cni_mtu + overhead}
    if settings.cni_interface:
        decided["slipway_cni_interface"] = {"devices": _devices(settings.cni_interface)}
    if api:
        decided["the API's endpoint"] = {"k8sServiceHost": api.host, "k8sServicePort": str(api.port)}
    return decided


def _devices(pattern: str) -> list[str]:
    """Cilium knows names, and prefixes that end in +. Empty if the pattern says more than that."""
    parts = [re.fullmatch(r"\^?((?:[-\w]|\\?\.(?![*+]))+)(\.[*+]|\+)?\$?", name) for name in pattern.split("|")]
    devices = [part[1].replace("\\", "") + ("+" if part[2] else "") for part in parts if part]
    return devices if len(devices) == len(parts) and not kinds.as_ip(pattern) else []


def _nested(by_path: dict[str, Any]) -> list[Any]:
    return [reduce(lambda inner, key: {key: inner}, path.split(".")[::-1], value) for path, value in by_path.items()]


def _merge(below: Any, above: Any) -> Any:
    """A null stays, since it tells helm to drop the chart's own value."""
    if not (isinstance(below, dict) and isinstance(above, dict)):
        return above
    return below | {key: _merge(below.get(key), value) for key, value in above.items()}


def _at(tree: Any, path: str, default: Any = None) -> Any:
    """The value there, or what stands in the way of it."""
    for key in path.split("."):
        if isinstance(tree, dict):
            if key not in tree:
                return default
            tree = tree[key]
    return tree


def _text(value: Any) -> str:
    """The chart takes true and "true" alike."""
    return value if isinstance(value, str) else json.dumps(value, default=str)


def complaints(settings: Settings, api: kinds.Endpoint | None) -> Iterable[str]:
    if encapsulation(settings) == "ipip":
        yield "slipway_cni_encapsulation ipip is not something that Cilium does. Choose vxlan or none."
    if settings.cni_interface and not _devices(settings.cni_interface):
        yield (
            f"slipway_cni_interface {settings.cni_interface} is more than Cilium understands. Give names or their"
            " beginnings, such as bond0|eth.*, or remove it and set slipway_node_ip."
        )
    for pods in settings.pod_cidr:
        if not 0 <= (share := cidrs.node_prefix(settings, pods)) - pods.prefixlen <= 16:
            yield (
                f"slipway_pod_cidr {pods} does not split into 1 to 65,536 shares of /{share}, as Cilium needs. Change"
                f" it, or slipway_node_prefix{'_ipv6' if pods.version == 6 else ''}."
            )
    if (mode := _at(settings.cilium_values, "ipam.mode", "cluster-pool")) not in ("cluster-pool", "kubernetes"):
        yield (
            f"slipway_cilium_values sets ipam.mode to {_text(mode)}, which ignores slipway_pod_cidr. Choose"
            " cluster-pool or kubernetes, or install Cilium yourself with slipway_cni none."
        )
    for decider, group in _decided(settings, api).items():
        for path, value in group.items():
            given = _at(settings.cilium_values, path, _ABSENT)
            if given is not _ABSENT and _text(given) != _text(value):
                yield (
                    f"slipway_cilium_values sets {path} to {_text(given)}, but {decider} makes it {_text(value)}."
                    " Remove it from the values."
                )


def openings(settings: Settings) -> tuple[str, ...]:
    chosen = values(settings, None)
    ports = ["4240/tcp"]
    # Direct server return may take Geneve to the backend, even where pods are routed.
    if encapsulation(settings) != "none" or _at(chosen, "loadBalancer.dsrDispatch") == "geneve":
        port = chosen.get("tunnelPort") or _TUNNEL_PORTS.get(str(chosen.get("tunnelProtocol")), _TUNNEL_PORTS["vxlan"])
        ports.append(f"{port}/udp")
    if _at(chosen, "hubble.enabled"):
        ports.append("4244/tcp")
    if _at(chosen, "authentication.mutual.spire.enabled"):
        ports.append(f"{_at(chosen, 'authentication.mutual.port') or 4250}/tcp")
    if _at(chosen, "encryption.enabled"):
        ports.append(_ENCRYPTION_OPENINGS.get(str(_at(chosen, "encryption.type", "ipsec")), ""))
    return tuple(filter(None, ports))


def refuse_keys(objects: list[k8s.Object]) -> None:
    holders = [
        f"{item['kind']} {item['metadata']['name']}"
        for item in objects
        if item["kind"] == "Secret" or "PRIVATE KEY-----" in str(item)
    ]
    if holders:
        raise Invalid(
            f"renders keys with these slipway_cilium_values, in {some(holders)}. They would change at each rendering,"
            " or be printed. Let the cluster make them, as hubble.tls.auto.method: cronJob does, or create the Secrets"
            " yourself."
        )


def edit(objects: list[k8s.Object], settings: Settings, api: kinds.Endpoint | None) -> None:
    """The chart has done the editing. It ignores values that it does not know, so see that they arrived."""
    manifest.container(objects, "cilium-agent")
    config = manifest.config(objects, "routing-mode")
    wanted = {
        "routing-mode": values(settings, api)["routingMode"],
        "kube-proxy-replacement": _text(settings.kube_proxy_mode == "none"),
    }
    for pods in settings.pod_cidr:
        wanted[f"enable-ipv{pods.version}"] = "true"
        if config["ipam"] != "kubernetes":
            wanted[f"cluster-pool-ipv{pods.version}-cidr"] = str(pods)
    for key, value in wanted.items():
        if config.get(key) != value:
            raise Invalid(
                f"renders {key} as {config.get(key, 'nothing')}, where the settings ask for {value}. Use the pinned"
                " release, and keep that key out of slipway_cilium_values."
            )
    for container in manifest.off_host_network(objects):
        if {"name": "KUBERNETES_SERVICE_HOST", "value": "127.0.0.1"} in (container.get("env") or ()):
            raise Invalid(
                f"renders {container['name']} off the host's network, from where it cannot reach the API at {api}."
                " Leave hostNetwork out of slipway_cilium_values."
            )
