"""The add-ons that work by name: upstream's manifest, and what Slipway changes in it."""

import ipaddress
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from ...module_utils.shared.k8s import Object
from ...module_utils.shared.operations.addons import METRICS_SECRET
from ..base import yaml_text
from ..base.problems import Invalid
from ..formats import addon_images, addons, manifest, sources
from ..settings import addon_entries
from ..settings.table import Settings
from . import node_local_dns

METALLB_PORTS = ("7946/tcp", "7946/udp")
# Upstream names no tag.
HELPER_IMAGE = "docker.io/library/busybox:1.37.0"
_UPSTREAMS_VOLUME_DIR = "/opt/local-path-provisioner"
_METRICS_FOLDER = "/etc/metrics-server/tls"
# metrics-server gets its certificate and key, and not the key of their CA.
_METRICS_VOLUME = {
    "name": "serving-certificate",
    "secret": {"secretName": METRICS_SECRET, "items": [{"key": name, "path": name} for name in ("tls.crt", "tls.key")]},
}


class Edited(NamedTuple):
    # After the user's patches.
    objects: list[Object]
    # Upstream's, as far as they still run.
    images: tuple[str, ...]
    warnings: list[str]


def _metallb(objects: list[Object], addon: addon_entries.Addon, settings: Settings) -> list[Object]:
    proxy = settings.kube_proxy_config
    if "ipvs" in (settings.kube_proxy_mode, proxy.get("mode")) and not proxy.get("ipvs", {}).get("strictARP"):
        raise Invalid("needs {ipvs: {strictARP: true}} in slipway_kube_proxy_config, or every node answers. Add it.")
    # kubeadm gives each master that label, and a cluster may have no other nodes.
    manifest.container(objects, "speaker")["args"].append("--ignore-exclude-lb")
    addresses = addon.options["addresses"] or ()
    for entry in addresses:
        for name in ("pod_cidr", "service_cidr"):
            spans = ipaddress.summarize_address_range(*addon_entries.address_range(entry))
            if any(span.overlaps(cidr) for span in spans for cidr in getattr(settings, name)):
                text = f"has the addresses {entry}, which overlap slipway_{name}. Take free ones of the hosts' network."
                raise Invalid(text)
    head = {"apiVersion": "metallb.io/v1beta1", "metadata": {"name": "default", "namespace": "metallb-system"}}
    pool = [
        {**head, "kind": "IPAddressPool", "spec": {"addresses": list(addresses)}},
        {**head, "kind": "L2Advertisement", "spec": {"ipAddressPools": ["default"]}},
    ]
    return objects + pool if addresses else objects


def _local_path(objects: list[Object], addon: addon_entries.Addon, settings: Settings) -> list[Object]:
    data = manifest.config(objects, "helperPod.yaml")
    [helper] = yaml_text.from_yaml(data["helperPod.yaml"])
    helper["spec"]["containers"][0]["image"] = sources.relocated(HELPER_IMAGE, settings.image_repository)
    data["helperPod.yaml"] = yaml_text.to_yaml(helper)
    if path := addon.options["path"]:
        data["config.json"] = json.dumps(
            {"nodePathMap": [{"node": "DEFAULT_PATH_FOR_NON_LISTED_NODES", "paths": [path]}]}
        )
    is_default = str(addon.options["default"] is not False).lower()
    marks = {
        # The helper mounts a folder of the host.
        "Namespace": {"labels": {"pod-security.kubernetes.io/enforce": "privileged"}},
        "StorageClass": {"annotations": {"storageclass.kubernetes.io/is-default-class": is_default}},
    }
    for kind, mark in marks.items():
        manifest.one([item for item in objects if item["kind"] == kind], f"the kind {kind}")["metadata"] |= mark
    manifest.restart_with(manifest.one(manifest.workloads(objects), "the workloads"), data)
    return objects


def volume_dir(addon: addon_entries.Addon) -> str:
    return (addon.options["path"] or _UPSTREAMS_VOLUME_DIR) if addon.name == "local-path" else ""


