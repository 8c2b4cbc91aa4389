"""Which releases of Kubernetes upstream supports, and what each minor no longer takes."""

from collections.abc import Iterable, Mapping
from datetime import date, datetime

from ....module_utils.shared.k8s import Object
from ....module_utils.shared.version import Version
from ...artifacts import etcd_releases
from ...base.problems import Finding, warning
from ...formats import kubeadm_fields
from ...node.context import NodeContext
from ...settings import etcd_place

# By minor, as kubernetes.io/releases gives them.
END_OF_LIFE = {
    31: date(2025, 11, 11),
    32: date(2026, 2, 28),
    33: date(2026, 6, 28),
    34: date(2026, 10, 27),
    35: date(2027, 2, 28),
    36: date(2027, 6, 28),
    37: date(2027, 10, 28),
    38: date(2028, 2, 28),
}
# The newest minor against whose release notes Slipway's files were checked.
NEWEST = 37
# By the minor whose kubelet exits when it is given one.
_REMOVED_KUBELET_FLAGS = {
    35: "pod-infra-container-image",
    37: (
        "application-metrics-count-limit boot-id-file container-hints containerd containerd-namespace"
        " enable-load-reader event-storage-age-limit event-storage-event-limit global-housekeeping-interval"
        " log-cadvisor-usage machine-id-file storage-driver-buffer-duration storage-driver-db storage-driver-host"
        " storage-driver-password storage-driver-secure storage-driver-table storage-driver-user"
    ),
}
_REMOVED_KUBEADM_GATES = {
    35: "WaitForAllControlPlaneComponents",
    36: "ControlPlaneKubeletLocalMode",
    37: "NodeLocalCRISocket PublicKeysECDSA",
}
_CGROUP_V2_FROM = 35


def check_release(version: Version, now: datetime) -> Iterable[Finding]:
    """Warn, and never refuse: an old cluster must stay repairable, and its way forward leads through old releases."""
    end = END_OF_LIFE.get(version.minor)
    if end and end < now.date():
        supported = [minor for minor, day in END_OF_LIFE.items() if day >= now.date()]
        advice = (
            f"Upstream supports 1.{min(supported)} and later"
            if supported
            else "So has every release that this Slipway knows: upgrade the collection, and then Kubernetes"
        )
        text = f"Kubernetes {version} reached its end of life on {end}, and gets no security fixes. {advice}."
        yield warning(None, text)
    if version.minor > NEWEST:
        yield warning(
            None,
            f"Kubernetes {version} is newer than 1.{NEWEST}, the newest that this Slipway knows. Look for a newer"
            " collection, or try it on a spare cluster first.",
        )


def _removed(table: Mapping[int, str], given: Iterable[str], minor: int) -> list[tuple[str, int]]:
    return [(name, since) for name in given for since in table if since <= minor and name in table[since].split()]


def _flags(document: Object, path: str) -> list[str]:
    return [flag["name"] for flag in kubeadm_fields.at(document, path) or ()]


def registration(context: NodeContext) -> Object:
    own: Object = (context.documents.init if context.is_first_master else context.documents.join)["nodeRegistration"]
    return own


def ignored_checks(context: NodeContext) -> list[str]:
    """The preflight checks that kubeadm skips, after all patches. kubeadm ignores their case."""
    return [str(name).lower() for name in registration(context).get("ignorePreflightErrors") or ()]


def check_node(context: NodeContext) -> Iterable[Finding]:
    """What would stop a component of this release only after its old one is gone."""
    host = context.node.host
    version = context.cluster.artifacts.version
    kubelet_flags = _flags(registration(context), "kubeletExtraArgs")
    for flag, since in _removed(_REMOVED_KUBELET_FLAGS, kubelet_flags, version.minor):
        yield Finding(host, f"kubeletExtraArgs has {flag}, with which no kubelet starts from 1.{since} on. Remove it.")
    gates = context.documents.cluster.get("featureGates") or ()
    for gate, since in _removed(_REMOVED_KUBEADM_GATES, gates, version.minor):
        yield Finding(host, f"kubeadm's featureGates has {gate}, which it refuses from 1.{since} on. Remove it.")
    yield from (Finding(host, text) for text in _cgroup_complaints(context))
    if context.node.master and not context.settings.etcd_endpoints:
        pin = context.settings.etcd_version
        flags = _flags(context.local_etcd, "extraArgs")
        if etcd_place.is_stacked(context.settings):
            yield from (Finding(None, text) for text in etcd_releases.pin_complaints(pin, version))
        yield from (Finding(host, text) for text in etcd_releases.flag_complaints(flags, pin or context.image("etcd")))


def _cgroup_complaints(context: NodeContext) -> Iterable[str]:
    if context.state.cgroup_version != 1:
        return
    version = context.cluster.artifacts.version
    by_default = version.minor >= _CGROUP_V2_FROM
    needs = []
    if context.documents.kubelet.get("failCgroupV1", by_default) is not False:
        needs.append("set failCgroupV1 to false in slipway_kubelet_config")
    # Only init and join run kubeadm's preflight.
    if by_default and not context.state.joined and not {"systemverification", "all"} & set(ignored_checks(context)):
        needs.append("put SystemVerification in slipway_ignore_preflight_errors")
    if needs:
        yield (
            f"it uses cgroup v1, on which Kubernetes {version} does not start with these settings. Boot it with cgroup"
            f" v2, or {' and '.join(needs)}."
        )
