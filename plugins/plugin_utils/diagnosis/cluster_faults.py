"""The faults that etcd and the Kubernetes API show."""

from collections.abc import Iterable

from ...module_utils.shared import etcd_members, k8s, layout
from ...module_utils.shared.operations.examination import Extension
from ...module_utils.shared.state import LiveCluster
from ..base.problems import some
from ..model.observed import Observed
from ..node.balancers import api_address
from ..planning import kubelet_requests
from ..settings import endpoint
from .examined import Examined
from .faults import Fault, Kind

_NEARLY_FULL = 0.7
_OF_CONDITION = {
    "DiskPressure": "Free space on that node's disk. The kubelet evicts pods until there is enough.",
    "MemoryPressure": "Move pods away, or add memory. The kubelet evicts pods until there is enough.",
    "PIDPressure": "Find the pod that starts too many processes.",
    "NetworkUnavailable": "Read the log of the pod network's pod on that node.",
}


def _of_own_member(observed: Observed, host: str) -> Iterable[Fault]:
    state = observed.states[host]
    size = state.etcd.get("size", 0)
    quota = state.etcd.get("quota", 0)
    if state.needs_member:
        cause = state.member_damage or "an interrupted run began to replace it"
        fix = "site.yml replaces it while the others have quorum."
        yield Fault(Kind.ETCD, host, "its etcd member is damaged", fix, cause)
    for why in state.etcd.get("endpoints", {}).values():
        yield Fault(Kind.ETCD_HEALTH, host, "etcd is unhealthy", "Tell whoever runs that etcd.", why)
    if quota and size >= quota * _NEARLY_FULL and not state.etcd["alarms"]:
        cause = f"etcd has used {size / quota:.0%} of its quota of {quota >> 20} MiB, beyond which it takes no writes"
        fix = f"{state.etcd['size_in_use'] >> 20} MiB are in use, and defrag.yml frees the rest."
        yield Fault(Kind.ETCD_QUOTA, host, cause, fix, is_warning=True)


def listed_members(observed: Observed) -> list[etcd_members.Member]:
    """Without a leader, a member still knows who the others are."""
    views = (observed.states[host].etcd for host in observed.member_hosts)
    return observed.members or next((view["members"] for view in views if "members" in view), [])


def of_etcd(examined: Examined) -> Iterable[Fault]:
    observed = examined.observed
    for host in observed.states:
        yield from _of_own_member(observed, host)
    for member in listed_members(observed):
        host = examined.host_at.get(etcd_members.address(member), etcd_members.label(member))
        alarms = observed.states[host].etcd.get("alarms", []) if host in observed.states else []
        name = f"etcd member {member['name'] or etcd_members.address(member)}"
        if alarms:
            is_full = "NOSPACE" in alarms
            fix = "Delete objects that are no longer needed, and run defrag.yml." if is_full else "Run site.yml."
            yield Fault(Kind.ETCD_ALARM, host, f"{name} has the alarm {', '.join(alarms)}", fix)
        elif not member["healthy"]:
            fix = "Read its log, and check that it reaches the other members on port 2380."
            yield Fault(Kind.ETCD_HEALTH, host, f"{name} is unhealthy", fix, member["trouble"])
    masters = [*observed.joined_masters, *observed.member_hosts]
    if masters and not any(observed.states[host].etcd.get("has_leader") for host in masters):
        cause = "etcd has no leader, so nothing can be read or written"
        members = tuple(host for host, node in observed.nodes.items() if node.master or node.has_member)
        yield Fault(Kind.QUORUM, None, cause, "Bring masters back, or restore a backup.", peers=members)


def _of_nodes(examined: Examined, live: LiveCluster) -> Iterable[Fault]:
    observed = examined.observed
    evicted = examined.cluster["evicted_pods"] if examined.cluster else {}
    for host, state in observed.states.items():
        if state.joined and observed.nodes[host].name not in live.nodes:
            yield Fault(Kind.MEMBERSHIP, host, "the cluster has no Node for it", "site.yml brings it back.")
        elif not (state.traces or state.record) and observed.nodes[host].name in live.nodes:
            cause = "it holds no Kubernetes, as after a reinstall, and the cluster still has its Node"
            yield Fault(Kind.BLANK_HOST, host, cause, "site.yml joins it again.")
    for name, node in live.nodes.items():
        host = examined.host_of_node[name]
        if not node.ready:
            fix = "Read `journalctl -u kubelet` there."
            yield Fault(Kind.NOT_READY, host, "its Node is Not Ready", fix, node.trouble.removesuffix("."))
        for condition, message in node.conditions.items():
            evidence = f"{message}; {evicted[name]} of its pods were evicted" if evicted.get(name) else message
            yield Fault(Kind.NODE_CONDITION, host, f"its Node has {condition}", _OF_CONDITION[condition], evidence)


