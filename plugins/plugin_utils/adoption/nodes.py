"""The kubelets, their runtimes, and the nodes' names, labels and taints, as settings."""

import re
from collections.abc import Collection, Mapping, Sequence

from ...module_utils.shared import k8s, layout
from ...module_utils.shared.state import LiveNode
from ..formats import kinds, kubeadm_fields
from ..kubeadm.configuration import CONTROL_PLANE_TAINT
from ..model.identity import Node
from ..node import system
from ..settings.table import Settings
from .derived import Derived, as_arguments, shared_and_own
from .found import Found

_FOLLOWING_FLAGS = (
    *("config", "kubeconfig", "bootstrap-kubeconfig", "node-ip", "hostname-override", "container-runtime-endpoint"),
    *("pod-infra-container-image", "node-labels", "register-with-taints", "cgroup-driver", "cluster-domain"),
    *("resolv-conf", "fail-swap-on", "cloud-provider"),
)
# What kubeadm, or the program itself, takes where nothing is said.
_DEFAULTS = {
    "authentication.anonymous.enabled": False,
    "authentication.webhook.enabled": True,
    "authentication.x509.clientCAFile": f"{layout.PKI_DIR}/ca.crt",
    "authorization.mode": "Webhook",
    "healthzBindAddress": "127.0.0.1",
    "rotateCertificates": True,
    "bindAddress": "0.0.0.0",
    "clientConnection.kubeconfig": "/var/lib/kube-proxy/kubeconfig.conf",
    "logging.flushFrequency": 0,
    "logging.verbosity": 0,
    "logging.options.json.infoBufferSize": "0",
    "logging.options.text.infoBufferSize": "0",
}
# kube-proxy's stored configuration spells every field out. Only in these does zero differ from nothing.
_ZERO_COUNTS = re.compile(
    r"conntrack\.(maxPerCore|min|tcp\w+Timeout)|\w+\.(masqueradeBit|localhostNodePorts)|oomScoreAdj|featureGates\..*"
)
_KUBERNETES_OWN = re.compile(r"(.*\.)?(kubernetes|k8s)\.io/.*")
_BY_USERS = re.compile(r"(node-role|node-restriction|topology)\.kubernetes\.io/(?!control-plane$).*")
_PASSING_TAINT = re.compile(r"node\.(cloudprovider\.)?kubernetes\.io/.*|.*ClusterAutoscaler|node\.cilium\.io/.*")


def pruned(body: k8s.Object, *, drops_zeros: bool = False, above: str = "") -> k8s.Object:
    """A configuration without what says nothing, and without what follows from other settings."""
    kept = {}
    for key, given in body.items():
        path = f"{above}{key}"
        value = pruned(given, drops_zeros=drops_zeros, above=f"{path}.") if isinstance(given, dict) else given
        is_zero = value == "0s" or (drops_zeros and value in (0, False))
        is_idle = value in (None, "", {}, []) or (is_zero and not _ZERO_COUNTS.fullmatch(path))
        is_ours = path in ("apiVersion", "kind", "containerRuntimeEndpoint", *kubeadm_fields.RESERVED)
        if not (is_idle or is_ours or _DEFAULTS.get(path) == value):
            kept[key] = value
    return kept


def runtime_of(node: Found) -> str | None:
    """The value of slipway_runtime that the node's kubelet uses."""
    instance = node.state.runtimes
    socket = node.kubelet_value("container-runtime-endpoint", "containerRuntimeEndpoint", "")
    names = [name for name in instance if name.removeprefix("host-") in socket]
    # From 1.34 on kubeadm keeps the socket in a file of its own.
    working = [name for name in instance if "socket" in instance[name]]
    return next(iter(names if socket else working), None)


def derive(
    settings: Derived, nodes: Sequence[Found], ips: Mapping[str, Sequence[str]], dns_ip: str, known: Settings | None
) -> None:
    """`known` has the settings of a cluster that is Slipway's already."""
    configs = {node.host: pruned(node.kubelet_config) for node in nodes}
    for config in (config for config in configs.values() if config.get("clusterDNS") == [dns_ip]):
        del config["clusterDNS"]
    shared, own = shared_and_own(configs, ips, known.kubelet_config if known else None)
    extra = {node.host: {k: v for k, v in node.kubelet_flags.items() if k not in _FOLLOWING_FLAGS} for node in nodes}
    shared_flags, own_flags = shared_and_own(extra, ips, {} if known else None)
    if not known:
        settings.set(None, "kubelet_config", shared)
        for kind in ("InitConfiguration", "JoinConfiguration"):
            settings.patch(None, kind, "nodeRegistration.kubeletExtraArgs", as_arguments(shared_flags))
    for node in nodes:
        host = node.host
        resolver = node.kubelet_value("resolv-conf", "resolvConf", "/etc/resolv.conf")
        settings.set(host, "node_name", node.name)
        settings.set(host, "node_ip", ",".join(ips[host]))
        settings.set(host, "runtime", runtime_of(node))
        if node.kubelet_value("fail-swap-on", "failSwapOn", True) == "false":
            settings.set(host, "swap", "keep")
        if node.state.firewall:
            settings.set(host, "firewall", "leave")
        if resolver != system.resolver_file(Settings(), node.state):
            settings.set(host, "resolv_conf", resolver)
        settings.patch(host, "KubeletConfiguration", "", own[host])
        settings.patch(host, "JoinConfiguration", "nodeRegistration.kubeletExtraArgs", as_arguments(own_flags[host]))
        _note_leftovers(settings, node)


def _note_leftovers(settings: Derived, node: Found) -> None:
    if others := sorted(set(node.survey["manifests"]) - {f"{pod}.yaml" for pod in layout.STATIC_PODS}):
        settings.note(node.host, f"the static pods {', '.join(others)} stay yours. A new node does not get them.")
    if not node.survey["programs"]["kubelet"]["path"].startswith(layout.BIN_DIR):
        settings.note(node.host, f"hold its packages of kubeadm and the kubelet. Upgrades go to {layout.BIN_DIR}.")


def derive_marks(settings: Derived, node: Node, live: LiveNode, automatic: Collection[str], given: Settings) -> None:
    """Derive a node's labels and taints. Those that the inventory gives are kept beside them."""
    labels = {
        key: value
        for key, value in live.marks["metadata"]["labels"].items()
        if key not in automatic and (_BY_USERS.fullmatch(key) or not _KUBERNETES_OWN.fullmatch(key))
    }
    held = [kinds.Taint(t["key"], t.get("value", ""), t["effect"]) for t in live.marks["spec"].get("taints", ())]
    is_closed = node.master and not node.runs_workloads
    if is_closed and CONTROL_PLANE_TAINT not in held:
        settings.note(
            node.host, "it takes pods, and site.yml would taint it. To keep that, list it among the nodes too."
        )
    lasting = [t for t in held if not (_PASSING_TAINT.fullmatch(t.key) or (is_closed and t == CONTROL_PLANE_TAINT))]
    taints = {(t.key, t.effect): t for t in (*lasting, *given.node_taints)}.values()
    settings.set(node.host, "node_labels", labels | given.node_labels)
    spelt = [f"{t.key}={t.value}:{t.effect}" if t.value else f"{t.key}:{t.effect}" for t in taints]
    settings.set(node.host, "node_taints", spelt)
