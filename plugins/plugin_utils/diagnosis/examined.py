"""What each host is asked to try, and all that is known once they have answered."""

import ipaddress
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...module_utils.shared import calls, layout
from ...module_utils.shared.operations.examination import ClusterExamination, Examination, Examine
from ...module_utils.shared.state import DnsState
from ..model.observed import Observed
from ..planning import probes, traffic_check
from ..settings import endpoint
from ..settings.table import Settings


@dataclass(frozen=True)
class Examined:
    # With the hosts that only run etcd.
    observed: Observed
    # Those of the load balancers too.
    hosts: Mapping[str, Examination] = field(default_factory=dict)
    # None while no API server is ready.
    cluster: ClusterExamination | None = None

    @cached_property
    def host_of_node(self) -> dict[str, str]:
        """A node that the inventory lacks keeps its own name."""
        live = self.observed.live
        return {name: name for name in (live.nodes if live else ())} | {
            node.name: host for host, node in self.observed.nodes.items()
        }

    @cached_property
    def host_at(self) -> dict[str, str]:
        return {ip: host for host, node in self.observed.nodes.items() for ip in node.ips}

    @cached_property
    def pod_addresses(self) -> dict[str, list[str]]:
        """By host, the addresses in the pod network at which it should answer."""
        by_node = self.cluster["targets"]["addresses"] if self.cluster else {}
        by_host = {self.host_of_node.get(name, name): list(ips) for name, ips in by_node.items()}
        return {host: ips for host, ips in by_host.items() if host not in self.observed.unreachable}

    @cached_property
    def node_addresses(self) -> dict[str, tuple[str, ...]]:
        return {host: self.observed.nodes[host].ips for host in self.observed.states}

    def _recorded(self, name: str) -> str | None:
        records = (state.record for state in self.observed.states.values() if state.record)
        return next((record.fixed[name] for record in records if name in record.fixed), None)

    @property
    def cni(self) -> str:
        return self._recorded("cni") or "none"

    @property
    def network_settings(self) -> Settings:
        """With the tunnel that the cluster has, which the inventory need not name."""
        return replace(self.observed.spec.common, cni_encapsulation=self._recorded("cni_encapsulation"))


def has_etcd(observed: Observed, host: str) -> bool:
    node = observed.nodes.get(host)
    return node is not None and (node.has_member or (node.master and observed.is_stacked))


def requests(known: Examined, hosts: list[str], *, is_thorough: bool) -> dict[str, Examine]:
    """`status` leaves out what takes seconds, and what only explains a fault that it sees anyway."""
    observed = known.observed
    ports = probes.between_hosts(observed) if is_thorough else {}
    largest = traffic_check.largest_packet(observed.spec.common, observed.nodes, observed.states)
    members = [
        observed.nodes[host].ip for host in observed.states if has_etcd(observed, host) and observed.nodes[host].ips
    ]
    of_nodes = traffic_check.Ring(known.node_addresses)
    of_pods = traffic_check.Ring(known.pod_addresses)

    def request(host: str) -> Examine:
        state = observed.states.get(host)
        record = state.record if state and state.joined else None
        settings = observed.spec.settings[host]
        addresses = of_nodes.addresses_for(host) if state else []
        addresses += [ip for ip in members if has_etcd(observed, host) and ip not in observed.nodes[host].ips]
        in_pod_network = of_pods.addresses_for(host) if record else []
        pod_probes: list[calls.Probe] = [probes.of_pod_address(ip) for ip in in_pod_network if is_thorough]
        has_dns = is_thorough and record and observed.live and known.cni != "none" and _runs_coredns(observed.live.dns)
        return {
            "runtime": record.fixed.get("runtime", settings.runtime) if record else settings.runtime,
            "endpoint": _endpoint(observed, host) if record else "",
            "addresses": [*addresses, *in_pod_network],
            "largest": largest,
            "probes": [*ports.get(host, ()), *pod_probes],
            "dns": _dns_query(record.fixed) if record and has_dns else None,
            "image_directory": settings.containerd_dir or layout.CONTAINERD_DATA,
        }

    return {host: request(host) for host in hosts}


def _endpoint(observed: Observed, host: str) -> str:
    """The one that its kubelet really uses."""
    state = observed.states[host]
    server = state.credentials.get("kubelet.conf", {}).get("server", "")
    return server.removeprefix("https://") or endpoint.of_record(state.record.fixed if state.record else {})


def _runs_coredns(dns: DnsState) -> bool:
    return dns["installed"] and not dns.get("is_scaled_to_zero")


def _dns_query(fixed: Mapping[str, str]) -> tuple[str, str]:
    services = ipaddress.ip_network(fixed["service_cidr"].split(",")[0].strip())
    return str(services[10]), f"kubernetes.default.svc.{fixed['dns_domain']}"
