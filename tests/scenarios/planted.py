"""Faults as users meet them, each with what the doctor's first finding must say of it."""

import json
import shlex
from typing import NamedTuple

MANIFESTS = "/etc/kubernetes/manifests"
AUDIT = "/var/log/kubernetes/audit"


class Planted(NamedTuple):
    # Where the two commands run.
    on: str
    plant: str
    heal: str
    kind: str
    # The finding's hosts, and words of its cause and evidence.
    hosts: set
    words: tuple


def _edit(path, command, unit=""):
    restart = f"; systemctl reset-failed {unit}; systemctl restart {unit}; true" if unit else ""
    return f"cp {path} /root/good; {command} {path}{restart}", f"cat /root/good > {path}{restart}"


def rule(hook, words):
    chain = f"{{ type filter hook {hook} priority -300; }}"
    plant = f"add table inet planted; add chain inet planted c {chain}; add rule inet planted c {words}"
    return f"nft {shlex.quote(plant)}", "nft delete table inet planted"


def _small_disk(options, fill):
    return (
        f"mkdir -p {AUDIT}; mount -t tmpfs -o {options} small {AUDIT}; cd {AUDIT}; {fill}; true",
        f"umount -l {AUDIT}",
    )


def _object(version, kind, name, **fields):
    text = json.dumps({"apiVersion": version, "kind": kind, "metadata": {"name": name}, **fields})
    return f"echo {shlex.quote(text)} | kubectl create -f -", f"kubectl delete {kind} {name}"


def _service(unit):
    return f"systemctl stop {unit}", f"systemctl start {unit}"


