"""What the controller asks of a host, and what it gets back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Literal, TypedDict, Union

from .k8s import Object
from .state import Changing, Credential, Detail, HostRuntime, KubeVip, Moving


# --- Every call, and the parts that many share.
class Message(TypedDict):
    """One call of a function in `module_utils`."""

    module: str
    function: str
    request: Any
    # If so, the function takes a `Host` before the request.
    changes_host: bool
    # Each try of a call has the same id, by which the host tells one that it has already carried out.
    id: str
    seed: str


class Done(TypedDict):
    actions: list[str]


class Timed(TypedDict):
    timeout: int


class FileSpec(TypedDict):
    path: str
    content: str
    mode: int
    needs: str | None


class ServiceSpec(TypedDict):
    unit: str
    files: Sequence[FileSpec]
    health: str | None
    running: bool
    obsolete: Sequence[str]
    retired: bool


class Sent(TypedDict):
    """A large file that the controller has copied to the path `source`, or that another host serves at that address."""

    name: str
    source: str
    sha256: str


class NodeRecord(TypedDict):
    name: str
    ips: Sequence[str]
    master: bool
    founder: bool
    fixed: Mapping[str, str]


class Marks(TypedDict):
    labels: dict[str, str]
    taints: list[dict[str, str]]


class Nodes(Timed):
    names: Sequence[str]
    version: str
    cni: str
    # Slipway's, or the user's own.
    has_network: bool


class OwnPods(Timed):
    """Which pods are Slipway's."""

    cni: str
    has_proxy: bool
    has_dns: bool


# --- The cluster's lock.
class LockHolder(TypedDict):
    run: str
    user: str
    place: str
    playbook: str
    since: str
    # Runs with the same `operator` can tell by `pid` whether the other still lives.
    operator: str
    pid: int


class Claim(TypedDict):
    holder: LockHolder
    seconds: int
    # The runs whose lock it may take.
    replaces: Sequence[str]
    is_renewal: bool


# --- Reading a host, and what it can reach.
class Observe(TypedDict):
    details: Sequence[Detail]
    # The keys that the user sets.
    sysctls: Sequence[str]
    # The directory of local-path's volumes, if the cluster has that add-on.
    volume_dir: str
    # For a master that is locked first.
    claim: Claim | None


class Credentials(TypedDict):
    authorities: dict[str, str]
    view: dict[str, Credential]


class Probe(TypedDict):
    host: str
    ip: str
    ports: list[int]


class ExternalEtcd(TypedDict):
    endpoints: Sequence[str]
    ca: str
    # A certificate and its key. Empty for those that the master has.
    identity: str
    # For a new cluster: the keys that must not be there yet.
    prefix: str
    needs_all: bool


# --- Preparing a host: its system, binaries, images, files and services.
class Share(TypedDict):
    ip: str
    files: Sequence[Sent]


class SentBinary(Sent):
    version: str
    folder: str
    archive: bool
    unit: str | None
    members: Mapping[str, str]


class SentImage(Sent):
    arch: str


class ImageSpec(TypedDict):
    name: str
    upstream: str
    reference: str
    # The checksum of its archive, if it has one.
    archive: str | None


class SystemStep(TypedDict):
    kind: Literal["system"]
    firewall: str | None
    openings: Sequence[str]
    tools: Sequence[str]
    modules: Sequence[str]
    sysctls: Mapping[str, str]
    files: Sequence[FileSpec]
    disable_swap: bool
    network_managers: Mapping[str, str]
    proxy: Mapping[str, str]
    data_dirs: Mapping[str, str]
    unlabelled_dir: str


class BinariesStep(TypedDict):
    kind: Literal["binaries"]
    binaries: Sequence[SentBinary]
    upgrading: str


class ImagesStep(Timed):
    kind: Literal["images"]
    runtime: HostRuntime
    archives: Sequence[SentImage]
    images: Sequence[ImageSpec]
    served: Mapping[str, Sequence[SentImage]]
    roots: Mapping[str, str]


class ExportImage(TypedDict):
    runtime: HostRuntime
    reference: str
    destination: str


class ServiceStep(Timed):
    kind: Literal["service"]
    service: ServiceSpec


class SettingsStep(TypedDict):
    kind: Literal["settings"]
    fixed: Mapping[str, str]
    changing: Changing


class PermissionsStep(TypedDict):
    kind: Literal["permissions"]
    restricted: bool


PrepareStep = Union[SystemStep, BinariesStep, ImagesStep, ServiceStep, SettingsStep, PermissionsStep]


class Prepared(Done):
    binaries: Mapping[str, str]
    kubeadm_images: Sequence[str]
    # Why a file was not to be had. Nothing was done then.
    unfetched: str


