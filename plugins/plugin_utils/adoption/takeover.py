"""What adoption writes on each host, and the state that a later run then finds there."""

from dataclasses import dataclass, replace

from ...module_utils.shared import convergence, etcd_members, layout
from ...module_utils.shared.operations.adoption import Adopt, Program
from ...module_utils.shared.state import Adopted, Credential, FileState, HostState, Record
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..formats import kinds
from ..node import etcd_service, node_config
from ..node.context import NodeContext
from ..pki import certificates
from ..planning import cluster_wide, fixed_settings, module_requests
from ..settings import etcd_place
from ..settings.table import Settings
from . import obstacles
from .cluster import FoundCluster
from .found import ENCRYPTION_FLAG, ETCD_FILE_FLAGS, Found

_MEMBER_FILES = {
    "key-file": "pki/etcd/server.key",
    "cert-file": "pki/etcd/server.crt",
    "peer-key-file": "pki/etcd/peer.key",
    "peer-cert-file": "pki/etcd/peer.crt",
}


@dataclass(frozen=True)
class Takeover:
    request: Adopt
    # Below /etc/kubernetes, what the host lacks: shared files, certificates to issue, and copies of its own files.
    shared_files: list[str]
    leaves: list[certificates.Leaf]
    copies: dict[str, str]

    @property
    def added(self) -> list[Change]:
        names = [*self.copies, *self.shared_files, *(name for leaf in self.leaves for name in leaf.files)]
        return [Change("write", f"{layout.KUBERNETES_DIR}/{name}") for name in names]


def as_member(host: Found, cluster: FoundCluster, settings: Settings, artifacts: Artifacts) -> HostState:
    """The host's state with the records that it gets, which are all that it takes to work out the rest."""
    state = host.state
    is_member = host in cluster.members
    if host.name and not state.record:
        fixed = fixed_settings.of(settings, artifacts) | {"etcd": cluster.etcd_kind}
        state = replace(state, record=Record(host.name, cluster.ips(host), host.is_master, False, True, fixed))
    if is_member and not state.member:
        fixed = {"cluster_name": settings.cluster_name, "etcd": etcd_members.SERVICE}
        name = host.name or settings.node_name or (state.hostname if kinds.as_ip(host.host) else host.host).lower()
        member = Record(name, cluster.ips(host) if host.name else [host.member_ip], False, False, True, fixed)
        state = replace(state, member=member, etcd={"has_leader": True})
    members = [] if cluster.etcd_kind == etcd_members.EXTERNAL else cluster.live.members
    if host.is_master and not state.cluster:
        state = replace(state, cluster=replace(cluster.live, members=members))
    return state


def key_sources(cluster: FoundCluster) -> dict[str, dict[str, str]]:
    """By host, the path of each shared file that is read there."""
    first = cluster.first
    of_first = {name: f"{layout.KUBERNETES_DIR}/{name}" for name in layout.AUTHORITY_FILES}
    of_first |= {layout.ENCRYPTION: first.api_file(ENCRYPTION_FLAG), layout.ETCD_CA: first.api_file("etcd-cafile")}
    sources = {first.host: of_first}
    for member in [member for member in cluster.members if member.survey["etcd_ca_key"]][:1]:
        sources.setdefault(member.host, {})[layout.ETCD_CA_KEY] = member.survey["etcd_ca_key"]
    return sources


def _copies(host: Found, context: NodeContext) -> dict[str, str]:
    if context.node.has_member:
        return {name: host.survey["etcd_flags"][flag] for flag, name in _MEMBER_FILES.items()}
    if context.node.master and context.settings.etcd_endpoints:
        _, certificate, key = map(host.api_file, ETCD_FILE_FLAGS)
        return {f"{layout.ETCD_CLIENT}.key": key, f"{layout.ETCD_CLIENT}.crt": certificate}
    return {}


def _held(host: Found, context: NodeContext) -> dict[str, str]:
    """The certificates that the host keeps, by the name of their leaf."""
    held = {name: entry["certificate"] for name, entry in host.state.credentials.items()}
    of_service = host.survey["etcd_certificates"] if context.node.has_member else {}
    return {_MEMBER_FILES[flag][:-4]: pem for flag, pem in of_service.items() if flag in _MEMBER_FILES} | held


