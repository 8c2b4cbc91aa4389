"""Each component as it will run: its flags and mounts from kubeadm, the final documents and the static pod patches."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from ...module_utils.shared import k8s, layout
from ..formats import kubeadm_fields, pod_patches
from ..formats.patches import Document

SECTIONS = {
    "etcd": "etcd.local",
    "kube-apiserver": "apiServer",
    "kube-controller-manager": "controllerManager",
    "kube-scheduler": "scheduler",
}
# kubeadm mounts all but the first two only where the host has them.
_CERTIFICATES = {
    "k8s-certs": layout.PKI_DIR,
    "ca-certs": "/etc/ssl/certs",
    **{
        path[1:].replace("/", "-"): path
        for path in (
            *("/etc/ca-certificates", "/etc/pki/ca-trust", "/etc/pki/tls/certs"),
            *("/usr/share/ca-certificates", "/usr/local/share/ca-certificates"),
        )
    },
}
_KUBEADMS_VOLUMES = {
    "etcd": {"etcd-data": layout.ETCD_DIR, "etcd-certs": f"{layout.PKI_DIR}/etcd"},
    "kube-apiserver": _CERTIFICATES,
    "kube-controller-manager": {**_CERTIFICATES, "kubeconfig": f"{layout.KUBERNETES_DIR}/controller-manager.conf"},
    "kube-scheduler": {"kubeconfig": f"{layout.KUBERNETES_DIR}/scheduler.conf"},
}
_NAMES_A_PATH = re.compile(r".*(file|path|dir|config|directory)")
# The first is the container's own, and kubeadm mounts the second.
_NEEDS_NO_VOLUME = ("cert-dir", "flex-volume-plugin-dir", "debug-socket-path")


class Mount(NamedTuple):
    volume: str
    path: str
    is_read_only: bool


@dataclass(frozen=True)
class Component:
    name: str
    # Beside kubeadm's own. Of a flag that is repeated, the values in order.
    flags: dict[str, list[str]]
    mounts: Sequence[Mount] = ()
    volumes: Sequence[str] = ()


def by_name(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    flags: dict[str, list[str]] = {}
    for name, value in pairs:
        flags.setdefault(name.replace("_", "-"), []).append(value)
    return flags


def kubelet(registration: Document) -> Component:
    return Component(
        "kubelet", by_name((arg["name"], arg["value"]) for arg in registration.get("kubeletExtraArgs", ()))
    )


def static_pod(name: str, cluster: Document, all_patches: Iterable[pod_patches.PodPatch]) -> Component:
    section = kubeadm_fields.at(cluster, SECTIONS[name]) or {}
    patches = [each for each in all_patches if each.target == name]

    def added(*lists: str) -> list[Any]:
        return [entry for of in lists for patch in patches for entry in pod_patches.additions(patch, of)]

    def mount(volume: Document) -> Mount:
        return Mount(str(volume.get("name")), str(volume.get("mountPath", "")), bool(volume.get("readOnly")))

    flags = [(arg["name"], arg["value"]) for arg in section.get("extraArgs", ())]
    flags += k8s.flags_in([str(word) for word in added("command", "args")])
    # A volume with the name of one of kubeadm's replaces it.
    by_volume = {volume: Mount(volume, path, name != "etcd") for volume, path in _KUBEADMS_VOLUMES[name].items()}
    by_volume |= {volume["name"]: mount(volume) for volume in section.get("extraVolumes", ())}
    mounts = list(by_volume.values())
    for patch in patches:
        for entry in (entry for entry in pod_patches.additions(patch, "volumeMounts") if isinstance(entry, dict)):
            # A strategic patch merges mounts by their path.
            same = [old for old in mounts if old.path == entry.get("mountPath") and patch.type == "strategic"]
            kept = {"name": same[0].volume, "readOnly": same[0].is_read_only} if same else {}
            mounts = [old for old in mounts if old not in same]
            if "$patch" not in entry:
                mounts.append(mount(kept | entry))
    volumes = [*by_volume, *(str(kubeadm_fields.at(volume, "name")) for volume in added("volumes"))]
    return Component(name, by_name(flags), mounts, volumes)


def reader_of(path: str, cluster: Document) -> str:
    """The pod that has a flag or a volume for this file. The API server has most."""
    for name in ("kube-scheduler", "kube-controller-manager"):
        section = cluster.get(SECTIONS[name]) or {}
        places = [arg["value"] for arg in section.get("extraArgs", ())]
        places += [str(volume.get("hostPath")) for volume in section.get("extraVolumes", ())]
        if any(PurePosixPath(path).is_relative_to(place) for place in places if place.startswith("/")):
            return name
    return layout.API_SERVER


def mount_complaints(pod: Component) -> Iterable[str]:
    way_out = (
        f"Add one to {SECTIONS[pod.name]}.extraVolumes in slipway_kubeadm_patches"
        if pod.name != "etcd"
        else "Add one in slipway_static_pod_patches"
    )
    by_path: dict[str, Mount] = {}
    for mount in pod.mounts:
        path = posixpath.normpath(mount.path)
        if not path.startswith("/"):
            yield f"{pod.name}'s volume {mount.volume} has no mountPath that starts with a slash. Give it one."
        elif path in by_path:
            yield (
                f"{pod.name} mounts both {by_path[path].volume} and {mount.volume} at {path}, and would not start."
                f" Choose another mountPath, or name your volume {by_path[path].volume} to replace that."
            )
        elif mount.volume not in pod.volumes:
            yield (
                f"{pod.name} mounts the volume {mount.volume}, which it does not have. Add it to the patch's"
                " spec.volumes."
            )
        elif not re.fullmatch(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", mount.volume):
            yield f"{pod.name} has the volume {mount.volume}. Name it with lower-case letters, digits and hyphens."
        by_path[path] = mount
    for flag, (*_, value) in pod.flags.items():
        given = PurePosixPath(posixpath.normpath(value))
        if (
            _NAMES_A_PATH.fullmatch(flag)
            and flag not in _NEEDS_NO_VOLUME
            and given.is_absolute()
            and given.parts[1:2] != ("dev",)
        ):
            holder = next((by_path[str(above)] for above in (given, *given.parents) if str(above) in by_path), None)
            if holder is None:
                yield f"{pod.name}'s --{flag} is {value}, and its pod mounts no volume there. {way_out}."
            elif holder.is_read_only and flag == "audit-log-path":
                yield f"{pod.name}'s --{flag} is {value}, in the volume {holder.volume}. Set its readOnly to false."
