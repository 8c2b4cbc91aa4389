"""One master whose manifests the real kubeadm wrote, and someone then edited, as adopt.yml would find it."""

import json
from dataclasses import asdict, replace

import yaml

from plugins.module_utils.shared import layout
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils import operations
from plugins.plugin_utils.adoption.found import Found
from unit import builders
from unit.estate import IPS, Estate

PHASES = {
    "kube-apiserver": ("control-plane", "apiserver"),
    "kube-controller-manager": ("control-plane", "controller-manager"),
    "kube-scheduler": ("control-plane", "scheduler"),
    "etcd": ("etcd", "local"),
}
RUNTIME = {
    "socket": layout.CONTAINERD_SOCKET,
    "version": "2.1.4",
    "cgroup_driver": "systemd",
    "sandbox_image": "registry.k8s.io/pause:3.10.1",
    "snapshotter": "overlayfs",
    "cni_bin_dirs": ["/opt/cni/bin"],
    "cni_config_dir": "/etc/cni/net.d",
    "hosts_dir": "",
    "hosts_files": [],
}
KUBELET = {"staticPodPath": layout.MANIFESTS_DIR, "clusterDNS": ["10.96.0.10"], "cgroupDriver": "systemd"}
_ALONE = Estate(masters=("m1",), workers=()).setting(cni="none")


def manifests(kubeadm, config):
    return {pod: kubeadm.static_pod(pod, phase, config) for pod, phase in PHASES.items()}


def written_by(kubeadm, **cluster):
    head = {"apiVersion": "kubeadm.k8s.io/v1beta4"}
    init = {"localAPIEndpoint": {"advertiseAddress": IPS["m1"]}, "nodeRegistration": {"name": "m1"}}
    cluster = {"kubernetesVersion": f"v{kubeadm.version}", "networking": {"podSubnet": "10.200.0.0/16"}} | cluster
    documents = [head | {"kind": "InitConfiguration"} | init, head | {"kind": "ClusterConfiguration"} | cluster]
    return manifests(kubeadm, "\n---\n".join(map(json.dumps, documents)))


def found(kubeadm, pods, files=None, **given):
    """The inputs of adopt's plan. Its certificates are those of a cluster of Slipway's."""
    built = _ALONE.but(artifacts=builders.artifacts(cni="none")).applied()
    own, server = built.states["m1"], {"server": f"https://{IPS['m1']}:6443"}
    state = replace(
        _ALONE.states["m1"],
        credentials={name: held | server if "server" in held else held for name, held in own.credentials.items()},
        authorities=own.authorities,
        traces=own.traces,
        runtimes={"host-containerd": RUNTIME},
        images={"host-containerd": []},
        units=dict.fromkeys((layout.KUBELET_UNIT, "containerd.service"), Unit(exists=True, active=True, enabled=True)),
    )
    programs = {name: {"path": f"/usr/bin/{name}", "version": kubeadm.version} for name in ("kubeadm", "kubelet")}
    survey = {
        "programs": programs,
        "kubeadm_images": list(builders.KUBEADM_IMAGES),
        "kubelet": ["/usr/bin/kubelet", f"--config={layout.KUBELET_CONFIG}"],
        "kubelet_config": json.dumps(KUBELET),
        "drop_ins": ["10-kubeadm.conf"],
        "manifests": {f"{pod}.yaml": yaml.safe_dump(body) for pod, body in pods.items()},
        "pki_dir": layout.PKI_DIR,
        "etcd_flags": {},
        "etcd_certificates": {},
        **dict.fromkeys(("etcd_version", "etcd_ca_key", "trouble"), ""),
    }
    stock = manifests(kubeadm, yaml.safe_dump_all(Found("m1", state, survey).questions()["kubeadm_config"]))
    dns = built.live.dns | {"image": "registry.k8s.io/coredns/coredns:v1.12.1"}
    survey["answers"] = {
        "stock": {f"{pod}.yaml": yaml.safe_dump(body) for pod, body in stock.items()},
        "files": {path: {"sha256": path, "content": text} for path, text in (files or {}).items()},
        "live": asdict(replace(built.live, stored={}, dns=dns)),
        "automatic_labels": {"m1": []},
        "cluster_configuration": "clusterName: kubernetes",
        "kube_proxy": {"config.conf": "{}", "kubeconfig.conf": f"server: {server['server']}"},
    }
    estate = Estate(masters=("m1",), workers=(), common=builders.variables(**given), artifacts=built.artifacts)
    return replace(estate.having("m1", state).inputs(), surveys={"m1": survey})


def adoption(inputs):
    return operations.named("adopt").plan(inputs)


def written_afterwards(kubeadm, plan, host="m1"):
    """The manifests that the host would get at its next restart."""
    patches = kubeadm.folder / "patches"
    patches.mkdir(exist_ok=True)
    files = {file["path"]: file["content"] for file in plan.hosts[host].details.request["files"]}
    for path in (path for path in files if path.startswith(f"{layout.PATCHES_DIR}/")):
        (patches / path.rpartition("/")[2]).write_text(files[path])
    return manifests(kubeadm, files[layout.KUBEADM_CONFIG].replace(layout.PATCHES_DIR, str(patches)))
