"""The address for clients that floats between the masters. No node depends on it."""

import ipaddress
from collections.abc import Iterable
from dataclasses import replace

from ....module_utils.shared import layout
from ....module_utils.shared.state import Address, HostState
from ...base.files import Service, retired, unit_file
from ...base.problems import Invalid
from ...settings import endpoint
from .. import agents
from ..context import NodeContext
from . import keepalived, vrrp

_NAME = layout.API_ADDRESS_UNIT.removesuffix(".service")
_FOLDER = f"{layout.LIBRARY_DIR}/{_NAME}"
# Another master takes over after three missed announcements.
_ANNOUNCEMENT_SECONDS = 0.5


def wanted(context: NodeContext) -> str | None:
    is_ours = context.node.master and not context.cluster.keeps_kube_vip
    return endpoint.floating_on_masters(context.settings) if is_ours else None


def is_set_up(address: str, state: HostState) -> bool:
    config = state.files.get(layout.API_ADDRESS_CONFIG)
    return bool(config and str(ipaddress.ip_network(address)) in (config["content"] or "").split())


def _own_addresses(address: str, context: NodeContext) -> list[Address]:
    """kube-vip may hold the floating address with its network's prefix."""
    return [own for own in context.state.addresses if own.ip != address or address in context.node.ips]


def device(address: str, context: NodeContext) -> str:
    return vrrp.device_for(address, _own_addresses(address, context), needed=False) or context.device


def complaints(context: NodeContext) -> Iterable[str]:
    try:
        if address := wanted(context):
            vrrp.device_for(address, _own_addresses(address, context), needed=True)
    except Invalid as error:
        yield str(error)


def _priority(ip: str) -> int:
    """A higher one takes over sooner. Neighbours differ, so that two seldom take the address at the same moment."""
    return 254 - 16 * (ipaddress.ip_address(ip).packed[-1] % 8)


def service(context: NodeContext) -> Service | None:
    if context.cluster.keeps_kube_vip:
        return None
    address = wanted(context)
    if not address:
        return retired(layout.API_ADDRESS_UNIT, context.state.owned, layout.API_ADDRESS_CONFIG, f"{_FOLDER}/")
    instance = vrrp.instance(address, device(address, context), context.settings, _ANNOUNCEMENT_SECONDS)
    blocks = {"vrrp_instance api": {"version": 3, "priority": _priority(context.node.ip), **instance}}
    agent = agents.program("api_address", _FOLDER)
    unit = unit_file(
        layout.API_ADDRESS_UNIT,
        "The Kubernetes API's floating address",
        {
            "RuntimeDirectory": _NAME,
            "OOMScoreAdjust": "-999",
            "ExecStart": agents.command(context.state.python, agent, address),
            "KillMode": "mixed",
        },
        Wants="network-online.target",
        After="network-online.target",
    )
    config = replace(keepalived.config_file(layout.API_ADDRESS_CONFIG, blocks), needs="restart")
    return Service(layout.API_ADDRESS_UNIT, (unit, config, agent))
