"""The steps that the module `prepare` is given for a host's planned changes."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import cast

from ...module_utils.shared.calls import PrepareStep, SentBinary, SentImage
from ..artifacts.catalog import Artifact
from ..base.changes import Change
from ..kubeadm import profiles
from . import node_binaries, registry, software, system
from .context import NodeContext

# Where the host finds each file: a path of its own, or another host's address.
Sources = Mapping[Artifact, str]


def files(concern: str, context: NodeContext, planned: Sequence[Change]) -> list[Artifact]:
    if concern == "programs":
        return [file for file in node_binaries.missing(context) if str(file) in [change.subject for change in planned]]
    return software.archives(context) if concern == "images" else []


def step(concern: str, context: NodeContext, planned: Sequence[Change], sources: Sources) -> PrepareStep:
    if concern == "system":
        return system.step(system.wanted(context), context.settings)
    if concern == "programs":
        return _binaries(context, planned, sources)
    if concern == "images":
        return _images(context, sources)
    if concern == "permissions":
        return {"kind": "permissions", "restricted": profiles.is_cis(context.settings)}
    return _service(concern, context, planned)


def _binaries(context: NodeContext, planned: Sequence[Change], sources: Sources) -> PrepareStep:
    def sent(file: Artifact) -> SentBinary:
        placement = asdict(node_binaries.placement(context, file.name))
        return cast("SentBinary", {**placement, **asdict(file), "source": sources[file]})

    binaries = list(map(sent, files("programs", context, planned)))
    upgrading = context.upgrades_to if context.state.joined else ""
    return {"kind": "binaries", "binaries": binaries, "upgrading": upgrading}


def _images(context: NodeContext, sources: Sources) -> PrepareStep:
    artifacts = context.cluster.artifacts
    archives = {image: artifacts.archive(image, context.state.arch) for image in software.missing_images(context)}
    served = registry.missing(context)
    sent: dict[Artifact, SentImage] = {
        file: {"name": str(file), "arch": file.arch, "sha256": file.sha256, "source": sources[file]}
        for file in software.archives(context)
    }
    return {
        "kind": "images",
        "runtime": context.host_runtime,
        "archives": list(sent.values()),
        "images": [
            {
                "name": image.name,
                "upstream": image.upstream,
                "reference": image.reference,
                "archive": archive.sha256 if archive else None,
            }
            for image, archive in archives.items()
        ],
        "served": {reference: [sent[file] for file in listed] for reference, listed in served.items()},
        "roots": software.missing_roots(context),
        # A large image over a slow line takes longer than anything else that is waited for.
        "timeout": 5 * context.settings.timeout,
    }


def _service(concern: str, context: NodeContext, planned: Sequence[Change]) -> PrepareStep:
    service = software.SERVICES[concern](context)
    assert service, "the plan has changes for it"
    if concern == "kubelet" and not {"start", "restart"} & {change.verb for change in planned}:
        service = replace(service, running=False)
    return service.step(context.settings.timeout)
