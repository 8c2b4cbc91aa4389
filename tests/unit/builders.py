"""The one place where tests make the logic's input objects, so that a new field costs one edit."""

from dataclasses import replace
from datetime import UTC, datetime

from plugins.module_utils.shared.state import Address, HostState, LiveCluster, LiveNode, Record
from plugins.plugin_utils.artifacts import catalog as supplies
from plugins.plugin_utils.formats import kinds
from plugins.plugin_utils.kubeadm import configuration
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.model.identity import Node
from plugins.plugin_utils.model.scope import Scope
from plugins.plugin_utils.node.context import Cluster, NodeContext
from plugins.plugin_utils.planning import module_requests
from plugins.plugin_utils.settings import reader, table

NOW = datetime(2030, 6, 1, 12, tzinfo=UTC)
VERSION = "1.34.3"
# ECDSA keys take no time to make.
QUICK = {"key_algorithm": "ECDSA-P256"}
DUAL_STACK = {"pod_cidr": "10.244.0.0/16,fd00:10::/56", "service_cidr": "10.96.0.0/12,fd00:20::/112"}
DUAL_STACK_IPV6_FIRST = {"pod_cidr": "fd00:10::/56,10.244.0.0/16", "service_cidr": "fd00:20::/112,10.96.0.0/12"}
IPV6_ONLY = {"pod_cidr": "fd00:10::/56", "service_cidr": "fd00:20::/112"}
TOOLS = ("ip", "iptables", "mount", "losetup", "nsenter", "conntrack", "ipset", "ipvsadm", "nft")
KUBEADM_IMAGES = (
    *(f"registry.k8s.io/kube-{name}:v{VERSION}" for name in ("apiserver", "controller-manager", "scheduler", "proxy")),
    "registry.k8s.io/coredns/coredns:v1.12.1",
    "registry.k8s.io/pause:3.10.1",
    "registry.k8s.io/etcd:3.6.5-0",
)


def variables(**given):
    return {table.PREFIX + name: value for name, value in given.items()}


def settings(**given):
    """From values as a user types them."""
    made, complaints = reader.read(variables(**given))
    assert complaints == {}
    return made


def complaint(**given):
    [sentence] = reader.read(variables(**given))[1].values()
    return sentence


def alone(made):
    """The spec of one master with these settings."""
    return inventory.Spec(inventory.Roster(("m1",), ()), {"m1": made}, {}, frozenset(), (), frozenset())


def artifacts(
    *, version=VERSION, cni="routed", kubeadm_images=KUBEADM_IMAGES, more_images=(), arches=("amd64",), **fields
):
    def artifact(kind, name, **more):
        return supplies.Artifact(kind=kind, name=name, arch="", path=name, sha256="0" * 64, size=1, **more)

    # Each Kubernetes comes with a newer build of all the rest.
    own = {"containerd": f"2{version[1:]}"}
    programs = [
        artifact("program", name, version=own.get(name, version)) for name in supplies.BINARIES if name != "helm"
    ]
    images = [
        artifact("image", reference.rpartition("/")[2].partition(":")[0], reference=reference)
        for reference in (*kubeadm_images, supplies.HAPROXY_IMAGE, *more_images)
    ]
    return supplies.Artifacts(
        version=kinds.release(version),
        cni=cni,
        files=tuple(replace(each, arch=arch) for arch in arches for each in (*programs, *images)),
        kubeadm_images=tuple(kubeadm_images),
        **fields,
    )


def address(spelt, *, device="eth0", **fields):
    ip, _, prefix = spelt.partition("/")
    return Address(ip=ip, prefix=int(prefix or (64 if ":" in ip else 24)), device=device, mtu=1500, **fields)


def host(*addresses, **fields):
    """A blank host that is fit to be a master, with default routes on eth0."""
    held = [address(each) if isinstance(each, str) else each for each in addresses]
    families = sorted({kinds.family(each.ip) for each in held if each.device == "eth0"})
    blank = {
        "hostname": "debian",
        "machine": "x86_64",
        "python": "/usr/bin/python3",
        "has_systemd": True,
        "cpus": 4,
        "memory_mb": 8000,
        "cgroup_version": 2,
        "skew": 0.0,
        "tools": {name: f"/usr/bin/{name}" for name in TOOLS},
        "modules": [],
        "swap_steps": [],
        "addresses": held,
        "default_routes": [{"family": family, "device": "eth0", "source": None} for family in families],
        "sysctls": {"net/ipv4/ip_forward": "0"},
        "nameservers": {"/etc/resolv.conf": ["192.0.2.53"]},
    }
    return HostState(**blank | fields)


def node(*, name="m1", ips=("192.0.2.11",), master=True, runs_workloads=False):
    return Node(host=name, name=name, ips=tuple(ips), master=master, runs_workloads=runs_workloads)


def record(*, name, ips, master, founder=False, joined=True, fixed=None):
    return Record(name=name, ips=list(ips), master=master, founder=founder, joined=joined, fixed=fixed or {})


def member(ip, *, name="", healthy=True):
    bracketed = f"[{ip}]" if ":" in ip else ip
    return {
        "id": ip,
        "name": name or ip,
        "peers": [f"https://{bracketed}:2380"],
        "clients": [f"https://{bracketed}:2379"],
        "learner": False,
        "healthy": healthy,
        "trouble": "" if healthy else "no answer",
        "damage": "",
    }


def live_node(*, ips, marks=None):
    return LiveNode(ips=list(ips), ready=True, marks=marks or {"metadata": {"labels": {}}, "spec": {}})


def live_cluster(*, nodes, members, stored, dns):
    return LiveCluster(nodes=nodes, members=members, stored=stored, dns=dns)


def spec(*, groups, given, ssh_targets=None, in_play=None):
    """`given` has each host's variables."""
    roster = inventory.choose_roster(groups, dict.fromkeys(given, (None, None)))
    roster = replace(roster, etcd=tuple(groups.get("etcd", ())))
    made = inventory.make_spec(roster, given, ssh_targets or {}, roster.hosts_and_etcd if in_play is None else in_play)
    return inventory.with_other_hosts(made, roster.etcd, given)


def cluster(*, version=VERSION):
    return Cluster(
        artifacts=artifacts(version=version),
        backends=("192.0.2.11",),
        leader="m1",
        ca_holder="m1",
        is_new_cluster=True,
        scope=Scope.CERTIFICATES | Scope.SETTINGS | Scope.ETCD_MEMBERS | Scope.TRANSITIONS,
    )


def context(*, settings, node, state=None, cluster):
    return NodeContext(settings=settings, node=node, state=state or host(*node.ips), cluster=cluster)


def documents(*, version=VERSION, for_node=None, kubeadm_issues=False, **given):
    environment = configuration.Environment(kinds.release(version), kubeadm_issues=kubeadm_issues)
    return configuration.documents(for_node or node(), settings(**given), environment)


def ips_for(made, last=11):
    """An address of each of the settings' families, in their order."""
    return [f"192.0.2.{last}" if each.version == 4 else f"2001:db8::{last}" for each in made.service_cidr]


def join_request(context, plan, shared, ca):
    config, issued = module_requests.configure(context, plan), module_requests.issue(context, plan, shared, NOW)
    return module_requests.join(context, plan, config, issued, ca)
