"""A host's kernel parameters: those that a node needs, higher limits of inotify, and the user's own."""

from collections.abc import Iterable, Mapping

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ..base.files import NOTICE, File
from ..formats import kinds
from ..settings.table import Settings
from .balancers import ipvs
from .context import NodeContext

CONNTRACK = "net/netfilter/nf_conntrack_"
# The start of the keys that appear with each module.
_OF_MODULES = {"br_netfilter": "net/bridge/", "ip_vs": "net/ipv4/vs/", "nf_conntrack": CONNTRACK}


def needed(context: NodeContext) -> dict[str, str]:
    sysctls = {"net/ipv4/ip_forward": "1", "net/bridge/bridge-nf-call-iptables": "1"}
    if 6 in map(kinds.family, context.node.ips):
        # Forwarding makes the kernel ignore router advertisements, and with them it would lose its default route.
        held = {key: value for key, value in context.state.sysctls.items() if key not in context.settings.sysctls}
        sysctls |= {key: "2" for key, value in held.items() if key.endswith("/accept_ra") and value != "0"}
        sysctls |= {"net/ipv6/conf/all/forwarding": "1", "net/bridge/bridge-nf-call-ip6tables": "1"}
    return sysctls | (ipvs.SYSCTLS if context.settings.api_balancer == "ipvs" else {})


def raised_limits(state: HostState) -> dict[str, str]:
    """A higher one stays. A host that is a container has those of its machine."""
    return {
        key: least
        for key, least in layout.INOTIFY_SYSCTLS.items()
        if key not in state.read_only_sysctls and int(state.sysctls.get(key) or least) < int(least)
    }


def file(path: str, sysctls: Mapping[str, str]) -> File:
    return File(path, NOTICE + "".join(f"{key} = {value}\n" for key, value in sysctls.items()))


def will_differ(state: HostState, key: str, value: str) -> bool:
    # Keys appear with their module. The bridge's start at 1, and those of IPVS at 0.
    return (state.sysctls.get(key) or ("0" if key in ipvs.SYSCTLS else "1")) != value


def complaints(settings: Settings, state: HostState, needs: Mapping[str, str], modules: Iterable[str]) -> Iterable[str]:
    """`needs` are the values that the host must have, and `modules` those that it gets."""
    coming = tuple(start for module, start in _OF_MODULES.items() if module in modules and module not in state.modules)
    for key, value in settings.sysctls.items():
        name = key.translate(str.maketrans("./", "/."))
        if needs.get(key, value) != value:
            yield f"slipway_sysctls gives {name} the value {value}, and a node needs {needs[key]}. Remove it."
        elif state.sysctls.get(key, value) is None and not key.startswith(coming):
            yield f"slipway_sysctls has {name}, which its kernel lacks. Correct the name, or load its module first."
        elif key in state.read_only_sysctls and state.sysctls[key] != value:
            yield f"slipway_sysctls has {name}, which is read-only on it. Set that on the machine that runs it."
