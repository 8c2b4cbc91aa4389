"""One instance of Karmada: its names, its images, and what speaks against its settings."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlencode

from ...module_utils.shared.k8s import Object
from ..base.problems import Finding, warning
from ..formats import kinds, sources
from ..formats.karmada_components import AGGREGATED, API, API_PORT, ETCD, TABLE, WEBHOOK, Choice
from ..settings.table import Settings

# The Kubernetes and etcd that Karmada 1.18 is released with. On Slipway's own cluster, that cluster's serve.
STOCK_IMAGES = {
    "etcd": "registry.k8s.io/etcd:3.6.6-0",
    **{name: f"registry.k8s.io/{name}:v1.35.2" for name in ("kube-apiserver", "kube-controller-manager")},
}
DEFAULT_HOST_PATH = "/var/lib/karmada"
MANAGED_BY = {"app.kubernetes.io/managed-by": "slipway"}


@dataclass(frozen=True)
class Instance:
    settings: Settings
    # The upstream names of the images that are not Karmada's own, by binary.
    stock: Mapping[str, str]

    @property
    def namespace(self) -> str:
        return self.settings.karmada_namespace

    @property
    def domain(self) -> str:
        return self.settings.karmada_dns_domain or self.settings.dns_domain

    @property
    def labels(self) -> dict[str, str]:
        owner = {"app.kubernetes.io/instance": self.settings.karmada_name, "slipway.kubernetes/karmada": self.namespace}
        return MANAGED_BY | owner

    @property
    def selector(self) -> str:
        """The query for the instance's objects."""
        return urlencode({"labelSelector": ",".join(f"{key}={value}" for key, value in self.labels.items())})

    @property
    def storage(self) -> str:
        if self.settings.karmada_etcd_endpoints:
            return "external"
        if self.settings.karmada_etcd_host_path:
            return "host path"
        return "claim" if self.settings.karmada_etcd_claim_size else "emptyDir"

    @property
    def server(self) -> str:
        return f"https://{self.host(API)}:{API_PORT}"

    def name(self, part: str) -> str:
        return f"{self.settings.karmada_name}-{part}"

    def host(self, component: str) -> str:
        return f"{self.name(component)}.{self.namespace}.svc.{self.domain}"

    def choice(self, component: str) -> Choice:
        return self.settings.karmada_components.get(component, Choice())

    def replicas(self, component: str) -> int:
        chosen = self.choice(component).replicas
        count = TABLE[component].replicas if chosen is None else chosen
        return 0 if component == ETCD and self.storage == "external" else count

    def image(self, component: str) -> tuple[str, str]:
        """The image's name upstream and in a bundle, and the name that the pods ask for."""
        if given := self.choice(component).image:
            return given, given
        binary = TABLE[component].program
        registry = self.settings.karmada_registry or self.settings.image_repository
        upstream = self.stock.get(binary) or f"docker.io/karmada/{binary}:v{self.settings.karmada_version}"
        return upstream, sources.relocated(upstream, registry)

    def images(self) -> list[tuple[str, str]]:
        return [self.image(name) for name in TABLE if self.replicas(name)]

    def object(self, version: str, kind: str, name: str, namespace: str | None = "", **body: Any) -> Object:
        """An object in the instance's namespace, unless another is named. None is for one of the whole cluster."""
        place = {} if namespace is None else {"namespace": namespace or self.namespace}
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **place, "labels": self.labels}, **body}

    def fixed(self) -> dict[str, str]:
        """What etcd's data is bound to."""
        settings = self.settings
        return {
            "etcd's storage": self.storage,
            "etcd's replicas": str(self.replicas(ETCD)),
            "slipway_karmada_etcd_host_path": settings.karmada_etcd_host_path or "none",
            "slipway_karmada_etcd_claim_size": settings.karmada_etcd_claim_size or "none",
            "slipway_karmada_etcd_storage_class": settings.karmada_etcd_storage_class or "none",
            "slipway_karmada_dns_domain": self.domain,
            "slipway_karmada_service_cidr": ",".join(map(str, settings.karmada_service_cidr)),
        }


