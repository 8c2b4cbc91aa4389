"""What crosses between the controller and a host of a cluster that Slipway did not build."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from ..calls import FileSpec, NodeRecord
from ..k8s import Object
from ..state import Adopted


class Program(TypedDict):
    path: str
    version: str


class SeenFile(TypedDict):
    sha256: str
    # None for one that may hold a secret.
    content: str | None


class Questions(TypedDict):
    """What the controller, which can read a master's manifests, asks next."""

    ip: str
    # For the manifests that kubeadm would write if nobody had asked for more.
    kubeadm_config: Sequence[Object]
    # Files, or folders of them.
    paths: Sequence[str]
    etcd: Sequence[str]
    # The API server's CA, certificate and key for it.
    etcd_files: Sequence[str]


class Answers(TypedDict):
    stock: dict[str, str]
    files: dict[str, SeenFile]
    # A `LiveCluster` as a mapping.
    live: dict[str, Any]
    # By node, the labels that some controller keeps.
    automatic_labels: dict[str, list[str]]
    cluster_configuration: str
    # The data of its ConfigMap, if kube-proxy runs.
    kube_proxy: dict[str, str]


class Survey(TypedDict):
    programs: dict[str, Program]
    kubeadm_images: list[str]
    # The running kubelet's command line, its configuration, and the drop-ins that give it that command.
    kubelet: list[str]
    kubelet_config: str
    drop_ins: list[str]
    manifests: dict[str, str]
    # Where /etc/kubernetes/pki leads.
    pki_dir: str
    # Of a running etcd service. The certificates are by flag.
    etcd_flags: dict[str, str]
    etcd_version: str
    etcd_certificates: dict[str, str]
    etcd_ca_key: str
    # Only on a master. If it has none, `trouble` says why.
    answers: Answers | None
    trouble: str


class AddKeys(TypedDict):
    record: NodeRecord | None
    files: Sequence[FileSpec]
    # For each new file, the one of this host that it is a copy of.
    copies: Mapping[str, str]


class Adopt(TypedDict):
    record: NodeRecord | None
    member: NodeRecord | None
    adopted: Adopted
    files: Sequence[FileSpec]
    inputs: Mapping[str, str]
    # One with no version is only linked, and site.yml replaces it.
    programs: Mapping[str, Program]
    kubeadm_images: Sequence[str]
    socket: str
    # Files of the earlier installer outside /etc/kubernetes, which a reset removes.
    others: Sequence[str]
