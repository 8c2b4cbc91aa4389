"""What speaks against etcd apart from the masters, be it Slipway's or someone else's."""

from collections.abc import Iterable

from ....module_utils.shared import etcd_members, layout
from ....module_utils.shared.version import Version
from ...artifacts import etcd_releases, host_tools
from ...base.problems import Finding, Invalid, some, warning
from ...kubeadm import components, flags
from ...model import inventory
from ...model.observed import Observed
from ...model.scope import Scope
from ...node import etcd_service, node_binaries, system
from ...node.context import NodeContext
from ...node.runtimes import runtime
from . import host_checks


def check(observed: Observed) -> Iterable[Finding]:
    settings = observed.spec.common
    for host in observed.in_play if settings.etcd_endpoints and not settings.etcd_cert else ():
        client = observed.states[host].credentials.get(layout.ETCD_CLIENT, {})
        if observed.nodes[host].master and not client.get("has_key"):
            yield Finding(host, "it has no client certificate for etcd. Set slipway_etcd_cert and slipway_etcd_key.")
    for host, state in observed.states.items():
        yield from (warning(host, f"etcd is unhealthy: {why}") for why in state.etcd.get("endpoints", {}).values())
    if observed.spec.roster.etcd:
        yield from check_hosts(observed)
        yield from _check_members(observed)


def check_hosts(observed: Observed) -> Iterable[Finding]:
    everyone = observed.everyone
    hosts = observed.spec.roster.etcd
    if len(hosts) % 2 == 0:
        yield inventory.of_even_number(len(hosts), "dedicated etcd hosts")
    for host in (host for host in hosts if host in everyone.states and not everyone.states[host].member):
        state = everyone.states[host]
        signs = [f"{layout.ETCD_DIR} has data"] if layout.ETCD_DIR in state.traces else []
        signs += [f"port {port} is in use" for port in layout.ETCD_LISTENS if str(port) in state.listeners]
        signs += [f"{layout.ETCD_UNIT} exists"] if state.unit(layout.ETCD_UNIT).exists else []
        if signs:
            yield Finding(
                host,
                f"it has an etcd that Slipway did not install ({signs[0]}). Take its cluster over with the playbook"
                " adopt; or, if the group is not this cluster's, set slipway_etcd_group to none.",
            )


def _check_members(observed: Observed) -> Iterable[Finding]:
    everyone = observed.everyone
    spec = observed.spec
    joined = observed.member_hosts
    members = observed.members
    listed = set(map(etcd_members.address, members))
    for host in (host for host in spec.roster.etcd if host in everyone.unreachable):
        reason = everyone.unreachable[host]
        if not joined:
            text = (
                f"this dedicated etcd host is unreachable ({reason}), and may hold the cluster's data. Bring it back."
            )
            yield Finding(host, text)
        elif host not in observed.nodes:
            yield warning(host, f"it is unreachable, and is left as it is ({reason})")
    holders = [
        everyone.states[host] for host in (*joined, *observed.joined_masters, *filter(None, [observed.first_master]))
    ]
    if len({state.authorities[layout.ETCD_CA] for state in holders if layout.ETCD_CA in state.authorities}) > 1:
        yield Finding(None, f"The masters and {some(joined)} have different CAs of etcd. List one cluster's hosts.")
    begun = [host for host in spec.roster.etcd if host in everyone.states and everyone.states[host].member]
    first = observed.first_master
    if begun and first and layout.ETCD_CA_KEY not in observed.states[first].authorities:
        text = (
            f"{some(begun)} hold an etcd whose CA no master has. Restore a backup. Reset these hosts only if its"
            " data is no longer needed."
        )
        yield Finding(None, text)
    if not joined and observed.joined_masters and not everyone.unreachable.keys() & set(spec.roster.etcd):
        text = "No host of slipway_etcd_group has a member of this cluster's etcd. List them, or restore a backup."
        yield Finding(None, text)
    elif not joined and not spec.in_play & set(spec.roster.etcd):
        yield Finding(None, f"There is no etcd yet, and --limit leaves out {some(spec.roster.etcd)}. Include them.")
    for host in (host for host in joined if members and not everyone.states[host].needs_member):
        if everyone.nodes[host].ips and everyone.nodes[host].ip not in listed:
            text = "it is no longer a member of etcd. If it was removed, take it out of the inventory, or reset it."
            yield Finding(host, text)
    for host, state in everyone.states.items():
        if state.member and host not in spec.roster.etcd:
            yield Finding(host, "it has a member of etcd, and is not in that group. Put it back, or remove the host.")


def check_member(context: NodeContext) -> Iterable[Finding]:
    host = context.node.host
    state = context.state
    artifacts = context.cluster.artifacts
    try:
        given = etcd_service.given_flags(context)
    except Invalid as error:
        yield Finding(host, str(error))
        return
    if Scope.SETTINGS not in context.cluster.scope:
        return
    facts = flags.Facts(context.node, context.settings, artifacts.cni, context.cri_socket, context.cluster.backends)
    yield from flags.check(components.Component("etcd", given), facts)
    running = Version.find(state.etcd.get("version", ""))
    wanted = etcd_releases.version_of(context.image("etcd"))
    if (
        running
        and wanted
        and running.minor != wanted.minor
        and context.runs_own_member
        and not context.cluster.new_version
    ):
        text = f"it runs etcd {running}, and these settings give {wanted}. Run upgrade.yml with the newer."
        yield Finding(host, text)
    if context.node.is_node:
        return
    if not state.has_systemd or state.arch not in artifacts.architectures:
        yield Finding(host, f"etcd needs systemd, and {' or '.join(artifacts.architectures)}, and this host lacks one.")
        return
    yield from (Finding(host, text) for text in system.complaints(context))
    yield from host_tools.check(host, context.settings, state, artifacts, is_node=False)
    if f"{layout.UNIT_DIR}/{context.runtime.unit}" not in state.owned:
        yield from (Finding(host, text) for text in host_checks.runtime_conflicts(False, context.settings, state))
    if context.runtime.is_hosts_own and "socket" not in context.host_runtime:
        yield from (Finding(host, text) for text in runtime.complaints(context))
    if absent := artifacts.lacks(node_binaries.names(context), context.images, state.arch):
        yield Finding(host, f"slipway_bundle lacks {', '.join(absent)}. Build it again with this inventory's settings.")
