"""What a node needs of its operating system: kernel modules, sysctls, no swap, open ports and a resolver file."""

import ipaddress
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from fnmatch import fnmatchcase
from typing import cast

from ...module_utils.shared import layout, networks, package_names
from ...module_utils.shared.calls import SystemStep
from ...module_utils.shared.state import HostState
from ..artifacts import host_tools
from ..base import changes
from ..base.changes import Change
from ..base.files import NOTICE, File
from ..formats import kinds
from ..settings.table import Settings
from . import data_dirs, ports, volume_dir
from .balancers import api_address, ipvs, vrrp
from .context import NodeContext

# networkd reads its own settings only when it starts.
_VERBS = {layout.NETWORK_MANAGER_UNIT: "reload", layout.NETWORKD_UNIT: "restart"}
CONNTRACK = "net/netfilter/nf_conntrack_"
# The start of the keys that appear with each module.
_OF_MODULES = {"br_netfilter": "net/bridge/", "ip_vs": "net/ipv4/vs/", "nf_conntrack": CONNTRACK}


def _interface_patterns(context: NodeContext) -> list[str]:
    """The links to leave alone. None matches a link by which the host is reached, as a container's own veth may."""
    network = networks.NETWORKS[context.cluster.artifacts.cni]
    own = {context.device, *(route["device"] for route in context.state.default_routes)}
    patterns = [*network.links, *network.shared_links, layout.IPVS_DEVICE]
    return [pattern for pattern in patterns if not any(fnmatchcase(device, pattern) for device in own)]


def reload_verbs(context: NodeContext) -> dict[str, str]:
    """How each running manager is made to read its files. On a node that serves, that waits for its next start."""
    return {unit: verb for unit, verb in _VERBS.items() if context.state.unit(unit).active and not context.state.joined}


def _network_managers_files(context: NodeContext) -> list[File]:
    def file(unit: str, path: str, content: str) -> list[File]:
        status = context.state.unit(unit)
        is_used = (status.active or status.enabled) and context.cluster.artifacts.cni != "none"
        return [File(path, NOTICE + content, needs=unit if unit in reload_verbs(context) else None)] if is_used else []

    patterns = _interface_patterns(context)
    return [
        *file(
            layout.NETWORK_MANAGER_UNIT,
            "/etc/NetworkManager/conf.d/zz-slipway.conf",
            # += keeps the user's own list, in a file that is read earlier.
            f"[keyfile]\nunmanaged-devices+={';'.join(f'interface-name:{link}' for link in patterns)}\n",
        ),
        *file(
            layout.NETWORKD_UNIT,
            "/etc/systemd/network/00-slipway.network",
            f"[Match]\nName={' '.join(patterns)}\n\n[Link]\nUnmanaged=yes\n",
        ),
        *file(
            layout.NETWORKD_UNIT,
            "/etc/systemd/networkd.conf.d/slipway.conf",
            "[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n",
        ),
    ]


def needed_sysctls(context: NodeContext) -> dict[str, str]:
    sysctls = {"net/ipv4/ip_forward": "1", "net/bridge/bridge-nf-call-iptables": "1"}
    if 6 in map(kinds.family, context.node.ips):
        # Forwarding makes the kernel ignore router advertisements, and with them it would lose its default route.
        held = {key: value for key, value in context.state.sysctls.items() if key not in context.settings.sysctls}
        sysctls |= {key: "2" for key, value in held.items() if key.endswith("/accept_ra") and value != "0"}
        sysctls |= {"net/ipv6/conf/all/forwarding": "1", "net/bridge/bridge-nf-call-ip6tables": "1"}
    return sysctls | (ipvs.SYSCTLS if context.settings.api_balancer == "ipvs" else {})


def raised_limits(state: HostState) -> dict[str, str]:
    """The limits of inotify that are too low. A host that is a container has those of its machine."""
    return {
        key: least
        for key, least in layout.INOTIFY_SYSCTLS.items()
        if key not in state.read_only_sysctls and int(state.sysctls.get(key) or least) < int(least)
    }


