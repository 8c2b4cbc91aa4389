"""A DNS cache on each node. Upstream publishes its image, and no manifest that could be applied as it is."""

from ...module_utils.shared.k8s import Object
from ..base.problems import Invalid
from ..formats import kinds
from ..settings.addon_entries import Addon
from ..settings.table import Settings

IMAGE = "registry.k8s.io/dns/k8s-dns-node-cache:1.26.7"
_NAME = "node-local-dns"
# The same pods as kube-dns, whose own address the cache takes.
_UPSTREAM = "kube-dns-upstream"
_ADDRESSES = {4: "169.254.20.10", 6: "fd00:169:254:20::10"}
_HEALTH_PORT = 9254


def _corefile(addresses: list[str]) -> str:
    """Every name goes on to CoreDNS, so that its Corefile still decides. The cache fills in the placeholder."""
    own = f"[{addresses[0]}]" if ":" in addresses[0] else addresses[0]
    lines = [
        *("errors", "reload", "cache 30 {", "    denial 9984 5", "}", f"bind {' '.join(addresses)}"),
        *("forward . __PILLAR__CLUSTER__DNS__ {", "    force_tcp", "}"),
        *(f"health {own}:{_HEALTH_PORT}", "prometheus :9253"),
    ]
    return ".:53 {\n" + "".join(f"    {line}\n" for line in lines) + "}\n"


def _addresses(addon: Addon, settings: Settings) -> list[str]:
    """Where kube-proxy's rules lead to the Service, the cache can take its address too, and no pod need change."""
    services = settings.service_cidr[0]
    address = addon.options["address"] or _ADDRESSES[services.version]
    mode = settings.kube_proxy_config.get("mode", settings.kube_proxy_mode)
    if kinds.family(address) != services.version:
        raise Invalid(f"has the address {address}, and slipway_service_cidr starts with {services}. Make them agree.")
    if mode not in ("ipvs", "none"):
        return [address, str(services[10])]
    if address not in settings.kubelet_config.get("clusterDNS", ()):
        raise Invalid(
            f"would get no query while kube-proxy's mode is {mode}. Add {{clusterDNS: [{address}, {services[10]}]}} to"
            " slipway_kubelet_config."
        )
    return [address]


def objects(addon: Addon, settings: Settings) -> list[Object]:
    addresses = _addresses(addon, settings)
    labels = {"k8s-app": _NAME}
    probe = {"httpGet": {"host": addresses[0], "port": _HEALTH_PORT, "path": "/health"}, "timeoutSeconds": 5}
    container = {
        "name": "node-cache",
        "image": IMAGE,
        "args": [
            f"-localip={','.join(addresses)}",
            "-conf=/etc/Corefile",
            # Without it, the rules that lead queries here would come only after a minute.
            "-pidfile=/tmp/node-cache.pid",
            f"-upstreamsvc={_UPSTREAM}",
            f"-health-port={_HEALTH_PORT}",
        ],
        "resources": {"requests": {"cpu": "25m", "memory": "20Mi"}},
        "securityContext": {"capabilities": {"add": ["NET_ADMIN"]}},
        "readinessProbe": probe | {"periodSeconds": 2},
        "livenessProbe": probe | {"initialDelaySeconds": 60},
        "volumeMounts": [
            {"name": "corefile", "mountPath": "/etc/coredns"},
            {"name": "xtables-lock", "mountPath": "/run/xtables.lock"},
        ],
    }
    pod = {
        "hostNetwork": True,
        "dnsPolicy": "Default",
        "automountServiceAccountToken": False,
        "priorityClassName": "system-node-critical",
        "tolerations": [{"operator": "Exists"}],
        "containers": [container],
        "volumes": [
            {"name": "corefile", "configMap": {"name": _NAME}},
            {"name": "xtables-lock", "hostPath": {"path": "/run/xtables.lock", "type": "FileOrCreate"}},
        ],
    }

    def named(version: str, kind: str, name: str) -> Object:
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": "kube-system"}}

    ports = [{"name": protocol.lower(), "protocol": protocol, "port": 53} for protocol in ("UDP", "TCP")]
    template = {"metadata": {"labels": dict(labels)}, "spec": pod}
    return [
        named("v1", "Service", _UPSTREAM) | {"spec": {"selector": {"k8s-app": "kube-dns"}, "ports": ports}},
        named("v1", "ConfigMap", _NAME) | {"data": {"Corefile.base": _corefile(addresses)}},
        named("apps/v1", "DaemonSet", _NAME) | {"spec": {"selector": {"matchLabels": labels}, "template": template}},
    ]
