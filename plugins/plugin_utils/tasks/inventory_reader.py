"""Reading the whole inventory: which hosts are the cluster's, and their settings. No host is contacted."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ..base.problems import Finding, Refusal, refuse_if_any, some, warning
from ..controller import inventory_sources
from ..model import etcd_group, host_ranges, inventory, kubespray
from ..planning.checks import safeguards
from ..settings import reader
from . import private_api
from .plain import plain
from .variables import Variables

_GROUP_SETTINGS = ("slipway_masters_group", "slipway_nodes_group", "slipway_load_balancers_group", "slipway_etcd_group")
_ADDRESSES = ("ansible_host", "ansible_ssh_host", "ip", "ip6")
# Outside kubespray's groups, a name such as `dns_domain` is likelier to be the user's own.
_KUBE_VARIABLES = tuple(name for name in kubespray.VARIABLES if name.startswith("kube_"))


class InventoryReader:
    def __init__(self, variables: Variables) -> None:
        self._variables = variables
        self._task = variables.ansible_task
        self.groups: dict[str, list[str]] = plain(variables.own["groups"])
        self._sources: list[str] = plain(variables.own["ansible_inventory_sources"])
        self._is_limited = variables.own.get("ansible_limit") is not None

    @cached_property
    def _in_run(self) -> list[str]:
        return list(plain(self._variables.own["ansible_play_hosts_all"])) if self._is_limited else self.groups["all"]

    def require_whole_inventory(self) -> None:
        parsed = private_api.parsed_sources(self._task)
        refuse_if_any(inventory_sources.unread(self._sources, parsed, private_api.IGNORED_FILES))

    def _unread_settings(self, roster: inventory.Roster) -> list[Finding]:
        findings = []
        entries = self._variables.of(roster.hosts[0]).get(reader.HOST_SETTINGS)
        if isinstance(entries, Mapping) and (strangers := set(plain(list(entries))) - set(self.groups["all"])):
            text = f"{reader.HOST_SETTINGS} names {some(sorted(strangers))}, which the inventory lacks."
            findings.append(warning(None, f"{text} Correct or delete that."))
        empty = [
            name
            for name, members in self.groups.items()
            if not members and any(map(reader.is_setting, private_api.names_in_group(self._task, name)))
        ]
        hosts = set(roster.hosts)
        own = [name for name, members in self.groups.items() if not hosts.isdisjoint(members)]
        return [*findings, *inventory_sources.unread_settings(self._sources, self.groups, empty, own)]

    def roster(self) -> inventory.Roster | None:
        groups = self.groups
        usual = ("masters", "nodes") if groups.get("masters") else (*kubespray.MASTERS_GROUPS, *kubespray.NODES_GROUPS)
        # Before anything is read of each host. A larger inventory than this may still hold a cluster of a good size.
        host_ranges.check_count(len({host for name in usual for host in groups.get(name, ())}))
        named = {host: self._named_groups(host) for host in self._in_run}
        # A run that is limited to a load balancer, or to a host of etcd, is still about its cluster.
        others = [
            host for host, names in named.items() if any(host in groups.get(group or "", ()) for group in names[2:])
        ]
        return inventory.choose_roster(groups, {host: names[:2] for host, names in named.items()}, others)

    def unexpanded(self, roster: inventory.Roster) -> list[tuple[str, str]]:
        """Each host of the cluster that Ansible does not yet know in the groups of its range, with that range."""
        wanted = {*roster.hosts, *self.groups.get(inventory.LOAD_BALANCERS, ()), *self.groups.get(inventory.ETCD, ())}
        pairs = []
        for name in filter(host_ranges.is_range, self.groups["all"]):
            if name in wanted or name.split("-")[0] in wanted:
                groups = [set(hosts) for group, hosts in self.groups.items() if name in hosts and group != "ungrouped"]
                in_all_its_groups = set.intersection(*groups)
                pairs += [(host, name) for host in host_ranges.members(name) if host not in in_all_its_groups]
        return pairs

    def spec(self, roster: inventory.Roster, *, nodes_only: bool = False) -> inventory.Spec:
        given: dict[str, dict[str, Any]] = {}
        unreadable: dict[str, dict[str, str]] = {}
        for host in roster.hosts:
            given[host], unreadable[host] = self._variables.given_settings(host)
        spec = inventory.make_spec(roster, given, {}, (), unreadable)
        balancers: tuple[str, ...] = ()
        etcd: tuple[str, ...] = ()
        if not nodes_only:
            balancers, of_balancers = inventory.choose_load_balancers(spec, self.groups)
            etcd, of_etcd = etcd_group.choose(spec, self.groups)
            spec = spec.with_findings([*of_balancers, *of_etcd, *self._unread_settings(roster)])
            spec = inventory.with_canaries(spec, self.groups)
        for host in (host for host in (*balancers, *etcd) if host not in given):
            given[host], unreadable[host] = self._variables.given_settings(host)
            if host in etcd:
                spec = spec.with_findings(inventory.wrong_settings(host, unreadable[host]))
        spec = self._with_addresses(spec, list(given))
        spec = self._with_kubespray(spec, given)
        spec = inventory.with_other_hosts(spec, etcd, given)
        spec = replace(spec, roster=replace(roster, etcd=etcd), in_play=self._limited(list(given)))
        return inventory.with_load_balancers(spec, balancers, given)

    def _with_addresses(self, spec: inventory.Spec, hosts: list[str]) -> inventory.Spec:
        targets = {}
        ips = {}
        for host in hosts:
            addresses = self._variables.values(host, _ADDRESSES)
            target = addresses.pop("ansible_host", host)
            # The older name wins, as it does for Ansible's ssh.
            targets[host] = str(addresses.pop("ansible_ssh_host", target)).strip()
            ips[host] = tuple(str(ip).strip() for ip in addresses.values() if ip)
        return replace(spec, ssh_targets=targets, listed_ips=ips)

    def _with_kubespray(self, spec: inventory.Spec, given: Mapping[str, dict[str, Any]]) -> inventory.Spec:
        """Add what kubespray's variables turn on, and what they would have done."""
        is_kubesprays = spec.roster.masters_group == "kube_control_plane"
        foreign_names = kubespray.VARIABLES if is_kubesprays else _KUBE_VARIABLES
        safeguard_names = [name for name in safeguards.TABLE if is_kubesprays or name.startswith("kube_")]
        ignored: list[tuple[str, bool]] = []
        for host in spec.roster.hosts:
            ignored += kubespray.ignored(self._variables.values(host, foreign_names), given[host], spec.settings[host])
        has_own_way = "ansible_ssh_common_args" in self._variables.of(spec.roster.hosts[0])
        if is_kubesprays and kubespray.BASTION in self.groups["all"] and not has_own_way:
            ignored.append((kubespray.NO_BASTION, False))
        of_safeguards = {host: self._variables.values(host, safeguard_names) for host in given}
        others: set[str] = set()
        for variables in map(self._variables.of, given if is_kubesprays else ()):
            others.update(name for name in filter(kubespray.is_other_variable, variables) if variables[name])
        switches = self._variables.values(spec.roster.hosts[0], kubespray.OF_ADDONS if is_kubesprays else ())
        switched_on, unread = kubespray.switched_on(switches, spec.common)
        return replace(
            spec.with_findings(unread),
            switched_on=switched_on,
            ignored=(*dict.fromkeys(ignored), *kubespray.ignored_too(plain(list(others - set(safeguard_names))))),
            safeguards={host: own for host, own in of_safeguards.items() if own},
        )

    def spec_without_hosts(self, roster: inventory.Roster | None) -> inventory.Spec:
        """The spec for work that contacts no host. Settings from -e or group_vars/all will then do."""
        # The entry of a range stands for its hosts.
        entries = {host_ranges.members(name)[0]: name for name in self.groups["all"]} if roster else {}
        known = tuple(entries[host] for host in roster.hosts if host in entries) if roster else ()
        hosts = inventory.Roster(known or (plain(self._variables.own["inventory_hostname"]),), ())
        return self.spec(replace(hosts, masters_group=roster.masters_group) if roster else hosts, nodes_only=True)

    def _limited(self, hosts: list[str]) -> frozenset[str]:
        in_run = set(self._in_run)
        ranges = [name for name in in_run if host_ranges.is_range(name) and name.split("-")[0] in hosts]
        if ranges and self._is_limited:
            # The play began before a range's hosts were added.
            added = private_api.hosts_within_limit(self._task)
            for name in (name for name in ranges if not added & set(host_ranges.members(name))):
                raise Refusal(f"--limit cannot name the range {name}. Name a group that holds it.")
            in_run |= added
        return frozenset(in_run & set(hosts))

    def _named_groups(self, host: str) -> tuple[str | None, str | None, str | None, str | None]:
        named = self._variables.values(host, _GROUP_SETTINGS)
        masters, nodes, balancers, etcd = (str(named.get(name) or "").strip() or None for name in _GROUP_SETTINGS)
        if masters in (None, "masters"):
            return masters, nodes, balancers or inventory.LOAD_BALANCERS, etcd or inventory.ETCD
        return masters, nodes, balancers, etcd
