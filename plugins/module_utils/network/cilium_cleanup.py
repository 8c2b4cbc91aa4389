"""Undoing what Cilium's agent does to its host. Its BPF programs outlive its pods and still translate Services."""

import glob
import os
import re
from fnmatch import fnmatchcase

from ..host import disk, mounts
from ..host.process import attempt
from ..shared import layout, networks

_CILIUM = networks.NETWORKS["cilium"]
_BPF = "/sys/fs/bpf"
# It mounts the cgroups below this folder.
_RUN = "/run/cilium"
_FILES = (
    *(f"{layout.CNI_CONFIG_DIR}/{name}" for name in _CILIUM.cni_files),
    "/etc/sysctl.d/99-zzz-override_cilium.conf",
    *(f"{layout.CNI_BIN_DIR}/{name}" for name in _CILIUM.plugins),
    # What an init container leaves when it is interrupted.
    *(f"{layout.CNI_BIN_DIR}/{name}" for name in (".cilium-cni.new", "cilium-mount", "cilium-sysctlfix")),
)
_SET_ASIDE = ".cilium_bak"
# The kernel's own tunnels, which cannot be deleted.
_RENAMED_LINKS = {"cilium_tunl": "tunl0", "cilium_ip6tnl": "ip6tnl0"}
_PROXY_TABLES = ("2004", "2005")
# For IPsec and VTEPs. A host may well use the same numbers, but not with the kernel's protocol, as Cilium does.
_SHARED_TABLES = ("200", "202")
_IP_SETS = ("cilium_node_set_v4", "cilium_node_set_v6")


def clean() -> None:
    """Call it once the pods and the iptables chains are gone: the agent would put all back, and chains hold ipsets."""
    links = dict(re.findall(r"^\d+: ([^:@]+)(.*)", attempt("ip", "-oneline", "-details", "link").stdout, re.MULTILINE))
    for name, details in links.items():
        if name in _RENAMED_LINKS:
            attempt("ip", "link", "set", "dev", name, "down")
            attempt("ip", "link", "set", "dev", name, "name", _RENAMED_LINKS[name])
        elif any(fnmatchcase(name, pattern) for pattern in _CILIUM.links):
            attempt("ip", "link", "delete", "dev", name)
        else:
            _detach_programs(name, details)
    # Programs on sockets go with their pins, as do those on links in newer kernels. Maps go last, since a program
    # that has lost them drops the host's packets.
    mounts.delete(f"{_BPF}/cilium")
    for path in (*glob.glob(f"{_BPF}/tc/globals/cilium_*"), *_FILES):
        disk.remove(path)
    for family in ("-4", "-6"):
        _remove_rules(family)
    for name in _IP_SETS:
        attempt("ipset", "destroy", name)
    mounts.unmount_below(_RUN)
    _restore_other_networks()


def _detach_programs(link: str, details: str) -> None:
    for side in ("ingress", "egress"):
        listed = attempt("tc", "filter", "show", "dev", link, side).stdout
        for priority, handle in re.findall(r"pref (\d+) bpf .*handle (\S+) cil_", listed):
            attempt("tc", "filter", "delete", "dev", link, side, "pref", priority, "handle", handle, "bpf")
    if re.search(r"prog/xdp id \d+ name cil_xdp_entry\b", details):
        attempt("ip", "link", "set", "dev", link, "xdpgeneric" if " xdpgeneric" in details else "xdpdrv", "off")


def _remove_rules(family: str) -> None:
    listed = attempt("ip", family, "-details", "rule").stdout
    rules = re.findall(r"^(\d+):.* lookup (\S+)(.*)", listed, re.MULTILINE)
    own = [(priority, table) for priority, table, rest in rules if "proto kernel" in rest]
    for priority, table in own:
        if table in (*_PROXY_TABLES, *_SHARED_TABLES):
            attempt("ip", family, "rule", "delete", "pref", priority, "table", table, "protocol", "kernel")
    for table in _PROXY_TABLES:
        attempt("ip", family, "route", "flush", "table", table)
    for table in _SHARED_TABLES:
        attempt("ip", family, "route", "flush", "table", table, "proto", "kernel")
    # It moves the rule for local addresses behind its own. With no such rule the host would receive nothing.
    if ("100", "local") in own:
        local = ("table", "local", "protocol", "kernel")
        has_another = len(re.findall(r"^\d+:\s+from all lookup local\b", listed, re.MULTILINE)) > 1
        if has_another or not attempt("ip", family, "rule", "add", "pref", "0", *local).returncode:
            attempt("ip", family, "rule", "delete", "pref", "100", *local)


def _restore_other_networks() -> None:
    """The agent renames every other network's configuration. A file that has since taken the name stays."""
    for path in glob.glob(f"{layout.CNI_CONFIG_DIR}/*{_SET_ASIDE}"):
        if not os.path.lexists(original := path.removesuffix(_SET_ASIDE)):
            os.rename(path, original)
