"""What a node needs of its operating system: kernel modules, sysctls, no swap, open ports and a resolver file."""

import ipaddress
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import cast

from ...module_utils.shared import layout, package_names
from ...module_utils.shared.calls import SystemStep
from ...module_utils.shared.state import HostState
from ..addons import built_in
from ..artifacts import host_tools
from ..base import changes
from ..base.changes import Change
from ..base.files import NOTICE, File
from ..cni import upstream_cni
from ..formats import kinds
from ..settings import etcd_place
from ..settings.table import Settings
from . import data_dirs, network_managers
from .balancers import ipvs
from .context import NodeContext

_MODULES = ("overlay", "br_netfilter")
_NODE_PORTS = ("10250/tcp", "10256/tcp", "30000-32767/tcp", "30000-32767/udp")
_ETCD_PORTS = "2379-2380/tcp"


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
    return (*_MODULES, *(["ip_vs"] if "ipvs" in (settings.api_balancer, settings.kube_proxy_mode) else []))


def wanted(context: NodeContext) -> System:
    if not context.node.is_node:
        closed = closed_openings(context) if context.settings.firewall == "open" else ()
        return System(context.state.firewall, closed, (), data_dirs=data_dirs.new(context))
    settings, sysctls, modules = context.settings, _sysctls(context), kernel_modules(context.settings)
    # Whenever SUSE's wicked reapplies the network, it takes forwarding from the files under this name.
    stored = sysctls | ({"net/ipv4/conf/all/forwarding": "1"} if context.state.unit("wicked.service").enabled else {})
    files = (
        File(layout.MODULES_CONFIG, NOTICE + "".join(f"{name}\n" for name in modules)),
        File(layout.SYSCTL_CONFIG, NOTICE + "".join(f"{key} = {value}\n" for key, value in stored.items())),
        *network_managers.files(context),
    )
    closed = closed_openings(context) if settings.firewall == "open" else ()
    tools = host_tools.to_install(settings, context.state, context.cluster.artifacts)
    tools += ["keepalived"] if settings.api_balancer == "ipvs" else []
    tools += ["age"] if context.node.master and settings.backup_schedule and settings.backup_recipients else []
    swap, managers = settings.swap == "disable", network_managers.reload_verbs(context)
    return System(
        context.state.firewall, closed, tuple(tools), modules, sysctls, files, swap, managers, data_dirs.new(context)
    )


def package_proxy(settings: Settings) -> dict[str, str]:
    proxies = {"http_proxy": settings.http_proxy, "https_proxy": settings.https_proxy or settings.http_proxy}
    proxies["no_proxy"] = ",".join(settings.no_proxy)
    return {name: value for name, value in proxies.items() if value}


def step(system: System, settings: Settings) -> SystemStep:
    return cast("SystemStep", {"kind": "system", **asdict(system), "proxy": package_proxy(settings)})


def _sysctls(context: NodeContext) -> dict[str, str]:
    sysctls = {"net/ipv4/ip_forward": "1", "net/bridge/bridge-nf-call-iptables": "1"}
    if 6 in map(kinds.family, context.node.ips):
        # Forwarding makes the kernel ignore router advertisements, and with them it would lose its default route.
        sysctls |= {
            key: "2" for key, value in context.state.sysctls.items() if key.endswith("/accept_ra") and value != "0"
        }
        sysctls |= {"net/ipv6/conf/all/forwarding": "1", "net/bridge/bridge-nf-call-ip6tables": "1"}
    if context.documents.kubelet.get("protectKernelDefaults"):
        sysctls |= layout.KUBELET_SYSCTLS
    return sysctls | (ipvs.SYSCTLS if context.settings.api_balancer == "ipvs" else {})


def closed(state: HostState, device: str, ports: Iterable[str], others: Iterable[str] = ()) -> tuple[str, ...]:
    if state.firewall is None:
        return ()
    zone = f" in {state.zones.get(device, state.zones[''])}" if state.firewall == "firewalld" else ""
    return tuple(opening for opening in (*others, *(port + zone for port in ports)) if opening not in state.openings)


def closed_openings(context: NodeContext) -> tuple[str, ...]:
    node = context.node
    if not node.is_node:
        return closed(context.state, context.device, [_ETCD_PORTS, *_metrics_ports(context, "etcd")])
    has_etcd = node.has_member or (node.master and etcd_place.is_stacked(context.settings))
    ports = (*["6443/tcp"] * node.master, *[_ETCD_PORTS] * has_etcd, *_NODE_PORTS, *_extra_ports(context))
    control = ["kube-controller-manager", "kube-scheduler"] * node.master
    ports += _metrics_ports(context, "kube-proxy", *["etcd"] * has_etcd, *control)
    pods = [f"{side} {cidr}" for cidr in context.settings.pod_cidr for side in ("to", "from")]
    return closed(context.state, context.device, ports, pods)


def _metrics_ports(context: NodeContext, *components: str) -> tuple[str, ...]:
    return tuple(f"{layout.METRICS_PORTS[name]}/tcp" for name in components if context.settings.expose_metrics)


def _extra_ports(context: NodeContext) -> list[str]:
    cni = context.cluster.artifacts.cni
    registry = [f"{layout.REGISTRY_PORT}/tcp"] if context.settings.embedded_registry and context.node.master else []
    speakers = built_in.METALLB_PORTS if context.cluster.artifacts.has_built_in("metallb") else ()
    return [*registry, *speakers, *upstream_cni.openings(cni, context.settings)]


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
        *(Change("set", key) for key, value in system.sysctls.items() if _will_differ(state, key, value)),
        *(Change(verb, subject) for verb, subject in state.swap_steps if system.disable_swap),
        *(Change("open", opening) for opening in system.openings),
    ]
    return list(dict.fromkeys(planned))


def _will_differ(state: HostState, key: str, value: str) -> bool:
    # Keys appear with their module. The bridge's start at 1, and those of IPVS at 0.
    return (state.sysctls.get(key) or ("0" if key in ipvs.SYSCTLS else "1")) != value


def resolver_file(settings: Settings, state: HostState) -> str | None:
    """The first file whose servers a pod can reach. A loopback stub would send CoreDNS round in a circle."""
    if settings.resolv_conf:
        return settings.resolv_conf

    def is_loopback(server: str) -> bool:
        return bool(kinds.as_ip(server)) and ipaddress.ip_address(server).is_loopback

    usable = [path for path, servers in state.nameservers.items() if servers and not any(map(is_loopback, servers))]
    forwards = not settings.corefile or "resolv.conf" in settings.corefile
    return next(iter(usable), None if forwards else "/etc/resolv.conf")
