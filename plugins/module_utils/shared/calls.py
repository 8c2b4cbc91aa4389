"""What the controller asks of each module on a host, and what it gets back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, Generic, Literal, TypedDict, TypeVar, Union

from .k8s import Object
from .state import BackupFile, Changing, Credential, Detail, HostRuntime, KubeletRequest, Upkeep

Request = TypeVar("Request")
Reply = TypeVar("Reply")


class Call(Generic[Request, Reply]):
    """Both sides name it, so mypy holds them to the same types."""

    def __init__(self, module: str, step: str = "") -> None:
        self.module, self.step = module, step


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
    # Why a file could not be had from another host. Nothing was done then.
    unfetched: str


class Probe(TypedDict):
    host: str
    ip: str
    ports: list[int]


class NodeRecord(TypedDict):
    name: str
    ips: Sequence[str]
    master: bool
    founder: bool
    fixed: Mapping[str, str]


class Reconfigure(Timed):
    files: Sequence[FileSpec]
    obsolete: Sequence[str]
    # The components to start anew, with the fingerprint of what each is made from.
    inputs: Mapping[str, str]
    restart_later: Sequence[str]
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
    token_lifetime: int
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


class Observe(TypedDict):
    details: Sequence[Detail]
    # The user's own.
    sysctls: Sequence[str]
    # For a master that is locked first.
    claim: Claim | None


class Gate(Timed):
    ip: str
    etcd: Sequence[str]
    masters: Sequence[str] | None
    stops_etcd: bool
    stops_api: bool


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
    step: Literal["found", "join", "replace", "update", "restore"]
    record: NodeRecord
    files: Sequence[FileSpec]
    # None where only its certificates change, which etcd reads at each connection.
    service: ServiceSpec | None
    # Its CA it reads only at its start.
    restarts: bool
    etcd: Sequence[str]
    # The blank or damaged members whose turn is still to come.
    absent: Sequence[str]


class ExternalEtcd(TypedDict):
    endpoints: Sequence[str]
    ca: str
    # A certificate and its key. Empty for those that the master has.
    identity: str
    # For a new cluster: the keys that must not be there yet.
    prefix: str
    needs_all: bool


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
    # None for all.
    paths: Sequence[str] | None


class Comparison(TypedDict):
    label: str
    # None for a new object. Both are empty for a Secret, and where the server could not tell.
    before: Object | None
    after: Object


class Backends(Timed):
    services: Sequence[ServiceSpec]
    check: bool


class Marks(TypedDict):
    labels: dict[str, str]
    taints: list[dict[str, str]]


class OwnPods(Timed):
    """Which pods are Slipway's."""

    cni: str
    has_proxy: bool
    has_dns: bool


class Rewrite(Timed):
    # As an EncryptionConfiguration names them.
    resources: Sequence[str]
    # A pattern for the start of each Secret in etcd afterwards. Empty where etcd is someone else's.
    stored_as: str


class Reach(Timed):
    endpoint: str
    # If any are given, the endpoint is verified, and each of them must have a certificate for it.
    masters: Sequence[str]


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
    has_policies: bool
    has_pods: bool


class Readiness(Done):
    nodes: int
    not_ready: list[str]
    uninitialised: list[str]
    dns: str
    targets: TrafficTargets | None
    # By node: why the API server does not reach its kubelet.
    unreached: dict[str, str]


class TryTraffic(TypedDict):
    addresses: Sequence[str]
    dns: tuple[str, str]
    patience: float
    dns_patience: float


class TrafficTried(TypedDict):
    dns: str
    unreachable: Mapping[str, str]


class Nodes(Timed):
    names: Sequence[str]
    version: str
    cni: str
    # Slipway's, or the user's own.
    has_network: bool


class Boot(TypedDict):
    id: str
    # A time before it, by the host's clock.
    after: str


class Uncordon(Nodes):
    # Of those that have rebooted, by name.
    boots: Mapping[str, Boot]


class Updates(TypedDict):
    is_wanted: bool
    proxy: Mapping[str, str]


class Drain(Timed):
    names: Sequence[str]
    # Those that the plan saw Ready, with a running kubelet. One of them that stops being Ready is not taken for dead.
    alive: Sequence[str]
    drain_timeout: int
    force: bool


class Drained(Done):
    # Those whose pods are gone. One that is not Ready keeps them.
    emptied: list[str]


class Standing(TypedDict):
    """What the cluster says of a node that is to leave it."""

    is_member: bool
    is_ready: bool
    is_cordoned: bool
    # Those that a drain would evict.
    pods: list[str]


class Leave(Timed):
    # The address of each node, by name.
    nodes: Mapping[str, str]
    etcd: Sequence[str]
    masters: Sequence[str] | None


class RecordVersion(TypedDict):
    fixed: Mapping[str, str]
    runtime: HostRuntime
    images: Sequence[str]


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


class TornDown(Done):
    spared: list[str]
    pods: list[str]
    # Those of other programs in containerd, for which its data stays.
    namespaces: list[str]


class Credentials(TypedDict):
    authorities: dict[str, str]
    view: dict[str, Credential]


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


class Write(TypedDict):
    files: Sequence[FileSpec]
    check: bool


class TearDown(Timed):
    check: bool
    # They hold the keys of a cluster that goes on without this host.
    deletes_backups: bool


class NewKubeadm(Sent):
    version: str