class Write(TypedDict):
    files: Sequence[FileSpec]
    check: bool


class Backends(Timed):
    services: Sequence[ServiceSpec]
    check: bool


# --- Joining a node, and changing one that has joined.
class Reconfigure(Timed):
    files: Sequence[FileSpec]
    obsolete: Sequence[str]
    # The components to start anew, with the fingerprint of what each is made from.
    inputs: Mapping[str, str]
    restart_later: Sequence[str]
    drops_checkpoints: bool
    # The kubelet's first `identity` and its `kubeconfig`, or nothing.
    kubelet: Mapping[str, str]
    upgrading: str
    ip: str
    # Services that restart for their new certificates.
    units: Sequence[str]
    # The digests of the CAs that the cluster has had.
    known_cas: Sequence[str]


class Join(Reconfigure):
    node: NodeRecord
    join: Object
    token: str
    ignored_checks: Sequence[str]
    etcd: Sequence[str]
    # Where etcd is apart: the masters that were there before this run.
    masters: Sequence[str] | None
    blank_masters: Sequence[str]
    probes: Sequence[Probe]
    endpoint: str
    stored_config_is_stale: bool
    was_joined: bool
    is_promoted: bool


class JoinToken(Timed):
    replaced: Sequence[str]
    lifetime: int


class Reach(Timed):
    endpoint: str
    # If any are given, the endpoint is verified, and each of them must have a certificate for it.
    masters: Sequence[str]


class FloatingAddress(Timed):
    address: str
    # The master's own.
    ip: str


class TakeOver(Timed):
    kube_vip: KubeVip
    service: ServiceSpec


class Move(TypedDict):
    ips: Sequence[str]
    former_ips: Sequence[str]
    moving: Moving


class MoveMembers(Timed):
    etcd: Sequence[str]
    # By the address that a member leaves, its new one.
    moves: Mapping[str, str]


class Redirect(TypedDict):
    ip: str
    device: str
    moves: Mapping[str, str]


class FollowNodes(OwnPods):
    # Each node's new address, by name.
    addresses: Mapping[str, str]


class ProxyMode(Timed):
    # Where this node's kube-proxy serves each.
    metrics: str
    health: str


class Rewrite(Timed):
    # As an EncryptionConfiguration names them.
    resources: Sequence[str]
    # A pattern for the start of each Secret in etcd afterwards. Empty where etcd is someone else's.
    stored_as: str


# --- The members of etcd, and the gate before a master changes.
class Gate(Timed):
    ip: str
    etcd: Sequence[str]
    masters: Sequence[str] | None
    stops_etcd: bool
    stops_api: bool
    # The addresses that this host leaves.
    former: Sequence[str]


class OwnMember(Timed):
    ip: str


class Health(OwnMember):
    of_api: bool
    of_service: bool


class ReplaceMember(OwnMember):
    etcd: Sequence[str]
    # The other damaged members, whose turn is still to come.
    damaged: Sequence[str]


class MemberService(Timed):
    step: Literal["init", "join", "replace", "update", "restore"]
    record: NodeRecord
    files: Sequence[FileSpec]
    # None where only its certificates change, which etcd reads at each connection.
    service: ServiceSpec | None
    # Its CA it reads only at its start.
    restarts: bool
    etcd: Sequence[str]
    # The blank or damaged members whose turn is still to come.
    absent: Sequence[str]


# --- Objects that are stored in a cluster.
class Store(Timed):
    inputs: Mapping[str, str]
    objects: Mapping[str, list[Object]]
    upgrading: bool
    is_new_cluster: bool
    stopped_kubelets: Sequence[str]
    # What joining nodes must be told. Empty while an adopted cluster keeps its own.
    endpoint: str
    # Parts that are stored although their inputs are the same.
    forced: Sequence[str]


class Compare(Timed):
    objects: Mapping[str, list[Object]]
    # None compares all objects.
    paths: Sequence[str] | None


class Comparison(TypedDict):
    label: str
    # None for a new object. Both are empty for a Secret, and where the server could not tell.
    before: Object | None
    after: Object


class Rollout(Timed, total=False):
    access: Object | None
    check: bool
    patience: int
    owner: dict[str, str]
    apply: Sequence[Object]
    delete: Sequence[Object]
    wait: Sequence[Object]
    read: Sequence[Object]
    list: Mapping[str, str]


class RolledOut(Done, total=False):
    read: list[Any]
    listed: dict[str, list[Object]]


