"""The one table of settings. Validation, the modules' options and the reference page all come from it."""

from dataclasses import dataclass, field, fields, replace
from datetime import timedelta
from typing import Any

from ...module_utils.shared import layout
from ...module_utils.shared.networks import NETWORKS
from ...module_utils.shared.operations import rotation
from ...module_utils.shared.runtimes import RUNTIMES
from ...module_utils.shared.version import Version
from ..formats import audit_policy as audit_policies
from ..formats import backups, json_patch, kinds, patches, pod_patches, sources, values
from ..formats import karmada_components as karmada_kinds
from ..formats import kubeadm_file as kubeadm_files
from ..formats.kinds import CIDR, Taint
from ..formats.values import Kind
from . import addon_entries, node_kinds

PREFIX = "slipway_"
_POD_SECURITY = values.one_of("privileged", "baseline", "restricted")


@dataclass(frozen=True)
class Entry:
    kind: Kind
    default: Any
    about: str
    # What an absent value means, where the default is not a plain value.
    otherwise: str
    per_host: bool
    secret: bool


def setting(
    kind: Kind, default: Any, about: str, *, otherwise: str = "", per_host: bool = False, secret: bool = False
) -> Any:
    entry = Entry(kind, default, about, otherwise, per_host, secret)
    return field(
        default_factory=lambda: None if default is None else kind.parse(default),
        metadata={"entry": entry},
        repr=not secret,
    )


