"""What a host observes of itself, and of the cluster behind it. It crosses to the controller as JSON."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal, TypedDict

from . import convergence, k8s, layout
from .etcd_members import REMOVED, Member

ARCHITECTURES = {"x86_64": "amd64", "amd64": "amd64", "aarch64": "arm64", "arm64": "arm64"}


class Detail(str, Enum):
    """What is read of a master only for the operations that ask for it."""

    ETCD = "etcd"
    VERSION_AND_NETWORK = "version and network"
    BUDGETS_AND_APIS = "budgets and APIs"
    STATIC_PODS = "static pods"
    KUBELETS = "kubelets"
    FRAGILE_PODS = "fragile pods"
    BACKUP_SCHEDULE = "backup schedule"


class Route(TypedDict):
    family: int
    device: str
    source: str | None


class _TomlState(TypedDict, total=False):
    # For containerd's configuration, where that holds a login: a fingerprint of what it says.
    meaning: str


class FileState(_TomlState):
    sha256: str
    mode: int
    # None for a secret.
    content: str | None


class Credential(TypedDict, total=False):
    """A certificate or a kubeconfig, without its key."""

    certificate: str
    has_key: bool
    server: str
    ca: str
    rotates: bool


class Component(TypedDict):
    inputs: str
    # By path: the text that an edited file has, and the one that it had.
    edits: dict[str, list[str | None]]


# What SELinux makes of local-path's directory. One that is "shared" lacks the label, and holds other files too.
VolumeDir = Literal["usable", "unlabelled", "shared"]


class HostRuntime(TypedDict, total=False):
    """A running containerd or CRI-O. One that cannot serve has only a `trouble`."""

    trouble: str
    socket: str
    version: str
    cgroup_driver: str
    sandbox_image: str
    snapshotter: str
    cni_bin_dirs: list[str]
    cni_config_dir: str
    hosts_dir: str
    hosts_files: list[str]
    uses_selinux: bool


class EtcdStatus(TypedDict, total=False):
    """The host's own member, or for a master with none the first that answers. Without an answer, a `trouble`."""

    trouble: str
    version: str
    size: int
    size_in_use: int
    # 0 where there is none.
    quota: int
    leads: bool
    has_leader: bool
    alarms: list[str]
    members: list[Member]
    last_backup: float
    # Of someone else's etcd: what is wrong with each endpoint that is not healthy.
    endpoints: dict[str, str]


class DnsState(TypedDict):
    image: str | None
    installed: bool
    corefile: str | None
    nodes: list[str | None]
    ready: int
    is_scaled_to_zero: bool
    # Its pods have no rule that keeps them apart, so one that is deleted may come back where it was.
    is_unconstrained: bool


class Adopted(TypedDict):
    """What stays as it was found on an adopted host, until there is a reason to restart it."""

    # Where its clients reached the API, if that was one master or a proxy on each node.
    endpoint: str
    # The units that are still those of the earlier installer.
    units: list[str]
    # The kubelet's drop-ins that give it another command.
    drop_ins: list[str]
    # What its etcd service would have been made from, and where that reads each of Slipway's certificates and keys.
    member_inputs: str
    member_files: dict[str, str]
    # For each certificate, a fingerprint of it and of what the settings then asked for.
    certificates: dict[str, str]


class Changing(TypedDict, total=False):
    """What `site` has begun to change on a live cluster, and not yet ended."""

    # Those that the node leaves.
    endpoints: list[str]
    encryption: bool


class Moving(TypedDict):
    """A host's move to a new address, which `site` has begun and not yet ended."""

    # The addresses at which its etcd member may still be listed.
    leaving: list[str]
    # etcd had no quorum, so the whole control plane moves at once.
    is_together: bool


class KubeVip(TypedDict):
    """A master's static pod of kube-vip."""

    manifest: str
    pod: str
    variables: dict[str, str]


