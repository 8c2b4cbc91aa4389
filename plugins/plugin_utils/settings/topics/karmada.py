"""The settings of Karmada's playbooks."""

from dataclasses import dataclass

from ....module_utils.shared.version import Version
from ...formats import karmada_components as karmada_kinds
from ...formats import kinds, sources, values
from .entry import setting


@dataclass(frozen=True)
class Karmada:
    """Karmada"""

    karmada: bool = setting(
        values.BOOLEAN, False, "Put Karmada's images and CRDs in a bundle, and keep the images on every node."
    )
    karmada_name: str = setting(
        karmada_kinds.NAME, "karmada", "The instance's name, with which its objects' names start."
    )
    karmada_namespace: str = setting(karmada_kinds.NAMESPACE, "karmada-system", "Its namespace in the host cluster.")
    karmada_version: Version = setting(karmada_kinds.VERSION, "1.18.2", "Karmada's release.")
    karmada_crds: str | None = setting(
        sources.LOCATION,
        None,
        "The release's `crds.tar.gz`, or its folder: a path on the controller, or an address.",
        otherwise="the bundle's, or download",
        secret=True,
    )
    karmada_registry: str | None = setting(
        kinds.REPOSITORY,
        None,
        "A registry for all its images. Each keeps its path.",
        otherwise="`slipway_image_repository`",
    )
    karmada_pull_secrets: tuple[str, ...] = setting(
        values.WORDS, [], "Secrets in its namespace that log in to that registry."
    )
    karmada_host_kubeconfig: str | None = setting(
        values.PATH, None, "A kubeconfig of another cluster to run it on.", otherwise="the inventory's cluster"
    )
    karmada_dns_domain: str | None = setting(
        kinds.DNS_NAME, None, "The host cluster's DNS domain.", otherwise="`slipway_dns_domain`"
    )
    karmada_service_cidr: tuple[kinds.CIDR, ...] = setting(
        kinds.CIDRS, "10.96.0.0/12", "The addresses of Services inside Karmada."
    )
    karmada_service_type: str = setting(
        values.one_of("NodePort", "LoadBalancer", "ClusterIP"), "NodePort", "How its API server is exposed."
    )
    karmada_node_port: int | None = setting(
        values.whole_number(1, 65535), None, "That Service's node port.", otherwise="any"
    )
    karmada_address: str | None = setting(
        karmada_kinds.ADDRESS,
        None,
        "Where clients outside reach its API server. With no port, the Service's.",
        otherwise="a node's address, or the load balancer's",
    )
    karmada_kubeconfig_file: str | None = setting(
        values.PATH,
        None,
        "Where on the controller its admin kubeconfig goes.",
        otherwise="`~/.kube/NAMESPACE-NAME.conf`",
    )
    karmada_feature_gates: dict[str, bool] = setting(
        karmada_kinds.GATES, {}, "Feature gates for Karmada's own programs."
    )
    karmada_components: dict[str, karmada_kinds.Choice] = setting(
        karmada_kinds.CHOICES, {}, "For each component: `image`, `replicas`, `resources`, `args`."
    )
    karmada_etcd_host_path: str | None = setting(
        values.PATH,
        None,
        "Keep its etcd's data below this folder of the nodes.",
        otherwise="`/var/lib/karmada`, unless a setting below gives another place",
    )
    karmada_etcd_claim_size: str | None = setting(karmada_kinds.SIZE, None, "Keep it in volume claims of this size.")
    karmada_etcd_storage_class: str | None = setting(
        values.TEXT, None, "Those claims' class.", otherwise="the default class"
    )
    karmada_etcd_endpoints: tuple[str, ...] = setting(
        karmada_kinds.ETCD_URLS, [], "An etcd of your own, in place of that."
    )
    karmada_etcd_ca: str | None = setting(sources.CERTIFICATES, None, "That etcd's CA.")
    karmada_etcd_cert: str | None = setting(sources.CERTIFICATES, None, "A client certificate for it.")
    karmada_etcd_key: str | None = setting(values.PEM, None, "That certificate's key. Keep it in a vault.", secret=True)
    karmada_members: dict[str, karmada_kinds.Member] = setting(
        karmada_kinds.MEMBERS,
        {},
        "Clusters to register, by name: a kubeconfig's path, or `{kubeconfig, context, endpoint}`.",
    )
    karmada_delete_data: bool = setting(values.BOOLEAN, False, "For `karmada_remove`: delete etcd's volumes too.")
