"""One host: its power, its disk, its services and its pods."""

import re
import time
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from plugins.module_utils.shared import layout

from .disk import Disk

API = "kube-apiserver"
ETCD_CA = f"{layout.KUBERNETES_DIR}/{layout.ETCD_CA}"
CA = f"{layout.KUBERNETES_DIR}/{layout.CA}"
_TOOLS = ("ip", "iptables", "mount", "losetup", "nsenter", "conntrack", "ipset", "ipvsadm", "nft", "apt-get")
_TOOLS += ("keepalived",)
_BLANK = {
    "/etc/os-release": "ID=debian\n",
    "/etc/resolv.conf": "nameserver 192.0.2.53\n",
    "/proc/filesystems": "nodev overlay\n",
    "/proc/sys/net/ipv4/ip_forward": "0\n",
    "/sys/fs/cgroup/cgroup.controllers": "cpu memory\n",
}
# What a program reads once, as it starts. A later change on the disk does not reach it.
_READ_AT_START = {
    API: (ETCD_CA,),
    "etcd": (ETCD_CA,),
    layout.ETCD_UNIT: (ETCD_CA,),
    layout.KUBELET_UNIT: (layout.KUBELET_CONF, layout.KUBELET_IDENTITY, layout.KUBELET_CONFIG, layout.KUBELET_FLAGS),
    layout.BALANCER_UNIT: (layout.BALANCER_CONFIG,),
}


@dataclass
class Process:
    # Its manifest or its unit.
    definition: str
    flags: dict
    files: dict
    # Of etcd, once it runs on data: the cluster's name and the member's.
    cluster: str = ""
    member: str = ""
    # Of a kubelet.
    version: str = ""
    has_registered: bool = False


@dataclass
class Machine:
    name: str
    # Its connections come from the first.
    ips: list
    disk: Disk = field(default_factory=Disk)
    is_on: bool = True
    # From the other hosts. The controller still reaches it.
    is_cut_off: bool = False
    boots: int = 0
    booted_at: float = 0
    enabled: set = field(default_factory=set)
    services: dict = field(default_factory=dict)
    static_pods: dict = field(default_factory=dict)
    # The users' pods that run here.
    workloads: set = field(default_factory=set)
    # Whether each is pinned.
    images: dict = field(default_factory=dict)
    pending_updates: list = field(default_factory=list)
    # The floating address, while it holds that.
    holds: str = ""
    # Where its connections to etcd's peers are led, by the address that they ask for.
    redirects: dict = field(default_factory=dict)
    has_ipvs_rules: bool = False

    @classmethod
    def blank(cls, name):
        machine = cls(name, [ip_of(name)])
        for path, content in _BLANK.items():
            machine.disk.put(path, content)
        for tool in _TOOLS:
            machine.disk.put(f"/usr/bin/{tool}", "", 0o755)
        machine.boot()
        return machine

    @property
    def ip(self):
        return self.ips[0]

    @property
    def etcd_ip(self):
        return urlsplit(self.etcd.flags["advertise-client-urls"]).hostname

    @property
    def node_ip(self):
        return re.search(r"--node-ip=([\d.]+)", self.services[layout.KUBELET_UNIT].files[layout.KUBELET_FLAGS])[1]

    @property
    def boot_id(self):
        return f"boot-{self.boots}"

    @property
    def etcd(self):
        return self.static_pods.get("etcd") or self.services.get(layout.ETCD_UNIT)

    def version_of(self, program):
        return "".join(re.findall(r"\d+\.\d+\.\d+", self.disk.text(f"{layout.BIN_DIR}/{program}"))[:1])

    def has_unit(self, unit):
        return self.disk.is_file(f"{layout.UNIT_DIR}/{unit}")

    def launch(self, name, definition):
        flags = dict(re.findall(r"""--([\w-]+)=([^\s'"]+)""", definition))
        paths = [*_READ_AT_START.get(name, ()), *filter(None, [flags.get("encryption-provider-config")])]
        return Process(definition, flags, {path: self.disk.text(path) for path in paths})

    def start(self, unit):
        process = self.services[unit] = self.launch(unit, self.disk.text(f"{layout.UNIT_DIR}/{unit}"))
        if unit == layout.KUBELET_UNIT:
            process.version = self.version_of("kubelet")
        if unit == layout.CONTAINERD_UNIT:
            self.disk.put(layout.CONTAINERD_SOCKET, "")
        if unit == layout.ETCD_UNIT:
            process.flags |= _flags_in_environment(f"{process.definition}\n{self.disk.text(layout.ETCD_JOIN_ENV)}")

    def stop(self, unit):
        self.services.pop(unit, None)
        if unit == layout.API_ADDRESS_UNIT:
            self.holds = ""
        if unit == layout.CONTAINERD_UNIT:
            self.disk.delete(layout.CONTAINERD_SOCKET)

    def power_off(self):
        self.is_on = False
        self.services, self.static_pods, self.workloads = {}, {}, set()
        self.holds, self.redirects, self.has_ipvs_rules = "", {}, False
        self.disk.delete("/run")

    def boot(self):
        self.is_on, self.boots, self.booted_at = True, self.boots + 1, time.time()
        self.disk.make_folders("/run/systemd/system")
        self.disk.put("/proc/sys/kernel/random/boot_id", self.boot_id)
        for unit in filter(self.has_unit, sorted(self.enabled)):
            self.start(unit)


def ip_of(host):
    """Masters are m1, m2 and so on, workers w1, and hosts of etcd e1."""
    return f"192.0.2.{10 * (1 + 'mwe'.index(host[0])) + int(host[1:])}"


def second_ip_of(host):
    network, _, last = ip_of(host).rpartition(".")
    return f"{network}.{int(last) + 100}"


def _flags_in_environment(text):
    return {name.lower().replace("_", "-"): value for name, value in re.findall(r'ETCD_(INITIAL\w+)=([^\s"]+)', text)}