class Progress(TypedDict):
    """How far a rotation has come. It is the same on all masters, unless a run was interrupted while it noted this."""

    serial: int
    stage: str
    done: bool
    # When all that pods mount had the new CA, and when all API servers signed tokens with the new key.
    trusted: float
    signed: float


class Rotation(TypedDict):
    """A rotation's record, without the keys."""

    kinds: list[str]
    progress: Progress
    # By stage, those of the shared files.
    digests: dict[str, dict[str, str]]
    new_ca: str
    is_recovery: bool
    # Whether a client that trusts only the old CA can verify what the new one signs.
    is_bridged: bool


class AddonState(TypedDict):
    # For a chart, the namespace of its release.
    release: str
    # The API paths of objects that have left it, and are still there.
    leaving: list[str]
    # Those of them whose deletion loses data.
    guarded: list[str]


class KubeletRequest(TypedDict):
    """A pending CertificateSigningRequest for a serving certificate."""

    name: str
    user: str
    pem: str


class Upkeep(TypedDict):
    """What `maintain` finds on a host before it begins."""

    updates: list[str]
    trouble: str
    must_reboot: bool
    boot_id: str
    # By the host's clock, as Kubernetes writes it.
    time: str


class Budget(TypedDict):
    name: str
    nodes: list[str]
    expectedPods: int
    desiredHealthy: int
    currentHealthy: int


class BackupFile(TypedDict):
    # A master's inventory name is not known on the host, and is left out. A controller has its hostname here.
    controller: str
    path: str
    time: int
    size: int


class FragilePods(TypedDict):
    """The pods of a node that lose something in a drain."""

    without_controller: list[str]
    with_empty_dir: list[str]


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
    """What a host recorded when it began to initialise or join the cluster."""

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
    # The parts of the Node that `node_marks` reads.
    marks: k8s.Object
    version: str = ""
    # Cordoned by Slipway.
    drained: bool = False
    # Such as DiskPressure, each with its message; and why it is not Ready.
    conditions: Mapping[str, str] = field(default_factory=dict)
    trouble: str = ""

    @property
    def master(self) -> bool:
        return layout.CONTROL_PLANE_ROLE in self.marks["metadata"]["labels"]


@dataclass(frozen=True)
class LiveCluster:
    nodes: Mapping[str, LiveNode]
    members: list[Member]
    stored: Mapping[str, str]
    dns: DnsState
    # By stored part: the API paths of its objects that were edited or deleted.
    edited: Mapping[str, Sequence[str]] = field(default_factory=dict)
    addons: Mapping[str, AddonState] = field(default_factory=dict)
    kubelet_requests: Sequence[KubeletRequest] = ()
    proxy_mode: str = ""
    # The rest only with their `Detail`. The version and the APIs are those of this master's API server.
    version: str = ""
    is_emulating: bool = False
    budgets: Sequence[Budget] = ()
    removed_apis: Mapping[str, str] = field(default_factory=dict)
    network_errors: Sequence[str] = ()
    fragile_pods: Mapping[str, FragilePods] = field(default_factory=dict)
    unreached_kubelets: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _System:
    """The machine and its operating system."""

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
    sysctls: Mapping[str, str | None]
    read_only_sysctls: Sequence[str] = ()
    # As `uname -r` prints it.
    kernel: str = ""
    # Modules of which this kernel has no file.
    absent_modules: Sequence[str] = ()
    package_manager: str = "apt-get"
    can_install: bool = True
    # The SELinux booleans that a balancer needs and that are off, while SELinux enforces.
    selinux_off: Sequence[str] = ()
    volume_dir: VolumeDir = "usable"

    @property
    def arch(self) -> str | None:
        return ARCHITECTURES.get(self.machine)


