"""The inventory folder, with the settings that the lab needs."""

from pathlib import Path

import yaml

from . import bundle, images, ssh
from .host import Host
from .paths import INVENTORY
from .system import LabError

_HOSTS = INVENTORY / "hosts.yml"
_EVICTION_SIGNALS = (
    "memory.available",
    "nodefs.available",
    "nodefs.inodesFree",
    "imagefs.available",
    "imagefs.inodesFree",
)
# kubeadm's Corefile without the `disable` lines, which CoreDNS 1.8.4 rejects.
_COREFILE = """\
.:53 {
    errors
    health {
        lameduck 5s
    }
    ready
    kubernetes {{ slipway_dns_domain | default('cluster.local') }} in-addr.arpa ip6.arpa {
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }
    prometheus :9153
    forward . /etc/resolv.conf {
        max_concurrent 1000
    }
    cache 30
    loop
    reload
    loadbalance
}
"""


class _Dumper(yaml.SafeDumper):
    """Writes text of several lines as a block."""


_Dumper.add_representer(
    str, lambda dumper, text: dumper.represent_scalar("tag:yaml.org,2002:str", text, "|" if "\n" in text else None)
)


def create(hosts: list[Host], version: str, bundle_folder: Path, *, is_vm: bool) -> None:
    groups: dict[str, dict[str, object]] = {"masters": {}, "nodes": {}}
    for host in hosts:
        groups[_group(host)][host.name] = {"ansible_host": host.address}
    _write(_HOSTS, {group: {"hosts": members} for group, members in groups.items()})
    settings = {
        "ansible_user": "root",
        "ansible_ssh_private_key_file": str(ssh.KEY),
        "ansible_ssh_args": ssh.ansible_arguments(),
        **{f"ansible_{name}_executable": str(client) for name, client in ssh.CLIENTS.items()},
        "ansible_python_interpreter": "/usr/bin/python3",
        "slipway_bundle": str(bundle_folder),
        "slipway_version": version,
        "slipway_cni": "routed",
        "slipway_etcd_version": bundle.reference(bundle_folder, "etcd").rsplit(":", 1)[1],
        "slipway_haproxy_image": bundle.reference(bundle_folder, "haproxy"),
        "slipway_extra_images": [images.BUSYBOX],
        "slipway_corefile": _COREFILE,
    }
    # Containers share the machine's kernel, limits and disk.
    allowances = {
        "slipway_ignore_preflight_errors": ["SystemVerification"],
        "slipway_containerd_restrict_oom_score_adj": True,
        "slipway_kubelet_config": {
            "imageGCHighThresholdPercent": 100,
            "evictionHard": dict.fromkeys(_EVICTION_SIGNALS, "0%"),
        },
        "slipway_kube_proxy_config": {"conntrack": {"maxPerCore": 0}},
    }
    _write(INVENTORY / "group_vars/all.yml", settings | ({} if is_vm else allowances))


def add(host: Host) -> None:
    """Add a host to hosts.yml, and keep whatever else is in it."""
    try:
        document = yaml.safe_load(_HOSTS.read_text()) or {}
        children = (document.get("all") or {}).get("children") or {}
        place = children if _group(host) in children else document
        for key in (_group(host), "hosts", host.name):
            place[key] = place.get(key) or {}
            place = place[key]
        place["ansible_host"] = host.address
    except (yaml.YAMLError, AttributeError) as error:
        raise LabError(f"cannot add {host.name} to {_HOSTS}: {error}") from error
    _write(_HOSTS, document)


def _group(host: Host) -> str:
    if host.name.startswith("lb"):
        return "load_balancers"
    return "masters" if host.name.startswith("m") else "nodes"


def _write(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.dump(document, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=1000))
