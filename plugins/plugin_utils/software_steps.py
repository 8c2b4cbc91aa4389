"""The steps that the module `prepare` is given for a host's planned changes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from . import node_programs, registry, software, system
from .changes import Change
from .target import Target

Step = dict[str, Any]
# Takes a file of the controller and a name for it, and returns its path on the host.
Send = Callable[[str, str], str]


def step(concern: str, target: Target, planned: Sequence[Change], send: Send) -> Step:
    if concern == "system":
        return system.step(system.wanted(target), target.settings)
    if concern == "programs":
        return _programs(target, planned, send)
    if concern == "images":
        return _images(target, send)
    return _service(concern, target, planned)


def _programs(target: Target, planned: Sequence[Change], send: Send) -> Step:
    due = [change.subject for change in planned]
    programs = [
        {**asdict(node_programs.placement(target, each.name)), **asdict(each), "source": send(each.path, each.name)}
        for each in node_programs.missing(target)
        if str(each) in due
    ]
    return {"kind": "programs", "programs": programs, "upgrading": target.state.joined and target.cluster.new_version}


def _images(target: Target, send: Send) -> Step:
    archives = {
        image: target.cluster.supply.archive(image, target.state.arch) for image in software.missing_images(target)
    }
    served = registry.missing(target)
    sent = {
        each: {"name": str(each), "arch": each.arch, "sha256": each.sha256, "source": send(each.path, each.sha256)}
        for each in {*filter(None, archives.values()), *(each for listed in served.values() for each in listed)}
    }
    return {
        "kind": "images",
        "runtime": dict(target.host_runtime),
        "archives": list(sent.values()),
        "images": [
            {**asdict(image), "source": archive and sent[archive]["source"]} for image, archive in archives.items()
        ],
        "served": {reference: [sent[each] for each in listed] for reference, listed in served.items()},
        "roots": software.missing_roots(target),
        # A large image over a slow line takes longer than anything else that is waited for.
        "timeout": 5 * target.settings.timeout,
    }


def _service(concern: str, target: Target, planned: Sequence[Change]) -> Step:
    service = software.SERVICES[concern](target)
    assert service, "the plan has changes for it"
    if concern == "kubelet" and not {"start", "restart"} & {each.verb for each in planned}:
        service = replace(service, running=False)
    return service.step(target.settings.timeout)
