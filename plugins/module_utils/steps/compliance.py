"""Reading the processes, files and objects that the CIS controls judge."""

import glob
import os
from collections.abc import Iterator
from contextlib import suppress

from ..cluster import kube
from ..host import credentials, disk, permissions, process
from ..shared import k8s, layout
from ..shared.errors import HostError
from ..shared.operations.compliance import Evidence, Process, SeenPath, Wanted
from . import etcd_upkeep


def _processes(wanted: Wanted) -> Iterator[tuple[str, str, dict[str, str]]]:
    """The wanted processes on the host's network. An API server in a pod, such as Karmada's, is another cluster's."""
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

    def name(item: k8s.Object) -> str:
        return "/".join(item["metadata"][key] for key in ("namespace", "name") if key in item["metadata"])

    def containers(pod: k8s.Object) -> list[k8s.Object]:
        return [*pod["spec"]["containers"], *pod["spec"].get("initContainers", ())]

    found: dict[str, list[str]] = {}
    for pod in api.pages("/api/v1/pods"):
        spec = pod["spec"]
        contexts = [each.get("securityContext", {}) for each in containers(pod)]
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
    process.require_root()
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