@dataclass(frozen=True)
class _Network:
    """The host's addresses, resolvers, ports and firewall."""

    addresses: Sequence[Address] = ()
    default_routes: Sequence[Route] = ()
    nameservers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    firewall: str | None = None
    openings: Sequence[str] = ()
    zones: Mapping[str, str] = field(default_factory=dict)
    unsaved_rules: bool = False
    listeners: Mapping[str, str] = field(default_factory=dict)
    # Until it has Slipway's firewall: by port, the addresses that are connected to it.
    clients: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Those that were the node's before a move, and that the host still has.
    former_ips: Sequence[str] = ()
    kube_vip: KubeVip | None = None

    def address(self, ip: str) -> Address | None:
        return next((address for address in self.addresses if address.ip == ip), None)


@dataclass(frozen=True)
class _Software:
    """What is installed, and what of that is Slipway's."""

    owned: Sequence[str] = ()
    files: Mapping[str, FileState] = field(default_factory=dict)
    binaries: Mapping[str, str] = field(default_factory=dict)
    kubeadm_images: Sequence[str] = ()
    units: Mapping[str, Unit] = field(default_factory=dict)
    # By the usual place: the folder that is mounted there, and the places at which that has failed.
    data_dirs: Mapping[str, str] = field(default_factory=dict)
    unmounted: Sequence[str] = ()
    has_old_haproxy: bool = False
    # An x86-64 CPU from before the level v2.
    has_old_cpu: bool = False
    # Under the profile `cis`: the files whose mode or owner is wrong.
    is_restricted: bool = False
    loose_files: Sequence[str] = ()
    upkeep: Upkeep | None = None

    def images_of_kubeadm(self, version: str) -> Sequence[str]:
        return self.kubeadm_images if self.binaries.get("kubeadm") == version else ()

    def unit(self, name: str) -> Unit:
        return self.units.get(name, Unit())


@dataclass(frozen=True)
class _Containers:
    """The container runtime, and its images."""

    # By the value of `slipway_runtime`: the host's own runtimes, and the pinned images of each that answers.
    runtimes: Mapping[str, HostRuntime] = field(default_factory=dict)
    images: Mapping[str, Sequence[str] | None] = field(default_factory=dict)
    roots: Sequence[str] = ()
    registry_images: Mapping[str, Sequence[str]] = field(default_factory=dict)
    registry_password: str | None = field(default=None, repr=False)
    containerd_data: bool = False
    containerd_drop_ins: bool = False
    cni_configs: Sequence[str] = ()


@dataclass(frozen=True)
class _Membership:
    """Whether the host is a node or a member of etcd, and whose."""

    record: Record | None = None
    # The same for its member of etcd, where that is a service.
    member: Record | None = None
    adopted: Adopted | None = None
    # Files that show a Kubernetes node, whoever made it.
    traces: Sequence[str] = ()
    components: Mapping[str, Component] = field(default_factory=dict)
    # Slipway's configuration is there, and its record of the node is not.
    has_lost_ledger: bool = False
    # Its CA is not the one with which it joined.
    has_other_ca: bool = False
    # It is a worker that joins the masters, and keeps its Node and its pods.
    is_promoted: bool = False
    # The addresses that the host has on record, where the plan has already put the inventory's in `record`.
    recorded_ips: Sequence[str] = ()
    # The plan brings it to its new address together with the rest of the control plane.
    moves_together: bool = False

    @property
    def joined(self) -> bool:
        return bool(self.record and self.record.joined)

    @property
    def has_member_service(self) -> bool:
        return bool(self.member and self.member.joined)

    @property
    def foreign_traces(self) -> list[str]:
        """The traces of a node that Slipway has no record of."""
        return [] if self.record else [path for path in self.traces if not (self.member and path == layout.ETCD_DIR)]

    def keeps_unit(self, unit: str) -> bool:
        return bool(self.adopted and unit in self.adopted["units"])


