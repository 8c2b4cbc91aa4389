"""The programs and images that a cluster is made of, and which of them a host needs."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ..module_utils import layout
from .kinds import Version
from .settings import Settings

HAPROXY_IMAGE = "docker.io/library/haproxy:3.2.19-alpine"
_MASTERS_ONLY = (*layout.STATIC_PODS, "kubectl")


@dataclass(frozen=True)
class Program:
    """Where a program's upstream file is installed."""

    folder: str = layout.BIN_DIR
    archive: bool = False
    # The service that must restart when it is replaced.
    unit: str | None = None


PROGRAMS = {
    "kubeadm": Program(),
    "kubelet": Program(unit=layout.KUBELET_UNIT),
    "kubectl": Program(),
    "containerd": Program(archive=True, unit=layout.CONTAINERD_UNIT),
    "runc": Program(),
    "cni-plugins": Program(layout.CNI_BIN_DIR, archive=True),
}


@dataclass(frozen=True)
class Artifact:
    """One file on the controller: a program as upstream publishes it, or an image as an OCI archive."""

    kind: str
    name: str
    arch: str
    path: str
    sha256: str
    size: int
    version: str = ""
    reference: str = ""

    def __str__(self) -> str:
        return self.reference or f"{self.name} {self.version}"


@dataclass(frozen=True)
class Image:
    # The component that runs it, or "extra".
    name: str
    # Its name upstream and in a bundle, and the name that the cluster asks for.
    upstream: str
    reference: str


@dataclass(frozen=True)
class Supply:
    version: Version
    cni: str
    artifacts: tuple[Artifact, ...]
    # What this version's kubeadm lists by default.
    kubeadm_images: tuple[str, ...]

    def program(self, name: str, arch: str | None) -> Artifact | None:
        return next(
            (each for each in self.artifacts if (each.kind, each.name, each.arch) == ("program", name, arch)), None
        )

    def archive(self, image: Image, arch: str | None) -> Artifact | None:
        return next((each for each in self.artifacts if (each.reference, each.arch) == (image.upstream, arch)), None)

    def references(self, name: str) -> list[str]:
        return list(
            dict.fromkeys(each.reference for each in self.artifacts if each.kind == "image" and each.name == name)
        )


def program_names(master: bool) -> list[str]:
    return [name for name in PROGRAMS if master or name not in _MASTERS_ONLY]


def relocated(reference: str, repository: str | None) -> str:
    return f"{repository}/{reference.split('/', 1)[1]}" if repository else reference


def images(settings: Settings, supply: Supply, kubeadm_images: Sequence[str], master: bool) -> list[Image]:
    """Images that the user names keep their names; all others move to `slipway_image_repository`."""

    def moved(name: str, upstream: str) -> Image:
        return Image(name, upstream, relocated(upstream, settings.image_repository))

    def of_kubeadm() -> Iterable[Image]:
        for reference in kubeadm_images:
            path, _, tag = reference.rpartition(":")
            name = path.rpartition("/")[2]
            yield moved(name, f"{path}:{settings.etcd_version or tag}" if name == "etcd" else reference)

    own = settings.haproxy_image
    balancer = (
        Image("haproxy", own, own) if own else moved("haproxy", next(iter(supply.references("haproxy")), HAPROXY_IMAGE))
    )
    extras = [
        Image("extra", each, each) for each in dict.fromkeys([*settings.extra_images, *supply.references("extra")])
    ]
    return [image for image in (*of_kubeadm(), balancer, *extras) if master or image.name not in _MASTERS_ONLY]
