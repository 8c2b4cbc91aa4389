"""Where things live on a host, and on which ports. Shared by the controller and the hosts."""

import re

BIN_DIR = "/usr/local/bin"
KUBEADM = f"{BIN_DIR}/kubeadm"
KUBECTL = f"{BIN_DIR}/kubectl"
CNI_BIN_DIR = "/opt/cni/bin"
CNI_CONFIG_DIR = "/etc/cni/net.d"
LIBRARY_DIR = "/usr/local/lib/slipway"
UNIT_DIR = "/etc/systemd/system"

STATE_DIR = "/var/lib/slipway"
LEDGER = f"{STATE_DIR}/ledger.json"
ROLLBACK = f"{STATE_DIR}/rollback.json"
ORIGINALS_DIR = f"{STATE_DIR}/originals"
LAST_BACKUP = f"{STATE_DIR}/last-backup"
LAST_EXPORT = f"{STATE_DIR}/last-export.v1.json"
BACKUP_FAILURE = f"{STATE_DIR}/backup-failure"
BACKUP_DIR = "/var/backups/slipway"
# Below it. No later cluster on the host deletes what is there to make room for its own.
BEFORE_RESET = "before-reset"
RUN_DIR = "/run/slipway"
# What a module that takes long is doing. The login user may read it.
PROGRESS = "/run/slipway-progress"
CLUSTER_LOCK = f"{RUN_DIR}/cluster-lock"
# Unpacked images that run as systemd services. SELinux lets systemd start binaries below /opt.
ROOTS_DIR = "/opt/slipway"

CONFIG_DIR = "/etc/slipway"
KUBEADM_CONFIG = f"{CONFIG_DIR}/kubeadm.yaml"
# The same without the node's own patches, as the cluster stores it.
SHARED_KUBEADM_CONFIG = f"{CONFIG_DIR}/kubeadm-shared.yaml"
PATCHES_DIR = f"{CONFIG_DIR}/patches"
KUBELET_PATCH = f"{PATCHES_DIR}/kubeletconfiguration-node+merge.json"
SIGNER_PATCH = f"{PATCHES_DIR}/kube-controller-manager-signer+json.json"
DNS_PATCH = f"{PATCHES_DIR}/corednsdeployment-placement+strategic.json"
BALANCER_CONFIG = f"{CONFIG_DIR}/haproxy/haproxy.cfg"
IPVS_CONFIG = f"{CONFIG_DIR}/ipvs.conf"
HOSTS_ENTRY_SCRIPT = f"{LIBRARY_DIR}/hosts_entry.py"
LOAD_BALANCER_CONFIG = f"{CONFIG_DIR}/load-balancer.cfg"
FLOATING_CONFIG = f"{CONFIG_DIR}/floating.conf"
API_ADDRESS_CONFIG = f"{CONFIG_DIR}/api-address.conf"
# Where kube-vip's manifest is put once its address is Slipway's.
KUBE_VIP_MANIFEST = f"{STATE_DIR}/kube-vip.yaml"
ROUTED_CONFIG = f"{CONFIG_DIR}/routed.json"
ROUTED_AGENT = f"{LIBRARY_DIR}/routed.py"
FIREWALL_CONFIG = f"{CONFIG_DIR}/firewall.json"
# The addresses of the masters and of etcd's hosts, which need each other before any has a Node.
FIREWALL_PEERS = f"{CONFIG_DIR}/firewall-peers.v1.json"
FIREWALL_TABLE = "inet slipway"
MODULES_CONFIG = "/etc/modules-load.d/slipway.conf"
SYSCTL_CONFIG = "/etc/sysctl.d/99-zz-slipway.conf"
# The kubelet sets these itself. With protectKernelDefaults, kubespray's default, it exits unless they are set.
KUBELET_SYSCTLS = {
    "kernel/keys/root_maxbytes": "25000000",
    "kernel/keys/root_maxkeys": "1000000",
    "kernel/panic": "10",
    "kernel/panic_on_oops": "1",
    "vm/overcommit_memory": "1",
    "vm/panic_on_oom": "0",
}
# The kernel's 128 instances run out at about as many containers. Its own default for watches goes up to this.
INOTIFY_SYSCTLS = {"fs/inotify/max_user_instances": "8192", "fs/inotify/max_user_watches": "1048576"}
# Early in the order, so that any file of the user's wins.
INOTIFY_CONFIG = "/etc/sysctl.d/10-slipway-inotify.conf"
LOGIND_DROP_INS = "/etc/systemd/logind.conf.d"
CONTAINERD_CONFIG = "/etc/containerd/config.toml"
CONTAINERD_DROP_INS = "/etc/containerd/conf.d/*.toml"
CONTAINERD_SOCKET = "/run/containerd/containerd.sock"
CONTAINERD_DATA = "/var/lib/containerd"
CRIO_SOCKET = "/var/run/crio/crio.sock"
CRIO_HELPERS_DIR = "/usr/libexec/crio"
CRICTL_CONFIG = "/etc/crictl.yaml"
REGISTRY_DIR = f"{CONFIG_DIR}/registry"
REGISTRY_PASSWORD = f"{REGISTRY_DIR}/password"
REGISTRY_HTPASSWD = f"{REGISTRY_DIR}/htpasswd"
REGISTRY_DATA = f"{STATE_DIR}/registry"