def of_host(host: Found, context: NodeContext) -> Takeover:
    node = context.node
    settings = context.settings
    of_member = etcd_service.leaves(context) if node.has_member else []
    leaves = [leaf for leaf in node_config.leaves(context) + of_member if not leaf.unit]
    held = _held(host, context)
    shared = []
    if node.master:
        shared += etcd_members.shared_files(etcd_place.kind(settings), encrypted=bool(settings.encrypt_secrets))
    if node.master or node.has_member:
        shared.append(layout.ETCD_CA)
    units = [layout.KUBELET_UNIT] if node.is_node else []
    if node.has_member:
        units.append(layout.ETCD_UNIT)
    adopted: Adopted = {
        "endpoint": context.cluster.former_endpoint,
        "units": units,
        "drop_ins": host.survey["drop_ins"],
        "member_inputs": context.member_inputs if node.has_member else "",
        # Where two flags name one file, it is the peers' that is written there.
        "member_files": {
            host.survey["etcd_flags"][flag]: f"{layout.KUBERNETES_DIR}/{name}"
            for flag, name in _MEMBER_FILES.items()
            if node.has_member
        },
        "certificates": {
            leaf.name: certificates.as_found(leaf, held[leaf.name], settings)
            for leaf in leaves
            if leaf.name in held and not _lacks_floating_address(host, leaf, settings)
        },
    }
    programs = _programs(host, context) if node.is_node else {}
    has_kubeadm = "kubeadm" in programs and programs["kubeadm"]["version"]
    etcd_ca_key = host.survey["etcd_ca_key"] if node.has_member else ""
    encryption_file = host.api_file(ENCRYPTION_FLAG) if node.master else ""
    request: Adopt = {
        "record": module_requests.record(context) if node.is_node else None,
        "member": module_requests.member_record(context) if node.has_member else None,
        "adopted": adopted,
        "files": [file.spec for file in node_config.files(context)] if node.is_node else [],
        "inputs": node_config.inputs(context) if node.is_node else {},
        "programs": programs,
        "kubeadm_images": host.survey["kubeadm_images"] if has_kubeadm else [],
        "socket": context.host_runtime.get("socket", ""),
        "others": [*adopted["member_files"], *filter(None, [etcd_ca_key, encryption_file])],
    }
    return Takeover(
        request,
        [name for name in dict.fromkeys(shared) if name not in context.state.authorities],
        [leaf for leaf in leaves if leaf.name not in held],
        {name: path for name, path in _copies(host, context).items() if name[:-4] not in context.state.credentials},
    )


def _lacks_floating_address(host: Found, leaf: certificates.Leaf, settings: Settings) -> bool:
    """Clients may have known kube-vip's address only by a name."""
    address = settings.floating_address
    return leaf.name == certificates.API_SERVING and bool(address) and address not in host.profile(leaf.name).sans


def _programs(host: Found, context: NodeContext) -> dict[str, Program]:
    """A kubelet that is behind stays until an upgrade. Any other binary is replaced without a restart."""
    names = ("kubeadm", "kubelet", "kubectl") if context.node.master else ("kubeadm", "kubelet")
    version = str(context.cluster.artifacts.version)
    return {
        name: program if name == "kubelet" or program["version"] == version else {**program, "version": ""}
        for name, program in host.survey["programs"].items()
        if name in names
    }


def stored_inputs(leader: NodeContext) -> dict[str, str]:
    """kubeadm's own ConfigMaps are left for site.yml to write, which restarts nothing."""
    return {
        name: value
        for name, value in cluster_wide.stored_inputs(leader).items()
        if name in ("kube-proxy", layout.NETWORK_RECORD)
    }


def afterwards(host: Found, cluster: FoundCluster, context: NodeContext, takeover: Takeover) -> HostState:
    """The host's state for the report of what site.yml would do. Its CA stands in for a certificate not yet issued."""
    state = context.state
    request = takeover.request
    ca = obstacles.etcd_ca(cluster)
    held = _held(host, context)
    names = [
        *(leaf.name for leaf in takeover.leaves),
        *(name[:-4] for name in (*takeover.copies, *takeover.shared_files) if name.endswith(".crt")),
    ]
    added: dict[str, Credential] = {name: {"certificate": held.get(name, ca), "has_key": True} for name in names}
    stand_ins = {leaf.name: certificates.as_found(leaf, ca, context.settings) for leaf in takeover.leaves}
    digests = {name: cluster.first.state.authorities.get(name, name) for name in takeover.shared_files}
    files: dict[str, FileState] = {
        spec["path"]: {"sha256": convergence.digest(spec["content"]), "mode": spec["mode"], "content": spec["content"]}
        for spec in request["files"]
    }
    return replace(
        state,
        adopted={**request["adopted"], "certificates": request["adopted"]["certificates"] | stand_ins},
        credentials={**state.credentials, **added},
        authorities={**state.authorities, **digests},
        files={**state.files, **files},
        owned=[*state.owned, *files],
        components={name: {"inputs": digest, "edits": {}} for name, digest in request["inputs"].items()},
        binaries={name: program["version"] for name, program in request["programs"].items() if program["version"]},
        kubeadm_images=request["kubeadm_images"],
    )
