"""What kubeadm and the components read on a node, and which component must restart when it changes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime

from ...module_utils.shared import etcd_members, layout
from ..base import changes
from ..base.changes import Change
from ..base.files import NOTICE, File, fingerprint, to_json
from ..base.yaml_text import to_yaml
from ..formats import patches, pod_patches, x509
from ..kubeadm import api_server, components, profiles, trial
from ..pki import certificates
from ..settings import etcd_place
from . import etcd_service, registry, software, system
from .context import NodeContext

# The fields of the ClusterConfiguration that a kubelet depends on. A worker gets no others.
_GENERAL = (
    *("apiVersion", "kind", "kubernetesVersion", "clusterName"),
    *("controlPlaneEndpoint", "imageRepository", "networking", "featureGates"),
)

# A worker has a CA without its key. kubeadm takes that for a master with an external CA, and then demands its leaves.
_NO_CERTIFICATES = {"certificatesDir": "/nonexistent"}

# A pod on a lost node is sent queries for most of a minute more. So CoreDNS keeps apart, and off the masters if it can.
_NOT_A_MASTER = {"matchExpressions": [{"key": layout.CONTROL_PLANE_ROLE, "operator": "DoesNotExist"}]}
_DNS_PLACEMENT = {
    "affinity": {
        "nodeAffinity": {
            "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 100, "preference": _NOT_A_MASTER}]
        }
    },
    "topologySpreadConstraints": [
        {
            "topologyKey": "kubernetes.io/hostname",
            "maxSkew": 1,
            "whenUnsatisfiable": "DoNotSchedule",
            "nodeTaintsPolicy": "Honor",
            "labelSelector": {"matchLabels": {"k8s-app": "kube-dns"}},
            "matchLabelKeys": ["pod-template-hash"],
        }
    ],
}

_SIGNER_FLAG = f"--cluster-signing-cert-file={layout.KUBERNETES_DIR}/{layout.SIGNER}"
SIGNER_PATCH = File(
    layout.SIGNER_PATCH,
    to_json([{"op": "add", "path": "/spec/containers/0/command/-", "value": _SIGNER_FLAG}]),
    needs=layout.CONTROLLER_MANAGER,
)


@dataclass(frozen=True)
class Work:
    """What is to be done to a node's components, as far as it can be known without a private key."""

    files: list[File]
    # The shared files that this master lacks, and its certificates that are due.
    authority_files: list[str]
    leaves: dict[certificates.Leaf, str]
    # The components to start anew, with the fingerprint of what each is made from.
    inputs: dict[str, str]
    # Files that a setting once asked for.
    obsolete: list[str]
    # Why the kubelet's certificate is due, if it is.
    kubelet: str = ""
    # Services that restart for their new certificates.
    units: tuple[str, ...] = ()
    # While encryption is turned on or off: whether the key that is written there only reads, or writes too.
    key_writes: bool | None = None
    # The stage of a rotation whose shared files are written.
    rotation_stage: str = ""

    @property
    def needs_keys(self) -> bool:
        return bool(self.leaves or self.authority_files or self.kubelet)


def _general(context: NodeContext) -> patches.Document:
    return {key: value for key, value in context.documents.cluster.items() if key in _GENERAL}


def _init(context: NodeContext) -> patches.Document:
    """Every node is reconfigured through kubeadm's init phases. One that joined keeps the registration of its join."""
    docs = context.documents
    return docs.init if context.is_first_master else docs.init | {"nodeRegistration": docs.join["nodeRegistration"]}


def has_serving_certificate(context: NodeContext) -> bool:
    """Whether Slipway issues it. A kubelet that asks for its own would keep serving that, and never load the next."""
    is_wanted = context.node.is_node and profiles.has_kubelet_certificates(context.settings)
    return is_wanted and not context.documents.kubelet.get("serverTLSBootstrap")


def _kubelet_patch(context: NodeContext) -> patches.Document:
    """What differs between nodes, and so must stay out of the cluster's stored configuration."""
    patch: patches.Document = {
        **patches.difference(context.shared_documents.kubelet, context.documents.kubelet),
        "resolvConf": system.resolver_file(context.settings, context.state),
        "failSwapOn": context.settings.swap == "disable",
        "cgroupDriver": context.host_runtime.get("cgroup_driver", "systemd"),
    }
    if has_serving_certificate(context):
        stem = f"{layout.KUBERNETES_DIR}/{layout.KUBELET_SERVING}"
        own_files = {"tlsCertFile": f"{stem}.crt", "tlsPrivateKeyFile": f"{stem}.key"}
        patch |= own_files if "tlsCertFile" not in context.documents.kubelet else {}
    if not context.node.master:
        # kubeadm would derive this from _NO_CERTIFICATES.
        own = context.documents.kubelet.get("authentication", {}).get("x509", {})
        x509 = {"clientCAFile": f"{layout.PKI_DIR}/ca.crt", **own}
        patch["authentication"] = {**patch.get("authentication", {}), "x509": x509}
    return patch


