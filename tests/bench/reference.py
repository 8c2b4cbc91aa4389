"""The reference: plain kubeadm over SSH, with nothing checked and nothing idempotent."""

import json
import re
import subprocess
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor

import yaml
from slipway_lab import host as hosts
from slipway_lab import ssh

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


def pack(bundle, path):
    """One archive for all hosts, without the images that only Slipway uses. Making it is not timed."""
    files = json.loads((bundle / "manifest.json").read_text())["files"]
    with tarfile.open(path, "w") as tar:
        for each in (each for each in files if each["name"] not in _NOT_SENT and each["kind"] in ("program", "image")):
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
    """Return the seconds of each phase."""
    all_hosts = sorted(hosts.all_hosts(), key=lambda each: each.number)
    first, *masters = (each for each in all_hosts if each.name.startswith("m"))
    phases, last = {}, time.monotonic()

    def mark(name):
        nonlocal last
        phases[name], last = time.monotonic() - last, time.monotonic()

    with ThreadPoolExecutor(len(all_hosts)) as pool:
        list(pool.map(lambda host: _prepare(host, all_hosts, payload, pause), all_hosts))
        mark("Prepare the hosts")
        init = f"cat >/root/init.yaml && kubeadm init --config /root/init.yaml --upload-certs {IGNORE}"
        key = re.search(
            r"--certificate-key \w+", on(first, init, input=_configuration(first, settings).encode())
        ).group()
        on(first, OLDER_COREFILE)
        mark("kubeadm init")
        join = f"{on(first, 'kubeadm token create --print-join-command').strip()} {IGNORE}"
        workers = [pool.submit(on, each, join) for each in all_hosts if not each.name.startswith("m")]
        for master in masters:
            on(master, f"{join} --control-plane {key}")
        for worker in workers:
            worker.result()
        mark("Join the masters, and the workers beside them")
    on(first, f"{KUBECTL} wait --for=condition=Ready nodes --all --timeout=300s")
    on(first, f"{KUBECTL} -n kube-system rollout status deploy/coredns --timeout=300s")
    mark("Wait for the nodes and CoreDNS")
    return phases
