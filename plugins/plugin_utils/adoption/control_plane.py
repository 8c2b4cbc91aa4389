"""The static pods, held against those that the same kubeadm writes unasked. The difference becomes settings."""

import json
import re
from collections.abc import Mapping, Sequence

from ...module_utils.shared import layout
from ...module_utils.shared.k8s import Object
from ..base.problems import Invalid
from ..formats import kinds, patches
from ..kubeadm import components
from . import found
from .derived import Derived, as_arguments, shared_and_own
from .found import ENCRYPTION_FLAG, ETCD_FILE_FLAGS, Found

# Flags that follow from other settings.
_FOLLOWING = {
    layout.API_SERVER: "advertise-address secure-port service-cluster-ip-range etcd-servers"
    " etcd-cafile etcd-certfile etcd-keyfile encryption-provider-config",
    layout.CONTROLLER_MANAGER: "cluster-cidr service-cluster-ip-range node-cidr-mask-size"
    " node-cidr-mask-size-ipv4 node-cidr-mask-size-ipv6",
    "kube-scheduler": "",
    "etcd": "name data-dir advertise-client-urls initial-advertise-peer-urls initial-cluster initial-cluster-state"
    " initial-cluster-token",
}
# Those too, of an etcd service: its files and addresses, and what Slipway gives it or etcd 3.6 no longer takes.
_OF_SERVICE = re.compile(
    r"(peer-)?(cert-file|key-file|trusted-ca-file|client-cert-auth)|listen-(client|peer)-urls|proxy|enable-v2"
    r"|experimental-(initial-corrupt-check|watch-progress-notify-interval)"
)
_KUBEADMS_VOLUME = re.compile(r"etcd-certs-\d+|flexvolume-dir")


def derive(settings: Derived, masters: Sequence[Found], ips: Mapping[str, Sequence[str]]) -> None:
    for pod in masters[0].pods:
        section = components.SECTIONS[pod]
        shared, own = shared_and_own({master.host: _extra_flags(settings, master, pod) for master in masters}, ips)
        if pod == layout.API_SERVER and isinstance(as_arguments(shared), dict):
            settings.set(None, "api_server_args", as_arguments(shared))
            shared = {}
        _add_flags(settings, section, shared, own)
        parts = {master.host: _volumes_and_rest(master, pod) for master in masters}
        shared, own = shared_and_own({host: volumes for host, (volumes, _) in parts.items()}, ips)
        for host, volumes in ((None, shared), *own.items()):
            whole = [parts[host][0].get(name) if host else volumes[name] for name in volumes]
            settings.patch(host, "ClusterConfiguration", f"{section}.extraVolumes", list(filter(None, whole)))
        _add_patches(settings, pod, {host: rest for host, (_, rest) in parts.items()}, ips)
    _add_files(settings, masters)


def derive_service(settings: Derived, members: Sequence[Found]) -> None:
    following = _FOLLOWING["etcd"].split()
    flags = {
        member.host: {
            name: [value]
            for name, value in member.survey["etcd_flags"].items()
            if name not in following and not _OF_SERVICE.fullmatch(name)
        }
        for member in members
    }
    _add_flags(settings, "etcd.local", *shared_and_own(flags, {member.host: [member.member_ip] for member in members}))


def _add_flags(settings: Derived, section: str, shared: Object, own: Mapping[str, Object]) -> None:
    for host, flags in ((None, shared), *own.items()):
        settings.patch(host, "ClusterConfiguration", f"{section}.extraArgs", as_arguments(flags))


def _extra_flags(settings: Derived, master: Found, pod: str) -> found.Flags:
    live = found.flags(master.pods[pod])
    stock = found.flags(master.stock[pod])
    following = _FOLLOWING[pod].split()
    if pod == layout.CONTROLLER_MANAGER:
        stock["cluster-name"] = [settings.common["cluster_name"]]
        # kubeadm turns it on wherever there is a pod CIDR.
        live = {"allocate-node-cidrs": ["false"]} | live
        stock["allocate-node-cidrs"] = ["true"]
    excused = [*following, "cluster-name"]
    if "authorization-config" in live:
        # kubeadm leaves the mode out beside a file.
        excused.append("authorization-mode")
    if lost := [f"--{name}" for name in stock if name not in live and name not in excused]:
        settings.note(
            master.host, f"{pod} lacks kubeadm's {', '.join(lost)}, which comes back when it is next restarted."
        )
    plugins = ",".join(
        live.get("enable-admission-plugins", ["NodeRestriction"]) + live.get("disable-admission-plugins", [])
    )
    if "NodeRestriction" not in plugins:
        settings.note(None, "The API server gains the admission plugin NodeRestriction when it is next restarted.")
    if "etcd-servers-overrides" in live:
        settings.note(None, "The etcd of --etcd-servers-overrides stays yours. It is in no backup.")
    return {name: given for name, given in live.items() if name not in following and stock.get(name) != given}


