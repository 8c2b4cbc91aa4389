"""A master's certificates and kubeconfigs as a table. Deciding what to issue is apart from issuing it."""

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from ...module_utils.shared import convergence, jobs, k8s, layout
from ...module_utils.shared.state import Credential
from ...module_utils.shared.version import Version
from ..base.files import File, fingerprint, to_base64
from ..base.yaml_text import to_yaml
from ..formats import x509
from ..formats.patches import Document
from ..settings.table import Settings
from . import authorities
from .authorities import CLUSTER, ETCD, FRONT_PROXY

View = Mapping[str, Credential]
API_SERVING = "pki/apiserver"
PEER = "pki/etcd/peer"
_OTHER_NAMES = "its names change"


@dataclass(frozen=True)
class Leaf:
    # Below /etc/kubernetes: a kubeconfig's name, or the stem of a .crt and a .key.
    name: str
    issuer: str
    profile: x509.Profile
    # The component that must restart to use a new one.
    user: str | None = None
    # Only for a kubeconfig.
    server: str | None = None
    # A service of Slipway's that must restart to use a new one.
    unit: str | None = None
    # A former profile that is no reason for a restart. It goes when the certificate is next issued.
    tolerated: x509.Profile | None = None

    @property
    def files(self) -> tuple[str, ...]:
        return (self.name,) if self.server else (f"{self.name}.key", f"{self.name}.crt")

    def with_names(self, names: Iterable[str]) -> "Leaf":
        return replace(self, profile=replace(self.profile, sans=self.profile.sans | set(names)))

    def to_restart(self, why: str) -> str | None:
        """The API server and etcd read these two as they run, so other names alone restart nothing."""
        return None if self.name in (API_SERVING, PEER) and why.startswith(_OTHER_NAMES) else self.user


def client(common_name: str, *organisations: str) -> x509.Profile:
    return x509.Profile(common_name, frozenset(organisations), frozenset(["client"]))


def _kubelet_client(version: Version | None, is_running: bool) -> Leaf:
    """An admin's profile works with every release, so it also serves where the release is not known."""
    admin = client(k8s.KUBELET_CLIENT, "kubeadm:cluster-admins")
    leaf = Leaf("pki/apiserver-kubelet-client", CLUSTER, admin, layout.API_SERVER)
    if version and k8s.binds_kubelet_client(version):
        return replace(leaf, profile=client(k8s.KUBELET_CLIENT), tolerated=admin if is_running else None)
    return leaf


def leaves(
    cluster: Document,
    name: str,
    ip: str,
    settings: Settings,
    version: Version | None = None,
    *,
    is_running: bool = False,
) -> list[Leaf]:
    """What that version's kubeadm would issue for this final ClusterConfiguration on this master.

    `is_running` says that the master already runs that version.
    """
    endpoint = cluster["controlPlaneEndpoint"]
    service = ["kubernetes", "default", "svc", settings.dns_domain]
    api_names = {
        *(".".join(service[:count]) for count in range(1, 5)),
        name,
        ip,
        str(settings.service_cidr[0][1]),
        endpoint.rpartition(":")[0].strip("[]"),
        *cluster.get("apiServer", {}).get("certSANs", []),
        *filter(None, [settings.floating_address]),
    }

    serving = x509.Profile(layout.API_SERVER, usages=frozenset(["server"]), sans=frozenset(api_names))
    manager = layout.CONTROLLER_MANAGER
    balanced = f"https://{endpoint}"
    local = f"https://{layout.host_port(ip, layout.API_PORT)}"
    return [
        Leaf(API_SERVING, CLUSTER, serving, layout.API_SERVER),
        _kubelet_client(version, is_running),
        Leaf("pki/front-proxy-client", FRONT_PROXY, client("front-proxy-client"), layout.API_SERVER),
        *([] if settings.etcd_endpoints else _of_etcd(cluster["etcd"].get("local"), name, ip)),
        Leaf("admin.conf", CLUSTER, client("kubernetes-admin", "kubeadm:cluster-admins"), server=balanced),
        Leaf("super-admin.conf", CLUSTER, client("kubernetes-super-admin", "system:masters"), server=balanced),
        Leaf("controller-manager.conf", CLUSTER, client(f"system:{manager}"), manager, local),
        Leaf("scheduler.conf", CLUSTER, client("system:kube-scheduler"), "kube-scheduler", local),
    ]


