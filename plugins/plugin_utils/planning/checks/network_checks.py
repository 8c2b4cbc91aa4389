"""Whether a host can carry the pod network."""

import re
from collections.abc import Iterable

from ....module_utils.shared import layout
from ....module_utils.shared.networks import NETWORKS
from ....module_utils.shared.version import Version
from ...base.problems import Finding, some, warning
from ...cni import upstream_cni
from ...model.observed import Observed
from ...node.context import NodeContext
from ...settings.table import Settings
from .. import fixed_settings

_NFTABLES_KERNEL = (5, 13)


def listens(cni: str, settings: Settings) -> list[int]:
    between_nodes = [int(port.split("/")[0]) for port in upstream_cni.openings(cni, settings) if port.endswith("/tcp")]
    return sorted({*NETWORKS[cni].listens, *between_nodes})


def _is_too_old(release: str, least: tuple[int, int]) -> bool:
    return (Version.find(release) or least) < least


def kernel_complaints(cni: str, release: str) -> Iterable[str]:
    network = NETWORKS[cni]
    rhel = re.match(r"4\.18\.0-(\d+)\..*el8", release)
    if _is_too_old(release, network.kernel) and not (rhel and int(rhel[1]) >= network.rhel_8_build):
        yield (
            f"slipway_cni {cni} needs Linux {network.kernel[0]}.{network.kernel[1]} or later, or RHEL 8.10's 4.18, but"
            f" the kernel is {release}. Upgrade it, or choose another slipway_cni."
        )


def check_before_upgrade(observed: Observed) -> Iterable[Finding]:
    """Drains would move pods to where they have no network. An upgrade that has begun must be able to end."""
    if observed.live and observed.live.network_errors:
        has_begun = any(state.upgrading for state in observed.states.values())
        text = f"The pod network is unhealthy: {some(observed.live.network_errors, 10)}. Repair that first."
        yield Finding(None, text, fatal=not has_begun)


def check(context: NodeContext) -> Iterable[Finding]:
    host, state, settings, cni = context.node.host, context.state, context.settings, context.cluster.artifacts.cni
    others = [name for name in state.cni_configs if name not in NETWORKS[cni].cni_files]
    if cni != "none" and others and "cni" in fixed_settings.still_open(state):
        yield Finding(
            host,
            f"slipway_cni is {cni}, and {layout.CNI_CONFIG_DIR} holds {some(others)}, of another network. Name the one"
            " that runs, or none.",
        )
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
    yield from _check_flannel(context) if cni == "flannel" else ()


def _check_flannel(context: NodeContext) -> Iterable[Finding]:
    host, settings = context.node.host, context.settings
    addresses = list(filter(None, map(context.state.address, context.node.ips)))
    devices = [address.device for address in addresses]
    if len(set(devices)) > 1 and not settings.cni_interface:
        yield Finding(
            host,
            f"its addresses {' and '.join(context.node.ips)} are on {' and '.join(devices)}, and Flannel uses one"
            " interface. Choose others in slipway_node_ip, or name it in slipway_cni_interface.",
        )