def _volumes_and_rest(master: Found, pod: str) -> tuple[Object, Object]:
    """kubeadm's extraVolumes by name, and a strategic patch for all that is not a flag or one of those."""
    live = master.pods[pod]
    stock = master.stock[pod]
    mounts = found.container(live).get("volumeMounts", [])
    usual = {(mount["name"], mount["mountPath"]) for mount in found.container(stock)["volumeMounts"]}
    known = {name for name, _ in usual}
    volumes = {}
    other_volumes = []
    other_mounts = []
    for volume in live["spec"].get("volumes", ()):
        name = volume["name"]
        source = volume.get("hostPath")
        own = [mount for mount in mounts if mount["name"] == name]
        is_plain = source and len(own) == 1 and set(own[0]) <= {"name", "mountPath", "readOnly"}
        is_kubeadms = is_plain and (name, source["path"]) in usual and own[0]["mountPath"] == source["path"]
        if is_kubeadms or _KUBEADMS_VOLUME.fullmatch(name) or (is_plain and _is_only_for_keys(master, pod, own[0])):
            continue
        if is_plain and pod != "etcd":
            kind = {"pathType": source["type"]} if source.get("type") else {}
            volumes[name] = {**own[0], "hostPath": source["path"], **kind}
        else:
            other_volumes.append(volume)
            other_mounts += own if name not in known else []
    rest = patches.difference(_without_parts(stock), _without_parts(live))
    own_container = rest.pop("container", {}) | ({"volumeMounts": other_mounts} if other_mounts else {})
    sidecars = [entry for entry in live["spec"]["containers"] if entry is not found.container(live)]
    # What a patch names comes first in the pod.
    containers = [{"name": pod, **own_container}, *sidecars] if own_container or sidecars else []
    lists = {"containers": containers, "volumes": other_volumes}
    spec = rest.pop("spec", {}) | {name: entries for name, entries in lists.items() if entries}
    return volumes, rest | ({"spec": spec} if spec else {})


def _is_only_for_keys(master: Found, pod: str, mount: Object) -> bool:
    """Whether a mount holds only keys that Slipway keeps with the CAs. A new master would lack the volume."""
    users = {
        name
        for name, given in found.flags(master.pods[pod]).items()
        if any(f"{value}/".startswith(f"{mount['mountPath'].rstrip('/')}/") for value in given)
    }
    return bool(users) and users <= {ENCRYPTION_FLAG, *ETCD_FILE_FLAGS}


def _without_parts(pod: Object) -> Object:
    """What is left beside the flags and volumes, and what follows from them."""
    container = {
        key: value
        for key, value in found.container(pod).items()
        if key not in ("name", "image", "command", "args", "volumeMounts", "ports")
    }
    for key, probe in container.items():
        if key.endswith("Probe") and "httpGet" in probe:
            container[key] = probe | {"httpGet": probe["httpGet"] | {"host": "", "port": ""}}
    notes = {
        key: value for key, value in pod["metadata"].get("annotations", {}).items() if not key.startswith("kubeadm.")
    }
    return {
        "metadata": {"labels": pod["metadata"].get("labels", {}), "annotations": notes},
        "spec": {key: value for key, value in pod["spec"].items() if key not in ("containers", "volumes")},
        "container": container,
    }


def _add_patches(settings: Derived, pod: str, by_host: Mapping[str, Object], ips: Mapping[str, Sequence[str]]) -> None:
    whole = {host: {json.dumps(patch): patch} if patch else {} for host, patch in by_host.items()}
    shared, _ = shared_and_own(whole, ips)
    is_on_all = all(own == shared for own in whole.values())
    for host, patch in [(None, next(iter(by_host.values())))] if is_on_all else by_host.items():
        if patch:
            place = settings.own.setdefault(host, {}) if host else settings.common
            place.setdefault(f"{'node_' if host else ''}static_pod_patches", []).append({"target": pod, "patch": patch})


def _add_files(settings: Derived, masters: Sequence[Found]) -> None:
    """Put the files that the flags name in the settings, so that a new master, or a restored one, gets them too."""
    files: dict[str, str] = {}
    for master in masters:
        keys = {master.api_file(flag) for flag in (ENCRYPTION_FLAG, *ETCD_FILE_FLAGS)}
        stock = {value for pod in master.stock.values() for given in found.flags(pod).values() for value in given}
        for path, seen in master.answers["files"].items():
            if path in keys or path in stock:
                continue
            is_shared = all(other.answers["files"].get(path) == seen for other in masters)
            try:
                files |= kinds.master_files({path: seen["content"] if is_shared else None})
            except Invalid:
                cause = "may hold a secret" if is_shared else "differs between the masters"
                settings.note(None, f"{path} {cause}, and stays yours. Put it on a new master before that joins.")
    settings.set(None, "master_files", files)
