"""Whether a host can carry the pod network."""

from __future__ import annotations

import re
from collections.abc import Iterable

from ..module_utils.networks import NETWORKS
from . import upstream_cni
from .membership import Survey
from .problems import Finding, some, warning
from .settings import Settings
from .target import Target

_NFTABLES_KERNEL = (5, 13)


def listens(cni: str, settings: Settings) -> list[int]:
    between_nodes = [int(each.split("/")[0]) for each in upstream_cni.openings(cni, settings) if each.endswith("/tcp")]
    return sorted({*NETWORKS[cni].listens, *between_nodes})


def _is_too_old(release: str, least: tuple[int, int]) -> bool:
    version = re.match(r"(\d+)\.(\d+)", release)
    return bool(version and (int(version[1]), int(version[2])) < least)


def kernel_complaints(cni: str, release: str) -> Iterable[str]:
    network = NETWORKS[cni]
    rhel = re.match(r"4\.18\.0-(\d+)\..*el8", release)
    if _is_too_old(release, network.kernel) and not (rhel and int(rhel[1]) >= network.rhel_8_build):
        yield (
            f"slipway_cni {cni} needs Linux {network.kernel[0]}.{network.kernel[1]} or later, or RHEL 8.10's 4.18, but"
            f" the kernel is {release}. Upgrade it, or choose another slipway_cni."
        )


def check_before_upgrade(survey: Survey) -> Iterable[Finding]:
    """Drains would move pods to where they have no network. An upgrade that has begun must be able to end."""
    if survey.live and survey.live.network_troubles:
        has_begun = any(state.upgrading for state in survey.states.values())
        text = f"The pod network is not well: {some(survey.live.network_troubles, 10)}. Repair that first."
        yield Finding(None, text, fatal=not has_begun)


def check(target: Target) -> Iterable[Finding]:
    host, state, settings, cni = target.node.host, target.state, target.settings, target.cluster.supply.cni
    # A node that serves has shown that it can.
    yield from (Finding(host, text, fatal=not state.joined) for text in kernel_complaints(cni, state.kernel))
    if settings.kube_proxy_mode == "nftables" and _is_too_old(state.kernel, _NFTABLES_KERNEL):
        yield Finding(
            host,
            f"slipway_kube_proxy_mode nftables needs Linux 5.13 or later, but the kernel is {state.kernel}. Upgrade"
            " it, or choose iptables.",
            fatal=not state.joined,
        )
    if cni == "calico" and state.firewall == "firewalld" and not state.joined:
        yield warning(
            host,
            "firewalld is on, which Calico's makers advise against, for its rules may override Calico's. If pods are"
            " cut off, turn it off and guard the host with Calico's host endpoints.",
        )
    devices = [address.device for address in map(state.address, target.node.ips) if address]
    if cni == "flannel" and len(set(devices)) > 1 and not settings.cni_interface:
        yield Finding(
            host,
            f"its addresses {' and '.join(target.node.ips)} are on {' and '.join(devices)}, and Flannel uses one"
            " interface. Choose others in slipway_node_ip, or name it in slipway_cni_interface.",
        )
