"""The lab's offline bundle: one folder for each Kubernetes version."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import addon_images, brought, conda, debian, images, network_images
from .archives import Files, write_image, write_tgz
from .cache import cached
from .paths import PACKAGE
from .system import run

STABLE = [
    "busybox-static",
    "catatonit",
    "conntrack",
    "docker-registry",
    "haproxy",
    "ipset",
    "iptables",
    "nftables",
    "runc",
]
# Debian 13 has containerd 1.7, but users get 2.x. These programs run on Debian 13's libc.
TESTING = ["containerd", "containernetworking-plugins", "etcd-client", "etcd-server"]
CNI_PLUGINS = ("bandwidth", "bridge", "host-local", "loopback", "portmap", "ptp")
_RECIPE: tuple[str, ...] = ("archives.py", "brought.py", "bundle.py", "crun", "debian.py", "images.py")
_RECIPE += ("addon_images.py", "network_images.py")
Entry = dict[str, str | int]


def ensure(version: str) -> Path:
    kube = conda.kubernetes(version)  # first, as this is what fails for a version that does not exist
    with ThreadPoolExecutor() as pool:
        stable = pool.submit(debian.unpack, "trixie", STABLE)
        testing = pool.submit(debian.unpack, "forky", TESTING)
        coredns = brought.find("coredns") or conda.programs("coredns", ["coredns==1.8.4"]) / "coredns"
    trees = stable.result(), testing.result()
    code = [(PACKAGE / name).read_text() for name in _RECIPE]
    packages = [(tree.root / "versions").read_text() for tree in trees]
    recipe = [code, kube.parent.name, str(coredns), packages, brought.stamp()]
    return cached(f"bundle-{version}", recipe, lambda folder: _build(folder, version, kube, coredns, *trees))


def reference(bundle: Path, name: str) -> str:
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    return next(str(entry["reference"]) for entry in files if entry["kind"] == "image" and entry["name"] == name)


def _build(folder: Path, version: str, kube: Path, coredns: Path, stable: debian.Tree, testing: debian.Tree) -> None:
    (folder / "programs").mkdir()
    (folder / "images").mkdir()
    plugins = {f"./{name}": testing.find(name, ["usr/libexec/cni", "usr/lib/cni"]) for name in CNI_PLUGINS}
    entries = [
        *(add_program(folder, name, version, kube / name) for name in ("kubeadm", "kubelet", "kubectl")),
        add_program(folder, "runc", stable.version("runc"), stable.find("runc")),
        *_runtimes(folder, version, testing),
        add_tarball(folder, "cni-plugins", testing.version("containernetworking-plugins"), "tgz", plugins),
        *(add_image(folder, image) for image in images.kubernetes_images(version, kube, coredns, stable, testing)),
        add_image(folder, images.haproxy(stable)),
        add_image(folder, images.registry(stable)),
        add_image(folder, images.busybox(stable)),
        *(entry for name in addon_images.NAMES for entry in _addon(folder, name, stable)),
        add_tarball(folder, "helm", conda.HELM, "tar.gz", {"linux-amd64/helm": conda.helm()}) | {"kind": "tool"},
        *(entry for cni in ("calico", "flannel") for entry in _network(folder, cni)),
    ]
    listed = run(kube / "kubeadm", "config", "images", "list", f"--kubernetes-version=v{version}").split()
    cni = "routed" if brought.lacking("calico") else "calico"
    manifest = {"format": 1, "kubernetes": version, "cni": cni, "kubeadm_images": listed, "files": entries}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


def _runtimes(folder: Path, kubernetes: str, testing: debian.Tree) -> Iterator[Entry]:
    own = brought.programs("containerd")
    containerd = own or {name: testing.find(name) for name in brought.NEEDS["containerd"]}
    version = brought.version(own["containerd"]) if own else testing.version("containerd")
    yield add_tarball(folder, "containerd", version, "tar.gz", {f"bin/{name}": x for name, x in containerd.items()})
    if crictl := brought.find("crictl"):
        yield add_tarball(folder, "crictl", brought.version(crictl), "tar.gz", {"crictl": crictl})
    if crio := brought.of_minor("crio", kubernetes):
        # Debian's conmon loads libraries that come with podman, which a host of CRI-O has.
        tree = debian.unpack("trixie", ["conmon", "runc"])
        programs = crio | {"crun": PACKAGE / "crun", "conmon": tree.find("conmon"), "runc": tree.find("runc")}
        files = {f"cri-o/bin/{name}": path for name, path in programs.items()}
        yield add_tarball(folder, "cri-o", brought.version(crio["crio"]), "tar.gz", files)


def _manifest(folder: Path, kind: str, name: str, source: Path) -> Entry:
    path = f"manifests/{name}.yaml"
    (folder / "manifests").mkdir(exist_ok=True)
    shutil.copyfile(source, folder / path)
    return _entry(folder, path, kind=kind, name=name, version=network_images.version(source)) | {"arch": ""}


def _network(folder: Path, cni: str) -> Iterator[Entry]:
    manifest = brought.manifest(cni)
    if manifest and brought.programs(cni):
        yield _manifest(folder, "manifest", cni, manifest)
        yield from (add_image(folder, image) for image in network_images.of(cni, manifest))


def _addon(folder: Path, name: str, tree: debian.Tree) -> Iterator[Entry]:
    if brought.programs(name) and (manifest := brought.manifest(name)):
        yield _manifest(folder, "addon", name, manifest)
    yield from (add_image(folder, image) for image in addon_images.of(name, tree))


def add_program(folder: Path, name: str, version: str, source: Path) -> Entry:
    path = f"programs/{name}"
    shutil.copyfile(source, folder / path)
    (folder / path).chmod(0o755)
    return _entry(folder, path, kind="program", name=name, version=version)


def add_tarball(folder: Path, name: str, version: str, suffix: str, files: Files) -> Entry:
    path = f"programs/{name}-{version}.{suffix}"
    write_tgz(folder / path, files)
    return _entry(folder, path, kind="program", name=name, version=version)


def add_image(folder: Path, image: images.Image) -> Entry:
    path = f"images/{image.reference.rsplit('/', 1)[1].replace(':', '-')}.tar"
    write_image(folder / path, image.reference, image.files, image.config)
    return _entry(folder, path, kind="image", name=image.name, reference=image.reference)


def _entry(folder: Path, path: str, **fields: str) -> Entry:
    with (folder / path).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    return {**fields, "arch": "amd64", "path": path, "size": (folder / path).stat().st_size, "sha256": digest}