def files(context: NodeContext) -> list[File]:
    docs = context.documents
    rest = docs.for_init()[1:] if context.node.master else (_general(context) | _NO_CERTIFICATES, docs.kubelet)
    common = [
        File(layout.KUBEADM_CONFIG, NOTICE + to_yaml(_init(context), *rest)),
        File(layout.KUBELET_PATCH, to_json(_kubelet_patch(context)), needs="kubelet"),
    ]
    if not context.node.master:
        return common
    version = context.cluster.artifacts.version
    return [
        *common,
        File(layout.SHARED_KUBEADM_CONFIG, NOTICE + to_yaml(_init(context), *context.shared_documents.for_init()[1:])),
        File(layout.DNS_PATCH, to_json({"spec": {"template": {"spec": _DNS_PLACEMENT}}})),
        *api_server.files(context.settings),
        *([SIGNER_PATCH] if layout.SIGNER in context.cluster.shared else []),
        *(
            File(path, text, needs=components.reader_of(path, docs.cluster))
            for path, text in context.settings.master_files.items()
        ),
        *pod_patches.files(context.pod_patches),
        *(trial.patch(pod, image.reference, version) for pod, image in context.trial_images.items()),
    ]


def inputs(context: NodeContext) -> dict[str, str]:
    docs = context.documents
    registration = {
        key: _init(context)["nodeRegistration"].get(key) for key in ("name", "criSocket", "kubeletExtraArgs")
    }
    static_pods = etcd_place.static_pods(context.settings) if context.node.master else ()
    sections = {pod: [components.SECTIONS[pod].partition(".")[0]] for pod in static_pods}
    if sections and "etcd" not in sections:
        sections[layout.API_SERVER].append("etcd")
    pods = {pod: fingerprint(_general(context), *map(docs.cluster.get, keys)) for pod, keys in sections.items()}
    return {**pods, "kubelet": fingerprint(_general(context), docs.kubelet, registration, _kubelet_patch(context))}


def api_server_restart(made_from: Mapping[str, str]) -> dict[str, str]:
    """The inputs of a restart of the API server, and of the two components that talk to no other.

    One that outlives it backs off for up to a minute and goes on with stale caches. The scheduler then sees no new
    pod, and the controller manager no heartbeat, so that it marks every node NotReady.
    """
    return {pod: made_from.get(pod, "") for pod in (layout.API_SERVER, layout.CONTROLLER_MANAGER, layout.SCHEDULER)}


def recorded_inputs(context: NodeContext) -> dict[str, str]:
    return {name: component["inputs"] for name, component in context.state.components.items()}


def leaves(context: NodeContext) -> list[certificates.Leaf]:
    node = context.node
    version = context.cluster.artifacts.version
    of_kubelet = [certificates.kubelet_serving_leaf(node.name, node.ips)] if has_serving_certificate(context) else []
    if not node.master:
        return of_kubelet
    is_running = bool(context.state.record and context.state.record.fixed.get("version") == str(version))
    own = certificates.leaves(
        context.documents.cluster, node.name, node.ip, context.settings, version, is_running=is_running
    )
    of_member = {leaf.name for leaf in etcd_service.leaves(context)} if node.has_member else set()
    own = context.with_source_addresses(own)
    return [leaf for leaf in own if leaf.name not in of_member] + registry.leaves(context) + of_kubelet


def _stale_given_files(context: NodeContext) -> list[str]:
    """The files for someone else's etcd that this master lacks, or has in another form."""
    given = etcd_place.given_files(context.settings) if context.node.master else {}
    stale = []
    for name in (name for name in given if name.endswith(".crt")):
        held = context.state.credentials.get(name[:-4], {})
        key = f"{name[:-4]}.key"
        is_same = x509.load_certificates(held.get("certificate", "")) == x509.load_certificates(given[name])
        if not is_same or (key in given and not held["has_key"]):
            stale += [key, name] if key in given else [name]
    return stale


def _stale_shared_files(context: NodeContext) -> list[str]:
    if not context.node.master:
        return [layout.CA] if context.has_former_ca else []
    names = etcd_members.shared_files(
        etcd_place.kind(context.settings), encrypted=api_server.encrypts(context.settings)
    )
    names += [name for name in layout.ROTATION_FILES if name in context.cluster.shared]
    # Between the masters of a live cluster, a difference is refused.
    wanted = context.cluster.shared if context.cluster.is_restored or context.has_former_ca else {}
    return [
        name
        for name in names
        if name not in context.state.authorities or wanted.get(name) not in (None, context.state.authorities[name])
    ]


