"""The settings that each node records when it joins. Most last for life."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from ...module_utils.shared import etcd_members
from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..artifacts.catalog import Artifacts
from ..base.invariants import present
from ..base.problems import Finding
from ..cni import upstream_cni
from ..kubeadm import api_server, profiles
from ..model import cidrs
from ..model.inventory import Spec
from ..settings import endpoint, etcd_place
from ..settings.table import TABLE, Settings

# A renewal restarts the components from the configuration that the host has, whatever these say.
NOT_IN_CERTIFICATES = {
    *("version", "etcd_version", "pod_cidr", "node_prefix", "node_prefix_ipv6", "cni", "cni_encapsulation"),
    *("runtime", "cloud_provider", "kube_proxy_mode", "floating_router_id"),
}


OF_NODES_ENDPOINT = ("api_balancer", "api_endpoint", "ipvs_address", "ipvs_name")
OF_ENDPOINT = (*OF_NODES_ENDPOINT, "floating_address", "floating_router_id")
# `site` changes these in several turns.
IN_TRANSITION = (*OF_ENDPOINT, "encrypt_secrets")
# Recorded only so that a cluster keeps them while they are not set.
CHANGEABLE = ("profile", "kubelet_serving_certs", "graceful_shutdown")
OF_NETWORKING = ("pod_cidr", "service_cidr", "node_prefix", "node_prefix_ipv6", "dns_domain")


def of(settings: Settings, artifacts: Artifacts) -> dict[str, str]:
    """Only an upgrade changes the version."""
    return {
        "version": str(artifacts.version),
        "etcd_version": settings.etcd_version or "kubeadm's",
        "cluster_name": settings.cluster_name,
        "pod_cidr": cidrs.joined(settings.pod_cidr),
        "service_cidr": cidrs.joined(settings.service_cidr),
        "node_prefix": str(settings.node_prefix),
        "node_prefix_ipv6": str(settings.node_prefix_ipv6),
        "dns_domain": settings.dns_domain,
        "cni": artifacts.cni,
        "runtime": settings.runtime,
        **_topology(settings),
        # Calico makes its pools once, and no network changes its tunnels without cutting pods off.
        "cni_encapsulation": upstream_cni.encapsulation(artifacts.cni, settings),
    }


def _topology(settings: Settings) -> dict[str, str]:
    return {
        "api_balancer": settings.api_balancer,
        "api_endpoint": str(settings.api_endpoint or "none"),
        "floating_address": settings.floating_address or "none",
        "floating_router_id": str(settings.floating_router_id or "none"),
        "ipvs_address": endpoint.virtual_address(settings) if settings.api_balancer == "ipvs" else "none",
        "ipvs_name": settings.ipvs_name or "none",
        "cloud_provider": settings.cloud_provider or "none",
        "etcd": etcd_place.kind(settings),
        "profile": settings.profile or "baseline",
        "kubelet_serving_certs": str(bool(settings.kubelet_serving_certs)).lower(),
        "graceful_shutdown": str(bool(settings.graceful_shutdown)).lower(),
        "encrypt_secrets": str(api_server.encrypts(settings)).lower(),
        "kube_proxy_mode": "none" if settings.kube_proxy_mode == "none" else "a kube-proxy",
    }


_OWN_KUBELET_CERTIFICATE = re.compile(r"tlsCertFile|kubelet.*tls-cert-file", re.DOTALL)
_UNSAID = _topology(Settings(encrypt_secrets=False, profile="none"))


def still_open(state: HostState) -> set[str]:
    """What an adopted node has not yet had from Slipway, and so may still be chosen."""
    if not (state.adopted and state.record):
        return set()
    has_moved = (
        state.credentials.get("kubelet.conf", {}).get("server") == f"https://{endpoint.of_record(state.record.fixed)}"
    )
    names = set(OF_ENDPOINT) if state.adopted["endpoint"] and not has_moved else set()
    return names | ({"cni", "cni_encapsulation"} if state.record.fixed["cni"] == "none" else set())


def newly_chosen(state: HostState, settings: Settings, artifacts: Artifacts) -> dict[str, str]:
    wanted = of(settings, artifacts)
    held = held_by(state) if state.joined else {}
    names = {*still_open(state), *IN_TRANSITION, *CHANGEABLE} & set(held)
    return {name: wanted[name] for name in sorted(names) if wanted[name] != held[name]}


def held_by(state: HostState) -> dict[str, str]:
    """With what a record of an earlier release leaves unsaid."""
    return {**_UNSAID, **state.record.fixed} if state.record and state.record.fixed else {}


def with_defaults_settled(spec: Spec, records: Sequence[Mapping[str, str]], *, is_foreign: bool) -> Spec:
    """A default that would restart a live cluster holds only for a new one."""
    settings = spec.common
    settled = dict[str, object]()
    if settings.profile is None:
        was = records[0].get("profile", "none") if records else "none" if is_foreign else "baseline"
        settled["profile"] = "none" if was == "none" else "baseline"
    if settings.encrypt_secrets is None and profiles.is_cis(settings):
        settled["encrypt_secrets"] = True
    is_new = not (records or is_foreign)

    def has(name: str) -> bool:
        return bool(records) and records[0].get(name) == "true"

    if settings.graceful_shutdown is None and (is_new or has("graceful_shutdown")):
        settled["graceful_shutdown"] = True
    # A cloud gives the nodes addresses that Slipway cannot put in their certificates.
    can_verify = is_new and settings.profile != "none" and not settings.cloud_provider
    can_verify = can_verify and not _has_own_kubelet_certificates(spec)
    if settings.kubelet_serving_certs is None and (can_verify or has("kubelet_serving_certs")):
        settled["kubelet_serving_certs"] = True
    return spec.with_settings(**settled)


def _has_own_kubelet_certificates(spec: Spec) -> bool:
    """Whichever way the kubelet's field or flag comes in."""
    names = [name for name in TABLE if "kubelet_config" in name or "kubeadm_" in name]
    given = {repr(getattr(settings, name)) for settings in spec.settings.values() for name in names}
    return any(_OWN_KUBELET_CERTIFICATE.search(text) for text in given)


