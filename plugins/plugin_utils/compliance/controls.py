"""The controls, under the benchmark's numbers."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from ...module_utils.shared import layout
from ...module_utils.shared.operations.compliance import Evidence, Wanted
from ..kubeadm import profiles
from .judges import (
    Outcome,
    Rule,
    Test,
    among,
    at_least,
    has,
    is_set,
    is_unset,
    lacks,
    mode,
    no_objects,
    only,
    option,
    owner,
)

BENCHMARK = "CIS Kubernetes Benchmark 1.12"
MASTERS = "masters"
MEMBERS = "dedicated etcd hosts"
NODES = "nodes"
PROXIES = "nodes with kube-proxy"
CLUSTER = "cluster"
API, MANAGER, SCHEDULER = layout.STATIC_PODS[1:]
_ROOT = "root:root"
_ENABLED = "enable-admission-plugins"
_DISABLED = "disable-admission-plugins"
_KUBELET_UNITS = tuple(f"{layout.UNIT_DIR}/{layout.KUBELET_UNIT}{part}" for part in ("", ".d/*.conf"))
_STRONG = only(
    lambda name: name.removesuffix("_SHA256") in profiles.CIPHERS or name in profiles.CIPHERS or "_WITH_" not in name
)
# A sound cluster may have evidence against these, as against those about its workloads. docs/configure/cis.md says why.
_LEFT_TO_JUDGEMENT = ("1.1.9", "1.2.1", "1.2.11", "1.2.20", "4.2.7")
_SERVING_GATE = lacks("RotateKubeletServerCertificate=false")


@dataclass(frozen=True)
class Control:
    id: str
    title: str
    # Which hosts it is about.
    of: str = CLUSTER
    test: Test | None = None
    # As the benchmark marks it. Evidence against one that is not automated fails it all the same.
    is_automated: bool = True

    @property
    def needs_judgement(self) -> bool:
        return self.id in _LEFT_TO_JUDGEMENT or self.id.startswith("5.")


def _manual(*controls: Control) -> Iterator[Control]:
    return (replace(control, is_automated=False) for control in controls)


def _files(
    section: str, number: int, of: str, noun: str, *patterns: str, widest: int = 0o600, user: str = _ROOT
) -> list[Control]:
    return [
        Control(f"{section}.{number}", f"{noun}: mode {widest:o} or less", of, mode(widest, *patterns)),
        Control(f"{section}.{number + 1}", f"{noun}: owned by {user}", of, owner(user, *patterns)),
    ]


def _of(program: str, number: str, title: str, rule: Rule, *names: str) -> Control:
    hosts = {"etcd": MEMBERS, "kubelet": NODES, "kube-proxy": PROXIES}.get(program, MASTERS)
    return Control(number, title, hosts, option(program, rule, *names))


def _encrypts(evidence: Evidence) -> Outcome:
    first = next(iter(evidence["encryption_providers"]), "identity")
    return first in ("aescbc", "kms", "secretbox"), f"the first provider is {first}"


def _conf(*names: str) -> list[str]:
    return [f"{layout.KUBERNETES_DIR}/{name}.conf" for name in names]


_CONTROL_PLANE = (
    *_files("1.1", 1, MASTERS, "The API server's manifest", layout.manifest_path(API)),
    *_files("1.1", 3, MASTERS, "The controller manager's manifest", layout.manifest_path(MANAGER)),
    *_files("1.1", 5, MASTERS, "The scheduler's manifest", layout.manifest_path(SCHEDULER)),
    *_files("1.1", 7, MASTERS, "etcd's manifest", layout.manifest_path("etcd")),
    *_manual(*_files("1.1", 9, MASTERS, "The pod network's files", f"{layout.CNI_CONFIG_DIR}/*")),
    *_files("1.1", 11, MEMBERS, "etcd's data", layout.ETCD_DIR, widest=0o700, user="etcd:etcd"),
    *_files("1.1", 13, MASTERS, "The admins' kubeconfigs", *_conf("admin", "super-admin")),
    *_files("1.1", 15, MASTERS, "The scheduler's kubeconfig", *_conf("scheduler")),
    *_files("1.1", 17, MASTERS, "The controller manager's kubeconfig", *_conf("controller-manager")),
    Control("1.1.19", f"Certificates and keys: owned by {_ROOT}", MASTERS, owner(_ROOT, f"{layout.PKI_DIR}/**")),
    _of(API, "1.2.2", "No file of static tokens", is_unset, "token-auth-file"),
    _of(API, "1.2.4", "The API server logs in to kubelets", is_set, "kubelet-client-certificate", "kubelet-client-key"),
    _of(API, "1.2.5", "The API server verifies kubelets", is_set, "kubelet-certificate-authority"),
    _of(API, "1.2.6", "Not every request is allowed", lacks("AlwaysAllow"), "authorization-mode"),
    _of(API, "1.2.7", "Kubelets reach only their own objects", has("Node"), "authorization-mode"),
    _of(API, "1.2.8", "Roles decide access", has("RBAC"), "authorization-mode"),
    _of(API, "1.2.10", "Not every object is admitted", lacks("AlwaysAdmit"), _ENABLED),
    _of(API, "1.2.12", "Pods get service accounts", lacks("ServiceAccount"), _DISABLED),
    _of(API, "1.2.13", "Nothing is created in a namespace that is gone", lacks("NamespaceLifecycle"), _DISABLED),
    _of(API, "1.2.14", "Kubelets change only their own objects", has("NodeRestriction"), _ENABLED),
    _of(API, "1.2.15", "The API server gives no profiles", among("false"), "profiling"),
    _of(API, "1.2.16", "There is an audit log", is_set, "audit-log-path"),
    _of(API, "1.2.17", "Audit logs stay for 30 days", at_least(30), "audit-log-maxage"),
    _of(API, "1.2.18", "Ten audit logs stay", at_least(10), "audit-log-maxbackup"),
    _of(API, "1.2.19", "An audit log grows to 100 MB", at_least(100), "audit-log-maxsize"),
    _of(API, "1.2.21", "A deleted token stops working", among(None, "true"), "service-account-lookup"),
    _of(API, "1.2.22", "Tokens have a key of their own", is_set, "service-account-key-file"),
    _of(API, "1.2.23", "The API server logs in to etcd", is_set, "etcd-certfile", "etcd-keyfile"),
    _of(API, "1.2.24", "The API server has a certificate", is_set, "tls-cert-file", "tls-private-key-file"),
    _of(API, "1.2.25", "The API server verifies clients", is_set, "client-ca-file"),
    _of(API, "1.2.26", "The API server verifies etcd", is_set, "etcd-cafile"),
    _of(API, "1.2.30", "Pods' tokens expire on time", among("false"), "service-account-extend-token-expiration"),
    _of(MANAGER, "1.3.2", "The controller manager gives no profiles", among("false"), "profiling"),
    _of(MANAGER, "1.3.3", "Each controller has its own account", among("true"), "use-service-account-credentials"),
    _of(MANAGER, "1.3.4", "The controller manager can sign tokens", is_set, "service-account-private-key-file"),
    _of(MANAGER, "1.3.5", "Pods are given the CA", is_set, "root-ca-file"),
    _of(MANAGER, "1.3.6", "Kubelets may ask for serving certificates", _SERVING_GATE, "feature-gates"),
    _of(MANAGER, "1.3.7", "The controller manager listens on loopback", among(None, "127.0.0.1"), "bind-address"),
    _of(SCHEDULER, "1.4.1", "The scheduler gives no profiles", among("false"), "profiling"),
    _of(SCHEDULER, "1.4.2", "The scheduler listens on loopback", among(None, "127.0.0.1"), "bind-address"),
    *_manual(
        Control("1.1.20", "Certificates: mode 644 or less", MASTERS, mode(0o644, f"{layout.PKI_DIR}/**/*.crt")),
        Control("1.1.21", "Keys: mode 600 or less", MASTERS, mode(0o600, f"{layout.PKI_DIR}/**/*.key")),
        _of(API, "1.2.1", "The API server refuses anonymous requests", among("false"), "anonymous-auth"),
        _of(API, "1.2.3", "Services cannot claim external addresses", has("DenyServiceExternalIPs"), _ENABLED),
        _of(API, "1.2.9", "Events are limited", has("EventRateLimit"), _ENABLED),
        _of(API, "1.2.11", "Each pod pulls its own images", has("AlwaysPullImages"), _ENABLED),
        _of(API, "1.2.20", "Requests time out soon enough", lambda _: False, "request-timeout"),
        _of(API, "1.2.27", "Encryption at rest is configured", is_set, "encryption-provider-config"),
        Control("1.2.28", "Its provider encrypts", MASTERS, Test(_encrypts)),
        _of(API, "1.2.29", "The API server has only strong ciphers", _STRONG, "tls-cipher-suites"),
        _of(MANAGER, "1.3.1", "Finished pods are cleared away", is_set, "terminated-pod-gc-threshold"),
        Control("3.1.1", "People do not log in with certificates"),
        Control("3.1.2", "People do not log in as service accounts"),
        Control("3.1.3", "People do not log in with bootstrap tokens"),
        _of(API, "3.2.1", "There is an audit policy", is_set, "audit-policy-file"),
        Control("3.2.2", "The audit policy covers what matters"),
    ),
)
_ETCD = (
    _of("etcd", "2.1", "etcd has a certificate for clients", is_set, "cert-file", "key-file"),
    _of("etcd", "2.2", "etcd verifies clients", among("true"), "client-cert-auth"),
    _of("etcd", "2.3", "etcd does not sign that certificate itself", among(None, "false"), "auto-tls"),
    _of("etcd", "2.4", "etcd has a certificate for peers", is_set, "peer-cert-file", "peer-key-file"),
    _of("etcd", "2.5", "etcd verifies peers", among("true"), "peer-client-cert-auth"),
    _of("etcd", "2.6", "etcd does not sign its peers' certificate itself", among(None, "false"), "peer-auto-tls"),
    *_manual(
        _of(
            "etcd",
            "2.7",
            "etcd has a CA of its own",
            lambda path: path not in (None, f"{layout.PKI_DIR}/ca.crt"),
            "trusted-ca-file",
        )
    ),
)


def _kubelet(number: str, title: str, rule: Rule, *names: str) -> Control:
    return _of("kubelet", f"4.2.{number}", title, rule, *names)


_NODES = (
    *_files("4.1", 1, NODES, "The kubelet's unit", *_KUBELET_UNITS),
    *_files("4.1", 5, NODES, "The kubelet's kubeconfig", layout.KUBELET_CONF),
    *_files("4.1", 9, NODES, "The kubelet's configuration", layout.KUBELET_CONFIG),
    _kubelet(
        "1", "The kubelet refuses anonymous requests", among("false"), "anonymous-auth:authentication.anonymous.enabled"
    ),
    _kubelet("2", "The kubelet asks the API what is allowed", has("Webhook"), "authorization-mode:authorization.mode"),
    _kubelet("3", "The kubelet verifies clients", is_set, "client-ca-file:authentication.x509.clientCAFile"),
    _kubelet(
        "6",
        "The kubelet keeps its iptables chains",
        among(None, "true"),
        "make-iptables-util-chains:makeIPTablesUtilChains",
    ),
    _kubelet("10", "The kubelet renews its certificate", among(None, "true"), "rotate-certificates:rotateCertificates"),
    _of(
        "kube-proxy",
        "4.3.1",
        "kube-proxy's metrics are on loopback",
        lambda address: not address or address.startswith("127.0.0.1"),
        "metrics-bind-address:metricsBindAddress",
    ),
    *_manual(
        *_files("4.1", 3, NODES, "A kubeconfig of kube-proxy on the host", *_conf("proxy", "kube-proxy")),
        *_files("4.1", 7, NODES, "The kubelet's CA", f"{layout.PKI_DIR}/ca.crt", widest=0o644),
        _kubelet("4", "The kubelet has no port without a login", among(None, "0"), "read-only-port:readOnlyPort"),
        # In the file, 0s stands for the default of four hours.
        _kubelet(
            "5", "Idle streams are closed", lambda value: value not in ("0", "0s"), "streaming-connection-idle-timeout"
        ),
        _kubelet("7", "The node has its host's name", is_unset, "hostname-override"),
        _kubelet(
            "8",
            "The kubelet records enough events",
            lambda value: at_least(0)(value or "0"),
            "event-qps:eventRecordQPS",
        ),
        _kubelet(
            "9",
            "The kubelet has a certificate",
            is_set,
            "tls-cert-file:tlsCertFile",
            "tls-private-key-file:tlsPrivateKeyFile",
        ),
        _kubelet("11", "The kubelet may ask for a serving certificate", _SERVING_GATE, "feature-gates:featureGates"),
        _kubelet("12", "The kubelet has only strong ciphers", _STRONG, "tls-cipher-suites:tlsCipherSuites"),
        _kubelet("13", "A pod's processes are limited", at_least(1), "pod-max-pids:podPidsLimit"),
        _kubelet("14", "Pods get the runtime's seccomp profile", among("true"), "seccomp-default:seccompDefault"),
    ),
)


def _pods(number: str, noun: str, trait: str) -> Control:
    return Control(number, f"Few pods {noun}", test=no_objects(trait, f"pods that {noun}"))


_POLICIES = (
    Control("5.1.1", "Few are bound to cluster-admin", test=no_objects("cluster-admin", "its bindings")),
    Control("5.1.2", "Few can read Secrets"),
    Control("5.1.3", "Few roles have wildcards"),
    Control("5.1.4", "Few can create pods"),
    Control("5.1.5", "No workload runs as the account default"),
    Control("5.1.6", "Only pods that call the API have a token"),
    Control("5.1.7", "Nobody works as system:masters"),
    Control("5.1.8", "Few can bind, impersonate or escalate"),
    Control("5.1.9", "Few can create PersistentVolumes"),
    Control("5.1.10", "Few can use nodes/proxy"),
    Control("5.1.11", "Few can approve certificate requests"),
    Control("5.1.12", "Few can change webhooks"),
    Control("5.1.13", "Few can ask for service accounts' tokens"),
    Control("5.2.1", "A policy decides which pods may run"),
    _pods("5.2.2", "are privileged", "privileged"),
    _pods("5.2.3", "see the host's processes", "hostPID"),
    _pods("5.2.4", "share the host's IPC", "hostIPC"),
    _pods("5.2.5", "are on the host's network", "hostNetwork"),
    _pods("5.2.6", "may gain privileges", "allowPrivilegeEscalation"),
    Control("5.2.7", "Few pods run as root"),
    Control("5.2.8", "Few pods keep NET_RAW"),
    _pods("5.2.9", "add capabilities", "capabilities"),
    Control("5.2.10", "Few pods are Windows host processes"),
    _pods("5.2.11", "mount the host's files", "hostPath"),
    _pods("5.2.12", "take the host's ports", "hostPort"),
    Control("5.3.1", "The pod network enforces NetworkPolicies"),
    Control("5.3.2", "Each namespace has a NetworkPolicy", test=no_objects("no policy", "namespaces with none")),
    Control("5.4.1", "Secrets reach pods as files"),
    Control("5.4.2", "A store for secrets outside the cluster was considered"),
    Control("5.5.1", "A webhook decides which images may run"),
    Control("5.6.1", "Namespaces keep teams apart"),
    Control("5.6.2", "Pods name a seccomp profile"),
    Control("5.6.3", "Pods have a security context"),
    _pods("5.6.4", "are in the namespace default", "default namespace"),
)
CONTROLS = sorted(
    (*_CONTROL_PLANE, *_ETCD, *_NODES, *_manual(*_POLICIES)), key=lambda control: list(map(int, control.id.split(".")))
)
WANTED = Wanted(
    programs=[*layout.STATIC_PODS, "kubelet", "kube-proxy"],
    patterns=sorted({pattern for control in CONTROLS if control.test for pattern in control.test.patterns}),
    flags=sorted({flag for control in CONTROLS if control.test for flag in control.test.flags}),
)
