"""The cluster's whole definition as files, from the inventory alone."""

import posixpath
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...module_utils.shared import k8s, layout, networks
from ..addons import cloud
from ..artifacts.catalog import Artifacts
from ..base.files import File
from ..base.problems import Finding, Invalid, warning
from ..base.yaml_text import to_yaml
from ..formats import addons, kinds, sources
from ..model import etcd_group, identity
from ..model.inventory import Spec
from ..model.scope import Scope
from ..node import etcd_service, node_config, software, system
from ..node.balancers import load_balancers
from ..node.context import Cluster, NodeContext
from ..settings import etcd_place
from ..settings.table import Settings
from . import addon_plan, assumed_hosts, fixed_settings
from .assumed_hosts import UNKNOWN_IPS
from .checks import host_checks

HIDDEN = "(secret)"
_UNKNOWN_NAME = "hostname-of-this-host"


def _without_secrets(settings: Settings) -> Settings:
    registries = {name: replace(reg, password=reg.password and HIDDEN) for name, reg in settings.registries.items()}
    return replace(
        settings,
        registries=registries,
        backup_command=(HIDDEN,) if settings.backup_command else (),
        http_proxy=settings.http_proxy and sources.public(settings.http_proxy),
        https_proxy=settings.https_proxy and sources.public(settings.https_proxy),
    )


def _hidden(item: k8s.Object) -> k8s.Object:
    keys = [key for key in ("data", "stringData") if item["kind"] == "Secret" and item.get(key)]
    if keys and item["metadata"].get("annotations"):
        # kubectl keeps a copy of the whole object in one.
        masked = dict.fromkeys(item["metadata"]["annotations"], HIDDEN)
        item = item | {"metadata": item["metadata"] | {"annotations": masked}}
    return item | {key: dict.fromkeys(item[key], HIDDEN) for key in keys}


def _completed(node: identity.Node, spec: Spec) -> tuple[identity.Node, list[Finding]]:
    findings = []
    ips = assumed_hosts.addresses(spec, node.host)
    for family in (family for family, ip in UNKNOWN_IPS.items() if ip in ips):
        text = (
            f"the inventory gives no IPv{family} address, so {UNKNOWN_IPS[family]} stands for that of its default"
            " route. To see the real one, set slipway_node_ip."
        )
        findings.append(warning(node.host, text))
    return replace(node, name=node.name or _UNKNOWN_NAME, ips=tuple(ips)), findings


def _as_reviewed(context: NodeContext) -> str:
    """Where the hostname names the node, so it does for kubeadm."""
    if context.node.name == _UNKNOWN_NAME:
        for document in (context.documents.init, context.documents.join):
            document["nodeRegistration"].pop("name", None)
    return to_yaml(*context.documents.every())


def _below(host: str, files: Iterable[File]) -> dict[str, str]:
    # The scripts that Slipway installs as text are no part of the definition.
    return {f"hosts/{host}{file.path}": file.content for file in files if not file.path.endswith((".py", ".pyz"))}


def _of_node(context: NodeContext) -> dict[str, str]:
    services = [
        *software.services(context).values(),
        *([etcd_service.service(context)] if context.node.has_member else []),
    ]
    if not context.node.is_node:
        return _below(context.node.host, (file for service in services for file in service.files))
    own = [file for file in node_config.files(context) if posixpath.dirname(file.path) != layout.CONFIG_DIR]
    files = [*system.wanted(context).files, *(file for service in services for file in service.files), *own]
    return {f"hosts/{context.node.host}/kubeadm.yaml": _as_reviewed(context), **_below(context.node.host, files)}


def _check(spec: Spec) -> Iterable[Finding]:
    yield from (warning(None, text) for text, _ in spec.ignored)
    for host in (host for host in spec.roster.all_hosts if "/" in host or host in (".", "..")):
        yield Finding(host, "its inventory name cannot name a directory. Rename it, and keep the old in ansible_host.")


def render(
    spec: Spec, artifacts: Artifacts | None, parts: Mapping[str, list[k8s.Object]], refusals: Iterable[Finding]
) -> tuple[dict[str, str], list[Finding]]:
    """The text of each file, by its path in the folder. `parts` are the cloud's and the add-ons' objects.

    `refusals` are those of `site`.
    """
    spec = fixed_settings.with_defaults_settled(etcd_group.settled(spec, ()), (), is_foreign=False)
    spec, artifacts = addon_plan.with_defaults_settled(spec, artifacts, {})
    named, _ = identity.identify(spec, {})
    findings = [*spec.findings, *refusals, *_check(spec)]
    nodes = {}
    for host, node in named.items():
        nodes[host], more = _completed(node, spec)
        findings += more
    if sized := [host for host in nodes if spec.settings[host].reserved == "auto"]:
        findings += (
            warning(host, "slipway_reserved is shown for 2 CPUs and 2 GiB, not for its size.") for host in sized
        )
    if artifacts is None or any(finding.fatal for finding in findings):
        return {}, findings
    first = spec.roster.masters[0]
    backends = tuple(sorted({nodes[host].ip for host in spec.roster.masters}))
    cluster = Cluster(
        artifacts, backends, first, first, is_new_cluster=True, registry_password=HIDDEN, scope=Scope.SETTINGS
    )
    if not etcd_place.is_stacked(spec.common):
        cluster = replace(cluster, etcd_hosts=tuple(sorted({nodes[host].ip for host in spec.roster.etcd})))
    cluster = replace(cluster, peers={nodes[host].ip: sorted(nodes[host].ips) for host in spec.roster.control_plane})
    files = {}
    for host in (host for host in nodes if host in spec.in_play):
        # The size of its network is not known.
        state = assumed_hosts.plain(list(nodes[host].ips), prefix=0 if spec.common.floating_address else None)
        context = NodeContext(_without_secrets(spec.settings[host]), nodes[host], state, cluster)
        problems = list(host_checks.check_documents(context, spec.safeguards.get(host, {})))
        findings += problems
        files.update({} if any(finding.fatal for finding in problems) else _of_node(context))
    for host in (host for host in spec.roster.load_balancers if host in spec.in_play):
        try:
            files.update(_of_load_balancer(spec, host, backends))
        except Invalid as error:
            findings.append(Finding(host, str(error)))
    if networks.NETWORKS[artifacts.cni].manifest_url:
        files["cni.yaml"] = to_yaml(*map(_hidden, artifacts.network))
    for index, (part, objects) in enumerate(parts.items(), 1):
        name = "cloud" if part == cloud.PART else f"addons/{index:02}-{part.removeprefix(addons.PREFIX)}"
        files[f"{name}.yaml"] = to_yaml(*map(_hidden, objects))
    return files, findings


def _of_load_balancer(spec: Spec, host: str, backends: tuple[str, ...]) -> dict[str, str]:
    ips = [*(spec.settings[host].node_ip or ()), *spec.addresses_of(host)]
    floating = load_balancers.address_to_float(spec.common)
    floats = len(spec.roster.load_balancers) > 1 or spec.common.floating_address
    # The size of its network is not known.
    state = assumed_hosts.plain(ips or [UNKNOWN_IPS[kinds.family(floating)]], prefix=0 if floats else None)
    services = load_balancers.load_balancer(spec, host, state, backends).services.values()
    return _below(host, (file for service in services for file in service.files))
