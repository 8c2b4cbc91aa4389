"""What keeps a cluster from being adopted, each with the way out."""

from collections.abc import Callable, Container, Iterable, Mapping

from ...module_utils.shared import etcd_members, layout
from ...module_utils.shared.version import Version
from ..base.problems import Finding
from ..model.inventory import Spec
from ..planning.checks import membership
from . import nodes
from .cluster import FoundCluster
from .found import ENCRYPTION_FLAG, Found

_OLDEST = Version(1, 31, 0)


def of_inventory(spec: Spec, hosts: Mapping[str, Found], answered: Container[str]) -> Iterable[Finding]:
    for host in spec.roster.control_plane:
        if host not in spec.in_play or host not in answered:
            yield Finding(
                host, "it is unreachable or outside --limit, and every master and dedicated etcd host is needed."
            )
    if not any(host in hosts and hosts[host].is_master for host in spec.roster.masters):
        text = "No master has a control plane of kubeadm's. Check the inventory; site.yml builds a new cluster."
        yield Finding(None, text)
    for host, node in hosts.items():
        if node.state.has_lost_ledger:
            yield Finding(host, membership.LOST_LEDGER)
        elif host in spec.roster.hosts and node.state.traces != [layout.ETCD_DIR] and node.state.traces:
            yield from (Finding(host, text) for text in _of_node(node, is_listed_as_master=host in spec.roster.masters))


def _of_node(node: Found, *, is_listed_as_master: bool) -> Iterable[str]:
    if node.is_master != is_listed_as_master:
        yield (
            f"it is a {'master' if node.is_master else 'worker'}, and the inventory says otherwise. Correct its group."
        )
    if not (node.name and node.survey["kubelet_config"] and "kubelet" in node.survey["programs"]):
        yield (
            f"{layout.KUBELET_UNIT} does not run with a --config and {layout.KUBELET_CONF}. Start it, or leave the"
            " host out."
        )
    elif not node.state.record and nodes.runtime_of(node) is None:
        yield "its kubelet uses neither containerd nor CRI-O. Move it to one of them first."
    for flag, name, usual in (
        ("pod-manifest-path", "staticPodPath", layout.MANIFESTS_DIR),
        ("healthz-port", "healthzPort", 10248),
    ):
        if (value := node.kubelet_value(flag, name, usual).rstrip("/")) != str(usual):
            yield f"its kubelet's {name} is {value}, and Slipway relies on {usual}. Set it to that."
    if node.is_master:
        yield from _of_master(node)


def _of_master(master: Found) -> Iterable[str]:
    ca = master.flag(layout.API_SERVER, "client-ca-file")
    kubeadm = master.survey["programs"].get("kubeadm")
    if master.version < _OLDEST:
        yield f"it runs Kubernetes {master.version}. Upgrade the cluster to 1.31 or later with its present installer."
    elif not kubeadm or Version.of(kubeadm["version"]).minor != master.version.minor:
        yield f"it lacks a kubeadm of 1.{master.version.minor}, the cluster's version. Install that."
    elif not master.state.ca or (ca.endswith("/ca.crt") and ca != f"{layout.PKI_DIR}/ca.crt"):
        yield f"its CA is {ca}, and Slipway looks in {layout.PKI_DIR}. On every node, link that to its directory."
    elif lacking := [name for name in _needed_keys(master) if name not in master.state.authorities]:
        yield (
            f"it lacks {', '.join(lacking)} in {layout.KUBERNETES_DIR}. Slipway signs certificates itself, so it cannot"
            " adopt a cluster whose CA's key is kept elsewhere. Put the key on every master, or keep your installer."
        )
    elif (port := master.flag(layout.API_SERVER, "secure-port", "6443")) != str(layout.API_PORT):
        yield f"its API server is on port {port}, and Slipway relies on {layout.API_PORT}."
    elif not master.survey["answers"]:
        yield f"it cannot be read: {master.survey['trouble']}. Repair that first."
    if "etcd" in master.pods and (data := master.host_path("etcd", master.flag("etcd", "data-dir"))) != layout.ETCD_DIR:
        yield _data_elsewhere(data)


def _needed_keys(master: Found) -> list[str]:
    kind = etcd_members.STACKED if "etcd" in master.pods else etcd_members.EXTERNAL
    return etcd_members.shared_files(kind, encrypted=False)


def _data_elsewhere(folder: str) -> str:
    return (
        f"etcd's data is in {folder}, and a restore relies on {layout.ETCD_DIR}. Mount it there, and point etcd at"
        " that."
    )


def of_cluster(cluster: FoundCluster, spec: Spec) -> Iterable[Finding]:
    if not cluster.stored:
        yield Finding(None, "The cluster has no ConfigMap kubeadm-config. Only kubeadm's and kubespray's are adopted.")
    aspects: dict[str, Callable[[Found], object]] = {
        "version of Kubernetes": lambda master: master.version,
        "static pods": lambda master: tuple(master.pods),
        "encryption keys": lambda master: str(master.answers["files"].get(master.api_file(ENCRYPTION_FLAG))),
    }
    for aspect in (aspect for aspect, of in aspects.items() if len(set(map(of, cluster.masters))) > 1):
        yield Finding(None, f"The masters differ in their {aspect}. Finish that change with the present installer.")
    if not (cluster.pod_cidr or "pod_cidr" in spec.given):
        yield Finding(None, "Only the pod network knows the pods' addresses. Give its range in slipway_pod_cidr.")
    has_tls = all(url.startswith("https:") for url in cluster.first.etcd_endpoints)
    if cluster.etcd_kind == etcd_members.EXTERNAL and not has_tls:
        yield Finding(None, "The API servers reach etcd without TLS. Give them certificates for it first.")
    for host, node in cluster.hosts.items():
        yield from (Finding(host, text) for text in _of_addresses(node, cluster))


def _of_addresses(node: Found, cluster: FoundCluster) -> Iterable[str]:
    if node.name and not (node.name in cluster.live.nodes and cluster.ips(node)):
        yield f"its node {node.name} is not in the masters' cluster. Leave it out."
        return
    is_member = node in cluster.members
    held = {"the kubelet": cluster.ips(node)[0] if node.name else "", "etcd": node.member_ip if is_member else ""}
    held |= {"the API server": node.flag(layout.API_SERVER, "advertise-address")}
    if len(set(filter(None, held.values()))) > 1:
        uses = ", ".join(f"{user} {ip}" for user, ip in held.items() if ip)
        yield f"it uses several addresses ({uses}), and Slipway gives a host one. Set the kubelet's --node-ip to agree."
    if is_member and (data := node.survey["etcd_flags"].get("data-dir", "").rstrip("/")) != layout.ETCD_DIR:
        yield _data_elsewhere(data or "its working directory")
    held_ca = node.state.credentials.get("pki/etcd/ca")
    ca = etcd_ca(cluster)
    if held_ca and ca and held_ca["certificate"].split() != ca.split() and cluster.etcd_kind != etcd_members.STACKED:
        yield f"{layout.KUBERNETES_DIR}/{layout.ETCD_CA} is not the CA of the cluster's etcd. Move that directory away."


def etcd_ca(cluster: FoundCluster) -> str:
    seen = cluster.first.answers["files"].get(cluster.first.api_file("etcd-cafile"))
    return (seen and seen["content"]) or ""
