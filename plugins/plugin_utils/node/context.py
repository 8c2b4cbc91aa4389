"""One host in its cluster: the input from which all of that host's files are made."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from ...module_utils.shared import etcd_members, k8s, layout, runtimes
from ...module_utils.shared.etcd_members import EtcdTopology
from ...module_utils.shared.state import HostRuntime, HostState
from ...module_utils.shared.version import Version
from ..artifacts import catalog
from ..base.files import fingerprint
from ..formats import kinds
from ..formats.pod_patches import PodPatch
from ..kubeadm import configuration, reservation, trial
from ..model.identity import Node
from ..model.scope import Scope
from ..model.upgrade_aim import UpgradeAim
from ..pki import authorities, certificates
from ..settings import endpoint, etcd_place
from ..settings.table import TABLE, Settings


@dataclass(frozen=True)
class _Basics:
    """What every plan knows of its cluster."""

    artifacts: catalog.Artifacts
    # The addresses of the API servers, present and joining.
    backends: tuple[str, ...]
    # The master that acts for the cluster in this run, and one that has all CA keys.
    leader: str
    ca_holder: str
    is_new_cluster: bool
    scope: Scope = Scope.NOTHING
    # Settings whose default follows from the inventory or the live cluster.
    completed: Mapping[str, Any] = field(default_factory=dict)
    is_restored: bool = False
    registry_password: str = field(default="", repr=False)
    # The user's own pod network makes nodes Ready.
    has_own_network: bool = False


@dataclass(frozen=True)
class _Reach:
    """Where the control plane's parts reach each other."""

    # Where etcd is apart: its members that Slipway keeps, present and joining, and the masters that are there already.
    etcd_hosts: tuple[str, ...] | None = None
    present_masters: tuple[str, ...] = ()
    # Each master's address, by its node's name.
    masters: Mapping[str, str] = field(default_factory=dict)
    # Where an adopted cluster's clients still reach the API. Empty once they move to the settings' endpoint.
    former_endpoint: str = ""
    # The endpoints that the masters leave.
    left_endpoints: tuple[str, ...] = ()
    # For the firewall: by the address of each master and host of etcd, all that its packets may come from.
    peers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Some host has Slipway's firewall.
    has_firewall: bool = False
    # kube-vip holds the floating address, and this run cannot take that over.
    keeps_kube_vip: bool = False
    # By each address that a master or a host of etcd leaves, its new one.
    moves: Mapping[str, str] = field(default_factory=dict)
    moves_together: bool = False


@dataclass(frozen=True)
class _Keys:
    """The cluster's keys, without anything secret."""

    # What the holder of the keys has, or the backup: each shared file's digest, and each CA's certificates.
    shared: Mapping[str, str] = field(default_factory=dict)
    issuers: Mapping[str, str] = field(default_factory=dict)
    known_cas: tuple[str, ...] = ()
    # The names of the nodes that get the cluster's CA only in this run.
    late_nodes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Lagging:
    """What is behind the settings, and stays so for a part of this run."""

    # Whether kubeadm's stored configuration is behind the settings when masters, or workers, join.
    stale_for_masters: bool = False
    stale_for_workers: bool = False
    # Some nodes outside this run may lack the new images, so what runs on every node stays as it is.
    is_partial: bool = False
    upgrade: UpgradeAim = field(default_factory=UpgradeAim)
    # For a worker that keeps an earlier release: kubeadm's images of the cluster's own, which its pods may run.
    images_of_cluster: tuple[str, ...] = ()


@dataclass(frozen=True)
class Cluster(_Lagging, _Keys, _Reach, _Basics):
    """What all hosts share. It does not grow with the number of workers."""

    @property
    def etcd(self) -> EtcdTopology:
        return EtcdTopology(self.backends if self.etcd_hosts is None else self.present_masters, self.etcd_hosts)

    @property
    def new_version(self) -> str:
        """The version that nodes which have joined are brought to. Empty where they keep their binaries."""
        return str(self.artifacts.version) if Scope.KUBERNETES_VERSION in self.scope else ""