def sysctls_file(path: str, sysctls: Mapping[str, str]) -> File:
    return File(path, NOTICE + "".join(f"{key} = {value}\n" for key, value in sysctls.items()))


def sysctls_that_will_differ(state: HostState, key: str, value: str) -> bool:
    # Keys appear with their module. The bridge's start at 1, and those of IPVS at 0.
    return (state.sysctls.get(key) or ("0" if key in ipvs.SYSCTLS else "1")) != value


def sysctl_complaints(
    settings: Settings, state: HostState, needs: Mapping[str, str], modules: Iterable[str]
) -> Iterable[str]:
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


@dataclass(frozen=True)
class System:
    firewall: str | None
    # The openings that are still closed.
    openings: tuple[str, ...]
    # Programs from the distribution's packages.
    tools: tuple[str, ...]
    modules: tuple[str, ...] = ()
    sysctls: dict[str, str] = field(default_factory=dict)
    files: tuple[File, ...] = ()
    disable_swap: bool = False
    # The systemctl verb for each unit that must read its files anew.
    network_managers: dict[str, str] = field(default_factory=dict)
    # The folders that are not yet set up.
    data_dirs: dict[str, str] = field(default_factory=dict)
    # A directory that is to get the SELinux label of containers' files.
    unlabelled_dir: str = ""


def kernel_modules(settings: Settings) -> tuple[str, ...]:
    modules = ["overlay", "br_netfilter"]
    modules += ["ip_vs"] if "ipvs" in (settings.api_balancer, settings.kube_proxy_mode) else []
    modules += ["nf_conntrack"] if any(key.startswith(CONNTRACK) for key in settings.sysctls) else []
    return tuple(modules)


def with_own_sysctls(system: System, settings: Settings, state: HostState) -> System:
    """Add the user's sysctls on a host that is no node."""
    if not (settings.sysctls or layout.SYSCTL_CONFIG in state.owned):
        return system
    return replace(system, sysctls=settings.sysctls, files=(sysctls_file(layout.SYSCTL_CONFIG, settings.sysctls),))


def wanted(context: NodeContext) -> System:
    settings = context.settings
    state = context.state
    closed = closed_openings(context) if settings.firewall == "open" else ()
    tools = host_tools.to_install(settings, state, context.cluster.artifacts, is_node=context.node.is_node)
    if not context.node.is_node:
        system = System(state.firewall, closed, tuple(tools), data_dirs=data_dirs.new(context))
        return with_own_sysctls(system, settings, state)
    tools += ["keepalived"] if settings.api_balancer == "ipvs" or api_address.wanted(context) else []
    tools += ["age"] if context.node.master and settings.backup_schedule and settings.backup_recipients else []
    of_kubelet = layout.KUBELET_SYSCTLS if context.documents.kubelet.get("protectKernelDefaults") else {}
    own = needed_sysctls(context) | of_kubelet | settings.sysctls
    return System(
        state.firewall,
        closed,
        tuple(tools),
        kernel_modules(settings),
        raised_limits(state) | own,
        tuple(_files(context, own)),
        settings.swap == "disable",
        reload_verbs(context),
        data_dirs.new(context),
        volume_dir.to_label(context),
    )


def _files(context: NodeContext, own_sysctls: dict[str, str]) -> Iterator[File]:
    # Whenever SUSE's wicked reapplies the network, it takes forwarding from the files under this name.
    of_wicked = {"net/ipv4/conf/all/forwarding": "1"} if context.state.unit("wicked.service").enabled else {}
    yield File(layout.MODULES_CONFIG, NOTICE + "".join(f"{name}\n" for name in kernel_modules(context.settings)))
    yield sysctls_file(layout.SYSCTL_CONFIG, own_sysctls | of_wicked)
    yield sysctls_file(layout.INOTIFY_CONFIG, layout.INOTIFY_SYSCTLS)
    if context.settings.graceful_shutdown:
        # It hides Ubuntu's file of that name, which would overrule the delay that the kubelet asks of logind.
        yield File(f"{layout.LOGIND_DROP_INS}/unattended-upgrades-logind-maxdelay.conf", NOTICE)
    yield from _network_managers_files(context)