_HOOK = {
    "name": "policy.example.test",
    "admissionReviewVersions": ["v1"],
    "sideEffects": "None",
    "clientConfig": {"service": {"namespace": "default", "name": "policy"}},
    "rules": [{"apiGroups": ["batch"], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["jobs"]}],
}
_API = {"group": "gone.example.test", "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 100}
_API |= {"service": {"namespace": "default", "name": "gone"}, "insecureSkipTLSVerify": True}
# The table is the namespace's own, and so are its time-outs.
_FLOOD = """import socket
limit = int(open("/proc/sys/net/netfilter/nf_conntrack_max").read())
sock = socket.socket(type=socket.SOCK_DGRAM)
for n in range(limit * 93 // 100):
    sock.sendto(b"", (f"127.1.{n >> 8 & 255}.{n & 255}", 9 + (n >> 16)))
"""
_UDP_TIMEOUT = "/proc/sys/net/netfilter/nf_conntrack_udp_timeout"
# The lab's is a private copy, since the real limit is the whole machine's.
_INSTANCES = "/proc/sys/fs/inotify/max_user_instances"
DROP_LARGE_PACKETS = rule("prerouting", "ip saddr 10.77.0.101 meta length gt 1000 drop")
BREAK_CONTAINERD = _edit("/etc/containerd/config.toml", "sed -i '2i oom_score = = 1'", "containerd")

FAULTS = {
    "stopped kubelet": Planted("w1", *_service("kubelet"), "kubelet", {"w1"}, ("kubelet.service is stopped",)),
    "containerd's configuration": Planted(
        "w2", *BREAK_CONTAINERD, "runtime", {"w2"}, ("containerd.service keeps exiting", "oom_score = = 1")
    ),
    "frozen containerd": Planted(
        "w2",
        *(f"systemctl kill --kill-whom=main --signal={signal} containerd" for signal in ("STOP", "CONT")),
        *("runtime", {"w2"}, ("containerd.service runs, but does not answer",)),
    ),
    "kubelet's configuration": Planted(
        "w1",
        *_edit("/var/lib/kubelet/config.yaml", "sed -i '$a maxPods: many'", "kubelet"),
        *("kubelet", {"w1"}, ("kubelet.service keeps exiting", "maxPods: many")),
    ),
    "load balancer's configuration": Planted(
        "w2",
        *_edit("/etc/slipway/haproxy/haproxy.cfg", "sed -i '2i bogus-keyword on'", "slipway-balancer"),
        *("load_balancer", {"w2"}, ("slipway-balancer.service keeps exiting", "bogus-keyword")),
    ),
    "API server's flag": Planted(
        "m2",
        *_edit(f"{MANIFESTS}/kube-apiserver.yaml", "sed -i '/^    - kube-apiserver$/a\\    - --no-such-flag=1'"),
        *("api_server", {"m2"}, ("its API server is not ready", "no-such-flag")),
    ),
    "missing scheduler": Planted(
        "m3",
        *(f"mv {MANIFESTS}/kube-scheduler.yaml /root", f"mv /root/kube-scheduler.yaml {MANIFESTS}"),
        *("controller", {"m3"}, ("kube-scheduler is down", "kube-scheduler.yaml is missing")),
    ),
    "frozen etcd": Planted(
        "m3", "kill -STOP $(pidof etcd)", "kill -CONT $(pidof etcd)", "etcd", {"m3"}, ("etcd is down", "timed out")
    ),
    "full disk": Planted(
        "w1", *_small_disk("size=8m", "cat /dev/zero > all"), "disk", {"w1"}, (f"the disk of {AUDIT} is 100% full",)
    ),
    "no inodes": Planted(
        "w2", *_small_disk("nr_inodes=100", "touch $(seq 200)"), "inodes", {"w2"}, (AUDIT, "100 of 100")
    ),
    "conntrack": Planted(
        "w2",
        f"echo 40 > {_UDP_TIMEOUT}; python3 -c {shlex.quote(_FLOOD)}",
        f"echo 30 > {_UDP_TIMEOUT}",
        *("conntrack", {"w2"}, ("conntrack table is nearly full",)),
    ),
    "inotify": Planted(
        "w1", f"echo 5 > {_INSTANCES}", f"echo 8192 > {_INSTANCES}", "inotify", {"w1"}, ("max_user_instances", "of 5")
    ),
    "dropped kubelet port": Planted(
        "w1", *rule("input", "tcp dport 10250 drop"), "blocked_port", {"w1"}, ("TCP port 10250", "timed out")
    ),
    "rejected etcd port": Planted(
        "m3",
        *rule("input", "iifname != lo tcp dport 2380 tcp flags syn reject"),
        *("blocked_port", {"m3"}, ("TCP port 2380", "refused")),
    ),
    "large packets": Planted("w2", *DROP_LARGE_PACKETS, "host_mtu", {"w1", "w2"}, ("over 1000 bytes are lost",)),
    "large packets to pods": Planted(
        "w2",
        *rule("forward", "meta length gt 1200 drop"),
        *("pod_mtu", {"w2"}, ("on the pod network", "over 1200 bytes are lost")),
    ),
    "no forwarding": Planted("w2", *rule("forward", "drop"), "pod_traffic", {"w2"}, ("pod traffic does not pass",)),
    "pods' DNS": Planted(
        "w1", *rule("prerouting", 'iifname "veth*" udp dport 53 drop'), "dns", {"w1"}, ("does not answer its pods",)
    ),
    "no CoreDNS": Planted(
        "m1",
        *(f"kubectl -n kube-system scale deployment coredns --replicas={count}" for count in (0, 2)),
        *("coredns", set(), ("CoreDNS is scaled to 0",)),
    ),
    "webhook": Planted(
        "m1",
        *_object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "policy", webhooks=[_HOOK]),
        *("webhook", set(), ("ValidatingWebhookConfiguration policy", "default/policy: that Service does not exist")),
    ),
    "aggregated API": Planted(
        "m1",
        *_object("apiregistration.k8s.io/v1", "APIService", "v1.gone.example.test", spec=_API),
        *("aggregated_api", set(), ("APIService v1.gone.example.test", "default/gone")),
    ),
}
