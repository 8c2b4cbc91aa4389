"""Calico's manifest, edited for a cluster."""

import json

from ...module_utils.shared.k8s import Object
from ..formats import kinds, manifest
from ..model import cidrs
from ..settings.table import Settings

_OPENINGS = {"ipip": ("179/tcp", "4"), "vxlan": ("4789/udp",), "none": ("179/tcp",)}
_BLOCK_SIZES = {4: 26, 6: 122}
_ENDPOINT_CONFIG = "kubernetes-services-endpoint"
# Stands bare in the CNI configuration, which is JSON only once the installer has replaced it.
_MTU_MARK = "__CNI_MTU__"
# Upstream sets these. A release without them is configured in some other way.
_STOCK_ENV = ("CALICO_NETWORKING_BACKEND", "IP", "CALICO_IPV4POOL_IPIP", "CALICO_IPV4POOL_VXLAN", "FELIX_IPV6SUPPORT")
# Calico 3.32 may read CALICO_IPV6POOL_VXLAN only while it makes an IPv4 pool. No node draws on this one.
_IDLE_POOL = {
    "CALICO_IPV4POOL_CIDR": "203.0.113.0/26",
    "CALICO_IPV4POOL_NODE_SELECTOR": "!all()",
    "CALICO_IPV4POOL_NAT_OUTGOING": "false",
}


def encapsulation(settings: Settings) -> str:
    """VXLAN passes where IP in IP does not, as on Azure, and needs no BGP."""
    return settings.cni_encapsulation or "vxlan"


def openings(settings: Settings) -> tuple[str, ...]:
    return _OPENINGS[encapsulation(settings)]


def edit(objects: list[Object], settings: Settings, api: kinds.Endpoint | None) -> None:
    node = manifest.container(objects, "calico-node")
    config = manifest.config(objects, "veth_mtu")
    for name in _STOCK_ENV:
        manifest.one([var for var in node["env"] if var["name"] == name], f"the variable {name}")
    for name, value in _environment(settings).items():
        manifest.set_env(node, name, value=manifest.literal(value))
    config["veth_mtu"] = str(settings.cni_mtu or 0)
    config["cni_network_config"] = _with_families(config["cni_network_config"], settings)
    uses_bgp = encapsulation(settings) != "vxlan"
    manifest.config(objects, "calico_backend")["calico_backend"] = "bird" if uses_bgp else "vxlan"
    if not uses_bgp:
        for probe in (node["livenessProbe"]["exec"], node["readinessProbe"]["exec"]):
            probe["command"] = [word for word in probe["command"] if not word.startswith("-bird")]
    if api:
        _add_endpoint(objects, node, api)
    manifest.restart_with(manifest.owner(objects, node), config, api)


def _environment(settings: Settings) -> dict[str, str]:
    pools = {cidr.version: cidr for cidr in settings.pod_cidr}
    mode = encapsulation(settings)
    env = {
        "CALICO_IPV4POOL_IPIP": "Always" if mode == "ipip" else "Never",
        "FELIX_IPV6SUPPORT": str(6 in pools).lower(),
    }
    for family, pods in pools.items():
        address = "IP" if family == 4 else "IP6"
        pool = f"CALICO_IPV{family}POOL"
        # Each node needs a block of its own, and a small CIDR has too few of the stock size.
        block = max(_BLOCK_SIZES[family], cidrs.node_prefix(settings, pods), pods.prefixlen)
        env |= {
            address: "autodetect",
            f"{address}_AUTODETECTION_METHOD": _detection(settings.cni_interface, family),
            f"{pool}_CIDR": str(pods),
            f"{pool}_BLOCK_SIZE": str(block),
            f"{pool}_VXLAN": "Always" if mode == "vxlan" else "Never",
            f"{pool}_NAT_OUTGOING": "true",
        }
    if 6 in pools and settings.cni_mtu:
        env["FELIX_VXLANMTUV6"] = str(settings.cni_mtu)
    if 4 not in pools:
        # Left unset, Calico makes its stock IPv4 pool, and takes BGP's router id from an IPv4 address.
        env |= {"IP": "none", "CALICO_IPV4POOL_CIDR": "none", "CALICO_ROUTER_ID": "hash"}
        env |= _IDLE_POOL if mode == "vxlan" else {}
    return env


def _detection(interface: str | None, family: int) -> str:
    address = kinds.as_ip(interface or "")
    if interface and not address:
        return f"interface={interface}"
    return f"can-reach={address}" if address and kinds.family(address) == family else "kubernetes-internal-ip"


def _with_families(text: str, settings: Settings) -> str:
    network = json.loads(text.replace(_MTU_MARK, f'"{_MTU_MARK}"'))
    plugin = manifest.one([entry for entry in network["plugins"] if entry["type"] == "calico"], "the CNI plugin calico")
    manifest.one([ipam for ipam in [plugin["ipam"]] if ipam["type"] == "calico-ipam"], "the CNI plugin calico-ipam")
    families = [cidr.version for cidr in settings.pod_cidr]
    plugin["ipam"] |= {f"assign_ipv{family}": str(family in families).lower() for family in (4, 6)}
    return json.dumps(network, indent=2).replace(f'"{_MTU_MARK}"', _MTU_MARK)


def _add_endpoint(objects: list[Object], node: Object, api: kinds.Endpoint) -> None:
    def is_reference(source: Object) -> bool:
        return bool(source.get("configMapRef", {}).get("name") == _ENDPOINT_CONFIG)

    manifest.one(list(filter(is_reference, node["envFrom"])), f"the reference to {_ENDPOINT_CONFIG}")
    # The endpoint may be on the node's loopback address, so pods with a network of their own keep to the Service.
    for container in manifest.off_host_network(objects):
        if "envFrom" in container:
            container["envFrom"] = [source for source in container["envFrom"] if not is_reference(source)]
    daemons = manifest.owner(objects, node)
    metadata = {"name": _ENDPOINT_CONFIG, "namespace": daemons["metadata"]["namespace"]}
    # Ahead of the pods, to which it is optional.
    config = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": manifest.endpoint_env(api)}
    objects.insert(objects.index(daemons), config)
