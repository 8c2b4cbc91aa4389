"""What was observed on a host, and in the cluster behind it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ..module_utils import layout

ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


@dataclass(frozen=True)
class Address:
    ip: str
    prefix: int
    device: str
    mtu: int
    temporary: bool = False


@dataclass(frozen=True)
class Unit:
    exists: bool = False
    active: bool = False
    enabled: bool = False
    # A restart or reload that an interrupted run still owes.
    owed: str | None = None


@dataclass(frozen=True)
class Record:
    """What a host noted when it began to found or join."""

    name: str
    ips: list[str]
    master: bool
    founder: bool
    joined: bool
    # The settings that cannot change afterwards, as text.
    fixed: Mapping[str, str]


@dataclass(frozen=True)
class LiveNode:
    ips: list[str]
    ready: bool
    marks: dict[str, Any]
    version: str = ""
    # Cordoned by Slipway.
    drained: bool = False

    @property
    def master(self) -> bool:
        return layout.CONTROL_PLANE_ROLE in self.marks["metadata"]["labels"]


@dataclass(frozen=True)
class LiveCluster:
    nodes: Mapping[str, LiveNode]
    members: list[dict[str, Any]]
    stored: Mapping[str, str]
    dns: Mapping[str, Any]
    # The rest only for the operations that need it. The version and the APIs are those of this master's API server.
    version: str = ""
    budgets: Sequence[Mapping[str, Any]] = ()
    doomed_apis: Mapping[str, str] = field(default_factory=dict)
    network_troubles: Sequence[str] = ()


@dataclass(frozen=True)
class HostState:
    hostname: str
    machine: str
    python: str
    has_systemd: bool
    cpus: int
    memory_mb: int
    cgroup_version: int
    # Seconds that the host's clock is ahead of the controller's.
    skew: float
    tools: Mapping[str, str]
    modules: Sequence[str]
    swap_steps: Sequence[Sequence[str]]

    addresses: Sequence[Address]
    default_routes: Sequence[Mapping[str, Any]]
    sysctls: Mapping[str, str | None]
    nameservers: Mapping[str, Sequence[str]]
    # As `uname -r` prints it.
    kernel: str = ""
    # Modules of which this kernel has no file.
    absent_modules: Sequence[str] = ()
    package_manager: str = "apt-get"
    can_install: bool = True
    # The SELinux booleans that a balancer needs and that are off, while SELinux enforces.
    selinux_off: Sequence[str] = ()
    firewall: str | None = None
    openings: Sequence[str] = ()
    zones: Mapping[str, str] = field(default_factory=dict)
    unsaved_rules: bool = False
    listeners: Mapping[str, str] = field(default_factory=dict)

    owned: Sequence[str] = ()
    files: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    programs: Mapping[str, str] = field(default_factory=dict)
    kubeadm_images: Sequence[str] = ()
    # By the value of `slipway_runtime`: the host's own runtimes, and the pinned images of each that answers.
    runtimes: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    images: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    registry_images: Mapping[str, Sequence[str]] = field(default_factory=dict)
    registry_password: str | None = field(default=None, repr=False)
    containerd_data: bool = False
    containerd_drop_ins: bool = False
    cni_configs: Sequence[str] = ()
    roots: Sequence[str] = ()
    units: Mapping[str, Unit] = field(default_factory=dict)

    record: Record | None = None
    resetting: bool = False
    # The version of an upgrade that has begun here and not ended.
    upgrading: str = ""
    restoring: bool = False
    last_backup: float = 0
    # Files that show a Kubernetes node, whoever made it.
    traces: Sequence[str] = ()
    credentials: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    authorities: Mapping[str, str] = field(default_factory=dict)
    components: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    # Only on a master whose own API server is ready.
    cluster: LiveCluster | None = None
    api_trouble: str = ""
    # Only for the operations that need them: its own etcd member, and its other pods that are down.
    etcd: Mapping[str, Any] = field(default_factory=dict)
    ailments: Mapping[str, str] = field(default_factory=dict)

    @property
    def arch(self) -> str | None:
        return ARCHITECTURES.get(self.machine)

    @property
    def joined(self) -> bool:
        return bool(self.record and self.record.joined)

    @property
    def ca(self) -> str:
        return str(self.credentials.get("pki/ca", {}).get("certificate", ""))

    def address(self, ip: str) -> Address | None:
        return next((each for each in self.addresses if each.ip == ip), None)

    def images_of_kubeadm(self, version: str) -> Sequence[str]:
        return self.kubeadm_images if self.programs.get("kubeadm") == version else ()

    def unit(self, name: str) -> Unit:
        return self.units.get(name, Unit())


def from_observation(observed: Mapping[str, Any], asked_at: float, answered_at: float) -> HostState:
    """The host read its clock between the two times, so only what lies outside them counts as skew."""
    data = dict(observed)
    clock = data.pop("time")
    data["skew"] = clock - min(max(clock, asked_at), answered_at)
    data["addresses"] = [Address(**each) for each in data["addresses"]]
    data["units"] = {name: Unit(**each) for name, each in data["units"].items()}
    data["record"] = data["record"] and Record(**data["record"])
    if live := data.get("cluster"):
        data["cluster"] = LiveCluster(
            **{**live, "nodes": {name: LiveNode(**each) for name, each in live["nodes"].items()}}
        )
    return HostState(**data)
