"""The programs that a node needs from its distribution's packages."""

from __future__ import annotations

from collections.abc import Iterable

from ..module_utils import packages
from ..module_utils.networks import NETWORKS
from .problems import Finding, warning
from .settings import Settings
from .state import HostState
from .supply import Supply

_ALWAYS = ("ip", "iptables", "mount", "losetup", "nsenter")
_OF_PROXY_MODE: dict[str | None, tuple[str, ...]] = {"ipvs": ("ipset", "ipvsadm"), "nftables": ("nft",)}
_SYSTEMS = {"apt-get": "Debian", "dnf": "RHEL", "zypper": "SUSE"}


def required(settings: Settings, supply: Supply) -> list[str]:
    conntrack = ["conntrack"] if supply.version.minor == 31 else []
    # CRI-O cannot load or mount an image. podman shares its store.
    return [*_ALWAYS, *conntrack, *(["podman"] if settings.runtime.endswith("crio") else [])]


def for_reset(settings: Settings, supply: Supply) -> list[str]:
    """The pods bring their own copies. The host's remove what those leave in the kernel."""
    return list(dict.fromkeys(NETWORKS[supply.cni].tools + _OF_PROXY_MODE.get(settings.kube_proxy_mode, ())))


def _can_install(state: HostState, supply: Supply) -> bool:
    return state.can_install and not supply.offline


def to_install(settings: Settings, state: HostState, supply: Supply) -> list[str]:
    """A run on a node that works does not hang on the package manager for what only a reset needs."""
    wanted = required(settings, supply) + ([] if state.joined else for_reset(settings, supply))
    return wanted if _can_install(state, supply) else []


def check(host: str, settings: Settings, state: HostState, supply: Supply) -> Iterable[Finding]:
    def way_out(tools: list[str]) -> str:
        names = " ".join(packages.holding(tools, state.package_manager))
        return f"Install the packages that hold them; on {_SYSTEMS[state.package_manager]}: {names}."

    if _can_install(state, supply):
        return
    if lacking := [tool for tool in required(settings, supply) if tool not in state.tools]:
        yield Finding(host, f"it lacks {', '.join(lacking)}. {way_out(lacking)}")
    if not state.joined and (lacking := [tool for tool in for_reset(settings, supply) if tool not in state.tools]):
        yield warning(host, f"it lacks {', '.join(lacking)}, so a reset would leave rules behind. {way_out(lacking)}")
