"""The one table of the flags that Slipway owns or depends on, held against each component as it will run."""

import ipaddress
import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple
from urllib.parse import urlsplit

from ...module_utils.shared import etcd_members, layout
from ..base.problems import Finding
from ..formats import kinds
from ..model import cidrs
from ..model.identity import Node
from ..settings import endpoint, etcd_place
from ..settings.table import Settings
from . import api_server
from .components import Component


class Facts(NamedTuple):
    """What a flag must agree with."""

    node: Node
    settings: Settings
    cni: str
    cri_socket: str
    masters: Sequence[str]


class Rule(NamedTuple):
    way_out: str
    # Whether a value may stand. By default none may.
    allows: Callable[[str], object] = lambda value: False


_FALSE = ("0", "f", "false")
_ANY_ADDRESS = ("0.0.0.0", "::")
# The kubelet refuses to start with any other label of kubernetes.io and k8s.io.
_KUBELETS_LABEL = re.compile(
    r"(.*\.)?(kubelet|node)\.kubernetes\.io/.*|(beta\.)?kubernetes\.io/(hostname|instance-type|os|arch)"
    r"|(failure-domain\.beta|topology)\.kubernetes\.io/(zone|region)|(?!(.*\.)?(kubernetes|k8s)\.io/).*"
)


def _words(value: str) -> list[str]:
    return [word.strip() for word in value.split(",")]


def _setting(name: str, *agreeing: object) -> Rule:
    return Rule(f"Set slipway_{name} instead.", lambda value: value.replace(" ", "") in map(str, agreeing))


def _needed(why: str, *agreeing: object) -> Rule:
    return Rule(f"{why}. Leave the flag out.", lambda value: value in map(str, agreeing))


def _stays_on(why: str) -> Rule:
    return Rule(why, lambda value: value.lower() not in _FALSE)


def _hosts(urls: str) -> set[str]:
    """Anything but a plain list of addresses is for the component to refuse."""
    try:
        return {str(urlsplit(url).hostname) for url in _words(urls)}
    except ValueError:
        return set()


def _api_server(facts: Facts, pod: Component) -> dict[str, Rule]:
    rules = {
        "service-cluster-ip-range": Rule("Set slipway_service_cidr instead."),
        "advertise-address": Rule("Set slipway_node_ip instead."),
        "secure-port": Rule(f"The balancers rely on {layout.API_PORT}: leave it out."),
        "bind-address": (
            _needed("Clients reach it at slipway_floating_address", *_ANY_ADDRESS)
            if endpoint.floating_on_masters(facts.settings)
            else _needed("The balancers reach it at slipway_node_ip", facts.node.ip, *_ANY_ADDRESS)
        ),
        "etcd-servers": Rule(
            "Name other hosts in slipway_etcd_group or slipway_etcd_endpoints, and leave the flag out.",
            lambda value: (
                etcd_place.is_stacked(facts.settings)
                and _hosts(value) <= {"127.0.0.1", "::1", "localhost", *facts.masters}
            ),
        ),
        "anonymous-auth": _stays_on(
            "The probes, the balancers and joining nodes send anonymous requests. To narrow that, give"
            " --authentication-config a file whose anonymous.conditions list /livez, /readyz, /healthz and"
            " /api/v1/namespaces/kube-public/configmaps/cluster-info."
        ),
        "enable-bootstrap-token-auth": _stays_on("Nodes join with such a token. Leave the flag out."),
        "allow-privileged": _stays_on("kube-proxy and the network need that. Set slipway_pod_security instead."),
        "authorization-mode": Rule(
            "kubeadm needs Node and RBAC. Keep both in it.",
            lambda value: (
                {"Node", "RBAC"} <= {word for each in pod.flags["authorization-mode"] for word in _words(each)}
            ),
        ),
    }
    own = api_server.hardening(facts.settings)["extraArgs"]
    for flag, setting in api_server.OWNERS.items():
        if flag in own:
            way_out = f"That is the flag which slipway_{setting} gives. Leave it out, or turn that off."
            rules[flag] = Rule(way_out, own[flag].__eq__)
    if facts.settings.oidc_issuer_url:
        way_out = "It cannot go with slipway_oidc_issuer_url. Put the issuer in that file instead."
        rules["authentication-config"] = Rule(way_out)
    return rules


