"""Which settings an operation uses, for its row."""

from .table import TABLE, entries_of
from .topics import cluster, security, upkeep

# These say which hosts are the cluster's nodes, and how a run treats them.
_OF_EVERY_RUN = frozenset(
    {
        *("cluster_name", "masters_group", "nodes_group", "load_balancers_group", "host_settings"),
        *("node_name", "node_ip", "service_cidr", "confirm"),
        *entries_of(cluster.Endpoint),
        *entries_of(cluster.Etcd),
        *entries_of(upkeep.Run),
    }
)


def only(*used: type | str) -> frozenset[str]:
    """The settings of every run, and these topics and settings."""
    return _OF_EVERY_RUN | _names(used)


def all_but(*unused: type | str) -> frozenset[str]:
    return _OF_EVERY_RUN | (frozenset(TABLE) - _names(unused))


def _names(given: tuple[type | str, ...]) -> set[str]:
    names: set[str] = set()
    for each in given:
        names |= {each} if isinstance(each, str) else set(entries_of(each))
    if unknown := names - set(TABLE):
        raise KeyError(unknown)
    return names


# All that can change a certificate's names, or whether a host has it.
OF_CERTIFICATES = only(
    security.Certificates,
    *("dns_domain", "profile", "kubelet_serving_certs", "encrypt_secrets", "cloud_provider", "embedded_registry"),
    *("kubeadm_file", "kubeadm_patches", "kubeadm_patches_json6902", "kubelet_config", "kubeconfig_file"),
    *("node_kubeadm_patches", "node_kubeadm_patches_json6902", "node_kubelet_config"),
)
