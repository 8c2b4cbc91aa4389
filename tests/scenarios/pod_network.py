"""What users rely on in a pod network, and what a reset must not leave of one."""

import json
import re

import pytest
from scenarios.harness import eventually
from slipway_lab import brought

DUAL_STACK = {"slipway_pod_cidr": "10.244.0.0/16,fd00:10::/56", "slipway_service_cidr": "10.96.0.0/12,fd00:20::/112"}
_KERNEL = (
    "ip -brief link | cut -d' ' -f1 | cut -d@ -f1; ip -4 route show table all; ip -6 route; ip rule; ipset list -name;"
    " nft list tables | grep -vE ' (filter|nat|mangle|raw)$'; (iptables-save; ip6tables-save; iptables-legacy-save)"
    " | grep -E '^(-A|:[^ ]+ -)'; grep -E 'calico|flannel|kubelet|netns/' /proc/mounts"
)
_FILES = "find /etc /usr/local /usr/libexec/crio /opt /var/lib/{calico,cni,kubelet} /run/{calico,flannel} -not -type d"


def needs(*parts):
    if absent := [name for part in parts for name in brought.lacking(part)]:
        pytest.skip(f"{brought.VARIABLE} does not name a folder with {', '.join(absent)}")


def traces(lab, host):
    """All that a node may add to its host."""
    return set(lab.ssh(host, f"{_KERNEL}; {_FILES} 2>/dev/null", check=False).splitlines())


def silent_pairs(text):
    """Each pair of nodes between which a run says that no traffic passes, with the node that tried."""
    return re.findall(r"- (\w+ and \w+) \(from (\w+),", text)


def pod_ips(lab, pod):
    return [each["ip"] for each in lab.get(f"pod {pod}")["status"]["podIPs"]]


def _fragments(lab, hosts, pod):
    read = "cat /proc/net/snmp /proc/net/snmp6"
    texts = [*(lab.ssh(host, read) for host in hosts), lab.kubectl(f"exec {pod} -- {read}")]
    tables = [[line.split() for line in text.splitlines() if line.startswith("Ip: ")] for text in texts]
    four = [int(dict(zip(*table, strict=True))["FragCreates"]) for table in tables]
    return four, [re.search(r"Ip6FragCreates\s+(\d+)", text)[1] for text in texts]


def assert_full_packets_pass(lab, first, second, mtu):
    """In one piece, in each family."""
    for host in (first, second):
        lab.start_pod(f"on-{host}", host)
    assert lab.kubectl(f"exec on-{first} -- cat /sys/class/net/eth0/mtu") == str(mtu)
    before = _fragments(lab, (first, second), f"on-{first}")
    for ip in pod_ips(lab, f"on-{second}"):
        size = mtu - (48 if ":" in ip else 28)
        eventually(lambda ip=ip, size=size: lab.kubectl(f"exec on-{first} -- ping -c 1 -W 2 -s {size} {ip}"), 20)
    assert _fragments(lab, (first, second), f"on-{first}") == before
    lab.kubectl(f"delete pod on-{first} on-{second} --wait=false")


def serve(lab, node):
    """A pod and a Service named web, in every family that the cluster has."""
    lab.start_pod("web", node)
    lab.kubectl("exec web -- sh -c 'echo open >/tmp/index.html; httpd -p 80 -h /tmp'")
    spec = {"selector": {"run": "web"}, "ports": [{"port": 80}], "ipFamilyPolicy": "PreferDualStack"}
    service = {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}, "spec": spec}
    lab.kubectl("apply -f -", stdin=json.dumps(service))


def answers(lab, client, address):
    host = f"[{address}]" if ":" in address else address
    return lab.kubectl(f"exec {client} -- wget -T 2 -qO- http://{host}/", check=False) == "open"