@dataclass(frozen=True)
class _Keys:
    """What the host shows of its certificates and keys. No private key is among it."""

    credentials: Mapping[str, Credential] = field(default_factory=dict)
    authorities: Mapping[str, str] = field(default_factory=dict)
    # By the name of a CA's file: the digests of all certificates that it has held, if that is more than one.
    known_cas: Mapping[str, Sequence[str]] = field(default_factory=dict)
    rotation: Rotation | None = None
    # Those of its encryption key, in their order.
    encryption_providers: Sequence[str] = ()
    # Its kubelet has been granted a serving certificate that it asked for.
    has_requested_certificate: bool = False

    @property
    def ca(self) -> str:
        return self.credentials.get("pki/ca", {}).get("certificate", "")

    def cas(self, name: str = layout.CA) -> set[str]:
        """The digests of the CAs that the host trusts, and of those that it did before a rotation."""
        held = self.credentials.get(name.removesuffix(".crt"), {}).get("certificate", "")
        return convergence.certificate_digests(held) | set(self.known_cas.get(name, ()))


@dataclass(frozen=True)
class _Unfinished:
    """The work that an interrupted run has left half done."""

    resetting: bool = False
    # The version of an upgrade that has begun here and not ended.
    upgrading: str = ""
    restoring: bool = False
    replacing_member: bool = False
    changing: Changing = field(default_factory=Changing)
    moving: Moving | None = None
    # When a run of `maintain` that has not ended was done with it.
    maintained: float = 0


@dataclass(frozen=True)
class _Backups:
    """The backups that a master has made or keeps."""

    last_backup: float = 0
    backup_failure: str = ""
    # Those that it keeps, oldest first; and the last that it gave to a controller.
    backups: Sequence[BackupFile] = ()
    backups_before_reset: Sequence[BackupFile] = ()
    last_export: BackupFile | None = None
    # Only with its `Detail`: when its timer should have made a backup, and has not.
    missed_backup: float = 0

    @property
    def all_backups(self) -> list[BackupFile]:
        return [*self.backups_before_reset, *self.backups]


@dataclass(frozen=True)
class _ControlPlane:
    """What a master, or a host of etcd, sees of its own components and of the cluster."""

    # Only on a master whose own API server is ready.
    cluster: LiveCluster | None = None
    api_error: str = ""
    # Only with their `Detail`: its other pods that are down.
    unhealthy_pods: Mapping[str, str] = field(default_factory=dict)
    # Its own etcd member: with that `Detail`, or where its API server is not ready.
    etcd: EtcdStatus = field(default_factory=EtcdStatus)
    # Where its API server looks for etcd.
    etcd_endpoints: Sequence[str] = ()
    # Why its etcd member cannot run on its data.
    member_damage: str = ""
    # Were its etcd member to lose its data, it would start an empty cluster.
    could_found_etcd: bool = False

    @property
    def members(self) -> list[Member]:
        """etcd's members as this master sees them, if its own member has a leader."""
        if self.cluster:
            return self.cluster.members
        return self.etcd.get("members", []) if self.etcd.get("has_leader") else []


@dataclass(frozen=True)
class HostState(_ControlPlane, _Backups, _Unfinished, _Keys, _Membership, _Containers, _Software, _Network, _System):
    @property
    def needs_member(self) -> bool:
        """A member is also needed where etcd no longer lists it: replacing another damaged one takes it out too."""
        return self.replacing_member or self.member_damage not in ("", REMOVED)


def live_cluster(data: Mapping[str, Any]) -> LiveCluster:
    return LiveCluster(**{**data, "nodes": {name: LiveNode(**node) for name, node in data["nodes"].items()}})


def from_observation(observed: Mapping[str, Any], asked_at: float, answered_at: float) -> HostState:
    """The host read its clock between the two times, so only what lies outside them counts as skew."""
    data = dict(observed)
    clock = data.pop("time")
    data["skew"] = clock - min(max(clock, asked_at), answered_at)
    data["addresses"] = [Address(**address) for address in data["addresses"]]
    data["units"] = {name: Unit(**unit) for name, unit in data["units"].items()}
    data |= {key: Record(**data[key]) for key in ("record", "member") if data.get(key)}
    if live := data.get("cluster"):
        data["cluster"] = live_cluster(live)
    return HostState(**data)
