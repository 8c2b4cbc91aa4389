"""What `status` and `doctor` ask a host to try, beyond what every playbook observes, and what it answers."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TypedDict

from ..calls import OldMtu, Path, Probe, TrafficTargets


class Examine(TypedDict):
    # It sends packets of up to `largest` bytes to each of these.
    addresses: Sequence[str]
    largest: int
    image_directory: str
    # The value of `slipway_runtime`, and the address at which the node reaches the API.
    runtime: str
    endpoint: str
    # Only `doctor` asks for these.
    probes: Sequence[Probe]
    dns: tuple[str, str] | None


class ServiceTrouble(TypedDict):
    unit: str
    state: str
    evidence: str


class _OfDisk(TypedDict, total=False):
    holds_images: bool


class Gauge(_OfDisk):
    # One of disk, inodes, memory, conntrack and inotify.
    kind: str
    subject: str
    used: int
    limit: int


class DiskSync(TypedDict):
    directory: str
    # In seconds.
    median: float
    percentile_99: float


class PodDns(TypedDict):
    # Empty if any pod that was tried got an answer.
    error: str
    # A node that has no pod asks for itself.
    is_from_pod: bool


class Examination(TypedDict):
    services: list[ServiceTrouble]
    # For each static pod that is not healthy: why, and the telling line of its log.
    static_pods: dict[str, list[str]]
    endpoint_error: str
    gauges: list[Gauge]
    old_mtu: OldMtu | None
    # An address that answers no ping is left out.
    paths: dict[str, Path]
    listening: list[int]
    # By address and port: why no connection came about.
    unconnected: dict[str, dict[str, str]]
    dns: PodDns | None
    # A later call measures it.
    disk_sync: DiskSync | None


class ExamineCluster(TypedDict):
    ip: str
    cni: str
    tries_extensions: bool


class Extension(TypedDict):
    """A webhook or an aggregated API that does not answer."""

    kind: str
    name: str
    target: str
    error: str
    # If not, the API server goes on without it.
    is_required: bool


class ClusterExamination(TypedDict):
    targets: TrafficTargets
    # By node.
    evicted_pods: Mapping[str, int]
    has_network_policies: bool
    extensions: list[Extension]


class Fit(TypedDict):
    gauges: list[Gauge]
    paths: dict[str, Path]
    disk_sync: DiskSync | None


class Collect(TypedDict):
    # Of all its texts together.
    most_bytes: int
    has_api: bool
