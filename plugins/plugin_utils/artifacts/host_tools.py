"""The tools that a node needs from its distribution's packages."""

from collections.abc import Iterable

from ...module_utils.shared import package_names, runtimes
from ...module_utils.shared.networks import NETWORKS
from ...module_utils.shared.state import HostState
from ..base.problems import Finding, warning
from ..settings.table import Settings
from .catalog import Artifacts

_ALWAYS = ("ip", "iptables", "mount", "losetup", "nsenter")
_OF_PROXY_MODE: dict[str | None, tuple[str, ...]] = {"ipvs": ("ipset", "ipvsadm"), "nftables": ("nft",)}
_SYSTEMS = {"apt-get": "Debian", "dnf": "RHEL", "zypper": "SUSE"}


def required(settings: Settings, artifacts: Artifacts, *, is_node: bool = True) -> list[str]:
    of_firewall = ["nft"] if settings.firewall == "open" else []
    if not is_node:
        return of_firewall
    conntrack = ["conntrack"] if artifacts.version.minor == 31 else []
    # CRI-O cannot load or mount an image. podman shares its store.
    return [*_ALWAYS, *of_firewall, *conntrack, *(["podman"] if runtimes.RUNTIMES[settings.runtime].is_crio else [])]


def for_reset(settings: Settings, artifacts: Artifacts) -> list[str]:
    """The pods bring their own copies. The host's remove what those leave in the kernel."""
    return list(dict.fromkeys(NETWORKS[artifacts.cni].tools + _OF_PROXY_MODE.get(settings.kube_proxy_mode, ())))


def _can_install(state: HostState, artifacts: Artifacts) -> bool:
    return state.can_install and not artifacts.offline


def to_install(settings: Settings, state: HostState, artifacts: Artifacts, *, is_node: bool = True) -> list[str]:
    """A run on a node that works does not hang on the package manager for what only a reset needs."""
    wanted = required(settings, artifacts, is_node=is_node)
    wanted += for_reset(settings, artifacts) if is_node and not state.joined else []
    return list(dict.fromkeys(wanted)) if _can_install(state, artifacts) else []


def check(
    host: str, settings: Settings, state: HostState, artifacts: Artifacts, *, is_node: bool = True
) -> Iterable[Finding]:
    def advice(tools: list[str]) -> str:
        names = " ".join(package_names.packages_for(tools, state.package_manager))
        return f"Install the packages that hold them; on {_SYSTEMS[state.package_manager]}: {names}."

    if _can_install(state, artifacts):
        return
    needed = required(settings, artifacts, is_node=is_node)
    if lacking := [tool for tool in needed if tool not in state.tools]:
        without = " To do without nft, set slipway_firewall to leave." if "nft" in lacking else ""
        yield Finding(host, f"it lacks {', '.join(lacking)}. {advice(lacking)}{without}")
    lacking = [tool for tool in for_reset(settings, artifacts) if tool not in (*state.tools, *needed)]
    if lacking and is_node and not state.joined:
        yield warning(host, f"it lacks {', '.join(lacking)}, so a reset would leave rules behind. {advice(lacking)}")
