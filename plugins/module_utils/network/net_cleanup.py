"""Taking Kubernetes' rules, routes and links out of the kernel. Policies and all other rules stay."""

import ipaddress
import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..host import mounts
from ..host.process import attempt, run
from ..shared import layout
from ..shared.networks import NETWORKS, Network
from . import cilium_cleanup

_PROXY = Network(
    links=(layout.IPVS_DEVICE, "nodelocaldns"),
    chains=("KUBE-",),
    ipsets=("KUBE-",),
    nft_tables=("ip kube-proxy", "ip6 kube-proxy"),
)
# The chains that only its IPVS mode has.
_IPVS_CHAINS = ("KUBE-IPVS-", "KUBE-LOAD-BALANCER", "KUBE-NODE-PORT", "KUBE-SOURCE-RANGES-FIREWALL")
# Those that it shares with the mode iptables. The kubelet's stay, and so does the one that portmap may jump to.
_SHARED_CHAINS = ("KUBE-SERVICES", "KUBE-POSTROUTING", "KUBE-FORWARD", "KUBE-PROXY-FIREWALL")
_HOST_PORT_CHAINS = ("CNI-HOSTPORT-", "CNI-DN-")


def _target(rule: str) -> str:
    """The chain that a rule ends by jumping to. Its last word alone may be a comment or a log prefix."""
    match = re.search(r"(?:^| )-[jg] (\S+)\s*$", rule)
    return match.group(1) if match else ""


def removal_script(saved: str, prefixes: tuple[str, ...]) -> str:
    """From iptables-save's output, the input for `iptables-restore --noflush` that removes these chains."""
    script = []
    # Their rules stand in the kernel's own chains.
    marks = ["NodeLocal DNS Cache:"]
    if "cali-" in prefixes:
        marks.append("cali:")
    for table, body in re.findall(r"^\*(\w+)\n(.*?)^COMMIT", saved, re.MULTILINE | re.DOTALL):
        chains = [name for name in re.findall(r"^:(\S+)", body, re.MULTILINE) if name.startswith(prefixes)]
        rules = [line.split(" ", 2) for line in body.splitlines() if line.startswith("-A ")]
        jumps = [
            f"-D {chain} {rule}"
            for _, chain, rule in (parts for parts in rules if len(parts) == 3)
            if chain not in chains and (_target(rule) in chains or any(f'--comment "{mark}' in rule for mark in marks))
        ]
        if chains or jumps:
            script += [f"*{table}", *jumps, *(f"{flag} {name}" for flag in ("-F", "-X") for name in chains), "COMMIT"]
    return "".join(f"{line}\n" for line in script)


def host_port_chains(saved: str, cni_name: str) -> tuple[str, ...]:
    """The plugin portmap also serves podman and nerdctl. Its shared chains go only when nobody else is in them."""
    users = re.findall(r'^-A CNI-HOSTPORT-DNAT .*dnat name: \\"(.*?)\\".* -j (\S+)$', saved, re.MULTILINE)
    own = tuple(chain for name, chain in users if name == cni_name)
    return _HOST_PORT_CHAINS if cni_name and len(own) == len(users) else own


def clean(cni: str, pod_cidrs: Iterable[str]) -> None:
    network = NETWORKS[cni]
    _remove_chains(_PROXY.chains + network.chains, network.cni_name)
    _remove_virtual_servers()
    for table in _PROXY.nft_tables + network.nft_tables:
        attempt("nft", "delete", "table", *table.split())
    _remove_ipsets(_PROXY.ipsets + network.ipsets)
    if cni == "cilium":
        cilium_cleanup.clean()
    for link in re.findall(r"^\d+: ([^:@]+)", attempt("ip", "-oneline", "link").stdout, re.MULTILINE):
        if any(fnmatchcase(link, pattern) for pattern in _PROXY.links + network.links):
            attempt("ip", "link", "delete", link)
    for protocol in network.route_protocols:
        for family in ("-4", "-6"):
            attempt("ip", family, "route", "flush", "proto", protocol)
    for cidr in pod_cidrs:
        for protocol in network.shared_route_protocols:
            _remove_routes(cidr, protocol)
        # The kernel's own IP-in-IP device cannot be deleted.
        if "tunl0" in network.shared_links:
            attempt("ip", "address", "flush", "dev", "tunl0", "to", cidr)
    # Calico and Cilium mount the cgroups below their folders.
    for folder in network.folders:
        mounts.unmount_below(folder)


def clean_ipvs_mode(new_mode: str) -> None:
    """The device goes last, for its addresses tell the virtual servers of Services, and that this is still to do."""
    _remove_virtual_servers()
    _remove_chains(_IPVS_CHAINS + _SHARED_CHAINS if new_mode == "nftables" else _IPVS_CHAINS)
    _remove_ipsets(_PROXY.ipsets)
    attempt("ip", "link", "delete", layout.IPVS_DEVICE)


def _remove_ipsets(prefixes: tuple[str, ...]) -> None:
    """After the rules, which hold them."""
    for name in attempt("ipset", "list", "-name").stdout.split():
        if name.startswith(prefixes):
            attempt("ipset", "destroy", name)


def _remove_chains(prefixes: tuple[str, ...], cni_name: str = "") -> None:
    # kube-proxy brings its own iptables, and may have chosen the other backend.
    for tool in (f"{family}{backend}" for family in ("iptables", "ip6tables") for backend in ("", "-nft", "-legacy")):
        saved = attempt(f"{tool}-save").stdout
        if script := removal_script(saved, prefixes + host_port_chains(saved, cni_name)):
            run(f"{tool}-restore", "--wait", "--noflush", stdin=script)


def _remove_virtual_servers() -> None:
    """Remove IPVS's servers at Services' addresses, which kube-proxy keeps on its device, and at node ports."""
    service_ips = re.findall(r"inet6? ([^/]+)/", attempt("ip", "address", "show", "dev", layout.IPVS_DEVICE).stdout)
    listed = attempt("ipvsadm", "--save", "--numeric").stdout if service_ips else ""
    for protocol, address, port in re.findall(r"^-A (\S+) (\S+):(\d+) ", listed, re.MULTILINE):
        if str(ipaddress.ip_address(address.strip("[]"))) in service_ips or 30000 <= int(port) <= 32767:
            attempt("ipvsadm", "--delete-service", protocol, f"{address}:{port}")


def _remove_routes(cidr: str, protocol: str) -> None:
    """A route that leads straight to a link may be that of the host's own network."""
    route = ("ip", "-6" if ":" in cidr else "-4", "route")
    listed = attempt(*route, "show", "root", cidr, "proto", protocol).stdout
    for entry in re.findall(r"^(\S+ via \S+|blackhole \S+)", listed, re.MULTILINE):
        attempt(*route, "delete", *entry.split(), "proto", protocol)