def recorded(states: Mapping[str, HostState]) -> list[Mapping[str, str]]:
    return [state.record.fixed for state in states.values() if state.record]


def recorded_artifacts(state: HostState) -> Artifacts:
    """For an operation that installs nothing, and so must work when the bundle is long gone."""
    fixed = present(state.record).fixed
    return Artifacts(Version.of(fixed["version"]), fixed["cni"], (), ())


def etcd_change(wanted: str, actual: str) -> str:
    words = {
        etcd_members.STACKED: "on the masters",
        etcd_members.SERVICE: "on the hosts of slipway_etcd_group",
        etcd_members.EXTERNAL: "at slipway_etcd_endpoints",
    }
    return f"The inventory puts etcd {words[wanted]}, but the cluster has it {words[actual]}. Set that back."


def check(
    host: str, state: HostState, wanted: Mapping[str, str], of_masters: Collection[str] = ()
) -> Iterable[Finding]:
    """`of_masters` are the versions that the masters run."""
    is_behind = set(of_masters) == {wanted.get("version")} != {held_by(state).get("version")}
    for name, actual in held_by(state).items():
        if name == "etcd" and wanted.get(name, actual) != actual:
            yield Finding(host, f"{etcd_change(wanted[name], actual)} etcd cannot move on a live cluster.")
        elif name.endswith("version") and wanted.get(name, actual) != actual and is_behind:
            if name == "version":
                advice = "Run upgrade.yml to bring it to that, or leave it out with --limit"
                yield Finding(host, f"it runs Kubernetes {actual}, and the masters run {wanted[name]}. {advice}.")
        elif wanted.get(name, actual) != actual and name not in still_open(state):
            advice = (
                "site.yml never changes the version: set it back, or run upgrade.yml"
                if name.endswith("version")
                else "Only site.yml changes that: run it first, or set this back"
                if name in IN_TRANSITION
                else "That cannot change on a live cluster: set it back, or build a new cluster"
            )
            yield Finding(host, f"slipway_{name} is {wanted[name]}, but the cluster has {actual}. {advice}.")
