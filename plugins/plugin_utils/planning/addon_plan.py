"""Which add-ons are removed or pruned, and what speaks against them. `cluster_wide` tells which are applied."""

import ipaddress
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.operations import addons as lifecycle
from ...module_utils.shared.state import HostState, LiveCluster
from ..artifacts.catalog import Artifacts
from ..base.changes import Change
from ..base.problems import Finding, some, warning
from ..formats import addons
from ..model import cidrs, inventory, kubespray
from ..model.observed import Observed
from ..model.scope import Scope
from ..node.context import NodeContext
from ..settings import addon_entries


def with_defaults_settled(
    spec: inventory.Spec, artifacts: Artifacts | None, states: Mapping[str, HostState]
) -> tuple[inventory.Spec, Artifacts | None]:
    """An adopted cluster may run kubespray's own copies, and one of the first release must restart nothing."""
    settings = spec.common
    ignores_switches = settings.profile == "none" or any(state.adopted for state in states.values())
    if ignores_switches:
        spec = replace(spec, findings=tuple(each for each in spec.findings if each.setting != kubespray.SWITCHES))
    if artifacts and spec.switched_on and ignores_switches:
        names = [addon.name for addon in spec.switched_on]
        text = (
            f"kubespray's variables turn on {some(names)} only in a cluster that this release built. List that in"
            " slipway_addons."
        )
        artifacts = replace(artifacts, addons=tuple(part for part in artifacts.addons if part.built_in not in names))
        spec = replace(spec, switched_on=()).with_findings([warning(None, text)])
    if settings.kubelet_serving_certs is None and not settings.kubelet_config.get("serverTLSBootstrap"):
        path = f"{layout.KUBERNETES_DIR}/{layout.KUBELET_SERVING}.crt"
        records = (state.record for state in states.values() if state.record and path in state.owned)
        has_them = any(record.fixed.get("profile") != "cis" for record in records)
        if has_them or (artifacts and artifacts.has_built_in("metrics-server")):
            spec = spec.with_settings(kubelet_serving_certs=True)
    return spec, artifacts


def is_confirmed(leader: NodeContext) -> bool:
    """Only for `site`: another playbook's confirmation is for that playbook's own work."""
    return Scope.TRANSITIONS in leader.cluster.scope and leader.settings.confirm == leader.settings.cluster_name


def of_kept(part: str, paths: Sequence[str], cluster_name: str) -> str:
    return (
        f"{some(map(lifecycle.label, paths))} left the add-on {part.removeprefix(addons.PREFIX)}, and may hold data. To"
        f" delete that, run site.yml with -e slipway_confirm={cluster_name}. To keep it, list it in an add-on."
    )


def differences(
    leader: NodeContext, live: LiveCluster | None, storing: Sequence[Change]
) -> tuple[list[Change], list[Finding]]:
    """Removals come first, since what replaces one may need its names."""
    if live is None:
        return list(storing), []
    wanted = {part.name: part.inputs for part in leader.cluster.artifacts.addons}
    wanted.setdefault(addons.RUNTIME_CLASSES, lifecycle.ABSENT)
    removing = []
    pruning = []
    findings = []
    for name in filter(addons.is_addon, dict.fromkeys([*reversed(wanted), *live.stored])):
        leaving = live.addons[name]["leaving"] if name in live.addons else []
        staying = live.addons[name]["guarded"] if leaving and not is_confirmed(leader) else []
        if name not in live.stored or any(change.subject == name for change in storing):
            continue
        if wanted.get(name) == lifecycle.ABSENT != live.stored[name]:
            removing.append(Change("remove", name))
        elif set(leaving) - set(staying):
            pruning.append(Change("prune", name))
        elif leaving:
            findings.append(warning(None, of_kept(name, leaving, leader.settings.cluster_name)))
        if name not in wanted and live.stored[name] != lifecycle.ABSENT:
            own = name.removeprefix(addons.PREFIX)
            text = (
                f"The add-on {own} is no longer listed, and is left as it is. To remove it, list"
                f" {{name: {own}, state: absent}}."
            )
            findings.append(warning(None, text))
    return [*removing, *storing, *pruning], findings


def check(observed: Observed, artifacts: Artifacts, scope: Scope) -> Iterable[Finding]:
    live = observed.live
    spec = observed.spec
    for part in artifacts.addons if live else ():
        held = live.addons[part.name]["release"] if live and part.name in live.addons else ""
        is_there = live and lifecycle.ABSENT not in (live.stored.get(part.name, lifecycle.ABSENT), part.inputs)
        if is_there and held != part.release:
            was = f"a chart in {held}" if held else "a manifest"
            name = part.name.removeprefix(addons.PREFIX)
            text = f"The add-on {name} is {was}, which cannot change in place. Run once with `state: absent` for it."
            yield Finding(None, text)
    entries = (addon for addon in (*spec.switched_on, *spec.common.addons) if artifacts.has_built_in(addon.name))
    for entry in (entry for addon in entries for entry in addon.options.get("addresses") or ()):
        first, last = addon_entries.address_range(entry)
        for text, owner in _taken_addresses(observed, scope).items():
            ip = ipaddress.ip_address(text)
            if ip.version == first.version and first <= ip <= last:
                rest = f"{first + (ip == first)}-{last - (ip == last)}"
                way_out = f"Write {rest}." if ip in (first, last) and first != last else "Take free ones."
                yield Finding(None, f"MetalLB's addresses {entry} hold {ip}, which is {owner}. {way_out}")


def _taken_addresses(observed: Observed, scope: Scope) -> dict[str, str]:
    taken = {ip: f"{host}'s" for host, node in observed.nodes.items() for ip in node.ips}
    segments = {cidrs.segment(state, ip) for host, state in observed.states.items() for ip in observed.nodes[host].ips}
    # They spoil one Service at most, so only `site` waits for that.
    segments = segments if Scope.TRANSITIONS in scope else set()
    for segment in (each for each in segments if each.version == 4 and each.num_addresses > 2):
        taken[str(segment.network_address)] = f"the network address of {segment}"
        taken[str(segment.broadcast_address)] = f"the broadcast address of {segment}"
    floating = observed.spec.common.floating_address
    return taken | ({floating: "the API's"} if floating else {})
