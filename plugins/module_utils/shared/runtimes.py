"""The container runtimes, by the value of `slipway_runtime`."""

from typing import NamedTuple

from . import layout


class Runtime(NamedTuple):
    # As its artifact is named.
    name: str
    unit: str
    socket: str
    # What Slipway installs of it. Nothing, where the runtime is the host's own.
    binaries: tuple[str, ...] = ()

    @property
    def is_crio(self) -> bool:
        return self.name == "cri-o"

    @property
    def is_hosts_own(self) -> bool:
        return not self.binaries


_CONTAINERD = ("containerd", layout.CONTAINERD_UNIT, layout.CONTAINERD_SOCKET)
_CRIO = ("cri-o", layout.CRIO_UNIT, layout.CRIO_SOCKET)
RUNTIMES = {
    "install": Runtime(*_CONTAINERD, ("containerd", "runc", "crictl")),
    "crio": Runtime(*_CRIO, ("cri-o", "crictl")),
    "host-containerd": Runtime(*_CONTAINERD),
    "host-crio": Runtime(*_CRIO),
}
