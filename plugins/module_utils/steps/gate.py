"""Waiting until a master may be taken out of service, or is back."""

from ..cluster import gate, kube
from ..host.ledger import read_ledger
from ..shared import calls
from . import components, etcd_service


def wait(request: calls.Gate) -> None:
    gate.wait_until_safe(
        request["ip"],
        request["etcd"],
        request["timeout"],
        masters=request["masters"],
        stops_etcd=request["stops_etcd"],
        stops_api=request["stops_api"],
        former=request["former"],
    )


def wait_for_health(request: calls.Health) -> None:
    ledger = read_ledger()
    if request["of_service"]:
        etcd_service.wait_until_healthy(request["ip"], request["timeout"])
    is_joined = (ledger["node"] or {}).get("joined")
    if is_joined and request["of_api"] and (pods := components.own_pods(ledger)):
        components.wait_until_healthy([*pods, "kubelet"], request["ip"], request["timeout"])


def wait_for_endpoint(request: calls.Timed) -> None:
    """The load balancer that admin.conf names sees only at its next health check that an API server is back."""
    kube.Api(patience=request["timeout"]).get(kube.SYSTEM)


def wait_until_may_leave(request: calls.Leave) -> None:
    gate.wait_until_may_leave(list(request["nodes"].values()), request["etcd"], request["timeout"], request["masters"])
