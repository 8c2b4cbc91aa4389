"""One host in its cluster: the input from which all of that host's files are made."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from . import kubeadm, supply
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


@dataclass(frozen=True)
class Target:
    settings: Settings
    node: Node
    state: HostState
    cluster: Cluster

    @cached_property
    def documents(self) -> kubeadm.Documents:
        return kubeadm.documents(self.node, self.settings, kubeadm.Surroundings(self.cluster.supply.version))

    @cached_property
    def images(self) -> list[Image]:
        source = self.cluster.supply
        return supply.images(
            self.settings, source, source.kubeadm_images or self.state.kubeadm_images, self.node.master
        )

    def image(self, name: str) -> str:
        return next(image.reference for image in self.images if image.name == name)

    @property
    def device(self) -> str:
        address = self.state.address(self.node.ip)
        return address.device if address else ""
