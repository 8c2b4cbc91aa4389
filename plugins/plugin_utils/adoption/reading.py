"""Reading a running cluster's settings from what its hosts and its API have shown."""

import json
from dataclasses import dataclass

from ...module_utils.shared.version import Version
from ..base.problems import Finding, Invalid, some
from ..model import identity, inventory
from ..planning.plan import Inputs
from . import cluster as whole_cluster
from . import control_plane, derived, nodes, obstacles, settings_file
from .found import Found


@dataclass(frozen=True)
class Reading:
    """The cluster as it was found, and the spec that keeps it so."""

    cluster: whole_cluster.FoundCluster
    spec: inventory.Spec
    text: str
    notes: list[Finding]
    adopting: list[str]


def read(inputs: Inputs) -> tuple[Reading | None, list[Finding]]:
    spec = inputs.spec
    surveyed = {host: Found(host, inputs.states[host], survey) for host, survey in inputs.surveys.items()}
    hosts = {host: found for host, found in surveyed.items() if found.state.traces}
    try:
        if findings := list(obstacles.of_inventory(spec, hosts, surveyed)):
            return None, findings
        masters = [hosts[host] for host in spec.roster.masters if host in hosts and hosts[host].is_master]
        cluster = whole_cluster.FoundCluster(hosts, masters, spec.roster.etcd)
        if findings := list(obstacles.of_cluster(cluster, spec)):
            return None, findings
        return _derive(cluster, spec), []
    except (Invalid, LookupError, TypeError, AttributeError) as error:
        cause = f"{type(error).__name__}: {error}"
        return None, [Finding(None, f"A manifest or a configuration is not laid out as kubeadm writes it ({cause}).")]


def _derive(cluster: whole_cluster.FoundCluster, spec: inventory.Spec) -> Reading:
    settings = derived.Derived()
    found_nodes = [found for found in cluster.hosts.values() if found.name]
    adopting = [
        found.host for found in (*found_nodes, *cluster.members) if not (found.state.record or found.state.member)
    ]
    # Once a master has been restarted, the inventory tells the settings better than its manifests do.
    is_as_found = not any(
        "SLIPWAY_REVISION" in text for master in cluster.masters for text in master.survey["manifests"].values()
    )
    is_whole = is_as_found and (not adopting or any(master.host in adopting for master in cluster.masters))
    found_nodes = [found for found in found_nodes if is_whole or found.host in adopting]
    ips = {found.host: cluster.ips(found) for found in found_nodes}
    if is_whole:
        whole_cluster.derive(settings, cluster, spec.common)
        control_plane.derive(settings, cluster.masters, ips)
        control_plane.derive_service(settings, cluster.members)
    nodes.derive(settings, found_nodes, ips, str(cluster.service_cidrs[0][10]), None if is_whole else spec.common)
    listed = identity.identify(spec, {})[0]
    for found in found_nodes:
        automatic = cluster.first.answers["automatic_labels"][found.name]
        nodes.derive_marks(
            settings, listed[found.host], cluster.live.nodes[found.name], automatic, spec.settings[found.host]
        )
        if (version := Version.of(found.survey["programs"]["kubelet"]["version"])) != cluster.first.version:
            settings.note(found.host, f"its kubelet is {version}, and stays so until you run upgrade.yml.")
    for member in (member for member in cluster.members if is_whole and not member.name):
        settings.set(member.host, "node_ip", member.member_ip)
        settings.set(member.host, "runtime", next(iter(member.state.runtimes), None))
    common, own = settings_file.variables(settings, spec, list(settings.own))
    text, secrets = settings_file.text(common, own)
    if secrets:
        settings.note(
            None, f"Secrets are left out. Give {', '.join(secrets)} their values from the manifests, in a vault."
        )
    after = settings_file.in_force(spec, common, own)
    if differing := settings_file.contradicted(spec, after):
        settings.note(
            None,
            f"The inventory has other values for {', '.join(differing)}. Remove those, or they may win over the file.",
        )
    if own and not is_whole:
        settings.note(
            None,
            f"Add this to the inventory's slipway_host_settings: {json.dumps(own)}"
            if not secrets
            else f"Give {some(own)} their settings in slipway_host_settings.",
        )
    return Reading(cluster, after, text if is_whole else "", settings.notes, list(dict.fromkeys(adopting)))