@dataclass(frozen=True)
class Settings:
    version: Version | None = setting(
        kinds.KUBERNETES_VERSION,
        None,
        "The Kubernetes release, 1.31 or later: `1.36.4` or `v1.36.4`.",
        otherwise="the bundle's; else required",
    )
    bundle: str | None = setting(
        sources.LOCATION,
        None,
        "An offline bundle: a folder or an archive, on the controller or at an address.",
        otherwise="none: download",
        secret=True,
    )
    cluster_name: str = setting(
        kinds.CLUSTER_NAME, "kubernetes", "The cluster's name, in kubeadm's configuration and in kubeconfigs."
    )
    masters_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group of the masters.",
        otherwise="`masters`, else `kube_control_plane`",
        per_host=True,
    )
    nodes_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group of the hosts that run workloads.",
        otherwise="`nodes`, else `kube_node`",
        per_host=True,
    )
    load_balancers_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group of the load balancers, or `none`.",
        otherwise="`load_balancers`",
    )
    host_settings: dict[str, Any] = setting(
        values.MAPPING,
        {},
        "Per-host settings by inventory name, as in `{w1: {slipway_swap: keep}}`. They win over that host's variables.",
        per_host=True,
    )
    kubeconfig_file: str | None = setting(values.PATH, None, "Where on the controller to write an admin kubeconfig.")

    pod_cidr: tuple[CIDR, ...] = setting(kinds.CIDRS, "10.244.0.0/16", "The pods' addresses.")
    service_cidr: tuple[CIDR, ...] = setting(kinds.CIDRS, "10.96.0.0/12", "The Services' addresses.")
    node_prefix: int = setting(
        values.whole_number(8, 30), 24, "The prefix length of each node's share of the IPv4 pod CIDR."
    )
    node_prefix_ipv6: int = setting(values.whole_number(32, 126), 64, "The same for the IPv6 pod CIDR.")
    dns_domain: str = setting(kinds.DNS_NAME, "cluster.local", "The domain of Services' names.")
    coredns: bool = setting(values.BOOLEAN, True, "Install and upgrade CoreDNS, or leave the cluster's DNS to you.")
    corefile: str | None = setting(
        values.BLOCK, None, "CoreDNS's whole Corefile.", otherwise="kubeadm's, or what the cluster has"
    )
    cni: str | None = setting(
        values.one_of(*NETWORKS),
        None,
        "The pod network.",
        otherwise="the bundle's; else `calico`",
    )
    cni_source: str | None = setting(
        values.PATH,
        None,
        "A copy of the network's upstream manifest or chart on the controller.",
        otherwise="the bundle's, or download",
    )
    cni_mtu: int | None = setting(values.whole_number(576, 65535), None, "The pods' MTU.", otherwise="automatic")
    cni_interface: str | None = setting(
        values.TEXT,
        None,
        "The interface of pods' traffic between nodes: a regular expression for its name, or an address that it"
        " reaches.",
        otherwise="that of the node's address",
    )
    cni_encapsulation: str | None = setting(
        values.one_of("vxlan", "ipip", "none"),
        None,
        "How pods' packets cross between nodes.",
        otherwise="`vxlan`; on a live cluster, as it was installed",
    )
    cilium_values: dict[str, Any] = setting(values.MAPPING, {}, "Further values for Cilium's chart.")
    kube_proxy_mode: str | None = setting(
        values.one_of("iptables", "ipvs", "nftables", "none"),
        None,
        "How kube-proxy programs Services. With `none` it is not installed, and Cilium replaces it.",
        otherwise="`iptables`",
    )

    api_balancer: str = setting(
        values.one_of("haproxy", "ipvs", "external"),
        "haproxy",
        "How nodes reach the API servers: through HAProxy or IPVS on each node, or through one balancer for all.",
    )
    api_endpoint: kinds.Endpoint | None = setting(
        kinds.ENDPOINT,
        None,
        "For `external`: your own balancer, or where the hosts in `load_balancers` serve.",
        otherwise="the address of the only host in `load_balancers`",
    )
    floating_address: str | None = setting(
        kinds.ADDRESS,
        None,
        "The address that moves between the hosts in `load_balancers`.",
        otherwise="that in `slipway_api_endpoint`",
    )
    floating_router_id: int | None = setting(
        values.whole_number(1, 255),
        None,
        "Its VRRP router id, which must be unique on the segment.",
        otherwise="from the address's last byte",
    )
    ipvs_address: str | None = setting(
        kinds.VIRTUAL_ADDRESS,
        None,
        "For `ipvs`: the virtual address, which no packet leaves a node for.",
        otherwise="`169.254.97.2`, or `fd00:103:97::2`",
    )
    ipvs_name: str | None = setting(
        kinds.DNS_NAME,
        None,
        "For `ipvs`: a name for that address, such as `apiserver.cluster.local`. It is kept in `/etc/hosts`.",
    )

    etcd_group: str | None = setting(
        values.TEXT,
        None,
        "The inventory group on which [etcd](etcd.md) runs apart from the masters, or `none`.",
        otherwise="`etcd`, unless that is the masters",
    )
    etcd_endpoints: tuple[str, ...] = setting(
        kinds.ETCD_ENDPOINTS, [], "The addresses of an etcd that someone else runs."
    )
    etcd_ca: str | None = setting(sources.CERTIFICATES, None, "That etcd's CA.")
    etcd_cert: str | None = setting(
        sources.CERTIFICATES, None, "The API servers' client certificate for it.", otherwise="what each master has"
    )
    etcd_key: str | None = setting(values.PEM, None, "That certificate's key. Keep it in a vault.", secret=True)
    cert_sans: tuple[str, ...] = setting(kinds.SANS, [], "Extra names and addresses of the API server.")
    key_algorithm: str = setting(
        values.one_of("RSA-2048", "RSA-3072", "RSA-4096", "ECDSA-P256"), "RSA-2048", "The kind of new keys."
    )
    ca_lifetime: timedelta = setting(values.DURATION, "10y", "How long new CAs are valid, up to `100y`.")
    cert_lifetime: timedelta = setting(
        values.DURATION, "1y", "How long certificates are valid, up to `100y`. None outlives its CA."
    )
    ca_cert: str | None = setting(
        values.PEM, None, "Your own root or intermediate CA, to serve as the cluster's CA.", otherwise="a new CA"
    )
    ca_key: str | None = setting(
        values.PEM, None, "That CA's unencrypted private key. Keep it in a vault.", secret=True
    )

    profile: str | None = setting(
        values.one_of("none", "baseline", "cis"),
        None,
        "How far the cluster is [hardened](cis.md): not, as far as costs nothing, or for the CIS Benchmark.",
        otherwise="`baseline`; `none` for a cluster that has it",
    )
    kubelet_serving_certs: bool | None = setting(
        values.BOOLEAN,
        None,
        "Give each kubelet a serving certificate from the cluster's CA, which the API servers verify.",
        otherwise="true for a new cluster with no cloud, with the profile `cis`, or with `metrics-server`; else as the"
        " cluster has it",
    )
    audit_policy: bool | dict[str, Any] = setting(
        audit_policies.POLICY, True, "Slipway's audit policy, no audit log, or your own Policy."
    )
    encrypt_secrets: bool | None = setting(
        values.BOOLEAN, None, "Encrypt Secrets in etcd.", otherwise="true; on a live cluster without `cis`, as it is"
    )
    pod_security: str | None = setting(
        _POD_SECURITY, None, "The Pod Security level of namespaces that have no label for it.", otherwise="`privileged`"
    )
    pod_security_warn: str | None = setting(
        _POD_SECURITY, None, "The level that gives warnings and audit notes.", otherwise="`slipway_pod_security`"
    )
    pod_security_exempt: tuple[str, ...] = setting(
        kinds.NAMESPACES, [], "Namespaces that Pod Security leaves alone, beside `kube-system`."
    )
    oidc_issuer_url: str | None = setting(kinds.ISSUER, None, "The OpenID issuer whose tokens log users in.")
    oidc_client_id: str | None = setting(values.TEXT, None, "The client for which tokens must be issued.")
    oidc_ca: str | None = setting(sources.CERTIFICATES, None, "The issuer's CA.", otherwise="the masters' trusted CAs")
    oidc_username_claim: str = setting(values.TEXT, "email", "The claim that names the user.")
    oidc_username_prefix: str | None = setting(
        values.TEXT,
        None,
        "What users' names start with; `-` for nothing.",
        otherwise="nothing for `email`, else the issuer",
    )
    oidc_groups_claim: str = setting(values.TEXT, "groups", "The claim that lists the user's groups.")
    oidc_groups_prefix: str = setting(
        values.TEXT,
        "oidc:",
        "What groups' names start with; `-` for nothing, which lets the issuer name `system:masters`.",
    )

    cloud_provider: str | None = setting(
        values.one_of("aws", "azure", "openstack", "vsphere", "external"),
        None,
        "The cloud whose controller runs the nodes.",
    )
    cloud_config: str | None = setting(
        values.CONFIGURATION,
        None,
        "The text of the cloud's configuration, for a Secret. Keep it in a vault.",
        secret=True,
    )
    cloud_manifest: addon_entries.Addon | None = setting(
        addon_entries.CLOUD_MANIFEST, None, "The manifest of the cloud's controller, given like an add-on.", secret=True
    )
    addons: tuple[addon_entries.Addon, ...] = setting(
        addon_entries.ADDONS,
        [],
        "The [add-ons](addons.md), in order: manifests, Helm charts, or the names of those that are built in.",
        secret=True,
    )

    kubeadm_file: str | None = setting(
        kubeadm_files.FILE, None, "Your own kubeadm file, or a Jinja2 template of one, as the base of the documents."
    )
    api_server_args: dict[str, str] = setting(kinds.FLAGS, {}, "Extra flags of the API server, by name.")
    kubelet_config: dict[str, Any] = setting(patches.FIELDS, {}, "Fields of the KubeletConfiguration.")
    node_kubelet_config: dict[str, Any] = setting(
        patches.FIELDS, {}, "The same for one host or group, applied afterwards.", per_host=True
    )
    reserved: dict[str, str] | str | None = setting(
        node_kinds.RESERVED,
        None,
        "What pods cannot have: `{cpu, memory, ephemeral-storage, pid}`, or `auto` [by the host's size](nodes.md).",
        per_host=True,
    )
    graceful_shutdown: bool | None = setting(
        values.BOOLEAN,
        None,
        "Give pods up to 60 s to stop when their host shuts down.",
        otherwise="true; on a live cluster, as it is",
    )
    expose_metrics: bool = setting(
        values.BOOLEAN,
        False,
        "Serve the metrics of etcd, the scheduler, the controller manager and kube-proxy beyond loopback.",
    )
    kube_proxy_config: dict[str, Any] = setting(patches.FIELDS, {}, "Fields of the KubeProxyConfiguration.")
    kubeadm_patches: tuple[tuple[str, dict[str, Any]], ...] = setting(
        patches.PATCHES,
        [],
        "Merge patches for kubeadm's documents: mappings or YAML text, each with a `kind`. Arguments and volumes merge"
        " by name, and SANs append.",
    )

    kubeadm_patches_json6902: tuple[tuple[str, list[json_patch.Operation]], ...] = setting(
        patches.JSON6902, [], "RFC 6902 patches, applied after those: entries of `{kind, patch}`."
    )
    node_kubeadm_patches: tuple[tuple[str, dict[str, Any]], ...] = setting(
        patches.PATCHES, [], "Merge patches for one host or group, applied after the cluster's patches.", per_host=True
    )
    node_kubeadm_patches_json6902: tuple[tuple[str, list[json_patch.Operation]], ...] = setting(
        patches.JSON6902, [], "RFC 6902 patches for one host or group, applied last.", per_host=True
    )
    static_pod_patches: tuple[pod_patches.PodPatch, ...] = setting(
        pod_patches.PATCHES, [], "kubeadm's patches for the control plane's pods: entries of `{target, type, patch}`."
    )
    node_static_pod_patches: tuple[pod_patches.PodPatch, ...] = setting(
        pod_patches.PATCHES, [], "The same for one master, applied afterwards.", per_host=True
    )

    master_files: dict[str, str] = setting(
        kinds.MASTER_FILES,
        {},
        "The text of files that your flags name, by path. Every master gets them. They are not secret.",
    )
    mirror: str | None = setting(
        sources.URL,
        None,
        "An address that replaces the upstream download sites. Each site's name stays in the path.",
        secret=True,
    )
    share_files: bool = setting(
        values.BOOLEAN,
        True,
        "Send a binary or an image that several hosts need to one, from which the others [fetch"
        " it](offline.md#between-hosts).",
    )
    cache_dir: str = setting(
        values.PATH, "~/.cache/slipway", "Where the controller keeps downloads and unpacked bundles."
    )
    program_versions: dict[str, str] = setting(
        sources.PROGRAM_VERSIONS,
        {},
        "Other versions of `containerd`, `runc`, `cri-o`, `cni-plugins`, `crictl` or `helm`. `none` leaves out"
        " `crictl` or `helm`.",
        otherwise="the newest pinned ones",
    )
    checksums: dict[str, str] = setting(
        sources.CHECKSUMS, {}, "SHA-256 sums by `program/version/architecture`, beside or in place of the pinned ones."
    )
    trusted_cas: str | None = setting(
        sources.CERTIFICATES,
        None,
        "CAs to trust for the mirror, a bundle's address and registries, beside the system's.",
    )
    registries: dict[str, sources.Registry] = setting(
        sources.REGISTRIES,
        {},
        "For each registry, or `_default` for all others: `mirrors`, `username`, `password`, `skip_verify`,"
        " `plain_http`.",
        secret=True,
    )
    http_proxy: str | None = setting(
        sources.PROXY,
        None,
        "The proxy of the runtime, of package installs, and of a controller that has none.",
        secret=True,
    )
    https_proxy: str | None = setting(
        sources.PROXY, None, "The same for HTTPS.", otherwise="`slipway_http_proxy`", secret=True
    )
    no_proxy: tuple[str, ...] = setting(
        sources.BYPASS, [], "What bypasses the proxy, beside the cluster's own addresses and names."
    )
    bundle_architectures: tuple[str, ...] = setting(
        sources.ARCHITECTURES,
        [],
        "What the playbook `bundle` builds or verifies for: `amd64`, `arm64`.",
        otherwise="`amd64`; when verifying, the bundle's",
    )
    bundle_mode: str = setting(
        values.one_of("auto", "build", "verify"),
        "auto",
        "What the playbook `bundle` does. `auto` verifies a bundle that exists, and builds one that does not.",
    )
    embedded_registry: bool = setting(
        values.BOOLEAN, False, "Serve the bundle's images from a registry on every master."
    )
    registry_image: str | None = setting(
        kinds.IMAGE,
        None,
        "That registry's image, laid out like the official one.",
        otherwise="the bundle's, else the official one",
    )
    image_repository: str | None = setting(
        kinds.REPOSITORY, None, "A registry that replaces the upstream ones. Each image keeps its path below it."
    )
    etcd_version: str | None = setting(kinds.ETCD_TAG, None, "The tag of etcd's image.", otherwise="kubeadm's")
    haproxy_image: str | None = setting(
        kinds.IMAGE,
        None,
        "The balancer's image, laid out like the official one.",
        otherwise="the bundle's, else the official one",
    )
    extra_images: tuple[str, ...] = setting(kinds.IMAGES, [], "Further images that every node gets.")

    node_name: str | None = setting(
        kinds.NODE_NAME,
        None,
        "The node's name.",
        otherwise="the inventory name in lower case; for an IP address, the hostname",
        per_host=True,
    )
    node_ip: tuple[str, ...] | None = setting(
        kinds.NODE_ADDRESSES,
        None,
        "The address of the node's kubelet, API server and etcd member.",
        otherwise="an inventory address that the host owns, else its default route's",
        per_host=True,
    )
    node_labels: dict[str, str] = setting(kinds.LABELS, {}, "The node's labels.", per_host=True)
    node_taints: tuple[Taint, ...] = setting(
        kinds.TAINTS, [], "The node's taints, each `key=value:Effect` or a mapping.", per_host=True
    )
    runtime: str = setting(
        values.one_of(*RUNTIMES),
        "install",
        "Install containerd, install CRI-O, or use the runtime that the host has.",
        per_host=True,
    )
    containerd_config: dict[str, Any] = setting(
        node_kinds.CONTAINERD_CONFIG, {}, "Merged into containerd's configuration.", per_host=True
    )
    runtime_classes: dict[str, dict[str, Any]] = setting(
        node_kinds.RUNTIME_CLASSES,
        [],
        "Further handlers of containerd, each with its RuntimeClass: `{name, runtime_type, options, overhead}`.",
        per_host=True,
    )
    containerd_dir: str | None = setting(
        node_kinds.data_folder(layout.CONTAINERD_DATA),
        None,
        "The folder for containerd's images and containers, on [another disk](nodes.md#other-disks).",
        otherwise=f"`{layout.CONTAINERD_DATA}`",
        per_host=True,
    )
    kubelet_dir: str | None = setting(
        node_kinds.data_folder(layout.KUBELET_DIR),
        None,
        "The same for the kubelet's, with the pods' volumes.",
        otherwise=f"`{layout.KUBELET_DIR}`",
        per_host=True,
    )
    etcd_dir: str | None = setting(
        node_kinds.data_folder(layout.ETCD_DIR),
        None,
        "The same for etcd's, on hosts that have a member.",
        otherwise=f"`{layout.ETCD_DIR}`",
        per_host=True,
    )
    crio_capabilities: str = setting(
        values.one_of("strict", "docker"),
        "strict",
        "Containers' default capabilities under CRI-O: its own, or Docker's wider set.",
        per_host=True,
    )
    swap: str = setting(
        values.one_of("disable", "keep"),
        "disable",
        "Turn swap off for good, or let the kubelet tolerate it.",
        per_host=True,
    )
    sysctls: dict[str, str] = setting(
        node_kinds.SYSCTLS, {}, "Further [kernel parameters](nodes.md#kernel-parameters), by name.", per_host=True
    )
    firewall: str = setting(
        values.one_of("open", "leave"),
        "open",
        "Keep the [inner ports](firewall.md) to the cluster and open its ports in firewalld or ufw, or leave all that"
        " to you.",
        per_host=True,
    )
    firewall_sources: tuple[CIDR, ...] = setting(
        kinds.SOURCES, [], "Further CIDRs or addresses that may reach the inner ports.", per_host=True
    )
    resolv_conf: str | None = setting(
        values.PATH,
        None,
        "The resolver file that the node's pods inherit.",
        otherwise="the host's, past any local stub",
        per_host=True,
    )
    ignore_preflight_errors: tuple[str, ...] = setting(
        values.WORDS, [], "kubeadm's preflight checks to ignore, such as `NumCPU`.", per_host=True
    )
    containerd_restrict_oom_score_adj: bool = setting(
        values.BOOLEAN, False, "For hosts that are containers and lack CAP_SYS_RESOURCE.", per_host=True
    )

    upgrade_before_node: str | None = setting(
        values.PATH, None, "For `upgrade`: a file of your tasks, run before a node is drained."
    )
    upgrade_after_node: str | None = setting(values.PATH, None, "The same, run before it takes pods again.")
    upgrade_drain: bool = setting(values.BOOLEAN, True, "Drain each node while it is upgraded.")
    upgrade_backup: bool = setting(values.BOOLEAN, True, "Take a backup before an upgrade.")
    upgrade_despite_removed_apis: bool = setting(
        values.BOOLEAN, False, "Upgrade although clients have used APIs that the new version lacks."
    )
    maintain_tasks: str | None = setting(
        values.PATH,
        None,
        "For [`maintain`](maintain.md): a file of your tasks, run on each host while it is drained.",
        otherwise="the distribution's updates",
    )
    maintain_reboot: str = setting(
        node_kinds.REBOOT, "auto", "Whether it then reboots the host. `auto` does when the distribution asks for it."
    )
    backup_file: str | None = setting(
        values.PATH,
        None,
        "The backup on the controller, or a folder for a new one. For `restore` also `latest`, or `MASTER:PATH`.",
        otherwise="for `backup`, a new file in `~/slipway-backups`; other playbooks' stay on the masters",
    )
    backup_passphrase: str | None = setting(
        values.PASSPHRASE, None, "Encrypts and opens that backup. Keep it in a vault.", secret=True
    )
    backup_recipients: tuple[str, ...] | None = setting(
        backups.RECIPIENTS,
        None,
        "Public keys of `age` or SSH. The timers encrypt to them, and so do playbooks that have no passphrase. `none`"
        " lets the timers' backups leave the host unencrypted.",
        secret=True,
    )
    backup_identity: str | None = setting(
        values.PASSPHRASE, None, "For `restore`: a recipient's private key, or the path of its file.", secret=True
    )
    backup_schedule: str | None = setting(values.CALENDAR, "daily", "When each master keeps a backup on its own disk.")
    backup_keep: int = setting(
        values.whole_number(1, 1000), 7, "How many of those each master keeps, and as many of the playbooks'."
    )
    backup_command: tuple[str, ...] = setting(
        backups.COMMAND,
        [],
        "Carries each of those off its master. The file's path replaces `{}`, or else comes last.",
        secret=True,
    )
    renew_schedule: str | None = setting(
        values.CALENDAR,
        "auto",
        "When the hosts renew the certificates that are near expiry. `auto` is daily, or more often for short lives.",
    )
    rotate: tuple[str, ...] = setting(
        values.list_of("list", values.one_of(*rotation.KINDS).parse),
        [],
        "For `rotate`: any of `ca`, `service-account-key` and `encryption-key`.",
    )
    rotate_until: str = setting(values.one_of(*rotation.STAGES), "finish", "The stage after which it stops.")
    rotate_despite_dependents: bool = setting(
        values.BOOLEAN, False, "Drop the old keys although nodes or pods may still depend on them."
    )
    user: str | None = setting(values.TEXT, None, "For `kubeconfig`: the user's name.")
    user_groups: tuple[str, ...] = setting(values.WORDS, [], "That user's groups.")
    user_lifetime: timedelta = setting(
        values.DURATION, "8h", "How long that kubeconfig works. Only a new CA revokes it."
    )
    user_file: str | None = setting(
        values.PATH, None, "Where on the controller it goes.", otherwise="`USER.kubeconfig`"
    )
    status_file: str | None = setting(
        values.PATH, None, "For `status`: where on the controller to write the report as JSON."
    )
    compliance_file: str | None = setting(values.PATH, None, "The same for `compliance`.")
    compliance_exceptions: dict[str, Any] = setting(
        values.MAPPING, {}, "The controls that you do not meet on purpose, each with its reason."
    )
    adopt_file: str = setting(
        values.PATH, "adopted.yml", "For `adopt`: where on the controller to write the cluster's settings."
    )
    render_dir: str | None = setting(values.PATH, None, "For `render`: the new folder.")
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
    karmada_service_cidr: tuple[CIDR, ...] = setting(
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

    remove: tuple[str, ...] = setting(
        values.WORDS,
        [],
        "For `remove_node`: the nodes to remove, by inventory name, node name or address. For `reset`: hosts that have"
        " since joined another cluster, and are to be reset all the same.",
    )
    confirm: str | None = setting(
        values.TEXT,
        None,
        "For `remove_node`, `reset`, `restore`, `rotate` and `adopt`, and for `site` to delete an add-on's data: the"
        " cluster's name. For `karmada_remove`: the instance's.",
    )
    drain_timeout: int = setting(values.SECONDS, 120, "How long a node may take to drain.")
    force_drain: bool = setting(
        values.BOOLEAN, False, "Also delete pods that have no controller, or that a disruption budget protects."
    )

    break_lock: bool = setting(
        values.BOOLEAN, False, "Take the cluster's lock from the run that has it. Give it with `-e`, for one run."
    )
    timeout: int = setting(values.SECONDS, 240, "How long each wait may take.", per_host=True)
    reconnect_timeout: int = setting(
        values.SECONDS_OR_ZERO,
        60,
        "How long a connection that is lost during a run is tried again. With 0 the run stops at once.",
        per_host=True,
    )
    batch: str = setting(
        values.BATCH, "20%", "How many workers are upgraded, are maintained or restart a component at a time."
    )
    pipelining: bool = setting(
        values.BOOLEAN, True, "Ansible's pipelining. Turn it off where sudo has `requiretty`.", per_host=True
    )
    strategy: str = setting(
        values.STRATEGY, "linear", "The plays' strategy, which must run hosts in step. Give it with `-e`."
    )


TABLE: dict[str, Entry] = {item.name: item.metadata["entry"] for item in fields(Settings)}


SECRETS = tuple(name for name, entry in TABLE.items() if entry.secret)


def with_secrets_of(settings: Settings, source: Settings) -> Settings:
    return replace(settings, **{name: getattr(source, name) for name in SECRETS})
