"""A node's components as they will run, whichever way a flag or a field came in."""

from collections.abc import Iterable

from ....module_utils.shared import layout
from ...base.problems import Finding, warning
from ...formats import component_fields, kubelet_rules, patches, values
from ...kubeadm import api_server, components, flags
from ...node.context import NodeContext
from ...settings import etcd_place
from . import support

# The fields of a configuration that do what a flag of the table does.
_AS_FLAGS = {
    "kubelet": {
        "containerRuntimeEndpoint": "container-runtime-endpoint",
        "port": "port",
        "registerNode": "register-node",
    },
    "kube-proxy": {"clusterCIDR": "cluster-cidr", "hostnameOverride": "hostname-override"},
}


def check(context: NodeContext) -> Iterable[Finding]:
    node = context.node
    settings = context.settings
    documents = context.documents
    facts = flags.Facts(node, settings, context.cluster.artifacts.cni, context.cri_socket, context.cluster.backends)
    running = [components.kubelet(support.registration(context)), _of("kubelet", documents.kubelet)]
    running += [_of("kube-proxy", documents.proxy)]
    pods = {
        name: components.static_pod(name, documents.cluster, context.pod_patches)
        for name in etcd_place.static_pods(settings)
        if node.master
    }
    for component in (*running, *pods.values()):
        yield from flags.check(component, facts)
    yield from (Finding(node.host, text) for pod in pods.values() for text in components.mount_complaints(pod))
    if node.master:
        yield from (Finding(node.host, text) for text in api_server.losses(pods[layout.API_SERVER], settings))
    for text in kubelet_rules.complaints(documents.kubelet, running[0].flags):
        yield Finding(node.host, f"the kubelet would not start, for its {text}")
    if lost := kubelet_rules.lost_thresholds(documents.kubelet):
        named = ", ".join(f"{signal}: {default}" for signal, default in lost.items())
        text = f"its evictionHard turns off the kubelet's other thresholds, {{{named}}}. Add them, with 0% for off."
        yield warning(node.host, text)
    for document in (documents.kubelet, documents.proxy):
        for text, is_sure in component_fields.unknown(document, context.cluster.artifacts.version.minor):
            yield Finding(node.host, text, fatal=is_sure)


def _of(name: str, document: patches.Document) -> components.Component:
    given = {
        flag: document[field] for field, flag in _AS_FLAGS[name].items() if isinstance(document.get(field), (str, int))
    }
    return components.Component(name, {flag: [values.flag_value(value)] for flag, value in given.items()})
