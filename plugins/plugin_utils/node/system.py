"""What a node needs of its operating system: kernel modules, sysctls, no swap, open ports and a resolver file."""

import ipaddress
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from typing import cast

from ...module_utils.shared import layout, package_names
from ...module_utils.shared.calls import SystemStep
from ...module_utils.shared.state import HostState
from ..artifacts import host_tools
from ..base import changes
from ..base.changes import Change
from ..base.files import NOTICE, File
from ..formats import kinds
from ..settings.table import Settings
from . import data_dirs, network_managers, ports, sysctls
from .context import NodeContext


@dataclass(frozen=True)
class System:
    firewall: str | None
    # Only those that are still closed.
    openings: tuple[str, ...]
    # From the distribution's packages.
    tools: tuple[str, ...]
    modules: tuple[str, ...] = ()
    sysctls: dict[str, str] = field(default_factory=dict)
    files: tuple[File, ...] = ()
    disable_swap: bool = False
    # The systemctl verb for each unit that must read its files anew.
    network_managers: dict[str, str] = field(default_factory=dict)
    # Only those that are not yet set up.
    data_dirs: dict[str, str] = field(default_factory=dict)


def kernel_modules(settings: Settings) -> tuple[str, ...]:
    modules = ["overlay", "br_netfilter"]
    modules += ["ip_vs"] if "ipvs" in (settings.api_balancer, settings.kube_proxy_mode) else []
    modules += ["nf_conntrack"] if any(key.startswith(sysctls.CONNTRACK) for key in settings.sysctls) else []
    return tuple(modules)


def with_own_sysctls(system: System, settings: Settings, state: HostState) -> System:
    """For a host that is no node."""
    if not (settings.sysctls or layout.SYSCTL_CONFIG in state.owned):
        return system
    return replace(system, sysctls=settings.sysctls, files=(sysctls.file(layout.SYSCTL_CONFIG, settings.sysctls),))


def wanted(context: NodeContext) -> System:
    settings, state = context.settings, context.state
    closed = closed_openings(context) if settings.firewall == "open" else ()
    tools = host_tools.to_install(settings, state, context.cluster.artifacts, is_node=context.node.is_node)
    if not context.node.is_node:
        system = System(state.firewall, closed, tuple(tools), data_dirs=data_dirs.new(context))
        return with_own_sysctls(system, settings, state)
    tools += ["keepalived"] if settings.api_balancer == "ipvs" else []
    tools += ["age"] if context.node.master and settings.backup_schedule and settings.backup_recipients else []
    of_kubelet = layout.KUBELET_SYSCTLS if context.documents.kubelet.get("protectKernelDefaults") else {}
    own = sysctls.needed(context) | of_kubelet | settings.sysctls
    return System(
        state.firewall,
        closed,
        tuple(tools),
        kernel_modules(settings),
        sysctls.raised_limits(state) | own,
        tuple(_files(context, own)),
        settings.swap == "disable",
        network_managers.reload_verbs(context),
        data_dirs.new(context),
    )


def _files(context: NodeContext, own_sysctls: dict[str, str]) -> Iterator[File]:
    # Whenever SUSE's wicked reapplies the network, it takes forwarding from the files under this name.
    of_wicked = {"net/ipv4/conf/all/forwarding": "1"} if context.state.unit("wicked.service").enabled else {}
    yield File(layout.MODULES_CONFIG, NOTICE + "".join(f"{name}\n" for name in kernel_modules(context.settings)))
    yield sysctls.file(layout.SYSCTL_CONFIG, own_sysctls | of_wicked)
    yield sysctls.file(layout.INOTIFY_CONFIG, layout.INOTIFY_SYSCTLS)
    if context.settings.graceful_shutdown:
        # It hides Ubuntu's file of that name, which would overrule the delay that the kubelet asks of logind.
        yield File(f"{layout.LOGIND_DROP_INS}/unattended-upgrades-logind-maxdelay.conf", NOTICE)
    yield from network_managers.files(context)


def complaints(context: NodeContext) -> Iterable[str]:
    if not context.node.is_node:
        return sysctls.complaints(context.settings, context.state, {}, ())
    # The kubelet sets its own at each start.
    needs = layout.KUBELET_SYSCTLS | sysctls.needed(context)
    return sysctls.complaints(context.settings, context.state, needs, kernel_modules(context.settings))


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
    """In ufw or firewalld. Which sources may use them is for Slipway's own table to say."""
    cidrs = context.settings.pod_cidr if context.node.is_node else ()
    pods = [f"{side} {cidr}" for cidr in cidrs for side in ("to", "from")]
    return closed(context.state, context.device, [*ports.public(context), *ports.needed_by_cluster(context)], pods)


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
        *(Change("set", key) for key, value in system.sysctls.items() if sysctls.will_differ(state, key, value)),
        *(Change(verb, subject) for verb, subject in state.swap_steps if system.disable_swap),
        *(Change("open", opening) for opening in system.openings),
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