def complaints(context: NodeContext) -> Iterable[str]:
    if not context.node.is_node:
        return sysctl_complaints(context.settings, context.state, {}, ())
    # The kubelet sets its own at each start.
    needs = layout.KUBELET_SYSCTLS | needed_sysctls(context)
    return sysctl_complaints(context.settings, context.state, needs, kernel_modules(context.settings))


def package_proxy(settings: Settings) -> dict[str, str]:
    proxies = {"http_proxy": settings.http_proxy, "https_proxy": settings.https_proxy or settings.http_proxy}
    proxies["no_proxy"] = ",".join(settings.no_proxy)
    return {name: value for name, value in proxies.items() if value}


def step(system: System, settings: Settings) -> SystemStep:
    return cast("SystemStep", {"kind": "system", **asdict(system), "proxy": package_proxy(settings)})


def closed(state: HostState, device: str, inbound: Iterable[str], others: Iterable[str] = ()) -> tuple[str, ...]:
    if state.firewall is None:
        return ()
    zone = f" in {state.zones.get(device, state.zones[''])}" if state.firewall == "firewalld" else ""
    return tuple(opening for opening in (*others, *(port + zone for port in inbound)) if opening not in state.openings)


def closed_openings(context: NodeContext) -> tuple[str, ...]:
    """What ufw or firewalld must still open. Which sources may use it is for Slipway's own table to say."""
    cidrs = context.settings.pod_cidr if context.node.is_node else ()
    pods = [f"{side} {cidr}" for cidr in cidrs for side in ("to", "from")]
    shut = closed(context.state, context.device, [*ports.public(context), *ports.needed_by_cluster(context)], pods)
    if address := api_address.wanted(context):
        of_zone, everywhere = vrrp.openings(address, context.state)
        shut += closed(context.state, api_address.device(address, context), [*of_zone, ports.API], everywhere)
    return tuple(dict.fromkeys(shut))


def differences(system: System, state: HostState) -> list[Change]:
    lacking = [tool for tool in system.tools if tool not in state.tools]
    unread = {file.needs for file in changes.stale(system.files, state)}
    planned = [
        *(Change("mount", f"{folder} on {usual}") for usual, folder in system.data_dirs.items()),
        *(Change("install package", name) for name in package_names.packages_for(lacking, state.package_manager)),
        *changes.writes(system.files, state),
        *(
            Change(verb, unit)
            for unit, verb in system.network_managers.items()
            if unit in unread or state.unit(unit).owed
        ),
        *(Change("load", name) for name in system.modules if name not in state.modules),
        *(Change("set", key) for key, value in system.sysctls.items() if sysctls_that_will_differ(state, key, value)),
        *(Change(verb, subject) for verb, subject in state.swap_steps if system.disable_swap),
        *(Change("open", opening) for opening in system.openings),
        *([Change("label", system.unlabelled_dir)] if system.unlabelled_dir else []),
    ]
    return list(dict.fromkeys(planned))


def resolver_file(settings: Settings, state: HostState) -> str | None:
    """The first file whose servers a pod can reach. A loopback stub would send CoreDNS round in a circle."""
    if settings.resolv_conf:
        return settings.resolv_conf

    def is_loopback(server: str) -> bool:
        return bool(kinds.as_ip(server)) and ipaddress.ip_address(server).is_loopback

    usable = [path for path, servers in state.nameservers.items() if servers and not any(map(is_loopback, servers))]
    forwards = not settings.corefile or "resolv.conf" in settings.corefile
    return next(iter(usable), None if forwards else "/etc/resolv.conf")
