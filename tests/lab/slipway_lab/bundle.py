"""The lab's offline bundle: one folder for each Kubernetes version."""

import hashlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from . import conda, debian, images
from .archives import Files, write_image, write_tgz
from .cache import cached
from .paths import PACKAGE
from .system import run

STABLE = ["busybox-static", "catatonit", "conntrack", "docker-registry", "haproxy", "iptables", "nftables", "runc"]
# Debian 13 has containerd 1.7, but users get 2.x. These programs run on Debian 13's libc.
TESTING = ["containerd", "containernetworking-plugins", "etcd-client", "etcd-server"]
CNI_PLUGINS = ("bandwidth", "bridge", "host-local", "loopback", "portmap", "ptp")
Entry = dict[str, str | int]


def ensure(version: str) -> Path:
    kube = conda.kubernetes(version)  # first, as this is what fails for a version that does not exist
    with ThreadPoolExecutor() as pool:
        stable = pool.submit(debian.unpack, "trixie", STABLE)
        testing = pool.submit(debian.unpack, "forky", TESTING)
        coredns = conda.programs("coredns", ["coredns==1.8.4"])
    trees = stable.result(), testing.result()
    code = [(PACKAGE / f"{name}.py").read_text() for name in ("archives", "bundle", "debian", "images")]
    recipe = [code, kube.parent.name, coredns.parent.name, [(tree.root / "versions").read_text() for tree in trees]]
    return cached(f"bundle-{version}", recipe, lambda folder: _build(folder, version, kube, coredns, *trees))


def reference(bundle: Path, name: str) -> str:
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    return next(str(entry["reference"]) for entry in files if entry["kind"] == "image" and entry["name"] == name)


def _build(folder: Path, version: str, kube: Path, coredns: Path, stable: debian.Tree, testing: debian.Tree) -> None:
    (folder / "programs").mkdir()
    (folder / "images").mkdir()
    containerd = {f"bin/{name}": testing.find(name) for name in ("containerd", "containerd-shim-runc-v2", "ctr")}
    plugins = {f"./{name}": testing.find(name, ["usr/libexec/cni", "usr/lib/cni"]) for name in CNI_PLUGINS}
    entries = [
        *(add_program(folder, name, version, kube / name) for name in ("kubeadm", "kubelet", "kubectl")),
        add_program(folder, "runc", stable.version("runc"), stable.find("runc")),
        add_tarball(folder, "containerd", testing.version("containerd"), "tar.gz", containerd),
        add_tarball(folder, "cni-plugins", testing.version("containernetworking-plugins"), "tgz", plugins),
        *(add_image(folder, image) for image in images.kubernetes_images(version, kube, coredns, stable, testing)),
        add_image(folder, images.haproxy(stable)),
        add_image(folder, images.registry(stable)),
        add_image(folder, images.busybox(stable)),
    ]
    listed = run(kube / "kubeadm", "config", "images", "list", f"--kubernetes-version=v{version}").split()
    manifest = {"format": 1, "kubernetes": version, "cni": "routed", "kubeadm_images": listed, "files": entries}
    (folder / "manifest.json").write_text(json.dumps(manifest, indent=2) + "\n")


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
