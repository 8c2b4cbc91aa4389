"""Flannel's manifest, edited for a cluster."""

import json
from collections.abc import Iterable

from ...module_utils.shared.k8s import Object
from ..formats import kinds, manifest
from ..settings.table import Settings

_BACKENDS = {"vxlan": "vxlan", "ipip": "ipip", "none": "host-gw"}
_OPENINGS = {"vxlan": ("8472/udp",), "ipip": ("4",), "none": ()}
_CIDR_KEYS = {4: "Network", 6: "IPv6Network"}
# Flannel takes this off the MTU that it is given, in both families.
_VXLAN_OVERHEAD = 50


def encapsulation(settings: Settings) -> str:
    return settings.cni_encapsulation or "vxlan"


def openings(settings: Settings) -> tuple[str, ...]:
    return _OPENINGS[encapsulation(settings)]


def complaints(settings: Settings) -> Iterable[str]:
    # Flannel stores the source of the route to it as the node's IPv4 address, which only VXLAN on IPv6 never reads.
    address = kinds.as_ip(settings.cni_interface or "")
    if address and kinds.family(address) == 6 and (len(settings.pod_cidr) == 2 or encapsulation(settings) != "vxlan"):
        yield (
            f"slipway_cni_interface {address} is an IPv6 address, which Flannel can use only with VXLAN and no IPv4."
            " Give a pattern for the interface's name."
        )


def edit(objects: list[Object], settings: Settings, api: kinds.Endpoint | None) -> None:
    node = manifest.container(objects, "kube-flannel")
    config = manifest.config(objects, "net-conf.json")
    for name, value in (manifest.endpoint_env(api) if api else {}).items():
        manifest.set_env(node, name, value=value)
    manifest.set_env(node, "NODE_IP", valueFrom={"fieldRef": {"fieldPath": "status.hostIP"}})
    if len(settings.pod_cidr) == 2 and not settings.cni_interface:
        _name_both_addresses(node, settings)
    kept = [arg for arg in node["args"] if not arg.startswith("--iface")]
    node["args"] = [*kept, *_interface_flags(settings)]
    config["net-conf.json"] = _network(config["net-conf.json"], settings)
    if settings.cni_mtu and encapsulation(settings) != "vxlan":
        # The other backends have no such option, so the pods' bridge is told.
        chain = json.loads(config["cni-conf.json"])
        plugins = [plugin for plugin in chain["plugins"] if plugin["type"] == "flannel"]
        manifest.one(plugins, "the CNI plugin flannel")["delegate"]["mtu"] = settings.cni_mtu
        config["cni-conf.json"] = json.dumps(chain, indent=2)
    manifest.restart_with(manifest.owner(objects, node), config)


def _name_both_addresses(node: Object, settings: Settings) -> None:
    """Flannel would take the other family's first address. The two come as one text, which a shell splits."""
    manifest.set_env(node, "NODE_IPS", valueFrom={"fieldRef": {"fieldPath": "status.hostIPs"}})
    halves = dict(zip((cidr.version for cidr in settings.pod_cidr), ("${NODE_IPS%,*}", "${NODE_IPS#*,}"), strict=True))
    script = f'exec "$0" "$@" --iface="{halves[4]}" --public-ipv6="{halves[6]}"'
    node["command"] = ["/bin/sh", "-c", script, *node["command"]]


def _interface_flags(settings: Settings) -> list[str]:
    if interface := settings.cni_interface:
        address = kinds.as_ip(interface)
        return [f"--iface-can-reach={address}" if address else f"--iface-regex={manifest.literal(interface)}"]
    if len(settings.pod_cidr) == 2:
        return []
    if settings.pod_cidr[0].version == 4:
        return ["--iface=$(NODE_IP)"]
    # Given to --iface it would also count as the IPv4 address, which host-gw takes for NAT and refuses.
    return ["--iface-regex=^$(NODE_IP)$"]


def _network(text: str, settings: Settings) -> str:
    network = json.loads(text)
    del network["Network"]
    network.pop("IPv6Network", None)
    pools = {cidr.version: str(cidr) for cidr in settings.pod_cidr}
    network |= {_CIDR_KEYS[family]: pods for family, pods in pools.items()}
    network |= {f"EnableIPv{family}": family in pools for family in _CIDR_KEYS}
    network["Backend"]["Type"] = _BACKENDS[encapsulation(settings)]
    if settings.cni_mtu and encapsulation(settings) == "vxlan":
        network["Backend"]["MTU"] = settings.cni_mtu + _VXLAN_OVERHEAD
    return json.dumps(network, indent=2)