def _check_kubelets(objects: list[Object], settings: Settings) -> None:
    verifies = "--kubelet-insecure-tls" not in json.dumps(objects)
    if verifies and settings.kubelet_serving_certs is False and not settings.kubelet_config.get("serverTLSBootstrap"):
        raise Invalid("verifies the kubelets, and slipway_kubelet_serving_certs is false. Remove that setting.")


def _give_certificate(objects: list[Object]) -> None:
    """Have the API servers verify metrics-server, unless the user's patches see to that.

    A master makes the Secret, and gives the APIService its CA.
    """
    server = manifest.container(objects, "metrics-server")
    unverified = [
        item for item in objects if item["kind"] == "APIService" and item["spec"].get("insecureSkipTLSVerify")
    ]
    if not unverified or any(arg.startswith("--tls-cert-file") for arg in server["args"]):
        return
    for item in unverified:
        del item["spec"]["insecureSkipTLSVerify"]
    server["args"] += [
        f"--tls-cert-file={_METRICS_FOLDER}/tls.crt",
        f"--tls-private-key-file={_METRICS_FOLDER}/tls.key",
    ]
    server.setdefault("volumeMounts", []).append(
        {"name": _METRICS_VOLUME["name"], "mountPath": _METRICS_FOLDER, "readOnly": True}
    )
    manifest.owner(objects, server)["spec"]["template"]["spec"].setdefault("volumes", []).append(_METRICS_VOLUME)


def wants_certificate(objects: list[Object]) -> bool:
    return any(
        json.dumps(_METRICS_VOLUME) in json.dumps(item, default=str) for item in objects if item["kind"] == "Deployment"
    )


def _relocate(objects: list[Object], upstream: list[str], settings: Settings) -> Iterator[str]:
    """Yield upstream's name of each image. One that a patch names keeps its name."""
    for container in manifest.containers(objects):
        if (image := container["image"]) in upstream:
            container["image"] = sources.relocated(image, settings.image_repository)
            yield image


@manifest.known_shape()
def edit(objects: list[Object], addon: addon_entries.Addon, settings: Settings) -> Edited:
    if addon.name == "metallb":
        objects = _metallb(objects, addon, settings)
    elif addon.name == "local-path":
        objects = _local_path(objects, addon, settings)
    elif addon.name == "node-local-dns":
        objects = node_local_dns.objects(addon, settings)
    upstream = addon_images.of_containers(objects)
    objects, warnings = addons.patched(objects, addon.patches)
    objects = addons.in_order(objects)
    if addon.name == "metrics-server":
        _check_kubelets(objects, settings)
        _give_certificate(objects)
    images = tuple(_relocate(objects, upstream, settings))
    return Edited(objects, (*images, HELPER_IMAGE) if addon.name == "local-path" else images, warnings)


def runtime_label(name: str) -> dict[str, str]:
    return {f"runtime.slipway.kubernetes/{name}": "true"}


def runtime_labels(settings: Settings) -> dict[str, str]:
    return {key: value for name in settings.runtime_classes for key, value in runtime_label(name).items()}


def runtime_classes(of_hosts: Iterable[Settings]) -> list[Object]:
    overheads: dict[str, Mapping[str, str]] = {}
    for name, entry in (pair for settings in of_hosts for pair in settings.runtime_classes.items()):
        overhead = {resource: str(amount) for resource, amount in entry.get("overhead", {}).items()}
        if overheads.setdefault(name, overhead) != overhead:
            raise Invalid(f"gives {name} two overheads, and a RuntimeClass has one. Make them agree.")
    return [
        {
            "apiVersion": "node.k8s.io/v1",
            "kind": "RuntimeClass",
            "metadata": {"name": name},
            "handler": name,
            "scheduling": {"nodeSelector": runtime_label(name)},
            **({"overhead": {"podFixed": overhead}} if overhead else {}),
        }
        for name, overhead in sorted(overheads.items())
    ]
