"""The binaries and images that a cluster is made of, and which of them a host needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ...module_utils.shared import k8s, layout
from ...module_utils.shared.runtimes import RUNTIMES
from ...module_utils.shared.version import Version
from ..formats.sources import relocated
from ..karmada import instance
from ..settings.table import Settings

HAPROXY_IMAGE = "docker.io/library/haproxy:3.2.19-alpine"
REGISTRY_IMAGE = "docker.io/library/registry:2.8.3"
_MASTERS_ONLY = (*layout.STATIC_PODS, "kubectl", "registry")
KUBERNETES_BINARIES = ("kubeadm", "kubelet", "kubectl")
OPTIONAL_BINARIES = ("crictl",)
_PUBLIC_IMAGES = (
    *("registry.k8s.io/", "docker.io/library/", "docker.io/karmada/", "quay.io/cilium/"),
    *("quay.io/calico/", "docker.io/calico/", "ghcr.io/flannel-io/", "docker.io/flannel/"),
)


@dataclass(frozen=True)
class Binary:
    """Where a binary's upstream file is installed."""

    folder: str = layout.BIN_DIR
    archive: bool = False
    # The service that must restart when it is replaced.
    unit: str | None = None
    # Where an archive has more than is wanted: the folder for each member that is.
    members: dict[str, str] = field(default_factory=dict)


BINARIES = {
    "kubeadm": Binary(),
    "kubelet": Binary(unit=layout.KUBELET_UNIT),
    "kubectl": Binary(),
    "containerd": Binary(archive=True, unit=layout.CONTAINERD_UNIT),
    "runc": Binary(),
    "cni-plugins": Binary(layout.CNI_BIN_DIR, archive=True),
    "crictl": Binary(archive=True),
    "helm": Binary(archive=True, members={f"linux-{arch}/helm": layout.BIN_DIR for arch in ("amd64", "arm64")}),
    "cri-o": Binary(
        archive=True,
        unit=layout.CRIO_UNIT,
        members={
            **{f"cri-o/bin/{name}": layout.BIN_DIR for name in ("crio", "pinns")},
            **{f"cri-o/bin/{name}": layout.CRIO_HELPERS_DIR for name in ("conmon", "crun", "runc")},
        },
    ),
}


@dataclass(frozen=True)
class Artifact:
    """One file: a binary or manifest as upstream publishes it, or an image as an OCI archive."""

    kind: str
    name: str
    arch: str
    path: str
    sha256: str
    size: int
    version: str = ""
    reference: str = ""
    # For a file that must be downloaded before it has a path.
    url: str = ""
    checksum_url: str = ""
    # In a bundle: upstream's address, if the file claims to be what upstream publishes there.
    origin: str = ""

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
class Part:
    """The cloud's objects or an add-on, without anything that could be secret."""

    name: str
    # A fingerprint of what it is made from, or ABSENT.
    inputs: str
    # For a chart, the namespace of its release.
    release: str = ""
    # Its name, if it is built in.
    built_in: str = ""
    # Upstream's, which slipway_image_repository moves, and those that the user named.
    upstream_images: tuple[str, ...] = ()
    own_images: tuple[str, ...] = ()
    # Those of the latter that are no container's, each with the place that names it.
    guessed_images: tuple[tuple[str, str], ...] = ()
    # For local-path: where on a node it makes volumes.
    volume_dir: str = ""


