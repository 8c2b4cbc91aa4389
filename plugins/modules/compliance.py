#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: compliance
short_description: Internal. Hold the running hosts against the CIS Kubernetes Benchmark
description:
  - V(gather) reads a host's processes and files, and changes nothing. V(report) judges all hosts, and writes
    C(slipway_compliance_file).
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [gather, report]
extends_documentation_fragment: slipway.kubernetes.internal
"""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress

from ..module_utils.cluster import kube
from ..module_utils.host import credentials, disk, permissions
from ..module_utils.host.process import require_root
from ..module_utils.shared import k8s, layout
from ..module_utils.shared.errors import HostError
from ..module_utils.shared.k8s import Object
from ..module_utils.shared.operations.compliance import GATHER, Evidence, Process, SeenPath, Wanted
from ..module_utils.steps import entry, etcd_upkeep


def _processes(wanted: Wanted) -> Iterator[tuple[str, str, dict[str, str]]]:
    """Those on the host's network. An API server in a pod, such as Karmada's, is another cluster's."""
    for folder in glob.glob("/proc/[0-9]*"):
        with suppress(OSError):
            program, *words = (disk.read(f"{folder}/cmdline") or "").rstrip("\0").split("\0")
            name = os.path.basename(program)
            if name in wanted["programs"] and os.readlink(f"{folder}/ns/net") == os.readlink("/proc/self/ns/net"):
                flags = etcd_upkeep.service_flags() if name == "etcd" and not words else {}
                for flag, value in k8s.flags_in(words):
                    is_list = flag in flags and flag.endswith(("-plugins", "-mode", "-gates", "-suites"))
                    flags[flag] = f"{flags[flag]},{value}" if is_list else value
                yield name, f"{folder}/root", flags


def _paths(pattern: str) -> list[SeenPath]:
    paths = filter(os.path.exists, sorted(glob.glob(pattern, recursive=True)))
    return [{"path": path, "mode": disk.mode_of(path), "owner": permissions.owner_of(path)} for path in paths]


def _objects() -> dict[str, list[str]]:
    api = kube.Api(patience=0)

    def name(item: Object) -> str:
        return "/".join(item["metadata"][key] for key in ("namespace", "name") if key in item["metadata"])

    def containers(pod: Object) -> list[Object]:
        return [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]

    found: dict[str, list[str]] = {}
    for pod in api.pages("/api/v1/pods"):
        spec, contexts = pod["spec"], [each.get("securityContext", {}) for each in containers(pod)]
        traits = {
            **{field: spec.get(field) for field in ("hostPID", "hostIPC", "hostNetwork")},
            "privileged": any(own.get("privileged") for own in contexts),
            "allowPrivilegeEscalation": any(own.get("allowPrivilegeEscalation", True) for own in contexts),
            "capabilities": any(own.get("capabilities", {}).get("add") for own in contexts),
            "hostPath": any("hostPath" in volume for volume in spec.get("volumes", ())),
            "hostPort": any(port.get("hostPort") for each in containers(pod) for port in each.get("ports", ())),
            "default namespace": pod["metadata"]["namespace"] == "default",
        }
        for trait in filter(traits.get, traits):
            found.setdefault(trait, []).append(name(pod))
    bindings = api.items("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings")
    guarded = {policy["metadata"]["namespace"] for policy in api.pages("/apis/networking.k8s.io/v1/networkpolicies")}
    return {
        **found,
        "cluster-admin": [name(binding) for binding in bindings if binding["roleRef"]["name"] == "cluster-admin"],
        "no policy": sorted(set(map(name, api.items("/api/v1/namespaces"))) - guarded),
    }


def gather(wanted: Wanted) -> Evidence:
    require_root()
    processes: dict[str, Process] = {}
    providers: list[str] = []
    objects = None
    for name, root, flags in _processes(wanted):
        config = disk.read(root + flags["config"]) if "config" in flags else ""
        processes[name] = {
            "flags": {flag: flags[flag] for flag in wanted["flags"] if flag in flags},
            "config": config or "",
        }
        if "encryption-provider-config" in flags:
            providers = credentials.encryption_providers(root + flags["encryption-provider-config"])
    if layout.API_SERVER in processes:
        with suppress(HostError):
            objects = _objects()
    paths = {pattern: _paths(pattern) for pattern in wanted["patterns"]}
    return {"processes": processes, "paths": paths, "encryption_providers": providers, "objects": objects}


if __name__ == "__main__":
    entry.serve(entry.answers(GATHER, gather))
