"""The one address at which nodes reach the API, for each kind of balancer."""

from collections.abc import Mapping

from ...module_utils.shared import layout
from ..formats.kinds import Endpoint
from .table import Settings

# Not sealos's 10.103.97.2, which lies inside the default range of Services.
_VIRTUAL = {4: "169.254.97.2", 6: "fd00:103:97::2"}


def virtual_address(settings: Settings) -> str:
    return settings.ipvs_address or _VIRTUAL[settings.service_cidr[0].version]


def of(settings: Settings) -> Endpoint:
    if settings.api_balancer == "ipvs":
        return Endpoint(settings.ipvs_name or virtual_address(settings), layout.API_PORT)
    if settings.api_balancer == "external" and settings.api_endpoint:
        return settings.api_endpoint
    return Endpoint("127.0.0.1", layout.BALANCER_PORT)


def of_record(fixed: Mapping[str, str]) -> str:
    if fixed.get("api_balancer") == "ipvs":
        return layout.host_port(fixed["ipvs_address" if fixed["ipvs_name"] == "none" else "ipvs_name"], layout.API_PORT)
    return fixed["api_endpoint"] if fixed.get("api_balancer") == "external" else layout.BALANCER_ENDPOINT


def floating_on_masters(settings: Settings) -> str | None:
    return None if settings.api_balancer == "external" else settings.floating_address


def lasting(settings: Settings) -> Endpoint | None:
    """The endpoint for clients outside the cluster that outlives any master, if there is one."""
    if settings.api_balancer == "external":
        return of(settings)
    return Endpoint(settings.floating_address, layout.API_PORT) if settings.floating_address else None


def of_each_master(settings: Settings, masters: Mapping[str, str]) -> dict[str, str]:
    """The URLs between which clients must choose themselves. `masters` has their addresses by name."""
    if lasting(settings) or len(masters) < 2:
        return {}
    return {name: for_clients(settings, ip) for name, ip in sorted(masters.items())}


def for_clients(settings: Settings, master_ip: str) -> str:
    """The URL at which clients outside the cluster reach the API."""
    return f"https://{lasting(settings) or Endpoint(master_ip, layout.API_PORT)}"