def _of_system_pods(examined: Examined, live: LiveCluster) -> Iterable[Fault]:
    for error in live.network_errors:
        host = examined.host_of_node.get(error.partition(",")[0].removeprefix("on "))
        yield Fault(Kind.NETWORK_POD, host, "The pod network is unhealthy", "Read that pod's log.", error)
    nodes = tuple(examined.host_of_node.get(name, name) for name in filter(None, live.dns["nodes"]))
    if live.dns.get("is_scaled_to_zero"):
        # Whoever runs a DNS of their own may have meant that.
        if examined.observed.spec.common.coredns:
            cause = "CoreDNS is scaled to 0 replicas, so no name resolves"
            yield Fault(Kind.COREDNS, None, cause, "site.yml scales it up.")
    elif not live.dns.get("ready"):
        fix = "Read `kubectl -n kube-system describe pods -l k8s-app=kube-dns`." if nodes else "site.yml installs it."
        yield Fault(Kind.COREDNS, None, "No pod of CoreDNS is ready", fix, peers=nodes)


def _of_kubelet_access(examined: Examined) -> Iterable[Fault]:
    observed = examined.observed
    views = filter(None, (state.cluster for state in observed.states.values()))
    down = tuple(
        host
        for host in observed.spec.roster.masters
        if host not in observed.states or not observed.states[host].cluster
    )
    for name, why in {name: why for view in views for name, why in view.unreached_kubelets.items()}.items():
        host = examined.host_of_node.get(name, name)
        if k8s.KUBELET_CANNOT_AUTHORISE in why:
            # Its load balancer takes some seconds to give up a master that has failed.
            cause = "its kubelet could not ask the API who may read logs"
            yield Fault(Kind.KUBELET_ACCESS, host, cause, "Read `journalctl -u kubelet` there.", peers=down)
        else:
            cause = f"The API server cannot reach the kubelet of {name}, so `kubectl logs` and `exec` fail there"
            yield Fault(Kind.KUBELET_ACCESS, host, cause, kubelet_requests.ADVICE, why)


def _of_floating_address(observed: Observed) -> Iterable[Fault]:
    masters = {host: observed.states[host] for host in observed.joined_masters}
    address = endpoint.floating_on_masters(observed.spec.common)
    if not (address and masters and all(api_address.is_set_up(address, state) for state in masters.values())):
        return
    holders = [host for host, state in masters.items() if state.address(address)]
    if len(holders) > 1:
        cause = f"{some(holders)} all hold the floating address {address}"
        yield Fault(Kind.FLOATING_ADDRESS, None, cause, "Let multicast VRRP pass between them.", peers=tuple(holders))
    elif not holders and len(masters) == len(observed.spec.roster.masters):
        fix = f"Read `journalctl -u {layout.API_ADDRESS_UNIT}` on the masters."
        yield Fault(Kind.FLOATING_ADDRESS, None, f"No master holds the floating address {address}", fix)


def _of_extension(broken: Extension) -> Fault:
    named = f"{broken['kind']} {broken['name']}"
    deletion = f"kubectl delete {broken['kind'].lower()} {broken['name']}"
    fix = f"Repair {broken['target']}. If it is gone for good, run `{deletion}`."
    evidence = f"{broken['target']}: {broken['error']}"
    if broken["kind"] == "APIService":
        cause = f"The aggregated API of the {named} does not answer, which can hold up the deletion of namespaces"
        return Fault(Kind.AGGREGATED_API, None, cause, fix, evidence)
    outcome = "fail" if broken["is_required"] else "go on without it"
    cause = f"A webhook of the {named} does not answer, so the requests that it covers {outcome}"
    return Fault(Kind.WEBHOOK, None, cause, fix, evidence, is_warning=not broken["is_required"])


def of_api(examined: Examined) -> Iterable[Fault]:
    if live := examined.observed.live:
        yield from _of_nodes(examined, live)
        yield from _of_system_pods(examined, live)
        yield from _of_kubelet_access(examined)
        yield from _of_floating_address(examined.observed)
    yield from map(_of_extension, examined.cluster["extensions"] if examined.cluster else ())