# The answer is a `HostState` as a mapping, with the host's time; or only the `holder` of the lock, if that is another.
OBSERVE: Call[Observe, dict[str, Any]] = Call("observe")
# The answer is the other run that has the lock, if one has.
CLAIM_LOCK: Call[Claim, LockHolder | None] = Call("lock", "claim")
RELEASE_LOCK: Call[str, None] = Call("lock", "release")
PROBE: Call[Sequence[Probe], list[str]] = Call("probe")
# The answer is the MAC address of the machine that has this IP, if one has.
PROBE_ADDRESS: Call[str, str] = Call("probe", "address")
# The answer is what speaks against keeping data in these.
PROBE_FOLDERS: Call[Sequence[str], list[str]] = Call("probe", "folders")
READ_FILE: Call[str, str | None] = Call("files", "read")
READ_CREDENTIALS: Call[str, Credentials] = Call("files", "credentials")
# These two answer with the old text of each file that differs.
WRITE_FILES: Call[Write, dict[str, str | None]] = Call("files", "write")
BACKENDS: Call[Backends, dict[str, str]] = Call("backends")
PREPARE: Call[Sequence[PrepareStep], Prepared] = Call("prepare")
# The answer is the address below which each is served by its checksum, or nothing.
SHARE: Call[Share, str] = Call("prepare", "share")
# Whether to go on with that.
KEEP_SHARING: Call[bool, None] = Call("prepare", "keep sharing")
GATE: Call[Gate, None] = Call("gate")
GATE_REMOVAL: Call[Leave, None] = Call("gate", "removal")
WAIT_FOR_HEALTH: Call[Health, None] = Call("gate", "health")
COMPACT: Call[OwnMember, Done] = Call("etcd", "compact")
DEFRAGMENT: Call[OwnMember, Done] = Call("etcd", "defragment")
DISARM: Call[OwnMember, Done] = Call("etcd", "disarm")
REPLACE_MEMBER: Call[ReplaceMember, Done] = Call("etcd", "replace")
CONVERGE_MEMBER: Call[MemberService, Done] = Call("etcd", "member")
WRITE_ETCD_CA: Call[Sequence[FileSpec], Done] = Call("etcd", "ca")
PROBE_ETCD: Call[ExternalEtcd, list[str]] = Call("probe", "etcd")
REACH_ENDPOINT: Call[Reach, None] = Call("transition", "reach")
REWRITE: Call[Rewrite, Done] = Call("transition", "rewrite")
ENSURE_REWRITTEN: Call[Rewrite, Done] = Call("transition", "ensure")
WAIT_FOR_NETWORK: Call[Nodes, None] = Call("transition", "network")
JOIN: Call[Join, Done] = Call("join")
CREATE_TOKEN: Call[JoinToken, str] = Call("join_token", "create")
REVOKE_TOKENS: Call[Timed, None] = Call("join_token", "revoke")
RECONFIGURE: Call[Reconfigure, Done] = Call("reconfigure")
STORE: Call[Store, Done] = Call("store")
COMPARE: Call[Compare, list[Comparison]] = Call("store", "compare")
READY: Call[Ready, Readiness] = Call("ready")
WAIT_FOR_REQUESTS: Call[Nodes, list[KubeletRequest]] = Call("ready", "requests")
# The answer is why each of those kubelets is still not reached.
APPROVE: Call[Approval, dict[str, str]] = Call("ready", "approve")
TRY_TRAFFIC: Call[TryTraffic, TrafficTried] = Call("traffic", "try")
TRAFFIC_TARGETS: Call[Nodes, TrafficTargets] = Call("traffic", "targets")
REMOVE_PROBE_PODS: Call[Timed, None] = Call("traffic", "remove_pods")
LIST_IMAGES: Call[NewKubeadm, list[str]] = Call("upgrade", "list")
DRAIN: Call[Drain, Drained] = Call("departure", "drain")
UNCORDON: Call[Uncordon, Done] = Call("upgrade", "uncordon")
RECORD_VERSION: Call[RecordVersion, Done] = Call("upgrade", "record")
LOOK_FOR_UPKEEP: Call[Updates, Upkeep] = Call("maintain", "look")
UPDATE_PACKAGES: Call[Updates, Done] = Call("maintain", "update")
# The answer is its boot id.
WAIT_FOR_HOST: Call[Timed, str] = Call("maintain", "wait")
NOTE_MAINTAINED: Call[bool, Done] = Call("maintain", "note")
READ_STANDING: Call[Leave, dict[str, Standing]] = Call("departure", "standing")
LEAVE_ETCD: Call[Leave, Done] = Call("departure", "leave")
DELETE_NODES: Call[Leave, Done] = Call("departure", "delete")
STOP_API: Call[TearDown, TornDown] = Call("teardown", "api")
TEAR_DOWN: Call[TearDown, TornDown] = Call("teardown")
SNAPSHOT: Call[str, Snapshot] = Call("backup")
NOTE_EXPORT: Call[BackupFile, None] = Call("backup", "note")
KEEP_BACKUP: Call[KeepBackup, KeptBackup] = Call("backup", "keep")
COPY_BACKUP: Call[CopyBackup, None] = Call("backup", "copy")
UNPACK_SNAPSHOT: Call[Unpack, Done] = Call("restore", "unpack")
STOP_CONTROL_PLANE: Call[Stop, Done] = Call("restore", "stop")
REPLACE_ETCD_DATA: Call[str, Done] = Call("restore", "replace")
LAUNCH_CONTROL_PLANE: Call[Join, Done] = Call("restore", "launch")
WAIT_FOR_CONTROL_PLANE: Call[Join, Done] = Call("restore", "wait")
RECONCILE_NODES: Call[Reconcile, Done] = Call("restore", "reconcile")
WAIT_FOR_KUBELETS: Call[Nodes, Done] = Call("restore", "hear")
ROLL_OUT: Call[Rollout, RolledOut] = Call("karmada")
