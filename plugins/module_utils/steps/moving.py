"""Moving a host to a new address: its record, its etcd member, and the pods that read the address as they start."""

from ..cluster import etcd, kube, own_pods
from ..host import disk
from ..host.ledger import Host
from ..host.process import wait_for
from ..network import redirect
from ..shared import calls, k8s, layout
from ..shared.errors import NotYet
from . import components


def begin(host: Host, request: calls.Move) -> None:
    """From here on the host counts as being at its new address, with no component started there."""
    ledger = host.ledger
    for record in filter(None, (ledger["node"], ledger.get("member"))):
        if record["ips"] != list(request["ips"]):
            record["ips"] = list(request["ips"])
            ledger["components"] = {}
    ledger.update(moving=request["moving"], former_ips=list(request["former_ips"]))
    host.save()
    host.did("move to", request["ips"][0])


def redirect_peers(host: Host, request: calls.Redirect) -> None:
    redirect.start(request["moves"], request["ip"], request["device"])
    host.did("redirect", "etcd's peers")


def stop_control_plane(host: Host, request: calls.Timed) -> None:
    """A kubelet with no API would leave the old pods running beside the new."""
    # The files of a change that was under way have the old address.
    disk.remove(layout.ROLLBACK)
    components.stop_control_plane(host, host.ledger["node"]["name"], request["timeout"])
    host.did("stop", "the control plane")


def move_members(request: calls.MoveMembers) -> None:
    cluster = etcd.Etcd(request["etcd"])
    wait_for("etcd to take the new addresses", lambda: cluster.move(request["moves"]), request["timeout"], interval=1)


def follow_nodes(host: Host, request: calls.FollowNodes) -> None:
    api = kube.Api(patience=request["timeout"])

    def check() -> None:
        for name, ip in request["addresses"].items():
            node = api.get(f"{kube.NODES}/{name}")
            if not (node and ip in k8s.node_ips(node)):
                raise NotYet(f"{name} has not reported the address {ip}")
            if request["cni"] != "none" and not k8s.is_ready(node):
                raise NotYet(f"{name}: {k8s.why_not_ready(node)}")

    wait_for("the kubelets", check, request["timeout"], interval=0.5)
    own_pods.restart(api, request, request["addresses"])
    host.did("replace", "the network's pods")


def end_redirect(_: None) -> None:
    redirect.stop()


def end(host: Host, _: None) -> None:
    host.ledger.pop("moving", None)
    host.save()
    host.did("record", "the end of the move")