def _leader_election(facts: Facts) -> dict[str, Rule]:
    if len(facts.masters) > 1:
        return {"leader-elect": _stays_on("With several masters, all would act at once. Leave the flag out.")}
    return {}


def _cloud(facts: Facts) -> dict[str, Rule]:
    if facts.settings.cloud_provider:
        return {"cloud-provider": _needed("slipway_cloud_provider gives it", "external")}
    return {}


def _controller_manager(facts: Facts, pod: Component) -> dict[str, Rule]:
    settings = facts.settings
    sizes = {f"node-cidr-mask-size-ipv{pods.version}": cidrs.node_prefix(settings, pods) for pods in settings.pod_cidr}
    rules = {
        "cluster-cidr": _setting("pod_cidr", cidrs.joined(settings.pod_cidr)),
        "service-cluster-ip-range": _setting("service_cidr", cidrs.joined(settings.service_cidr)),
        # It exits if this stands beside the flag of a family.
        "node-cidr-mask-size": _setting("node_prefix", *(() if sizes.keys() & pod.flags else sizes.values())),
        "node-cidr-mask-size-ipv4": _setting("node_prefix", sizes.get("node-cidr-mask-size-ipv4")),
        "node-cidr-mask-size-ipv6": _setting("node_prefix_ipv6", sizes.get("node-cidr-mask-size-ipv6")),
        "controllers": Rule(
            "Nodes cannot join without bootstrapsigner. Start the list with *,bootstrapsigner,tokencleaner.",
            lambda value: any(
                {"bootstrapsigner", "bootstrap-signer-controller"} & set(_words(each))
                for each in pod.flags["controllers"]
            ),
        ),
    }
    if facts.cni in ("flannel", "routed"):
        rules["allocate-node-cidrs"] = _stays_on(f"slipway_cni {facts.cni} needs them. Leave the flag out.")
    return rules | _leader_election(facts) | _cloud(facts)


def _etcd(facts: Facts, pod: Component) -> dict[str, Rule]:
    ip = facts.node.ip

    def listens(port: int, *also: set[str]) -> Rule:
        def allows(urls: str) -> bool:
            hosts = _hosts(
                ",".join(url for url in _words(urls) if url.startswith("https://") and url.endswith(f":{port}"))
            )
            return bool(hosts & {*_ANY_ADDRESS}) or all(hosts & wanted for wanted in ({ip}, *also))

        where = "slipway_node_ip and of loopback" if also else "slipway_node_ip"
        return Rule(f"It must listen on port {port} of {where}. Leave the flag out.", allows)

    return {
        **dict.fromkeys(("data-dir", "wal-dir"), Rule("Set slipway_etcd_dir instead.")),
        **dict.fromkeys(
            ("initial-cluster", "initial-cluster-state", "discovery", "discovery-srv", "config-file"),
            _needed("Slipway keeps etcd's members"),
        ),
        "force-new-cluster": Rule(
            "It would split etcd at each start. Use the playbook restore.", lambda value: value.lower() in _FALSE
        ),
        "name": _setting("node_name", facts.node.name),
        "initial-advertise-peer-urls": _setting("node_ip", etcd_members.peer_url(ip)),
        "advertise-client-urls": _setting("node_ip", etcd_members.client_url(ip)),
        "listen-peer-urls": listens(layout.ETCD_PEER_PORT),
        "listen-client-urls": listens(layout.ETCD_CLIENT_PORT, {"127.0.0.1", "::1", "localhost"}),
        "enable-grpc-gateway": _stays_on("Slipway talks to etcd through it. Leave the flag out."),
    }