def spare_rotation_files(context: NodeContext) -> list[str]:
    return [
        f"{layout.KUBERNETES_DIR}/{name}"
        for name in layout.ROTATION_FILES
        if context.cluster.shared and name in context.state.authorities and name not in context.cluster.shared
    ]


def work(context: NodeContext, now: datetime, *, restart: Collection[str], api_is_down: bool) -> Work:
    """`restart` has components that start anew whatever their state."""
    state = context.state
    wanted = files(context)
    stale_files = changes.stale(wanted, state)
    # While the endpoint changes, the API server takes new names in turns of their own, with no restart.
    own = [
        leaf
        for leaf in leaves(context)
        if not (context.cluster.left_endpoints and leaf.name == certificates.API_SERVING)
    ]
    due = context.due(own, now)
    given = _stale_given_files(context)
    lacking = _stale_shared_files(context)
    optional = [
        path for path in state.owned if pod_patches.target_of(path) or path in (*api_server.PATHS, layout.SIGNER_PATCH)
    ]
    if not has_serving_certificate(context):
        optional += [
            path for path in state.owned if path.startswith(f"{layout.KUBERNETES_DIR}/{layout.KUBELET_SERVING}.")
        ]
    obsolete = sorted(set(optional) - {file.path for file in wanted}) + spare_rotation_files(context)
    touched = {*(file.needs for file in stale_files), *(leaf.to_restart(why) for leaf, why in due.items()), *restart}
    identity = state.credentials.get("kubelet.conf")
    why = certificates.kubelet_reason(identity, now, api_is_down=api_is_down) if state.joined else ""
    why = "the cluster has another CA" if context.has_former_ca and state.joined else why
    why = f"it must name {context.endpoint}" if context.changes_endpoint else why
    touched |= {"kubelet"} if why or software.must_be_taken_over(context) else set()
    touched |= {layout.API_SERVER} if given else set()
    # With fewer members the restart would take the API away, so it waits for one that is due anyway.
    keeps_quorum = len(context.cluster.etcd.addresses) >= 3
    touched |= {"etcd"} if state.could_found_etcd and keeps_quorum else set()
    touched |= set(map(pod_patches.target_of, obsolete))

    def must_start(name: str, digest: str) -> bool:
        seen = state.components.get(name)
        return not (state.joined and seen) or name in touched or seen["inputs"] != digest or bool(seen["edits"])

    made_from = inputs(context)
    if context.node.master and must_start(layout.API_SERVER, made_from[layout.API_SERVER]):
        touched |= set(api_server_restart(made_from))
    starting = {name: digest for name, digest in made_from.items() if must_start(name, digest)}
    unit_files = software.files_to_take_over(context) if "kubelet" in starting else []
    return Work(stale_files + unit_files, lacking + given, due, starting, obsolete, why)


def renewal(context: NodeContext) -> Work:
    """New certificates, and a restart from the configuration that the host has. Other changes wait for `site`."""
    is_current = not changes.stale(files(context), context.state)
    recorded = recorded_inputs(context)
    made_from = {name: recorded.get(name, digest if is_current else "") for name, digest in inputs(context).items()}
    why = "it is renewed now"
    due = {leaf: why for leaf in leaves(context) if not leaf.unit}
    return Work(software.files_to_take_over(context), [], due, made_from, [], why)


def has_expired(context: NodeContext, now: datetime) -> bool:
    ends = (certificates.expiry(context.state.credentials.get(leaf.name)) for leaf in leaves(context))
    return context.node.master and any(end <= now for end in filter(None, ends))


def differences(context: NodeContext, to_do: Work) -> list[Change]:
    folder = layout.KUBERNETES_DIR
    state = context.state
    planned = [
        *changes.writes(to_do.files, state),
        *(Change("remove", path) for path in to_do.obsolete),
        *(Change("write", f"{folder}/{name}") for name in to_do.authority_files),
        *(
            Change("write", f"{folder}/{name}", reason=why if state.joined else "")
            for leaf, why in to_do.leaves.items()
            for name in leaf.files
        ),
    ]
    if to_do.kubelet:
        planned.append(Change("write", layout.KUBELET_IDENTITY, reason=to_do.kubelet))
    for name in to_do.inputs:
        edits = state.components[name]["edits"] if name in state.components else {}
        for path in layout.generated_files(name):
            before, after = edits.get(path, (None, None))
            planned.append(
                Change("write", path, before or "", after, "it was edited") if after else Change("write", path)
            )
        planned.append(Change("restart" if state.joined else "start", name))
    return planned + [Change("restart", unit) for unit in to_do.units]
