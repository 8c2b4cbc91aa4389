"""What the host cluster has of an instance, and what follows from that."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from ...module_utils.shared import k8s, layout
from ..base.problems import Finding, some, warning
from ..formats import kinds
from ..formats.karmada_components import API, API_PORT, ETCD, TABLE
from . import credentials, workloads
from .instance import DEFAULT_HOST_PATH, Instance


def claims_of(karmada: Instance) -> dict[str, str]:
    return {
        "claims": f"/api/v1/namespaces/{karmada.namespace}/persistentvolumeclaims?{karmada.selector}",
        "volumes": f"/api/v1/persistentvolumes?{karmada.selector}",
    }


def everything(karmada: Instance) -> list[k8s.Object]:
    """By name alone, all that an instance can have beside its data, in the order in which it is made."""
    of_components = [item for name in TABLE for item in workloads.of_component(karmada, name, {})]
    return [workloads.store(karmada, {}), workloads.budget(karmada), *of_components]


@dataclass(frozen=True)
class ObservedInstance:
    karmada: Instance
    # Those of `everything` that exist, and the record, by kind and name.
    objects: Mapping[tuple[str, str], k8s.Object]
    nodes: list[k8s.Object]
    claims: list[k8s.Object]
    volumes: list[k8s.Object]

    def get(self, kind: str, part: str) -> k8s.Object | None:
        return self.objects.get((kind, self.karmada.name(part)))

    def with_storage_settled(self) -> "ObservedInstance":
        """A new instance with no storage set keeps its data on the nodes. One with an emptyDir cannot move."""
        recorded = json.loads((self.get("ConfigMap", workloads.RECORD) or {}).get("data", {}).get("fixed", "{}"))
        if self.karmada.storage != "emptyDir" or recorded.get("etcd's storage") == "emptyDir":
            return self
        settings = replace(self.karmada.settings, karmada_etcd_host_path=DEFAULT_HOST_PATH)
        return replace(self, karmada=replace(self.karmada, settings=settings))

    @property
    def files(self) -> dict[str, str]:
        return credentials.decoded(self.get("Secret", credentials.STORE))

    @property
    def schedulable(self) -> list[str]:
        def takes_pods(node: k8s.Object) -> bool:
            return k8s.is_ready(node) and all(
                taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", ())
            )

        return [node["metadata"]["labels"]["kubernetes.io/hostname"] for node in self.nodes if takes_pods(node)]

    @property
    def is_crowded(self) -> bool:
        """Whether members are tied to the same node, where a budget would block each drain for good."""
        affinities = {json.dumps(volume["spec"]["nodeAffinity"]) for volume in self.volumes}
        return self.karmada.storage == "host path" and len(affinities or self.schedulable) < self.karmada.replicas(ETCD)

    @property
    def needs_budget(self) -> bool:
        return self.karmada.storage == "emptyDir" or (self.karmada.replicas(ETCD) >= 3 and not self.is_crowded)

    def cluster_address(self) -> str | None:
        service = self.get("Service", API)
        return layout.host_port(service["spec"]["clusterIP"], API_PORT) if service else None

    def outside_address(self) -> str | None:
        """Where the API is reached from outside, or None until the Service has an address."""
        service = self.get("Service", API)
        if service is None:
            return None
        port = service["spec"]["ports"][0]["nodePort"] if service["spec"]["type"] == "NodePort" else API_PORT
        if given := self.karmada.settings.karmada_address:
            return given if kinds.endpoint(given).host != given else layout.host_port(given, port)
        if service["spec"]["type"] == "NodePort":
            return layout.host_port(self._node_address(), port)
        ingress = service["status"].get("loadBalancer", {}).get("ingress", ())
        addresses = (layout.host_port(entry.get("ip") or entry["hostname"], port) for entry in ingress)
        return next(addresses, None) if service["spec"]["type"] == "LoadBalancer" else self.cluster_address()

    def _node_address(self) -> str:
        """A master's address if there is one, since masters come and go least."""
        node = min(
            self.nodes,
            key=lambda node: (not k8s.is_ready(node), layout.CONTROL_PLANE_ROLE not in node["metadata"]["labels"]),
        )
        addresses = {entry["type"]: entry["address"] for entry in reversed(node["status"]["addresses"])}
        return str(addresses.get("ExternalIP") or addresses["InternalIP"])


def check(observed: ObservedInstance, files: Mapping[str, str]) -> Iterable[Finding]:
    karmada = observed.karmada
    if foreign := [
        f"{kind} {name}" for (kind, name), item in observed.objects.items() if not k8s.has_labels(item, karmada.labels)
    ]:
        yield Finding(
            None,
            f"The namespace {karmada.namespace} has {some(foreign)}, which Slipway did not make for this instance."
            " Choose another slipway_karmada_name or slipway_karmada_namespace.",
        )
        return
    record = (observed.get("ConfigMap", workloads.RECORD) or {}).get("data", {})
    if record.get("format", workloads.RECORD_FORMAT) != workloads.RECORD_FORMAT:
        text = f"This instance has format {record['format']}, from a newer Slipway. Upgrade the collection."
        yield Finding(None, text)
        return
    for what, recorded in json.loads(record.get("fixed", "{}")).items():
        if karmada.fixed().get(what, recorded) != recorded:
            yield Finding(
                None,
                f"The settings make {what} {karmada.fixed()[what]}, but this instance's data has {recorded}. Set it"
                " back, or remove the instance with slipway_karmada_delete_data.",
            )
    wanted = karmada.settings.karmada_version
    current = kinds.release(record.get("version", str(wanted)))
    if not 0 <= wanted.minor - current.minor <= 1:
        yield Finding(None, f"slipway_karmada_version cannot go from {current} to {wanted}. Go up one minor at a time.")
    running = observed.get("StatefulSet", ETCD)
    is_fragile = karmada.storage == "emptyDir" and running and running["status"].get("readyReplicas")
    if running and is_fragile and k8s.revision(running) != k8s.revision(workloads.workload(karmada, ETCD, files)):
        yield Finding(
            None,
            "These settings would replace the pods of Karmada's etcd, and its emptyDir would lose all data. Keep its"
            " image, arguments and resources in slipway_karmada_components. Only if that data is no longer needed,"
            " remove the instance first.",
        )
    if karmada.storage == "emptyDir":
        yield warning(
            None,
            "This instance keeps etcd's data in an emptyDir, which is lost with the pod. Export what it holds, remove"
            " it, and install it again: a new one keeps its data.",
        )
    if observed.is_crowded:
        text = "Members of Karmada's etcd share a node, whose loss or drain can cost the quorum. Add nodes first."
        yield warning(None, text)
    if not observed.schedulable and not observed.objects:
        yield Finding(None, "The host cluster has no Ready node that takes pods. Add one.")