def _of_etcd(local: Document | None, name: str, ip: str) -> list[Leaf]:
    """A master's leaves from etcd's CA. `local` is None where etcd is apart."""
    of_api_server = Leaf(layout.ETCD_CLIENT, ETCD, client("kube-apiserver-etcd-client"), layout.API_SERVER)
    *serving, health = member_leaves(local or {}, name, ip)
    return [of_api_server, *(replace(leaf, user="etcd") for leaf in serving if local is not None), health]


def member_leaves(local: Document, name: str, ip: str) -> list[Leaf]:
    def serving(extra: str) -> x509.Profile:
        names = {name, ip, "localhost", "127.0.0.1", "::1", *local.get(extra, [])}
        return x509.Profile(name, usages=frozenset(["server", "client"]), sans=frozenset(names))

    profiles = (serving("serverCertSANs"), serving("peerCertSANs"), client("kube-etcd-healthcheck-client"))
    return [Leaf(stem, ETCD, profile) for stem, profile in zip(layout.MEMBER_CERTIFICATES, profiles, strict=True)]


def kubelet_serving_leaf(name: str, ips: Iterable[str]) -> Leaf:
    profile = x509.Profile(
        f"system:node:{name}", frozenset(["system:nodes"]), frozenset(["server"]), frozenset([name, *ips])
    )
    return Leaf(layout.KUBELET_SERVING, CLUSTER, profile, "kubelet")


def kubelet_leaf(cluster: Document, name: str) -> Leaf:
    """A kubelet's first certificate. The kubelet renews it by itself."""
    profile = client(f"system:node:{name}", "system:nodes")
    return Leaf("kubelet.conf", CLUSTER, profile, "kubelet", f"https://{cluster['controlPlaneEndpoint']}")


def due(
    wanted: Iterable[Leaf],
    view: View,
    issuers: Mapping[str, str],
    settings: Settings,
    now: datetime,
    adopted: Mapping[str, str] | None = None,
) -> dict[Leaf, str]:
    """The leaves to issue, each with the reason. `issuers` has the CAs' certificates; no private key is needed.

    `adopted` has each leaf's `as_found`. While that holds, only its age is a reason.
    """

    def reason(leaf: Leaf) -> str:
        old = view.get(leaf.name)
        if (
            adopted
            and old
            and old["has_key"]
            and adopted.get(leaf.name) == as_found(leaf, old["certificate"], settings)
        ):
            start, end = x509.validity(x509.load_certificates(old["certificate"])[0])
            return _nearness(end, min(end - start, settings.cert_lifetime), now)
        return _reason(leaf, old, issuers.get(leaf.issuer, ""), settings, now)

    return {leaf: why for leaf in wanted if (why := reason(leaf))}


def as_found(leaf: Leaf, certificate: str, settings: Settings) -> str:
    wanted = sorted(leaf.profile.sans), leaf.server, settings.cert_lifetime, settings.key_algorithm
    return fingerprint(wanted, certificate.split())


def _reason(leaf: Leaf, old: Credential | None, issuer_pem: str, settings: Settings, now: datetime) -> str:
    if old is None:
        return "it is missing"
    chain = x509.load_certificates(old["certificate"])
    issuers = x509.load_certificates(issuer_pem)
    if not chain or not old["has_key"]:
        return "it is damaged, or lacks its key"
    issuer = next((ca for ca in issuers if x509.is_signed_by(chain[0], ca)), None)
    if issuer is None:
        return "another CA signed it"
    if leaf.server and (old.get("server") != leaf.server or x509.load_certificates(old.get("ca", "")) != issuers):
        return f"it must name {leaf.server} and the cluster's CA"
    profile = x509.profile_of(chain[0])
    if profile.sans != leaf.profile.sans:
        changes = [f"+{san}" for san in leaf.profile.sans - profile.sans]
        changes += [f"-{san}" for san in profile.sans - leaf.profile.sans]
        return f"{_OTHER_NAMES}: {' '.join(sorted(changes))}"
    if profile not in (leaf.profile, leaf.tolerated):
        return "its subject or usage is wrong"
    if x509.algorithm_of(chain[0]) != settings.key_algorithm:
        return f"its key is not {settings.key_algorithm}"
    return _age(chain[0], x509.validity(issuer)[1], settings.cert_lifetime, now)


def _age(certificate: x509.Certificate, issuer_end: datetime, lifetime: timedelta, now: datetime) -> str:
    start, end = x509.validity(certificate)
    lived = end - start - x509.BACKDATING
    if start > now + x509.BACKDATING:
        return "it is not valid yet"
    if lived > lifetime * 1.01 + x509.BACKDATING:
        return "its lifetime is longer than the setting"
    if end >= issuer_end:
        return ""  # A new one could last no longer.
    if lived < lifetime * 0.99:
        return "its lifetime is shorter than the setting"
    return _nearness(end, lifetime, now)


