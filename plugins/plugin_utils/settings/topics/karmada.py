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
        values.BOOLEAN,
        False,
        "Whether a bundle includes [Karmada](../configure/karmada.md)'s images and CRDs, and every node keeps those"
        " images.",
    )
    karmada_name: str = setting(
        karmada_kinds.NAME,
        "karmada",
        "The name of the Karmada instance. The names of the instance's objects start with it.",
    )
    karmada_namespace: str = setting(
        karmada_kinds.NAMESPACE,
        "karmada-system",
        "The namespace of the Karmada instance in the host cluster, which is the cluster that runs Karmada's pods.",
    )
    karmada_version: Version = setting(karmada_kinds.VERSION, "1.18.2", "The Karmada version to install.")
    karmada_crds: str | None = setting(
        sources.LOCATION,
        None,
        "The Karmada release's `crds.tar.gz`, or its directory, as a path on the controller or a URL.",
        otherwise="the bundle's copy, or else a download",
        secret=True,
    )
    karmada_registry: str | None = setting(
        kinds.REPOSITORY,
        None,
        "A registry for all images of the Karmada instance. Each image keeps its path below the registry.",
        otherwise="`slipway_image_repository`",
    )
    karmada_pull_secrets: tuple[str, ...] = setting(
        values.WORDS, [], "The names of image pull Secrets in Karmada's namespace."
    )
    karmada_host_kubeconfig: str | None = setting(
        values.PATH,
        None,
        "The path of a kubeconfig, to install Karmada on a cluster other than the inventory's.",
        otherwise="none, so Karmada runs on the inventory's cluster",
    )
    karmada_dns_domain: str | None = setting(
        kinds.DNS_NAME, None, "The DNS domain of the host cluster.", otherwise="`slipway_dns_domain`"
    )
    karmada_service_cidr: tuple[kinds.CIDR, ...] = setting(
        kinds.CIDRS, "10.96.0.0/12", "The address range for Services inside Karmada."
    )
    karmada_service_type: str = setting(
        values.one_of("NodePort", "LoadBalancer", "ClusterIP"),
        "NodePort",
        "The type of the Service that exposes Karmada's API server.",
    )
    karmada_node_port: int | None = setting(
        values.whole_number(1, 65535),
        None,
        "The node port of the Service that exposes Karmada's API server.",
        otherwise="any free port",
    )
    karmada_address: str | None = setting(
        karmada_kinds.ADDRESS,
        None,
        "The address at which clients outside the host cluster reach Karmada's API server. If you give no port, the"
        " Service's port is used.",
        otherwise="a node's address, or the load balancer's address",
    )
    karmada_kubeconfig_file: str | None = setting(
        values.PATH,
        None,
        "The path on the controller to which Slipway writes Karmada's admin kubeconfig.",
        otherwise="`~/.kube/NAMESPACE-NAME.conf`",
    )
    karmada_feature_gates: dict[str, bool] = setting(
        karmada_kinds.GATES, {}, "Feature gates for Karmada's own components."
    )
    karmada_components: dict[str, karmada_kinds.Choice] = setting(
        karmada_kinds.CHOICES,
        {},
        "Options for each Karmada component, keyed by its name: `image`, `replicas`, `resources` and `args`.",
    )
    karmada_etcd_host_path: str | None = setting(
        values.PATH,
        None,
        "The directory on the nodes below which Karmada's etcd keeps its data.",
        otherwise="`/var/lib/karmada`, unless you choose PersistentVolumeClaims or an external etcd",
    )
    karmada_etcd_claim_size: str | None = setting(
        karmada_kinds.SIZE, None, "Makes Karmada's etcd keep its data in PersistentVolumeClaims of this size."
    )
    karmada_etcd_storage_class: str | None = setting(
        values.TEXT,
        None,
        "The StorageClass of the PersistentVolumeClaims of Karmada's etcd.",
        otherwise="the default StorageClass",
    )
    karmada_etcd_endpoints: tuple[str, ...] = setting(
        karmada_kinds.ETCD_URLS,
        [],
        "The client URLs of an external etcd for Karmada. Slipway then installs no etcd for Karmada.",
    )
    karmada_etcd_ca: str | None = setting(sources.CERTIFICATES, None, "The CA certificate of Karmada's external etcd.")
    karmada_etcd_cert: str | None = setting(
        sources.CERTIFICATES, None, "The client certificate for Karmada's external etcd."
    )
    karmada_etcd_key: str | None = setting(
        values.PEM, None, "The private key of `slipway_karmada_etcd_cert`. Keep it in a vault.", secret=True
    )
    karmada_members: dict[str, karmada_kinds.Member] = setting(
        karmada_kinds.MEMBERS,
        {},
        "The member clusters to register with Karmada, keyed by name. Each value is the path of a kubeconfig, or"
        " `{kubeconfig, context, endpoint}`.",
    )
    karmada_delete_data: bool = setting(
        values.BOOLEAN,
        False,
        "Whether the `karmada_remove` playbook also deletes the volumes that hold the data of Karmada's etcd.",
    )
