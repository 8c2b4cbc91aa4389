"""The reference: plain kubeadm over SSH, with nothing checked and nothing idempotent."""

import json
import re
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor

import yaml
from slipway_lab import host as hosts
from slipway_lab import ssh

from .timing import Timed

IGNORE = "--ignore-preflight-errors=SystemVerification"
KUBECTL = "kubectl --kubeconfig /etc/kubernetes/admin.conf"
# The lab's CoreDNS is older than kubeadm's Corefile.
OLDER_COREFILE = f"{KUBECTL} -n kube-system get cm coredns -o yaml | sed '/disable /d' | {KUBECTL} replace -f -"
_NOT_SENT = ("haproxy", "registry", "addon", "network", "cri-o")
UNITS = {
    "containerd": "Type=notify\nExecStart=/usr/local/bin/containerd\nDelegate=yes\nKillMode=process",
    "kubelet": (
        "EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\nRestart=always\nRestartSec=1\n"
        "ExecStart=/usr/local/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf"
        " --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS"
    ),
}
CONTAINERD = """\
version = 3
[plugins."io.containerd.cri.v1.images".pinned_images]
sandbox = "{pause}"
[plugins."io.containerd.cri.v1.runtime"]
restrict_oom_score_adj = true
cni.bin_dirs = ["/opt/cni/bin"]
containerd.runtimes.runc = {{runtime_type = "io.containerd.runc.v2", options.SystemdCgroup = true}}
"""


def is_sent(file):
    return file["name"] not in _NOT_SENT and file["kind"] in ("program", "image")


def pack(bundle, path):
    """One archive for all hosts, without the images that only Slipway uses. Making it is not timed."""
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    with tarfile.open(path, "w") as tar:
        for each in filter(is_sent, files):
            folder = "cni" if each["name"] == "cni-plugins" else "images" if each["kind"] == "image" else "bin"
            if each["path"].endswith("gz"):
                with tarfile.open(bundle / each["path"]) as inner:
                    for member in filter(tarfile.TarInfo.isfile, inner):
                        content, member.name = inner.extractfile(member), f"{folder}/{member.name.rpartition('/')[2]}"
                        tar.addfile(member, content)
            else:
                tar.add(bundle / each["path"], f"{folder}/{each['name']}")
    return next(each["reference"] for each in files if each["name"] == "pause")


def on(host, command, **options):
    done = subprocess.run(ssh.command(host, [command]), capture_output=True, check=False, **options or {"input": b""})
    assert done.returncode == 0, f"{host.name}: {command}\n{done.stderr.decode()}"
    return done.stdout.decode()


def _prepare(host, all_hosts, payload, pause):
    with payload.open("rb") as archive:
        on(host, "mkdir /var/p && tar -C /var/p -xf -", stdin=archive)
    ipam = {"type": "host-local", "subnet": f"10.244.{host.number}.0/24", "routes": [{"dst": "0.0.0.0/0"}]}
    files = {
        "/etc/containerd/config.toml": CONTAINERD.format(pause=pause),
        "/etc/cni/net.d/10-ptp.conflist": json.dumps(
            {"cniVersion": "1.0.0", "name": "ptp", "plugins": [{"type": "ptp", "ipam": ipam}]}
        ),
        **{f"/etc/systemd/system/{name}.service": f"[Service]\n{body}" for name, body in UNITS.items()},
    }
    script = [
        "mkdir -p /opt/cni /etc/containerd /etc/cni/net.d; mv /var/p/bin/* /usr/local/bin; mv /var/p/cni /opt/cni/bin",
        "sysctl -qw net.ipv4.ip_forward=1",
        *(f"cat >{path} <<'END'\n{text}\nEND" for path, text in files.items()),
        *(f"ip route add 10.244.{other.number}.0/24 via {other.address}" for other in all_hosts if other != host),
        "systemctl daemon-reload; systemctl start containerd",
        "for image in /var/p/images/*; do ctr -n k8s.io images import --local $image; done",
    ]
    on(host, "bash -e", input="\n".join(script).encode())