@dataclass(frozen=True)
class Artifacts:
    version: Version
    cni: str
    files: tuple[Artifact, ...]
    # What this version's kubeadm lists by default. Online, that is not known until some host has kubeadm.
    kubeadm_images: tuple[str, ...]
    # From a bundle. Otherwise each host pulls its own images.
    offline: bool = True
    # The network's upstream objects as edited, and the upstream names of their images.
    network: tuple[k8s.Object, ...] = ()
    network_images: tuple[str, ...] = ()
    # In the order in which they are applied.
    addons: tuple[Part, ...] = ()
    # If so, the version is one that hosts keep, and the settings give no binaries of it.
    is_of_hosts: bool = False
    # The SHA-256 of a bundle's manifest.
    checksum: str = field(default="", compare=False)
    is_signed: bool = field(default=False, compare=False)

    @property
    def own_images(self) -> list[str]:
        return list(dict.fromkeys(image for part in self.addons for image in part.own_images))

    @property
    def volume_dir(self) -> str:
        return next((part.volume_dir for part in self.addons if part.volume_dir), "")

    def has_built_in(self, name: str) -> bool:
        return any(part.built_in == name for part in self.addons)

    def tools(self, settings: Settings) -> list[str]:
        """What the masters need for the add-ons."""
        has_chart = any(part.release for part in self.addons)
        return ["helm"] if has_chart and settings.program_versions.get("helm") != "none" else []

    @property
    def network_version(self) -> str:
        return next((file.version for file in self.files if (file.kind, file.name) == ("manifest", self.cni)), "")

    @property
    def architectures(self) -> list[str]:
        return sorted({file.arch for file in self.files if file.kind == "program"})

    def lacks(self, binaries: Iterable[str], wanted: Iterable[Image], arch: str | None) -> list[str]:
        absent = [name for name in binaries if name not in OPTIONAL_BINARIES and not self.binary(name, arch)]
        images = [image for image in wanted if self.offline and image.name != "sandbox"]
        return absent + [image.upstream for image in images if not self.archive(image, arch)]

    def binary(self, name: str, arch: str | None) -> Artifact | None:
        kind = "tool" if name == "helm" else "program"
        return next((file for file in self.files if (file.kind, file.name, file.arch) == (kind, name, arch)), None)

    def archive(self, image: Image, arch: str | None) -> Artifact | None:
        if image.name == "sandbox":
            return None
        return next((file for file in self.files if (file.reference, file.arch) == (image.upstream, arch)), None)

    def references(self, name: str) -> list[str]:
        return list(dict.fromkeys(file.reference for file in self.files if file.kind == "image" and file.name == name))


def binary_names(master: bool, runtimes: Iterable[str] = ("install",)) -> list[str]:
    wanted = {name for runtime in runtimes for name in RUNTIMES[runtime].binaries}
    unwanted = {name for runtime in RUNTIMES.values() for name in runtime.binaries} - wanted | {"helm"}
    return [name for name in BINARIES if (master or name not in _MASTERS_ONLY) and name not in unwanted]


def is_private(file: Artifact, settings: Settings) -> bool:
    """Whether it is an image that may be nobody else's to see."""
    # Who named it counts before its name: a user's `shop:1` is under docker.io/library too.
    is_users = {"extra": True, "addon": False, "haproxy": settings.haproxy_image, "registry": settings.registry_image}
    is_unknown = not file.reference.startswith(_PUBLIC_IMAGES)
    return file.kind == "image" and bool(is_users.get(file.name, is_unknown))


def runs_haproxy(settings: Settings) -> bool:
    return settings.api_balancer == "haproxy" or settings.embedded_registry


def images(settings: Settings, artifacts: Artifacts, kubeadm_images: Sequence[str], master: bool) -> list[Image]:
    """Images that the user names keep their names; all others move to `slipway_image_repository`."""

    def moved(name: str, upstream: str) -> Image:
        return Image(name, upstream, relocated(upstream, settings.image_repository))

    def of_kubeadm() -> Iterable[Image]:
        for reference in kubeadm_images:
            path, _, tag = reference.rpartition(":")
            name = path.rpartition("/")[2]
            yield moved(name, f"{path}:{settings.etcd_version or tag}" if name == "etcd" else reference)

    def of_service(name: str, given: str | None, official: str) -> Image:
        return Image(name, given, given) if given else moved(name, next(iter(artifacts.references(name)), official))

    wanted = [
        *of_kubeadm(),
        *([of_service("haproxy", settings.haproxy_image, HAPROXY_IMAGE)] if runs_haproxy(settings) else []),
        *([of_service("registry", settings.registry_image, REGISTRY_IMAGE)] if settings.embedded_registry else []),
        *(moved("network", ref) for ref in artifacts.network_images),
        *(moved("addon", ref) for part in artifacts.addons for ref in part.upstream_images),
        *(Image("extra", ref, ref) for ref in dict.fromkeys([*settings.extra_images, *artifacts.references("extra")])),
    ]
    stock = {image.name: image.upstream for image in of_kubeadm()}
    unwanted = (*([] if master else _MASTERS_ONLY), *([] if settings.coredns else ["coredns"]))
    wanted = [image for image in wanted if image.name not in unwanted]
    if settings.karmada and stock:
        known = {image.reference for image in wanted}
        stock = instance.STOCK_IMAGES if settings.karmada_host_kubeconfig else stock
        wanted += [
            Image("karmada", *names) for names in instance.Instance(settings, stock).images() if names[1] not in known
        ]
    return wanted