def _nearness(end: datetime, lifetime: timedelta, now: datetime) -> str:
    is_due = convergence.is_renewal_due((end - now).total_seconds(), lifetime.total_seconds())
    return f"it expires on {end:%Y-%m-%d}" if is_due else ""


def signing(settings: Settings) -> jobs.Signing:
    """The parameters for what a master signs by itself."""
    return {
        "key_algorithm": settings.key_algorithm,
        "lifetime": int(settings.cert_lifetime.total_seconds()),
        "ca_lifetime": int(settings.ca_lifetime.total_seconds()),
    }


def expiry(credential: Credential | None) -> datetime | None:
    chain = x509.load_certificates((credential or {}).get("certificate", ""))
    return x509.validity(chain[0])[1] if chain else None


def kubelet_reason(current: Credential | None, now: datetime, *, api_is_down: bool) -> str:
    """A kubelet renews its own before nine tenths of its life have passed, if it can reach the API."""
    chain = x509.load_certificates(current["certificate"]) if current and current["has_key"] else []
    if not chain:
        return "it is missing or damaged"
    start, end = x509.validity(chain[0])
    if end - now < (end - start) / 20:
        return f"the kubelet has not renewed it, and it ends on {end:%Y-%m-%d}"
    # Should it end before the API is back, the kubelet would exit in the middle of the run.
    return "it ends within a day, and the API is down" if api_is_down and end - now < timedelta(days=1) else ""


def kubeconfig(cluster_name: str, server: str, ca: str, user_name: str, user: Mapping[str, str]) -> str:
    cluster = {"server": server, "certificate-authority-data": to_base64(ca)}
    context = f"{user_name}@{cluster_name}"
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": cluster_name, "cluster": cluster}],
        "users": [{"name": user_name, "user": dict(user)}],
        "contexts": [{"name": context, "context": {"cluster": cluster_name, "user": user_name}}],
        "current-context": context,
    }
    return to_yaml(document, sort_keys=True)


def _key_and_certificate(leaf: Leaf, issuer: x509.Authority, settings: Settings, now: datetime) -> tuple[str, str]:
    key = x509.new_key(settings.key_algorithm)
    return x509.key_pem(key), x509.certificate_pem(x509.issue(leaf.profile, key, issuer, now, settings.cert_lifetime))


def issue(wanted: Iterable[Leaf], shared: Mapping[str, str], settings: Settings, now: datetime) -> dict[str, str]:
    """The content of each leaf's files. `shared` has the CAs with their keys."""
    leaves = list(wanted)
    files = {}
    signers = {name: authorities.signer(shared, name, now) for name in {leaf.issuer for leaf in leaves}}
    bridges = x509.load_certificates(shared.get(layout.CROSS_SIGNED, ""))
    # A master waits for ten RSA keys.
    with ThreadPoolExecutor(4) as pool:
        issued = pool.map(lambda leaf: _key_and_certificate(leaf, signers[leaf.issuer], settings, now), leaves)
    for leaf, (key, certificate) in zip(leaves, issued, strict=True):
        if leaf.server:
            user = {"client-certificate-data": to_base64(certificate), "client-key-data": to_base64(key)}
            ca = shared[f"{leaf.issuer}.crt"]
            files[leaf.name] = kubeconfig(settings.cluster_name, leaf.server, ca, leaf.profile.common_name, user)
        else:
            own = x509.public_pem(signers[leaf.issuer].key)
            chain = (x509.certificate_pem(ca) for ca in bridges if x509.public_pem(ca) == own)
            files.update(zip(leaf.files, (key, certificate + "".join(chain)), strict=True))
    return files


def kubelet_start(leaf: Leaf, shared: Mapping[str, str], settings: Settings, now: datetime) -> dict[str, str]:
    """A kubeconfig that points at the file which the kubelet rotates, and that file's first content."""
    key, certificate = _key_and_certificate(leaf, authorities.signer(shared, CLUSTER, now), settings, now)
    user = dict.fromkeys(("client-certificate", "client-key"), layout.KUBELET_IDENTITY)
    config = kubeconfig(
        settings.cluster_name, str(leaf.server), shared[f"{CLUSTER}.crt"], leaf.profile.common_name, user
    )
    return {"identity": certificate + key, "kubeconfig": config}


def as_files(contents: Mapping[str, str], folder: str = layout.KUBERNETES_DIR) -> list[File]:
    return [
        File(f"{folder}/{name}", content, 0o644 if name.endswith((".crt", ".pub")) else 0o600)
        for name, content in contents.items()
    ]
