"""While an upgrade pauses, hosts run another Kubernetes than the settings give. Each is planned at its own."""

from dataclasses import replace

from ...module_utils.shared.state import HostState
from ...module_utils.shared.version import Version
from ..artifacts.catalog import KUBERNETES_BINARIES, Artifacts
from ..kubeadm import trial
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import Cluster
from . import fixed_settings, plan


def recorded(state: HostState) -> Version | None:
    """The release of a node's kubelet, and of all else once no upgrade is under way on it."""
    return Version.find(fixed_settings.held_by(state).get("version", "")) if state.joined else None


def of_masters(observed: Observed) -> Version | None:
    """None while they differ."""
    versions = {recorded(observed.states[host]) for host in observed.joined_masters}
    return versions.pop() if len(versions) == 1 else None


def on_trial(observed: Observed) -> list[Version]:
    """The release that each master has on trial, if any."""
    held = (trial.held_by(observed.states[host]) for host in observed.joined_masters)
    return list(filter(None, held))


def behind(observed: Observed) -> dict[str, Version]:
    """The workers that an upgrade has left out, or that have gone back."""
    newest = of_masters(observed)
    versions = {host: recorded(state) for host, state in observed.states.items()}
    return {host: version for host, version in versions.items() if version and newest and version < newest}


def artifacts_at(version: Version, artifacts: Artifacts, observed: Observed) -> Artifacts:
    """The artifacts for hosts that have this release already. It has no binaries of Kubernetes to offer."""
    if version == artifacts.version:
        return plan.with_kubeadm_images(artifacts, observed.states)
    files = tuple(file for file in artifacts.files if file.name not in KUBERNETES_BINARIES)
    other = replace(artifacts, version=version, files=files, kubeadm_images=(), is_of_hosts=True)
    return plan.with_kubeadm_images(other, observed.states)


def at_version_of_masters(inputs: plan.Inputs) -> plan.Inputs:
    """The inputs for a run that leaves the masters at their release, with its etcd."""
    observed = inputs.observed
    version = of_masters(observed)
    if not (version and inputs.artifacts):
        return inputs
    held = fixed_settings.held_by(observed.states[observed.joined_masters[0]])["etcd_version"]
    spec = inputs.spec.with_settings(etcd_version=held if Version.find(held) else None)
    return replace(inputs, spec=spec, artifacts=artifacts_at(version, inputs.artifacts, observed))


def _keeps_versions(scope: Scope) -> bool:
    return Scope.SETTINGS in scope and Scope.KUBERNETES_VERSION not in scope


def settled(inputs: plan.Inputs) -> plan.Inputs:
    """In a pause the settings may give either release. One that no host runs is left for the checks to refuse."""
    observed = inputs.observed
    if not (inputs.artifacts and _keeps_versions(inputs.scope)):
        return inputs
    is_paused_at = inputs.artifacts.version in {*on_trial(observed), *behind(observed).values()}
    return at_version_of_masters(inputs) if is_paused_at else inputs


def kept(observed: Observed, artifacts: Artifacts | None, scope: Scope) -> dict[str, Version]:
    """The workers that this run plans at another release than the cluster's."""
    is_at_masters = artifacts and artifacts.version == of_masters(observed)
    return behind(observed) if is_at_masters and _keeps_versions(scope) else {}


def cluster_at(version: Version, cluster: Cluster, given: Artifacts, observed: Observed) -> Cluster:
    """`given` are the artifacts of the settings."""
    artifacts = artifacts_at(version, given, observed)
    return replace(cluster, artifacts=artifacts, images_of_cluster=cluster.artifacts.kubeadm_images)
