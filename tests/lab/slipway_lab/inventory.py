"""The inventory folder, with the settings that the lab needs."""

import json
from pathlib import Path

import yaml

from . import brought, bundle, hardening, images, likeness, ssh
from .flavour import Flavour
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


def of_version(version: str, bundle_folder: Path) -> dict[str, str | None]:
    """What an upgrade changes. etcd's tag is named only where it is not kubeadm's own."""
    etcd = bundle.reference(bundle_folder, "etcd")
    is_kubeadms = etcd in json.loads((bundle_folder / "manifest.json").read_text())["kubeadm_images"]
    return {
        "slipway_bundle": str(bundle_folder),
        "slipway_version": version,
        "slipway_etcd_version": None if is_kubeadms else etcd.rpartition(":")[2],
    }


def create(hosts: list[Host], version: str, bundle_folder: Path, kind: Flavour) -> None:
    groups: dict[str, dict[str, object]] = {"masters": {}, "nodes": {}}
    for host in hosts:
        groups[_group(host)][host.name] = _variables(host, kind)
    _write(_HOSTS, {group: {"hosts": members} for group, members in groups.items()})
    settings = {
        "ansible_user": "root",
        "ansible_ssh_private_key_file": str(ssh.KEY),
        "ansible_ssh_args": ssh.ansible_arguments(),
        **{f"ansible_{name}_executable": str(client) for name, client in ssh.CLIENTS.items()},
        "ansible_python_interpreter": "/usr/bin/python3",
        **of_version(version, bundle_folder),
        # Calico is what users get when they name no network.
        "slipway_cni": None if kind.cni == "calico" else kind.cni,
        "slipway_runtime": None if kind.runtime == "containerd" else kind.runtime,
        "slipway_haproxy_image": bundle.reference(bundle_folder, "haproxy"),
        "slipway_extra_images": [images.BUSYBOX],
        "slipway_corefile": None if brought.find("coredns") else _COREFILE,
    }
    settings = {name: value for name, value in settings.items() if value is not None}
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
    _write(INVENTORY / "group_vars/all.yml", settings | ({} if kind.vm else allowances))


def _variables(host: Host, kind: Flavour) -> dict[str, str]:
    ways = kind.ways(host)
    variables = {"ansible_host": host.address}
    if ways.python != likeness.PLAIN.python:
        variables["ansible_python_interpreter"] = ways.python
    if ways.is_hardened:
        variables["ansible_user"] = "ops"
        variables["ansible_become_password"] = hardening.PASSWORD
        variables["ansible_ssh_common_args"] = ssh.through_bastion()
    return variables


def add(host: Host, kind: Flavour) -> None:
    """Add a host to hosts.yml, and keep whatever else is in it."""
    try:
        document = yaml.safe_load(_HOSTS.read_text()) or {}
        children = (document.get("all") or {}).get("children") or {}
        place = children if _group(host) in children else document
        for key in (_group(host), "hosts", host.name):
            place[key] = place.get(key) or {}
            place = place[key]
        place.update(_variables(host, kind))
    except (yaml.YAMLError, AttributeError) as error:
        raise LabError(f"cannot add {host.name} to {_HOSTS}: {error}") from error
    _write(_HOSTS, document)


def _group(host: Host) -> str:
    groups = {"lb": "load_balancers", "m": "masters", "e": "etcd"}
    return next((group for start, group in groups.items() if host.name.startswith(start)), "nodes")


def _write(path: Path, document: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.dump(document, Dumper=_Dumper, sort_keys=False, explicit_start=True, width=1000))