def documents(settings, api, cluster):
    """kubeadm's configuration, with what the lab needs."""
    etcd = {"local": {"imageTag": settings.get("slipway_etcd_version", "")}}
    return [
        {"apiVersion": f"kubeadm.k8s.io/{api}", "kind": "ClusterConfiguration"}
        | {"kubernetesVersion": settings["slipway_version"], "etcd": etcd, **cluster},
        {"apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration"}
        | settings["slipway_kubelet_config"],
        {"apiVersion": "kubeproxy.config.k8s.io/v1alpha1", "kind": "KubeProxyConfiguration"}
        | settings["slipway_kube_proxy_config"],
    ]


def _configuration(first, settings):
    cluster = {"controlPlaneEndpoint": f"{first.address}:6443", "networking": {"podSubnet": "10.244.0.0/16"}}
    return yaml.safe_dump_all(documents(settings, "v1beta4", cluster))


def install(settings, payload, pause):
    all_hosts = sorted(hosts.all_hosts(), key=lambda each: each.number)
    first, *masters = (each for each in all_hosts if each.name.startswith("m"))
    timed = Timed()
    with ThreadPoolExecutor(len(all_hosts)) as pool:
        list(pool.map(lambda host: _prepare(host, all_hosts, payload, pause), all_hosts))
        timed.end("Prepare the hosts")
        init = f"cat >/root/init.yaml && kubeadm init --config /root/init.yaml --upload-certs {IGNORE}"
        key = re.search(
            r"--certificate-key \w+", on(first, init, input=_configuration(first, settings).encode())
        ).group()
        on(first, OLDER_COREFILE)
        timed.end("kubeadm init")
        join = f"{on(first, 'kubeadm token create --print-join-command').strip()} {IGNORE}"
        workers = [pool.submit(on, each, join) for each in all_hosts if not each.name.startswith("m")]
        for master in masters:
            on(master, f"{join} --control-plane {key}")
        for worker in workers:
            worker.result()
        timed.end("Join the masters, and the workers beside them")
    on(first, f"{KUBECTL} wait --for=condition=Ready nodes --all --timeout=300s")
    on(first, f"{KUBECTL} -n kube-system rollout status deploy/coredns --timeout=300s")
    timed.end("Wait for the nodes and CoreDNS")
    return timed


def upgrade(settings, payload):
    """kubeadm's documented steps, one node at a time, with the archive in place of packages and pulls."""
    all_hosts = sorted(hosts.all_hosts(), key=lambda each: each.number)
    first, version, timed = all_hosts[0], f"v{settings['slipway_version']}", Timed()

    def bring(host):
        with payload.open("rb") as archive:
            on(host, "rm -r /var/p && mkdir /var/p && tar -C /var/p -xf -", stdin=archive)
        on(host, "for image in /var/p/images/*; do ctr -n k8s.io images import --local $image || exit; done")

    with ThreadPoolExecutor(len(all_hosts)) as pool:
        list(pool.map(bring, all_hosts))
    timed.end("Send the binaries and images")
    stored = f"{KUBECTL} -n kube-system get cm kubeadm-config -o yaml"
    tag = settings["slipway_etcd_version"] or ""
    on(first, f"{stored} | sed 's/imageTag: .*/imageTag: \"{tag}\"/' | {KUBECTL} replace -f -")
    for host in all_hosts:
        on(host, "mv /var/p/bin/kubeadm /usr/local/bin")
        if host == first:
            # The preflight's Job needs upstream's pause image. Leaving it out only makes this faster.
            on(host, f"kubeadm upgrade apply --yes {version} --skip-phases=preflight")
        else:
            on(host, f"kubeadm upgrade node {IGNORE}")
        if host.name.startswith("m"):
            on(first, OLDER_COREFILE)
        timed.end("kubeadm upgrade")
        on(first, f"{KUBECTL} drain {host.name} --ignore-daemonsets")
        on(host, "mv /var/p/bin/kubelet /var/p/bin/kubectl /usr/local/bin && systemctl restart kubelet")
        on(first, f"until {KUBECTL} uncordon {host.name}; do sleep 1; done")
        timed.end("Drain, restart the kubelet, uncordon")
    reported = f"--for=jsonpath={{.status.nodeInfo.kubeletVersion}}={version}"
    for condition in (reported, "--for=condition=Ready"):
        on(first, f"{KUBECTL} wait {condition} nodes --all --timeout=300s")
    for workload in ("ds/kube-proxy", "deploy/coredns"):
        on(first, f"{KUBECTL} -n kube-system rollout status {workload} --timeout=300s")
    timed.end("Wait for the nodes, kube-proxy and CoreDNS")
    return timed
