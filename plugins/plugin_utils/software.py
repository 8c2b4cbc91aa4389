"""The programs, images and services that a host lacks."""

from __future__ import annotations

from collections.abc import Callable

from ..module_utils import layout
from . import balancer, changes, ipvs, node_programs, registry, routed, runtime, supply, timers
from .changes import Change
from .files import Service, unit_file
from .supply import Artifact, Image
from .target import Target


def kubelet_service(target: Target) -> Service:
    flags = (
        f"--bootstrap-kubeconfig={layout.BOOTSTRAP_CONF} --kubeconfig={layout.KUBELET_CONF}"
        f" --config={layout.KUBELET_CONFIG}"
    )
    engine = layout.CRIO_UNIT if target.settings.runtime.endswith("crio") else layout.CONTAINERD_UNIT
    unit = unit_file(
        layout.KUBELET_UNIT,
        "The Kubernetes node agent",
        {
            "EnvironmentFile": f"-{layout.KUBELET_FLAGS}",
            # For swap that something unknown to Slipway turns on at boot.
            "ExecStartPre": ["-swapoff --all"] if target.settings.swap == "disable" else [],
            "ExecStart": f"{layout.BIN_DIR}/kubelet {flags} $KUBELET_KUBEADM_ARGS",
        },
        ConditionPathExists=layout.KUBELET_CONFIG,
        Wants=f"network-online.target {engine}",
        After=f"network-online.target {engine}",
    )
    # Until the node has joined, starting it is kubeadm's job.
    return Service(layout.KUBELET_UNIT, (unit,), layout.KUBELET_HEALTH, running=target.state.joined)


SERVICES: dict[str, Callable[[Target], Service | None]] = {
    "runtime": runtime.service,
    "balancer": balancer.service,
    "ipvs": ipvs.service,
    "network": routed.service,
    "kubelet": kubelet_service,
    "registry": registry.service,
    "backup_timer": timers.backup,
    "renew_timer": timers.renewal,
}


def missing_images(target: Target) -> list[Image]:
    return [
        image
        for image in target.images
        if image.reference not in (target.state.images.get(target.settings.runtime) or ())
    ]


def to_send(target: Target) -> list[Artifact]:
    archives = [target.cluster.supply.archive(image, target.state.arch) for image in missing_images(target)]
    return [
        *node_programs.missing(target),
        *filter(None, archives),
        *(each for served in registry.missing(target).values() for each in served),
    ]


def missing_roots(target: Target) -> dict[str, str]:
    """The folder for each image that runs as a service."""
    roots = {
        each.reference: target.root_of(each.name) for each in target.images if each.name in ("haproxy", "registry")
    }
    return {reference: root for reference, root in roots.items() if root not in target.state.roots}


def differences(target: Target, new_certificates: bool = False) -> dict[str, list[Change]]:
    programs = node_programs.missing(target)
    renewed = {supply.PROGRAMS[program.name].unit for program in programs}
    renewed |= {layout.REGISTRY_UNIT} if new_certificates else set()
    found = {
        "programs": [Change("install", str(program)) for program in programs],
        "images": [Change("add image", image.reference) for image in missing_images(target)]
        + ([] if target.kubeadm_images else [Change("add image", "each that kubeadm lists")])
        + [Change("serve", reference) for reference in registry.missing(target)]
        + [Change("unpack", reference) for reference in missing_roots(target)],
    }
    for concern, make in SERVICES.items():
        if service := make(target):
            found[concern] = changes.of_service(service, target.state, new_program=service.unit in renewed)
    return found
