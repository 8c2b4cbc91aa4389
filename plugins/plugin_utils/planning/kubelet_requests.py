"""With serverTLSBootstrap, a kubelet asks the cluster for its serving certificate, and somebody must approve that."""

from collections.abc import Iterable, Mapping, Sequence

from ...module_utils.shared.state import HostState, KubeletRequest, LiveCluster
from ..base.changes import Change
from ..base.problems import some
from ..formats import x509
from ..node.context import NodeContext

_SUBJECT = "the serving certificate of "
ADVICE = (
    "Open port 10250 to the masters; with serverTLSBootstrap, run site.yml, and review what `kubectl get csr` still"
    " lists as Pending."
)


def change(name: str) -> Change:
    return Change("approve", _SUBJECT + name)


def names(changes: Iterable[Change]) -> list[str]:
    return [each.subject.removeprefix(_SUBJECT) for each in changes if each.verb == "approve"]


def genuine(name: str, state: HostState, requests: Iterable[KubeletRequest]) -> list[str]:
    """By what the host itself has shown. Its Node's addresses are the kubelet's own claim."""
    user = f"system:node:{name}"
    own = {name, state.hostname.lower(), *(address.ip for address in state.addresses)}
    asked = {request["name"]: x509.requested(request["pem"]) for request in requests if request["user"] == user}
    return [key for key, profile in asked.items() if profile and profile.common_name == user and profile.sans <= own]


def differences(contexts: Iterable[NodeContext], live: LiveCluster | None) -> list[Change]:
    pending: Sequence[KubeletRequest] = live.kubelet_requests if live else ()
    return [
        change(context.node.name)
        for context in contexts
        if context.documents.kubelet.get("serverTLSBootstrap")
        if not context.state.has_requested_certificate or genuine(context.node.name, context.state, pending)
    ]


def of_unreached(reasons: Mapping[str, str]) -> str:
    return (
        f"The API server cannot reach the kubelet of {some(sorted(reasons))} ({reasons[min(reasons)]}), so `kubectl"
        f" logs` and `exec` fail there. {ADVICE}"
    )