# --- Waiting until the cluster works.
class Ready(OwnPods):
    marks: Mapping[str, Marks]
    new_nodes: Sequence[str]
    # They were given the cluster's CA, and their pods still have the former.
    late_nodes: Sequence[str]
    has_cloud_controller: bool
    pause_image: str
    corefile: str | None
    dns_image: str | None
    # Their kubelets cannot answer before their requests are approved.
    requesting: Sequence[str]


class Approval(Timed):
    requests: Sequence[str]
    nodes: Sequence[str]


class TrafficTargets(TypedDict):
    addresses: Mapping[str, Sequence[str]]
    # The nodes' own.
    node_ips: Mapping[str, Sequence[str]]
    has_policies: bool
    has_pods: bool


class Readiness(Done):
    nodes: int
    not_ready: list[str]
    # Those outside the run that the API lists as Ready, and whose kubelets do not answer.
    silent: list[str]
    # By node: its kubelet's version, and its conditions such as DiskPressure.
    versions: dict[str, str]
    conditions: dict[str, list[str]]
    uninitialised: list[str]
    dns: str
    targets: TrafficTargets | None
    # By node: why the API server does not reach its kubelet.
    unreached: dict[str, str]


class Path(TypedDict):
    """The way to an address."""

    # Seconds, there and back.
    delay: float
    # Bytes: the size of packet that should pass, and the largest that does.
    wanted: int
    largest: int


class OldMtu(TypedDict):
    pods: int
    old: int
    new: int


class Fitness(TypedDict):
    """What a host tries before a new cluster is initialised."""

    # It sends packets of up to `largest` bytes to each of these.
    addresses: Sequence[str]
    largest: int
    # Where its images will lie, and its etcd's data if it gets a member.
    image_directory: str
    etcd_directory: str


class TryTraffic(TypedDict):
    addresses: Sequence[str]
    # It sends a full-size packet to those and to these, of at most `largest` bytes.
    node_ips: Sequence[str]
    largest: int
    cni: str
    dns: tuple[str, str]
    patience: float
    dns_patience: float


class TrafficTried(TypedDict):
    dns: str
    unreachable: Mapping[str, str]
    paths: Mapping[str, Path]
    old_mtu: OldMtu | None


# --- Upgrades and maintenance.
class NewKubeadm(Sent):
    version: str


class RecordVersion(TypedDict):
    fixed: Mapping[str, str]
    runtime: HostRuntime
    images: Sequence[str]


class Updates(TypedDict):
    is_wanted: bool
    proxy: Mapping[str, str]


class Boot(TypedDict):
    id: str
    # A time before it, by the host's clock.
    after: str


class Uncordon(Nodes):
    # The boot of each node that has rebooted, by name.
    boots: Mapping[str, Boot]


# --- Draining a node, and taking it out of the cluster.
class Drain(Timed):
    names: Sequence[str]
    # The nodes that this run drains afterwards.
    later: Sequence[str]
    # The nodes that the plan saw Ready, with a running kubelet. One that stops being Ready is not taken for dead.
    alive: Sequence[str]
    drain_timeout: int
    force: bool


class Drained(Done):
    # The nodes whose pods are gone. One that is not Ready keeps them.
    emptied: list[str]


class Standing(TypedDict):
    """What the cluster says of a node that is to leave it."""

    is_member: bool
    is_ready: bool
    is_cordoned: bool
    # The pods that a drain would evict.
    pods: list[str]


class Leave(Timed):
    # The address of each node, by name.
    nodes: Mapping[str, str]
    etcd: Sequence[str]
    masters: Sequence[str] | None


class TearDown(Timed):
    check: bool
    # They hold the keys of a cluster that goes on without this host.
    deletes_backups: bool


class TornDown(Done):
    spared: list[str]
    pods: list[str]
    # Other programs' namespaces in containerd, for which its data stays.
    namespaces: list[str]


# --- Backups, and restoring from one.
class Snapshot(TypedDict):
    facts: dict[str, Any]
    files: dict[str, str]
    warning: str


class KeepBackup(TypedDict):
    playbook: str
    keep: int
    # One that the controller has encrypted. Without it, the master takes its own.
    file: Sent | None


class KeptBackup(TypedDict):
    path: str
    size: int
    warning: str


class CopyBackup(TypedDict):
    path: str
    # Where the login user can fetch it.
    destination: str


class Unpack(Sent):
    node: str
    runtime: HostRuntime
    image: str
    members: Mapping[str, str]
    token: str
    bump: int


class Stop(Timed):
    # Each is None where the host has no such part.
    record: NodeRecord | None
    member: NodeRecord | None
    was_joined: bool


class Reconcile(Timed):
    marks: Mapping[str, Marks]
    listed: Sequence[str]
    version: str