def _kubelet(facts: Facts, pod: Component) -> dict[str, Rule]:
    node = facts.node
    usual = "Slipway and kubeadm rely on the usual place"
    return {
        "node-ip": Rule(
            "Set slipway_node_ip instead.", lambda value: [*map(kinds.as_ip, _words(value))] in ([node.ip], [*node.ips])
        ),
        "hostname-override": Rule("Set slipway_node_name instead.", lambda value: value.lower() == node.name),
        "node-labels": Rule(
            "A kubelet may not give itself such a label, and would exit. Set slipway_node_labels instead.",
            lambda value: all(_KUBELETS_LABEL.fullmatch(word.partition("=")[0]) for word in _words(value)),
        ),
        "register-with-taints": _setting("node_taints"),
        "container-runtime-endpoint": Rule(
            "Set slipway_runtime instead.", lambda value: _same_socket(value, facts.cri_socket)
        ),
        "cgroup-driver": _needed("It follows the runtime", "systemd"),
        "cluster-domain": _setting("dns_domain", facts.settings.dns_domain),
        "resolv-conf": _setting("resolv_conf", facts.settings.resolv_conf),
        "fail-swap-on": _setting("swap", str(facts.settings.swap == "disable").lower()),
        "register-node": _stays_on("The node would never join. Leave the flag out."),
        "port": _needed("The firewall is opened for the usual one", layout.KUBELET_PORT),
        "healthz-port": _needed("Slipway checks the kubelet's health there", 10248),
        "config": _needed(usual, layout.KUBELET_CONFIG),
        "kubeconfig": _needed(usual, layout.KUBELET_CONF),
        "bootstrap-kubeconfig": _needed(usual, layout.BOOTSTRAP_CONF),
        "cert-dir": _needed(usual, f"{layout.KUBELET_DIR}/pki"),
        "pod-manifest-path": _needed(usual, layout.MANIFESTS_DIR),
        "root-dir": _setting("kubelet_dir", layout.KUBELET_DIR),
        **_cloud(facts),
    }


def _same_socket(one: str, other: str) -> bool:
    return one.removeprefix("unix://").removeprefix("/var") == other.removeprefix("unix://").removeprefix("/var")


def _proxy(facts: Facts, pod: Component) -> dict[str, Rule]:
    def holds_the_pods(value: str) -> bool:
        try:
            given = [ipaddress.ip_network(word) for word in _words(value) if word]
        except ValueError:
            return False
        return not given or all(any(pods.overlaps(each) for each in given) for pods in facts.settings.pod_cidr)

    return {
        "cluster-cidr": Rule("Set slipway_pod_cidr instead.", holds_the_pods),
        "hostname-override": _needed("All nodes share this configuration", ""),
    }


_TABLE: dict[str, Callable[[Facts, Component], dict[str, Rule]]] = {
    "kube-apiserver": _api_server,
    "kube-controller-manager": _controller_manager,
    "kube-scheduler": lambda facts, pod: _leader_election(facts),
    "etcd": _etcd,
    "kubelet": _kubelet,
    "kube-proxy": _proxy,
}


def check(component: Component, facts: Facts) -> Iterable[Finding]:
    rules = _TABLE[component.name](facts, component)
    name = component.name
    host = facts.node.host
    for flag, value in ((flag, value) for flag, values in component.flags.items() for value in values):
        if flag in rules and not rules[flag].allows(value):
            text = (
                f"A patch or a setting gives {name} the flag --{flag}, as {value or 'nothing':.200}."
                f" {rules[flag].way_out}"
            )
            yield Finding(host, text)
        # kubeadm joins the kubelet's flags into one line, which systemd splits again.
        elif name == "kubelet" and re.search(r"""[\s"'\\]""", value):
            text = (
                f"The kubelet's --{flag} has a space, a quote or a backslash. Set its field in slipway_kubelet_config."
            )
            yield Finding(host, text)
