"""The control plane under a kubelet of another version, which may give each static pod a new UID.

It then starts the new pod beside the old one, some seconds after it is healthy itself. The new pod finds its port taken
and crashes until the old one is killed.
"""

import time
from collections.abc import Mapping

from ..cluster import static_pods
from ..host.ledger import Ledger
from ..host.process import wait_for
from ..runtime import cri
from ..shared import layout
from ..shared.errors import NotYet

_STEADY_SECONDS = 10


def wait_for_control_plane(ledger: Ledger, old_logs: Mapping[str, set[str]], ip: str, timeout: float) -> None:
    """`old_logs` has each pod's log folders from before the kubelet's restart."""
    healthy_since = time.monotonic()
    hastened: set[str] = set()

    def check() -> None:
        nonlocal healthy_since
        for pod in (pod for pod in old_logs if pod not in hastened):
            if static_pods.is_backing_off(pod, old_logs[pod]):
                hastened.add(pod)
                _end_back_off(ledger, pod, timeout)
        are_replaced = all(_is_replaced(pod, folders) for pod, folders in old_logs.items())
        try:
            for pod in old_logs:
                static_pods.check(pod, ip)
        except NotYet:
            healthy_since = time.monotonic()
            raise
        if not are_replaced and time.monotonic() - healthy_since < _STEADY_SECONDS:
            raise NotYet("it has not stayed healthy")

    wait_for("the control plane under the new kubelet", check, timeout + _STEADY_SECONDS)


def _is_replaced(pod: str, old_logs: set[str]) -> bool:
    return bool(static_pods.log_folders(pod) - old_logs) and static_pods.are_gone(old_logs)


def _end_back_off(ledger: Ledger, pod: str, timeout: float) -> None:
    """The kubelet counts a back-off from the container that has exited, and that goes with its sandbox."""
    socket = ledger.get("socket", layout.CONTAINERD_SOCKET)
    for pod_id in cri.pod_ids(socket, f"{pod}-{ledger['node']['name']}"):
        cri.remove_pod(socket, pod_id, timeout)