def check(karmada: Instance) -> Iterable[Finding]:
    yield from (Finding(None, text) for text in _complaints(karmada))
    count = karmada.replicas(ETCD)
    if count and count % 2 == 0:
        text = f"{count} replicas of Karmada's etcd survive no more failures than {count - 1}. Use an odd number."
        yield warning(None, text)
    is_guarded = karmada.settings.pod_security == "restricted" and not karmada.settings.karmada_host_kubeconfig
    if is_guarded and karmada.namespace not in karmada.settings.pod_security_exempt:
        yield warning(
            None,
            f"Karmada's pods run as root, which slipway_pod_security restricted refuses. Label {karmada.namespace} as"
            " baseline, or put it in slipway_pod_security_exempt.",
        )
    if karmada.settings.karmada_version.minor != 18:
        text = "Slipway's flags and webhooks for Karmada are those of 1.18, and may not fit another minor."
        yield warning(None, text)


def _complaints(karmada: Instance) -> Iterable[str]:
    settings = karmada.settings

    def given(*names: str) -> list[str]:
        return [f"slipway_karmada_{name}" for name in names if getattr(settings, f"karmada_{name}")]

    if len(places := given("etcd_endpoints", "etcd_host_path", "etcd_claim_size")) > 1:
        yield f"{' and '.join(places)} each say where etcd's data is. Keep one."
    for name in given("etcd_storage_class") if karmada.storage != "claim" else ():
        yield f"{name} has no effect unless slipway_karmada_etcd_claim_size is set. Set that, or remove it."
    for name in given("etcd_ca", "etcd_cert", "etcd_key") if karmada.storage != "external" else ():
        yield f"{name} has no effect unless slipway_karmada_etcd_endpoints is set. Set that, or remove it."
    if len(given("etcd_cert", "etcd_key")) == 1:
        yield "slipway_karmada_etcd_cert and slipway_karmada_etcd_key go together. Set both, or neither."
    if karmada.storage == "external" and ETCD in settings.karmada_components:
        yield "slipway_karmada_components has etcd, which does not run with slipway_karmada_etcd_endpoints. Remove one."
    if not (settings.karmada_etcd_host_path or "/").startswith("/"):
        yield (
            f"slipway_karmada_etcd_host_path {settings.karmada_etcd_host_path} is not absolute. Start it with a slash."
        )
    if settings.karmada_service_type == "ClusterIP":
        if settings.karmada_node_port:
            yield (
                "slipway_karmada_node_port has no effect on a ClusterIP. Remove it, or change"
                " slipway_karmada_service_type."
            )
        if settings.karmada_host_kubeconfig and not settings.karmada_address:
            yield (
                "The controller cannot reach a ClusterIP in another cluster. Choose another"
                " slipway_karmada_service_type, or give the way to it in slipway_karmada_address."
            )
    if not settings.karmada_host_kubeconfig and karmada.domain != settings.dns_domain:
        yield f"slipway_karmada_dns_domain {karmada.domain} is not this cluster's, {settings.dns_domain}. Remove it."
    for name in (AGGREGATED, "controller-manager", WEBHOOK):
        if settings.karmada_members and not karmada.replicas(name):
            yield f"slipway_karmada_members needs Karmada's {name}, which has no replica. Give it one."
    for cidr in settings.karmada_service_cidr:
        if not 4 <= cidr.max_prefixlen - cidr.prefixlen <= 20:
            yield (
                f"slipway_karmada_service_cidr {cidr} does not suit an API server. Use /{cidr.max_prefixlen - 20} to"
                f" /{cidr.max_prefixlen - 4}."
            )


def outside_host(settings: Settings) -> str | None:
    return kinds.endpoint(settings.karmada_address).host if settings.karmada_address else None
