"""Flannel leaves room for VXLAN over IPv4 in both families. Over IPv6 a pod's full packet would not fit."""

import re
from collections.abc import Iterable

from ..base.problems import Finding
from ..cni import flannel, upstream_cni
from ..formats import kinds
from ..model.observed import Observed
from ..settings.table import Settings

_VXLAN_OVER_IPV6 = 70


def needs_settling(cni: str, settings: Settings) -> bool:
    has_ipv6 = any(cidr.version == 6 for cidr in settings.pod_cidr)
    return cni == "flannel" and has_ipv6 and flannel.encapsulation(settings) == "vxlan" and not settings.cni_mtu


def _of_host(observed: Observed, host: str) -> int | None:
    pattern, state = observed.spec.common.cni_interface, observed.states[host]
    if pattern and not kinds.as_ip(pattern):
        carriers = [address for address in state.addresses if re.search(pattern, address.device)]
    else:
        carriers = [address for address in state.addresses if address.ip in observed.nodes[host].ips]
    mtus = [address.mtu - _VXLAN_OVER_IPV6 for address in carriers]
    return max(min(mtus), upstream_cni.IPV6_MTU) if mtus else None


def of_cluster(observed: Observed) -> int | None:
    """By the masters, which every run sees, whatever its --limit."""
    mtus = (_of_host(observed, host) for host in observed.spec.roster.masters if host in observed.states)
    return min(filter(None, mtus), default=None)


def check(observed: Observed, mtu: int) -> Iterable[Finding]:
    for host in observed.in_play:
        if (own := _of_host(observed, host)) and own < mtu:
            text = f"its pods' packets can have {own} bytes, and the masters' {mtu}. Set slipway_cni_mtu to {own}."
            yield Finding(host, text, fatal=not observed.states[host].joined)
