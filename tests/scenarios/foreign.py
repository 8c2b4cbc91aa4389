"""Clusters as people build them by hand: kubeadm in /usr/bin, Debian's containerd, a network of their own."""

import json
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from ipaddress import ip_network
from pathlib import Path

import yaml
from bench import reference
from scenarios.harness import eventually
from slipway_lab import bundle, conda
from slipway_lab import host as hosts

POD_CIDR = "10.200.0.0/16"
UNITS = {
    "kubelet.service": "[Service]\nExecStart=/usr/bin/kubelet\nRestart=always\nRestartSec=1\n"
    "[Install]\nWantedBy=multi-user.target\n",
    "kubelet.service.d/10-kubeadm.conf": "[Service]\nEnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\nExecStart=\n"
    "ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"
    " --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS\n",
}
CONTAINERD = """\
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
cni.bin_dir = "/opt/cni/bin"
containerd.runtimes.runc = {{runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = true}}
"""


def address(name):
    return next(host.address for host in hosts.all_hosts() if host.name == name)


def give_network(lab, name, pod_cidr=POD_CIDR):
    """Each of m1 to m9 and w1 to w9 has a /24, and routes to the others', also of those that come later."""
    own = address(name)
    addresses = [f"{own.rpartition('.')[0]}.{number}" for number in (*range(11, 20), *range(101, 110))]
    subnets = dict(zip(addresses, ip_network(pod_cidr).subnets(new_prefix=24), strict=False))
    ipam = {"type": "host-local", "subnet": str(subnets.pop(own)), "routes": [{"dst": "0.0.0.0/0"}]}
    routes = [f"route replace {subnet} via {other}\n" for other, subnet in subnets.items()]
    files = {
        "/etc/cni/net.d/10-mine.conflist": json.dumps(
            {"cniVersion": "1.0.0", "name": "mine", "plugins": [{"type": "ptp", "ipam": ipam}]}
        ),
        "/etc/my-routes": "".join(routes),
        "/etc/sysctl.d/mine.conf": "net.ipv4.ip_forward=1\n",
        "/etc/systemd/system/my-routes.service": "[Unit]\nAfter=network-online.target\n"
        "[Service]\nExecStart=ip -batch /etc/my-routes\n[Install]\nWantedBy=multi-user.target\n",
    }
    _script(lab, name, files, "sysctl -qw net.ipv4.ip_forward=1", "systemctl enable --now my-routes")


def _script(lab, name, files, *commands):
    writes = [f"mkdir -p {Path(path).parent}; cat >{path} <<'END'\n{text}\nEND" for path, text in files.items()]
    lab.ssh(name, "bash -e", "\n".join([*writes, *commands]))


def give_balancer(lab, name, masters):
    lab.do("add", name)
    lab.unlist(name)
    lab.offer_packages(name, "haproxy")
    lab.ssh(name, "apt-get update -qq && apt-get install -qy --no-install-recommends haproxy")
    check = "check check-ssl verify none inter 500 fall 2 on-marked-down shutdown-sessions"
    lines = [
        *("global", "maxconn 500", "listen api", "bind :6443", "option httpchk GET /readyz", "option redispatch 1"),
        *("timeout connect 1s", "timeout client 1h", "timeout server 1h"),
        *(f"server {master} {address(master)}:6443 {check}" for master in masters),
    ]
    _script(lab, name, {"/etc/haproxy/haproxy.cfg": "\n".join(lines)}, "systemctl restart haproxy")
    return f"{address(name)}:6443"


def _prepare(lab, name, payload, pause, files):
    for package in ("runc", "containerd"):
        lab.install_package(name, package)
    lab.ssh(name, "mkdir /var/p && tar -C /var/p -xf -", payload)
    give_network(lab, name)
    _script(
        lab,
        name,
        {
            "/etc/containerd/config.toml": CONTAINERD.format(pause=pause),
            **{f"/usr/lib/systemd/system/{unit}": text for unit, text in UNITS.items()},
            **files,
        },
        "mkdir -p /opt/cni; mv /var/p/bin/kube* /usr/bin; mv /var/p/cni /opt/cni/bin",
        "systemctl enable kubelet; systemctl restart containerd",
        f"{'' if name.startswith('m') else 'rm /var/p/images/{etcd,kube-[acs]*}'}",
        "for image in /var/p/images/*; do ctr -n k8s.io images import --local $image; done; rm -r /var/p",
    )


def build(lab, masters, workers, cluster, files=None, workers_version=None, before_init=None):
    """`cluster` has fields of v1beta3's ClusterConfiguration, and `files` are put on each master."""
    settings, first = lab.settings(), masters[0]
    with tempfile.NamedTemporaryFile() as archive, ThreadPoolExecutor() as pool:
        pause = reference.pack(bundle.ensure(settings["slipway_version"]), archive.name)
        payload, own = archive.read(), dict.fromkeys(masters, files or {})
        list(pool.map(lambda name: _prepare(lab, name, payload, pause, own.get(name, {})), [*masters, *workers]))
    for worker in workers if workers_version else ():
        lab.ssh(worker, "cat >/usr/bin/kubelet", (conda.kubernetes(workers_version) / "kubelet").read_bytes())
    if before_init:
        before_init()
    documents = reference.documents(settings, "v1beta3", {"networking": {"podSubnet": POD_CIDR}, **cluster})
    init = f"cat >/root/init.yaml && kubeadm init --config /root/init.yaml --upload-certs {reference.IGNORE}"
    key = re.search(r"--certificate-key \w+", lab.ssh(first, init, yaml.safe_dump_all(documents)))
    join = f"{lab.ssh(first, 'kubeadm token create --print-join-command')} {reference.IGNORE}"
    for name in (*workers, *masters[1:]):
        lab.ssh(name, f"{join} --control-plane {key[0]}" if name in masters else join)
    for master in masters:
        lab.ssh(master, "mkdir -p /root/.kube && cp /etc/kubernetes/admin.conf /root/.kube/config")
    lab.ssh(first, reference.OLDER_COREFILE)
    eventually(lambda: lab.ready_nodes(first) == sorted([*masters, *workers]))
    lab.ssh(first, "kubectl -n kube-system rollout status deploy/coredns --timeout=120s")
