"""The programs, images and services that a host lacks."""

from __future__ import annotations

from collections.abc import Callable

from ..module_utils import layout
from . import balancer, changes, cni, runtime, supply
from .changes import Change
from .files import Service, unit_file
from .supply import Artifact, Image
from .target import Target


def kubelet_service(target: Target) -> Service:
    flags = (
        f"--bootstrap-kubeconfig={layout.KUBERNETES_DIR}/bootstrap-kubelet.conf --kubeconfig={layout.KUBELET_CONF}"
        f" --config={layout.KUBELET_CONFIG}"
    )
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
        Wants=f"network-online.target {layout.CONTAINERD_UNIT}",
        After=f"network-online.target {layout.CONTAINERD_UNIT}",
    )
    # Until the node has joined, starting it is kubeadm's job.
    return Service(layout.KUBELET_UNIT, (unit,), layout.KUBELET_HEALTH, running=target.state.joined)


SERVICES: dict[str, Callable[[Target], Service | None]] = {
    "runtime": runtime.service,
    "balancer": balancer.service,
    "network": cni.service,
    "kubelet": kubelet_service,
}


def missing_programs(target: Target) -> list[Artifact]:
    """A node that has joined keeps the versions that it has: changing them is an upgrade."""
    state = target.state
    offered = [target.cluster.supply.program(name, state.arch) for name in supply.program_names(target.node.master)]
    return [
        program
        for program in offered
        if program
        and (
            program.name not in state.programs or (not state.joined and state.programs[program.name] != program.version)
        )
    ]


def missing_images(target: Target) -> list[Image]:
    return [image for image in target.images if image.reference not in (target.state.images or ())]


def to_send(target: Target) -> list[Artifact]:
    archives = [target.cluster.supply.archive(image, target.state.arch) for image in missing_images(target)]
    return [*missing_programs(target), *filter(None, archives)]


def missing_roots(target: Target) -> dict[str, str]:
    """The folder for each image that runs as a service."""
    roots = {target.image("haproxy"): balancer.root_of("haproxy", target.image("haproxy"))}
    return {reference: root for reference, root in roots.items() if root not in target.state.roots}


def differences(target: Target) -> dict[str, list[Change]]:
    programs = missing_programs(target)
    renewed = {supply.PROGRAMS[program.name].unit for program in programs}
    found = {
        "programs": [Change("install", str(program)) for program in programs],
        "images": [Change("add image", image.reference) for image in missing_images(target)]
        + [Change("unpack", reference) for reference in missing_roots(target)],
    }
    for concern, make in SERVICES.items():
        if service := make(target):
            found[concern] = changes.of_service(service, target.state, new_program=service.unit in renewed)
    return found
