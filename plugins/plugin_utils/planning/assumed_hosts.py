"""Hosts that no check could refuse, so that a plan for them is refused only for its settings."""

import ipaddress
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.runtimes import RUNTIMES
from ...module_utils.shared.state import Address, HostRuntime, HostState
from ..artifacts import host_tools
from ..artifacts.catalog import Artifacts
from ..formats import kinds
from ..model.inventory import Spec
from ..node.runtimes import containerd
from .plan import Inputs

# These stand for what only the host can tell. They are from the CIDRs that are kept for benchmarks.
UNKNOWN_IPS = {4: "198.18.0.0", 6: "2001:2::"}


def plain(ips: list[str], prefix: int | None = None) -> HostState:
    """What is assumed of a host that is not asked."""
    return HostState(
        hostname="",
        machine="x86_64",
        python="/usr/bin/python3",
        has_systemd=True,
        cpus=2,
        memory_mb=2048,
        cgroup_version=2,
        skew=0,
        tools={},
        modules=(),
        swap_steps=(),
        addresses=[Address(ip, (64 if ":" in ip else 24) if prefix is None else prefix, "eth0", 1500) for ip in ips],
        default_routes=(),
        sysctls={},
        nameservers={"/etc/resolv.conf": ["its own"]},
    )


def addresses(spec: Spec, host: str, number: int = 0) -> list[str]:
    """One for each of the cluster's families. `number` tells apart the hosts whose address is not known."""
    settings = spec.settings[host]
    given = [*(settings.node_ip or ()), *spec.addresses_of(host)]
    unknown = {family: str(ipaddress.ip_address(ip) + number) for family, ip in UNKNOWN_IPS.items()}
    families = [cidr.version for cidr in settings.service_cidr]
    return [next((ip for ip in given if kinds.family(ip) == family), unknown[family]) for family in families]


def _own_runtime(name: str, artifacts: Artifacts | None) -> HostRuntime:
    runtime = RUNTIMES[name]
    return {
        "socket": runtime.socket,
        "version": str(artifacts.version) if artifacts and runtime.is_crio else "99.0.0",
        "cni_bin_dirs": [layout.CNI_BIN_DIR],
        "cni_config_dir": layout.CNI_CONFIG_DIR,
        "hosts_dir": containerd.HOSTS_DIR,
        "hosts_files": [],
    }


def _fit(spec: Spec, artifacts: Artifacts | None, host: str, number: int) -> HostState:
    settings = spec.settings[host]
    listed = filter(None, map(kinds.as_ip, spec.listed_ips.get(host, ())))
    ips = list(dict.fromkeys([*addresses(spec, host, number), *(settings.node_ip or ()), *listed]))
    is_arm = artifacts and artifacts.architectures == ["arm64"]
    return replace(
        # On one network with all others, and with any floating address.
        plain(ips, prefix=0),
        hostname=f"hostname-{number}",
        machine="aarch64" if is_arm else "x86_64",
        cpus=1 << 10,
        memory_mb=1 << 24,
        tools={tool: f"/usr/bin/{tool}" for tool in (host_tools.required(settings, artifacts) if artifacts else ())},
        default_routes=[{"family": kinds.family(ip), "device": "eth0", "source": ip} for ip in ips],
        runtimes={settings.runtime: _own_runtime(settings.runtime, artifacts)},
    )


def inputs(given: Inputs) -> Inputs:
    """All hosts are blank, and within the limit. What kubespray's variables would have done depends on the cluster."""
    spec = replace(given.spec, in_play=frozenset(given.spec.roster.all_hosts), ignored=())
    hosts = enumerate(spec.roster.all_hosts, 1)
    states = {host: _fit(spec, given.artifacts, host, number) for number, host in hosts}
    return replace(given, spec=spec, states=states, unreachable={})
