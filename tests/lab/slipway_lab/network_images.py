"""Images of Calico's and Flannel's own programs, laid out like upstream's so that its manifests run unchanged."""

import re
from pathlib import Path

from . import brought, debian
from .archives import Files, Folder, Link
from .images import BASE, Image, busybox, packet_filter_tools

_TOOLS = ["busybox-static", "conntrack", "iproute2", "ipset", "iptables", "libpcap0.8t64", "nftables", "runit"]
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


def of(cni: str, manifest: Path) -> list[Image]:
    named = {each.rpartition("/")[2].partition(":")[0]: each for each in references(manifest)}
    contents = {"calico": _calico, "flannel": _flannel}[cni](brought.programs(cni), debian.unpack("trixie", _TOOLS))
    return [Image("network", named[name], {**BASE, **files}, config) for name, (files, config) in contents.items()]


def version(manifest: Path) -> str:
    """That of its last image, which in a network's is the agent."""
    return [each for each in references(manifest) if ":v" in each][-1].rpartition(":v")[2]


def references(manifest: Path) -> list[str]:
    return re.findall(r"^ +image: (\S+)$", manifest.read_text(), re.MULTILINE)


def _agent_tools(tree: debian.Tree) -> Files:
    """A shell, and both of iptables' backends, between which the agents choose."""
    named = ("ip", "ipset", "xtables-legacy-multi", "runsv", "runsvdir", "sv")
    backends = {
        f"usr/sbin/{family}-{backend}{verb}": Link(f"xtables-{backend}-multi")
        for family in ("iptables", "ip6tables")
        for backend in ("nft", "legacy")
        for verb in ("", "-save", "-restore")
    }
    return {
        **{path: source for path, source in busybox(tree).files.items() if path != "bin/ip"},
        **packet_filter_tools(tree),
        **tree.with_libraries({f"usr/sbin/{name}": tree.find(name) for name in named}),
        **backends,
        "usr/bin/which": Link("/bin/busybox"),
        "run": Folder(),
        "var/run": Link("../run"),
    }


def _calico(programs: dict[str, Path], tree: debian.Tree) -> dict[str, tuple[Files, dict[str, object]]]:
    top = programs[brought.CALICO_FILES]
    scripts = {
        re.sub("^sbin/", "usr/sbin/", str(path.relative_to(top))): path for path in top.rglob("*") if path.is_file()
    }
    bird = {name: path for name in ("bird", "bird6", "birdcl", "birdcl6") if (path := brought.find(name))}

    def placed(folder: str, *names: str) -> Files:
        return tree.with_libraries({f"{folder}/{name}": (programs | bird)[name] for name in names})

    node = {**_agent_tools(tree), **scripts, **placed("bin", "calico-node", "mountns", *bird)}
    plugins = {**placed("opt/cni/bin", "calico", "install"), "opt/cni/bin/calico-ipam": Link("./calico")}
    controllers = {
        **placed("usr/bin", "kube-controllers", "check-status", "wrapper"),
        **dict.fromkeys(("status", "profiles"), Folder(0o777)),
    }
    return {
        "node": (node, {"Cmd": ["start_runit"], "Env": [f"PATH={_PATH}", "SVDIR=/etc/service/enabled"]}),
        "cni": (plugins, {"Cmd": ["/opt/cni/bin/install"], "WorkingDir": "/opt/cni/bin"}),
        "kube-controllers": (
            controllers,
            {"Entrypoint": ["/usr/bin/wrapper", "/usr/bin/kube-controllers"], "User": "999"},
        ),
    }


def _flannel(programs: dict[str, Path], tree: debian.Tree) -> dict[str, tuple[Files, dict[str, object]]]:
    agent = tree.with_libraries({f"opt/bin/{name}": programs[name] for name in ("flanneld", "install-conf")})
    return {
        "flannel": ({**_agent_tools(tree), **agent}, {"Entrypoint": ["/opt/bin/flanneld"]}),
        "flannel-cni-plugin": ({**busybox(tree).files, "flannel": programs["flannel"]}, {}),
    }