KUBERNETES_DIR = "/etc/kubernetes"
PKI_DIR = f"{KUBERNETES_DIR}/pki"
# Below KUBERNETES_DIR, as the CAs are named.
ENCRYPTION = "pki/encryption.json"
MANIFESTS_DIR = f"{KUBERNETES_DIR}/manifests"
ADMIN_CONF = f"{KUBERNETES_DIR}/admin.conf"
KUBELET_CONF = f"{KUBERNETES_DIR}/kubelet.conf"
BOOTSTRAP_CONF = f"{KUBERNETES_DIR}/bootstrap-kubelet.conf"
ROOT_KUBECONFIG = "/root/.kube/config"
AUDIT_POLICY = f"{KUBERNETES_DIR}/audit/policy.yaml"
AUDIT_LOG_DIR = "/var/log/kubernetes/audit"
KUBELET_DIR = "/var/lib/kubelet"
KUBELET_CONFIG = f"{KUBELET_DIR}/config.yaml"
# The kubelet makes each anew, and exits on one that it cannot read with the advice to drain the node and delete it.
KUBELET_CHECKPOINTS = tuple(
    f"{KUBELET_DIR}/{name}_state"
    for name in (
        "cpu_manager",
        "memory_manager",
        "dra_manager",
        "pod_status_manager",
        "allocated_pods",
        "actuated_pods",
    )
)
KUBELET_CHECKPOINTS_NAME = "the kubelet's checkpoints"
KUBELET_FLAGS = f"{KUBELET_DIR}/kubeadm-flags.env"
KUBELET_IDENTITY = f"{KUBELET_DIR}/pki/kubelet-client-current.pem"
KUBELET_REQUESTED = f"{KUBELET_DIR}/pki/kubelet-server-current.pem"
ETCD_DIR = "/var/lib/etcd"
# The setting that puts each on another disk. That folder is then mounted here, where all else expects it.
DATA_DIRS = {"containerd_dir": CONTAINERD_DATA, "kubelet_dir": KUBELET_DIR, "etcd_dir": ETCD_DIR}
# What a member that runs as a service is told while it joins.
ETCD_JOIN_ENV = f"{RUN_DIR}/etcd-join.env"
BEFORE_ADOPTION = f"{STATE_DIR}/before-adoption.tar"

API_PORT = 6443
BALANCER_PORT = 7443
ETCD_CLIENT_PORT = 2379
ETCD_PEER_PORT = 2380
KUBELET_PORT = 10250
PROXY_HEALTH_PORT = 10256
BALANCER_ENDPOINT = f"127.0.0.1:{BALANCER_PORT}"
# kube-proxy's IPVS mode keeps the addresses of Services on it.
IPVS_DEVICE = "kube-ipvs0"
BGP_PORT = 179
REGISTRY_PORT = 5000
REGISTRY_RELAY_PORT = 7444
REGISTRY_ENDPOINT = f"127.0.0.1:{REGISTRY_RELAY_PORT}"
KUBELET_HEALTH = "http://127.0.0.1:10248/healthz"
METRICS_PORTS = {"etcd": 2381, "kube-proxy": 10249, "kube-controller-manager": 10257, "kube-scheduler": 10259}
NODE_LISTENS = (10248, 10249, KUBELET_PORT, PROXY_HEALTH_PORT)
ETCD_LISTENS = (ETCD_CLIENT_PORT, ETCD_PEER_PORT, 2381)
CONTROL_PLANE_LISTENS = (API_PORT, 10257, 10259)
MASTER_LISTENS = (*CONTROL_PLANE_LISTENS, *ETCD_LISTENS)
# Those to which machines outside the cluster are known to stay connected.
WATCHED_PORTS = (BGP_PORT, ETCD_CLIENT_PORT, ETCD_PEER_PORT, KUBELET_PORT, *METRICS_PORTS.values())

