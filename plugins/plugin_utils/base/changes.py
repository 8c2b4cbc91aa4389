"""The difference between what a host should have and what it has. `--check` prints it, and the real run follows it."""

import functools
from collections.abc import Iterable
from dataclasses import dataclass

from ...module_utils.shared import convergence
from ...module_utils.shared.state import HostState
from .files import File, Service

_WORDS = {
    "store network": "apply the pod network",
    "store firewall": "apply the firewall's RBAC rules",
    "store kube-proxy": "apply kube-proxy",
    "store kubeadm-config": "update the ConfigMap kubeadm-config",
    "store kubelet-config": "update the ConfigMap kubelet-config",
    "store cloud": "apply the cloud controller manager",
    "store runtime-classes": "apply the RuntimeClasses",
    "spread CoreDNS": "move a CoreDNS pod to another node",
    "mark": "label and taint {}",
    "prune": "delete the objects that have left {}",
    "load": "load the kernel module {}",
    "set": "set the sysctl {}",
    "open": "open the firewall for {}",
    "label": "give {} the SELinux label of containers' files",
    "serve": "serve the image {}",
}


@dataclass(frozen=True)
class Change:
    verb: str
    subject: str
    # A file's text, unless it is secret or not known before the run.
    before: str | None = None
    after: str | None = None
    reason: str = ""

    @classmethod
    def of(cls, action: str) -> "Change":
        """From the words in which a host reports it."""
        verb, _, subject = action.partition(" ")
        return cls(verb, subject)

    def __str__(self) -> str:
        """The words in which the host's module reports the same action."""
        return f"{self.verb} {self.subject}"

    @property
    def words(self) -> str:
        """The same for a person who knows Kubernetes, and not Slipway's records."""
        if self.verb == "store" and self.subject.startswith("addon."):
            return f"apply the add-on {self.subject.removeprefix('addon.')}"
        return _WORDS.get(str(self)) or _WORDS.get(self.verb, f"{self.verb} {{}}").format(
            self.subject.removeprefix("addon.")
        )


# Each of thousands of hosts has the same agents.
_digest = functools.lru_cache(maxsize=64)(convergence.digest)


def stale(files: Iterable[File], state: HostState) -> list[File]:
    def differs(file: File) -> bool:
        current = state.files.get(file.path)
        return not current or (current["sha256"], current["mode"]) != (_digest(file.content), file.mode)

    return list(filter(differs, files))


def writes(files: Iterable[File], state: HostState) -> list[Change]:
    def write(file: File) -> Change:
        before = state.files[file.path]["content"] if file.path in state.files else ""
        return Change("write", file.path) if file.secret else Change("write", file.path, before or "", file.content)

    return list(map(write, stale(files, state)))


def of_service(service: Service, state: HostState, *, new_binary: bool = False) -> list[Change]:
    unit = state.unit(service.unit)
    needs = [unit.owed, "restart" if new_binary else None]
    for file in stale(service.files, state):
        is_deleted = file.path in state.owned and file.path not in state.files
        needs.append(convergence.need_of(file.needs, is_deleted=is_deleted))
    step = convergence.next_step(unit.active, needs) if service.running else None
    return [
        *writes(service.files, state),
        *(Change("remove", path) for path in service.obsolete),
        *([] if unit.enabled or service.retired else [Change("enable", service.unit)]),
        *([Change(step, service.unit)] if step else []),
    ]
