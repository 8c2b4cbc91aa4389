"""Where upstream publishes each binary and manifest, and which versions a cluster gets."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...module_utils.shared.networks import NETWORKS
from ...module_utils.shared.version import Version
from ..formats import kinds, sources
from ..settings.table import Settings
from .catalog import Artifact

ARCHITECTURES = ("amd64", "arm64")
_GITHUB = "https://github.com/{}/releases/download/v{{version}}/{}"
_KUBERNETES = "https://dl.k8s.io/release/v{{version}}/bin/linux/{{arch}}/{}"


@dataclass(frozen=True)
class Source:
    url: str
    # Where the checksum of a version that is not pinned is published.
    checksum_url: str = "{url}.sha256"


SOURCES = {
    **{name: Source(_KUBERNETES.format(name)) for name in ("kubeadm", "kubelet", "kubectl")},
    # The static build, because the other needs a newer glibc than the RHEL family has.
    "containerd": Source(
        _GITHUB.format("containerd/containerd", "containerd-static-{version}-linux-{arch}.tar.gz"), "{url}.sha256sum"
    ),
    "runc": Source(
        _GITHUB.format("opencontainers/runc", "runc.{arch}"), _GITHUB.format("opencontainers/runc", "runc.sha256sum")
    ),
    "cni-plugins": Source(_GITHUB.format("containernetworking/plugins", "cni-plugins-linux-{arch}-v{version}.tgz")),
    "crictl": Source(_GITHUB.format("kubernetes-sigs/cri-tools", "crictl-v{version}-linux-{arch}.tar.gz")),
    "cri-o": Source("https://storage.googleapis.com/cri-o/artifacts/cri-o.{arch}.v{version}.tar.gz", "{url}.sha256sum"),
}
MANIFESTS = {name: Source(network.manifest_url, "") for name, network in NETWORKS.items() if network.manifest_url}
# The manifests that helm must render first.
CHARTS = tuple(name for name, network in NETWORKS.items() if network.is_chart)
_SOURCE_TREE = "https://raw.githubusercontent.com/{}/v{{version}}/{}"
ADDONS = {
    "metrics-server": Source(_GITHUB.format("kubernetes-sigs/metrics-server", "components.yaml"), ""),
    "metallb": Source(_SOURCE_TREE.format("metallb/metallb", "config/manifests/metallb-native.yaml"), ""),
    "local-path": Source(_SOURCE_TREE.format("rancher/local-path-provisioner", "deploy/local-path-storage.yaml"), ""),
}
# For the controller, and for the masters of a cluster that has charts.
TOOLS = {"helm": Source("https://get.helm.sh/helm-v{version}-linux-{arch}.tar.gz", "{url}.sha256sum")}
# Releases that fix known flaws. Until one as new is pinned, it is the default, and goes by upstream's published sum.
_OLDEST_DEFAULTS = {"containerd": Version(2, 3, 6)}
_KINDS = {"program": SOURCES, "manifest": MANIFESTS, "addon": ADDONS, "tool": TOOLS}


def key(name: str, version: str, arch: str) -> str:
    """A file's name in the table of checksums."""
    return "/".join(filter(None, (name, version, arch)))


def pinned_versions(name: str, table: Mapping[str, str]) -> list[Version]:
    return sorted({kinds.release(entry.split("/")[1]) for entry in table if entry.startswith(f"{name}/")})


def _version(name: str, kubernetes: Version, settings: Settings, table: Mapping[str, str]) -> str:
    if name.startswith("kube"):
        return str(kubernetes)
    pinned = pinned_versions(name, table)
    if name == "cri-o":
        fitting = [pin for pin in pinned if pin.minor == kubernetes.minor]
        return settings.program_versions.get(name, str(max(fitting, default=f"1.{kubernetes.minor}.0")))
    # crictl's minor follows Kubernetes'.
    nearest = min(reversed(pinned), key=lambda pin: abs(pin.minor - kubernetes.minor) if name == "crictl" else 0)
    return settings.program_versions.get(name, str(max(nearest, _OLDEST_DEFAULTS.get(name, nearest))))


def artifact(name: str, version: str, arch: str, checksums: Mapping[str, str]) -> Artifact:
    """A file with upstream's own addresses, and no checksum unless one is pinned."""
    kind, source = next((kind, known[name]) for kind, known in _KINDS.items() if name in known)
    url = source.url.format(version=version, arch=arch)
    return Artifact(
        kind=kind,
        name=name,
        arch=arch,
        path="",
        sha256=checksums.get(key(name, version, arch), ""),
        size=0,
        version=version,
        url=url,
        checksum_url=source.checksum_url.format(url=url, version=version),
    )


def _binaries(
    names: Iterable[str], kubernetes: Version, settings: Settings, table: Mapping[str, str]
) -> Iterable[Artifact]:
    for name in names:
        if (version := _version(name, kubernetes, settings, table)) != "none":
            yield from (artifact(name, version, arch, {**table, **settings.checksums}) for arch in ARCHITECTURES)


def of_network(kubernetes: Version, cni: str, settings: Settings, table: Mapping[str, str]) -> Iterable[Artifact]:
    if cni in CHARTS:
        yield from tools(kubernetes, settings, table)
    if cni in MANIFESTS:
        yield manifest(cni, settings, table)


def tools(kubernetes: Version, settings: Settings, table: Mapping[str, str]) -> Iterable[Artifact]:
    return _binaries(TOOLS, kubernetes, settings, table)


def manifest(name: str, settings: Settings, table: Mapping[str, str]) -> Artifact:
    return artifact(name, str(pinned_versions(name, table)[-1]), "", {**table, **settings.checksums})


def files_for(kubernetes: Version, cni: str, settings: Settings, table: Mapping[str, str]) -> Iterable[Artifact]:
    yield from _binaries(SOURCES, kubernetes, settings, table)
    yield from of_network(kubernetes, cni, settings, table)


def mirrored(url: str, mirror: str | None) -> str:
    """The site's name stays in the path, so that one mirror can hold them all."""
    return sources.below(mirror, url.removeprefix("https://")) if mirror else url


def published_checksum(text: str, url: str) -> str | None:
    """The checksum of `url`, from a file with one bare sum, or with lines of `sum  name`."""
    rows = re.findall(r"^([0-9a-fA-F]{64})(?:[ \t]+\*?(\S+))?[ \t\r]*$", text, re.MULTILINE)
    wanted = url.rpartition("/")[2]
    return next((digest.lower() for digest, name in rows if name.rpartition("/")[2] in ("", wanted)), None)