@dataclass(frozen=True)
class NodeContext:
    settings: Settings
    node: Node
    state: HostState
    cluster: Cluster

    @property
    def runtime(self) -> runtimes.Runtime:
        return runtimes.RUNTIMES[self.settings.runtime]

    @property
    def host_runtime(self) -> HostRuntime:
        """What is known of the runtime. Of one that Slipway installs, that is only the socket."""
        if self.runtime.is_hosts_own:
            return self.state.runtimes.get(self.settings.runtime, {})
        return {"socket": self.runtime.socket}

    @property
    def cri_socket(self) -> str:
        return f"unix://{self.host_runtime.get('socket', layout.CONTAINERD_SOCKET)}"

    @cached_property
    def _shared_if_stacked(self) -> configuration.Documents:
        environment = configuration.Environment(self.cluster.artifacts.version, self.endpoint, self.cri_socket)
        return configuration.documents(self.node, self.lasting_settings, environment)

    @cached_property
    def lasting_settings(self) -> Settings:
        """For the files that stay on a host. A time-out only steers one run, and would otherwise show as drift."""
        return replace(self.settings, timeout=TABLE["timeout"].default)

    @cached_property
    def _own_if_stacked(self) -> configuration.Documents:
        reserved = reservation.amounts(self.settings, self.state)
        return configuration.with_own_patches(self._shared_if_stacked, self.node, self.settings, reserved)

    def _with_etcd(self, stacked: configuration.Documents) -> configuration.Documents:
        if self.cluster.etcd_hosts is None:
            return stacked
        endpoints = self.settings.etcd_endpoints or [etcd_members.client_url(ip) for ip in self.cluster.etcd_hosts]
        return configuration.with_etcd_apart(stacked, endpoints)

    @cached_property
    def shared_documents(self) -> configuration.Documents:
        return self._with_etcd(self._shared_if_stacked)

    @cached_property
    def documents(self) -> configuration.Documents:
        return self._with_etcd(self._own_if_stacked)

    @property
    def local_etcd(self) -> k8s.Object:
        """kubeadm's `etcd.local` after all patches. It also configures a member that is a service."""
        section: k8s.Object = self._own_if_stacked.cluster["etcd"]["local"]
        return section

    @property
    def pod_patches(self) -> tuple[PodPatch, ...]:
        return (*self.settings.static_pod_patches, *self.settings.node_static_pod_patches)

    @property
    def has_etcd(self) -> bool:
        """Whether etcd runs here, as a service or as a static pod."""
        return self.node.has_member or (self.node.master and etcd_place.is_stacked(self.settings))

    @property
    def member_inputs(self) -> str:
        return fingerprint(
            self.local_etcd.get("imageTag"), self.local_etcd.get("extraArgs"), self.local_etcd.get("extraEnvs")
        )

    @property
    def runs_own_member(self) -> bool:
        """An adopted service stays as it is until there is a reason to restart it."""
        state = self.state
        is_kept = (
            state.adopted
            and state.keeps_unit(layout.ETCD_UNIT)
            and state.adopted["member_inputs"] == self.member_inputs
            and not (state.member_damage or state.replacing_member or state.moving or self.cluster.is_restored)
        )
        return self.node.has_member and not is_kept

    @property
    def changes_endpoint(self) -> bool:
        """Whether the kubelet is yet to move to the settings' endpoint."""
        server = self.state.credentials.get("kubelet.conf", {}).get("server")
        has_former = (self.has_adopted_endpoint and not self.cluster.former_endpoint) or self.left_endpoints
        # kubeadm may have pointed an adopted master's kubelet at that master's own address.
        return bool(has_former or self.state.moving) and server != f"https://{self.endpoint}"

    @property
    def leaves_adopted_endpoint(self) -> bool:
        return self.has_adopted_endpoint and self.changes_endpoint

    @property
    def has_adopted_endpoint(self) -> bool:
        return bool(self.state.adopted and self.state.adopted["endpoint"] and self.node.is_node)

    @cached_property
    def left_endpoints(self) -> list[str]:
        """The endpoints that Slipway once gave this node."""
        record = self.state.record
        if not (record and record.joined and record.fixed) or self.has_adopted_endpoint:
            return []
        return sorted({endpoint.of_record(record.fixed), *self.state.changing.get("endpoints", ())} - {self.endpoint})

    @property
    def has_former_ca(self) -> bool:
        """Whether the host has another CA: it missed a stage of a rotation, or the backup is from before one."""
        held = self.state.ca
        wanted = self.cluster.issuers.get("pki/ca", "")
        return bool(self.state.record and held and wanted) and held.split() != wanted.split()

    def with_source_addresses(self, leaves: Iterable[certificates.Leaf]) -> list[certificates.Leaf]:
        """etcd refuses a peer whose certificate lacks the address that its connection comes from."""
        sources = filter(None, map(kinds.as_ip, self.cluster.peers.get(self.node.ip, ())))
        names = [ip for ip in sources if kinds.family(ip) == kinds.family(self.node.ip)]
        return [leaf.with_names(names) if leaf.name == certificates.PEER else leaf for leaf in leaves]

    def due(self, leaves: Iterable[certificates.Leaf], now: datetime) -> dict[certificates.Leaf, str]:
        """The leaves to issue, each with the reason."""
        state = self.state
        given = self.cluster.issuers if self.cluster.is_restored or self.has_former_ca else {}
        own = {name: state.credentials.get(name, {}).get("certificate", "") for name in authorities.COMMON_NAMES}
        issuers = own | {name: text for name, text in given.items() if own[name]}
        as_found = state.adopted["certificates"] if state.adopted and not self.has_former_ca else None
        return certificates.due(leaves, state.credentials, issuers, self.settings, now, as_found)

    @property
    def upgrades_to(self) -> str:
        """A node that drops out of a restore to its own version is left to `site`, and is not upgrading."""
        record = self.state.record
        version = self.cluster.new_version
        return "" if self.cluster.is_restored and record and record.fixed["version"] == version else version

    @property
    def is_first_master(self) -> bool:
        record = self.state.record
        return record.founder if record else self.cluster.is_new_cluster and self.cluster.leader == self.node.host

    @property
    def endpoint(self) -> str:
        return self.cluster.former_endpoint or str(endpoint.of(self.settings))

    @property
    def kubeadm_images(self) -> Sequence[str]:
        artifacts = self.cluster.artifacts
        return artifacts.kubeadm_images or self.state.images_of_kubeadm(str(artifacts.version))

    @cached_property
    def all_images(self) -> list[catalog.Image]:
        return catalog.images(self.settings, self.cluster.artifacts, self.kubeadm_images, master=True)

    @cached_property
    def images(self) -> list[catalog.Image]:
        """The images that the node keeps. Where there is a registry, it pulls some only when a pod asks."""
        artifacts = self.cluster.artifacts
        on_demand = ("karmada", "addon")
        pulled = ("extra", *on_demand) if self.settings.embedded_registry else () if artifacts.offline else on_demand
        images = catalog.images(self.settings, artifacts, self.kubeadm_images, self.node.master)
        images = [image for image in images if image.name not in pulled]
        images += self.trial_images.values()
        images += self._images_of_cluster(images) if self.cluster.images_of_cluster else ()
        if self.cluster.etcd_hosts is not None:
            # Karmada's etcd may run on a master.
            needs_etcd = self.runs_own_member or (self.settings.karmada and self.node.master)
            images = [image for image in images if image.name != "etcd" and self.node.is_node]
            images += [image for image in self.all_images if image.name == "etcd" and needs_etcd]
        sandbox = self.host_runtime.get("sandbox_image")
        if sandbox and self.node.is_node and kinds.image(sandbox) != self.image("pause"):
            images.append(catalog.Image("sandbox", self.image("pause"), kinds.image(sandbox)))
        if self.cluster.upgrade.passing and self.node.is_node:
            return [image for image in images if image.name in self.cluster.upgrade.passing]
        return images

    def _images_of_cluster(self, own: Sequence[catalog.Image]) -> list[catalog.Image]:
        wanted = catalog.images(self.settings, self.cluster.artifacts, self.cluster.images_of_cluster, master=False)
        others = (image for image in wanted if image.name in ("kube-proxy", "coredns") and image not in own)
        return [replace(image, name="cluster") for image in others]

    @cached_property
    def release_on_trial(self) -> Version | None:
        """As it is once the run has ended."""
        upgrade = self.cluster.upgrade
        is_joined_master = self.node.master and self.state.joined
        if upgrade.ends_trial or self.cluster.is_restored or not is_joined_master:
            return None
        return upgrade.trial or trial.held_by(self.state)

    @cached_property
    def trial_images(self) -> dict[str, catalog.Image]:
        """By static pod, while the master has a release on trial."""
        version = self.release_on_trial
        return {
            image.name: catalog.Image(
                "trial", *(trial.with_tag(name, version) for name in (image.upstream, image.reference))
            )
            for image in self.all_images
            if version and image.name in trial.PODS
        }

    def image(self, name: str) -> str:
        return next(
            (image.reference for image in self.all_images if image.name == name), f"({name}, as kubeadm names it)"
        )

    def root_of(self, name: str) -> str:
        """Where an image that runs as a service is unpacked."""
        return f"{layout.ROOTS_DIR}/{name}-{fingerprint(self.image(name))}"

    @property
    def device(self) -> str:
        address = self.state.address(self.node.ip)
        return address.device if address else ""
