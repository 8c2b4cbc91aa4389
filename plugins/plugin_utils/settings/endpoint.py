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


def for_clients(settings: Settings, master_ip: str) -> str:
    """The URL at which clients outside the cluster reach the API."""
    return f"https://{of(settings) if settings.api_balancer == 'external' else Endpoint(master_ip, layout.API_PORT)}"
