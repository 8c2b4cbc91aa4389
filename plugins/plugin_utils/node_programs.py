"""Which programs a node gets, where, and when."""

from __future__ import annotations

import re
from dataclasses import replace

from ..module_utils import layout
from . import supply
from .supply import Artifact
from .target import Target


def names(target: Target) -> list[str]:
    return supply.program_names(target.node.master, [target.settings.runtime])


def placement(target: Target, name: str) -> supply.Program:
    """The host's own containerd may look for CNI plugins in its distribution's folder."""
    folders = target.host_runtime.get("cni_bin_dirs", []) if name == "cni-plugins" else []
    elsewhere = folders and layout.CNI_BIN_DIR not in folders
    return replace(supply.PROGRAMS[name], folder=folders[0]) if elsewhere else supply.PROGRAMS[name]


def missing(target: Target) -> list[Artifact]:
    state = target.state

    def is_due(program: Artifact) -> bool:
        held = state.programs.get(program.name)
        if held in (None, program.version) or not state.joined:
            return held != program.version
        if program.name.startswith("kube"):
            return bool(target.cluster.new_version)
        # A node keeps a newer runtime than the supply has, unless that very version is asked for.
        is_wanted = program.name in target.settings.program_versions or _numbers(program.version) > _numbers(str(held))
        return target.cluster.operation == "upgrade" and is_wanted

    offered = (target.cluster.supply.program(name, state.arch) for name in names(target))
    return list(filter(is_due, filter(None, offered)))


def _numbers(version: str) -> list[int]:
    return [int(each) for each in re.findall(r"[0-9]+", version)]


def version_after(target: Target, name: str) -> str:
    """What the node has once this run has installed what is due."""
    return next((each.version for each in missing(target) if each.name == name), target.state.programs.get(name, ""))
