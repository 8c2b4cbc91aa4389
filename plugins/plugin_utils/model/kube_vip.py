"""What kube-vip's static pod does on a master, and whether Slipway's floating address can do the same."""

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState, KubeVip
from ..formats import kinds

# What Go takes for true.
_TRUE = ("1", "t", "T", "true", "TRUE", "True")


def address(state: HostState) -> str | None:
    variables = state.kube_vip["variables"] if state.kube_vip else {}
    return kinds.as_ip(variables.get("address") or variables.get("vip_address", ""))


def other_work(kube_vip: KubeVip) -> str:
    """Why it does more than float the API's address by ARP, or something else. Empty if it does just that."""
    variables = kube_vip["variables"]
    turned_on = {name for name, value in variables.items() if value in _TRUE}
    if "svc_enable" in turned_on:
        return "it also gives Services their addresses (svc_enable)"
    if "lb_enable" in turned_on:
        return "it also balances the API's connections (lb_enable)"
    if "bgp_enable" in turned_on or not {"cp_enable", "vip_arp"} <= turned_on:
        return "it does not announce the control plane's address by ARP alone (cp_enable and vip_arp)"
    if variables.get("port", str(layout.API_PORT)) != str(layout.API_PORT):
        return f"its port is {variables['port']}"
    return ""
