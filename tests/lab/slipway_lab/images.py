"""What goes into each image: the real program, and no more than upstream's image offers."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from . import brought
from .archives import Files, Folder, Link
from .debian import LIBRARIES, Tree
from .system import run

BUSYBOX = "lab.test/busybox:1"
_USERS = {"root": 0, "haproxy": 99, "nonroot": 65532, "nobody": 65534}
BASE: Files = {
    "tmp": Folder(0o1777),
    "etc/passwd": "".join(f"{name}:x:{n}:{n}::/:/sbin/nologin\n" for name, n in _USERS.items()).encode(),
    "etc/group": "".join(f"{name}:x:{n}:\n" for name, n in _USERS.items()).encode(),
}


@dataclass(frozen=True)
class Image:
    name: str
    reference: str
    files: Files
    config: Mapping[str, object]


def kubernetes_images(version: str, kube: Path, coredns: Path, stable: Tree, testing: Tree) -> list[Image]:
    listed = run(kube / "kubeadm", "config", "images", "list", "--kubernetes-version", version).split()
    references = {reference.rsplit("/", 1)[1].split(":")[0]: reference for reference in listed}
    # kubeadm chooses etcd's flags by the tag, so the tag must be the true version.
    repository, _, tag = references["etcd"].rpartition(":")
    own_etcd = brought.of_minor("etcd", tag)
    etcd = own_etcd or {name: testing.find(name) for name in brought.NEEDS["etcd"]}
    references["etcd"] = (
        f"{repository}:{brought.version(etcd['etcd']) if own_etcd else testing.version('etcd-server')}-0"
    )

    def image(name: str, files: Files, **config: object) -> Image:
        return Image(name, references[name], {**BASE, **files}, config)

    def component(name: str, tools: Files) -> Image:
        # Some releases are linked statically and some are not.
        program = stable.with_libraries({f"usr/local/bin/{name}": kube / name})
        return image(name, {**program, **tools}, Cmd=[f"/usr/local/bin/{name}"])

    etcd = {f"usr/local/bin/{name}": path for name, path in etcd.items()}
    return [
        *(component(name, {}) for name in ("kube-apiserver", "kube-controller-manager", "kube-scheduler")),
        component("kube-proxy", packet_filter_tools(stable)),
        image("etcd", testing.with_libraries(etcd), Cmd=["/usr/local/bin/etcd"]),
        # As root: with kubeadm's capabilities, any other user would need file capabilities to bind port 53.
        image("coredns", stable.with_libraries({"coredns": coredns}), Entrypoint=["/coredns"]),
        # catatonit -P is Podman's pause: static, reaps children and ends on SIGTERM.
        image("pause", {"pause": stable.find("catatonit")}, Entrypoint=["/pause", "-P"], User="65535:65535"),
    ]


def packet_filter_tools(tree: Tree) -> Files:
    programs = {f"usr/sbin/{name}": tree.find(name) for name in ("xtables-nft-multi", "nft", "conntrack", "ipset")}
    extensions = {f"{LIBRARIES}/xtables/{x.name}": x for x in (tree.root / LIBRARIES / "xtables").glob("*.so")}
    links = {
        f"usr/sbin/{family}{verb}": Link("xtables-nft-multi")
        for family in ("iptables", "ip6tables")
        for verb in ("", "-save", "-restore")
    }
    protocols = (tree.root / "etc/protocols").read_bytes()
    return {**tree.with_libraries(programs | extensions), **links, "etc/protocols": protocols}


def haproxy(tree: Tree) -> Image:
    files = {**BASE, **tree.with_libraries({"usr/local/sbin/haproxy": tree.find("haproxy")})}
    config = {"Cmd": ["haproxy", "-f", "/usr/local/etc/haproxy/haproxy.cfg"], "User": "haproxy"}
    return Image("haproxy", f"lab.test/haproxy:{tree.version('haproxy')}", files, config)


def registry(tree: Tree) -> Image:
    files = tree.with_libraries({"bin/registry": tree.find("docker-registry")})
    return Image("registry", f"lab.test/registry:{tree.version('docker-registry')}", {**BASE, **files}, {})


def busybox(tree: Tree) -> Image:
    program = tree.find("busybox")
    applets = {f"bin/{name}": Link("busybox") for name in run(program, "--list").split()}
    # Cmd and no Entrypoint, as upstream: a pod's arguments are the command.
    return Image("extra", BUSYBOX, {**BASE, **applets, "bin/busybox": program}, {"Cmd": ["sh"]})