CONTAINERD_UNIT = "containerd.service"
KUBELET_UNIT = "kubelet.service"
ETCD_UNIT = "etcd.service"
BALANCER_UNIT = "slipway-balancer.service"
ROUTED_UNIT = "slipway-routed.service"
CRIO_UNIT = "crio.service"
REGISTRY_UNIT = "slipway-registry.service"
IPVS_UNIT = "slipway-ipvs.service"
LOAD_BALANCER_UNIT = "slipway-load-balancer.service"
FLOATING_UNIT = "slipway-floating.service"
API_ADDRESS_UNIT = "slipway-api-address.service"
NETWORK_MANAGER_UNIT = "NetworkManager.service"
NETWORKD_UNIT = "systemd-networkd.service"
FIREWALL_UNIT = "slipway-firewall.service"
BACKUP_TIMER = "slipway-backup.timer"
RENEW_TIMER = "slipway-renew.timer"
UNITS = (
    *(BACKUP_TIMER, RENEW_TIMER, FIREWALL_UNIT),
    *(CONTAINERD_UNIT, CRIO_UNIT, KUBELET_UNIT, BALANCER_UNIT, ROUTED_UNIT, REGISTRY_UNIT),
    *(IPVS_UNIT, FLOATING_UNIT, LOAD_BALANCER_UNIT, API_ADDRESS_UNIT, ETCD_UNIT),
)

API_SERVER = "kube-apiserver"
CONTROLLER_MANAGER = "kube-controller-manager"
SCHEDULER = "kube-scheduler"
STATIC_PODS = ("etcd", API_SERVER, CONTROLLER_MANAGER, SCHEDULER)
# As kubeadm installs it.
DNS_REPLICAS = 2
PROBE_APP = "slipway-probe"
UNINITIALISED = "node.cloudprovider.kubernetes.io/uninitialized"
CONTROL_PLANE_ROLE = "node-role.kubernetes.io/control-plane"


def before_reset_dir() -> str:
    return f"{BACKUP_DIR}/{BEFORE_RESET}"


def manifest_path(pod: str) -> str:
    return f"{MANIFESTS_DIR}/{pod}.yaml"


def mount_unit(usual: str) -> str:
    return f"{usual[1:].replace('/', '-')}.mount"


def generated_files(component: str) -> list[str]:
    """The files that kubeadm writes for a component."""
    return [KUBELET_CONFIG, KUBELET_FLAGS] if component == "kubelet" else [manifest_path(component)]


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


REGISTRY_USER = "slipway"


def registry_folder(registry: str) -> str:
    """Images of different registries are kept apart below that registry's name."""
    return re.sub(r"[^a-z0-9.]+", "-", registry).strip("-")


NETWORK_RECORD = "network"
FIREWALL_RECORD = "firewall"
AUTHORITY_FILES = (
    *(f"pki/{name}.{part}" for name in ("ca", "front-proxy-ca", "etcd/ca") for part in ("crt", "key")),
    "pki/sa.key",
    "pki/sa.pub",
)
# While keys are rotated: the record, the one CA that signs, and the new CAs as the old ones vouch for them.
ROTATION = "pki/rotation.json"
SIGNER = "pki/ca-signer.crt"
CROSS_SIGNED = "pki/cross-signed.crt"
ROTATION_FILES = (ROTATION, SIGNER, CROSS_SIGNED)
SHARED_FILES = (*AUTHORITY_FILES, ENCRYPTION, *ROTATION_FILES)
CA = "pki/ca.crt"
ETCD_CA = "pki/etcd/ca.crt"
ETCD_CA_KEY = "pki/etcd/ca.key"
ETCD_CLIENT = "pki/apiserver-etcd-client"
ETCD_HEALTH_CLIENT = "pki/etcd/healthcheck-client"
MEMBER_CERTIFICATES = ("pki/etcd/server", "pki/etcd/peer", ETCD_HEALTH_CLIENT)
KUBELET_SERVING = "pki/kubelet"
REGISTRY_SERVING = "pki/registry"
TOKEN_PLACEHOLDER = "abcdef.0123456789abcdef"
