"""One host in its cluster: the input from which all of that host's files are made."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..module_utils import images, layout
from . import endpoint, kinds, kubeadm, supply
from .files import fingerprint
from .identity import Node
from .settings import Settings
from .state import HostState
from .supply import Image, Supply


@dataclass(frozen=True)
class Cluster:
    """What all hosts share. It does not grow with the number of workers."""

    supply: Supply
    # The addresses of the API servers, present and joining.
    backends: tuple[str, ...]
    # The master that acts for the cluster in this run, and one that has all CA keys.
    leader: str
    keeper: str
    founding: bool
    # Whether kubeadm's stored configuration is behind the settings when masters, or workers, join.
    stale_for_masters: bool = False
    stale_for_workers: bool = False
    registry_password: str = field(default="", repr=False)
    # site, upgrade, renew_certs or restore
    operation: str = "site"
    # Some nodes outside this run may lack the new images, so what runs on every node stays as it is.
    is_partial: bool = False
    # Settings whose default follows from the inventory or the live cluster.
    completed: Mapping[str, Any] = field(default_factory=dict)

    @property
    def new_version(self) -> str:
        """The version that nodes which have joined are brought to. Empty where they keep their programs."""
        return str(self.supply.version) if self.operation in ("upgrade", "restore") else ""


@dataclass(frozen=True)
class Target:
    settings: Settings
    node: Node
    state: HostState
    cluster: Cluster

    @property
    def host_runtime(self) -> Mapping[str, Any]:
        """Of one that Slipway installs, only what differs from its containerd."""
        return {**images.OWN_RUNTIMES, **self.state.runtimes}.get(self.settings.runtime, {})

    @property
    def cri_socket(self) -> str:
        return f"unix://{self.host_runtime.get('socket', layout.CONTAINERD_SOCKET)}"

    @cached_property
    def shared_documents(self) -> kubeadm.Documents:
        around = kubeadm.Surroundings(self.cluster.supply.version, self.endpoint, self.cri_socket)
        return kubeadm.documents(self.node, self.settings, around)

    @cached_property
    def documents(self) -> kubeadm.Documents:
        return kubeadm.with_own_patches(self.shared_documents, self.node, self.settings)

    @property
    def is_founder(self) -> bool:
        record = self.state.record
        return record.founder if record else self.cluster.founding and self.cluster.leader == self.node.host

    @property
    def endpoint(self) -> str:
        return str(endpoint.of(self.settings))

    @property
    def kubeadm_images(self) -> Sequence[str]:
        return self.cluster.supply.kubeadm_images or self.state.images_of_kubeadm(str(self.cluster.supply.version))

    @cached_property
    def all_images(self) -> list[Image]:
        return supply.images(self.settings, self.cluster.supply, self.kubeadm_images, master=True)

    @cached_property
    def images(self) -> list[Image]:
        """Those that the node keeps. Where there is a registry, it pulls some only when a pod asks."""
        found = supply.images(self.settings, self.cluster.supply, self.kubeadm_images, self.node.master)
        pulled = (
            ("extra", "karmada")
            if self.settings.embedded_registry
            else ()
            if self.cluster.supply.offline
            else ("karmada",)
        )
        found = [image for image in found if image.name not in pulled]
        sandbox = self.host_runtime.get("sandbox_image")
        if sandbox and kinds.image(sandbox) != self.image("pause"):
            found.append(Image("sandbox", self.image("pause"), kinds.image(sandbox)))
        return found

    def image(self, name: str) -> str:
        return next(
            (image.reference for image in self.all_images if image.name == name), f"({name}, as kubeadm names it)"
        )

    def root_of(self, name: str) -> str:
        """Where an image that runs as a service is unpacked."""
        return f"{layout.ROOTS_DIR}/{name}-{fingerprint(self.image(name))}"

    @property
    def device(self) -> str:
        address = self.state.address(self.node.ip)
        return address.device if address else ""
