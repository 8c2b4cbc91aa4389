"""The add-ons that work by name: upstream's manifest, and what Slipway changes in it."""

import ipaddress
import json
from collections.abc import Callable, Iterator

from ...module_utils.shared.k8s import Object
from ..base import yaml_text
from ..base.problems import Invalid
from ..formats import addons, manifest, sources
from ..settings import addon_entries
from ..settings.addon_entries import Addon
from ..settings.table import Settings
from . import metrics_server, node_local_dns

METALLB_PORTS = ("7946/tcp", "7946/udp")
# Upstream names no tag.
HELPER_IMAGE = "docker.io/library/busybox:1.37.0"


def _metallb(objects: list[Object], addon: Addon, settings: Settings) -> list[Object]:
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
                raise Invalid(
                    f"has the addresses {entry}, which overlap slipway_{name}. Take free ones of the hosts' network."
                )
    head = {"apiVersion": "metallb.io/v1beta1", "metadata": {"name": "default", "namespace": "metallb-system"}}
    pool = [
        {**head, "kind": "IPAddressPool", "spec": {"addresses": list(addresses)}},
        {**head, "kind": "L2Advertisement", "spec": {"ipAddressPools": ["default"]}},
    ]
    return objects + pool * bool(addresses)


def _local_path(objects: list[Object], addon: Addon, settings: Settings) -> list[Object]:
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


_EDITS: dict[str, Callable[[list[Object], Addon, Settings], list[Object]]] = {
    "metrics-server": lambda objects, addon, settings: objects,
    "metallb": _metallb,
    "local-path": _local_path,
    "node-local-dns": lambda objects, addon, settings: node_local_dns.objects(addon, settings),
}


def _relocate(objects: list[Object], upstream: list[str], settings: Settings) -> Iterator[str]:
    """Yield upstream's name of each image. One that a patch names keeps its name."""
    for container in manifest.containers(objects):
        if (image := container["image"]) in upstream:
            container["image"] = sources.relocated(image, settings.image_repository)
            yield image


@manifest.known_shape()
def edit(objects: list[Object], addon: Addon, settings: Settings) -> tuple[list[Object], tuple[str, ...]]:
    """Its objects after the user's patches, and upstream's images that they still run."""
    objects = _EDITS[addon.name](objects, addon, settings)
    upstream = addons.images(objects)
    objects = addons.in_order(addons.patched(objects, addon.patches))
    if addon.name == "metrics-server":
        metrics_server.check_kubelets(objects, settings)
        metrics_server.give_certificate(objects)
    return objects, (*_relocate(objects, upstream, settings), *[HELPER_IMAGE] * (addon.name == "local-path"))
