"""The base of the tasks that read the whole inventory, and contact no host."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

from ansible.inventory.manager import IGNORED

from ..base.problems import Finding, Refusal, refuse_if_any, some, warning
from ..controller import inventory_sources
from ..model import etcd_group, host_ranges, inventory, kubespray
from ..planning.checks import safeguards
from ..settings import reader
from .adapter import Action
from .plain import plain

_GROUP_SETTINGS = ("slipway_masters_group", "slipway_nodes_group", "slipway_load_balancers_group", "slipway_etcd_group")
_ADDRESSES = ("ansible_host", "ip", "ip6")
# Outside kubespray's groups, a name such as `dns_domain` is likelier to be the user's own.
_KUBE_VARIABLES = tuple(name for name in kubespray.VARIABLES if name.startswith("kube_"))


class InventoryAction(Action):
    _requires_connection = False

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        return dict(plain(self.variables["groups"]))

    @cached_property
    def _in_run(self) -> list[str]:
        limited = self.variables.get("ansible_limit") is not None
        return list(plain(self.variables["ansible_play_hosts_all"])) if limited else self._groups["all"]

    @cached_property
    def _variables(self) -> dict[str, Mapping[str, Any]]:
        return {}

    def variables_of(self, host: str) -> Mapping[str, Any]:
        """Each host is read twice, and Ansible takes a millisecond for it."""
        if host not in self._variables:
            self._variables[host] = super().variables_of(host)
        return self._variables[host]

    def require_whole_inventory(self) -> None:
        live = self.live_inventory
        # A folder is listed as None.
        parsed = list(filter(None, plain(live._inventory.processed_sources)))
        refuse_if_any(inventory_sources.unread(plain(live._sources), parsed, IGNORED))

    def _unread_settings(self, roster: inventory.Roster) -> list[Finding]:
        groups = self.live_inventory.groups
        empty = [
            name
            for name, group in groups.items()
            if not self._groups.get(name) and any(map(reader.is_setting, group.vars))
        ]
        hosts = set(roster.hosts)
        own = [name for name, members in self._groups.items() if not hosts.isdisjoint(members)]
        entries = self.variables_of(roster.hosts[0]).get(reader.HOST_SETTINGS)
        strangers = set(plain(list(entries))) - set(self._groups["all"]) if isinstance(entries, Mapping) else ()
        text = (
            f"{reader.HOST_SETTINGS} names {some(sorted(strangers))}, which the inventory lacks. Correct or delete"
            " that."
        )
        return [warning(None, text)] * bool(strangers) + list(
            inventory_sources.unread_settings(plain(self.live_inventory._sources), self._groups, plain(empty), own)
        )

    def roster(self) -> inventory.Roster | None:
        groups = self._groups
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
        others = (host for name in (inventory.LOAD_BALANCERS, inventory.ETCD) for host in self._groups.get(name, ()))
        wanted, known = {*roster.hosts, *others}, self.live_inventory.hosts
        pairs = []
        for name in filter(host_ranges.is_range, self._groups["all"]):
            if name in wanted or name.split("-")[0] in wanted:
                groups = set(known[name].get_groups())
                for host in host_ranges.members(name):
                    if host not in known or not groups <= set(known[host].get_groups()):
                        pairs.append((host, name))
        return pairs

    def spec(self, roster: inventory.Roster, *, nodes_only: bool = False) -> inventory.Spec:
        given: dict[str, dict[str, Any]] = {}
        unreadable, targets, ips, foreign = {}, {}, {}, {}
        is_kubesprays = roster.masters_group == "kube_control_plane"
        foreign_names = kubespray.VARIABLES if is_kubesprays else _KUBE_VARIABLES
        others: set[str] = set()
        safeguard_names = [name for name in safeguards.TABLE if is_kubesprays or name.startswith("kube_")]
        of_safeguards = {}

        def read(host: str) -> None:
            variables = self.variables_of(host)
            given[host], unreadable[host] = self.given_settings(host, variables)
            addresses = self.resolve(variables, (name for name in _ADDRESSES if name in variables))[0]
            targets[host] = str(addresses.pop("ansible_host", host)).strip()
            ips[host] = tuple(str(ip).strip() for ip in addresses.values() if ip)
            foreign[host] = self.resolve(variables, (name for name in foreign_names if name in variables))[0]
            of_safeguards[host] = self.resolve(variables, (name for name in safeguard_names if name in variables))[0]
            if is_kubesprays:
                others.update(name for name in filter(kubespray.is_other_variable, variables) if variables[name])

        for host in roster.hosts:
            read(host)
        spec = inventory.make_spec(roster, given, targets, (), unreadable)
        ignored = [
            name for host in foreign for name in kubespray.ignored(foreign[host], given[host], spec.settings[host])
        ]
        balancers, findings = ((), []) if nodes_only else inventory.choose_load_balancers(spec, self._groups)
        etcd, more = ((), []) if nodes_only else etcd_group.choose(spec, self._groups)
        first = self.variables_of(roster.hosts[0]) if is_kubesprays else {}
        switches = self.resolve(first, (name for name in kubespray.OF_ADDONS if name in first))[0]
        switched_on, unread = kubespray.switched_on(switches, spec.common)
        findings += more + unread
        for host in (host for host in (*balancers, *etcd) if host not in given):
            read(host)
            findings += (Finding(host, text) for text in unreadable[host].values() if host in etcd)
        spec = inventory.with_other_hosts(spec, etcd, given)
        spec = replace(
            spec,
            findings=(*spec.findings, *findings, *([] if nodes_only else self._unread_settings(roster))),
            roster=replace(roster, etcd=etcd),
            in_play=self._limited([*roster.hosts, *balancers, *etcd]),
            listed_ips=ips,
            switched_on=switched_on,
            ignored=(*dict.fromkeys(ignored), *kubespray.ignored_too(plain(list(others - set(safeguard_names))))),
            safeguards={host: own for host, own in of_safeguards.items() if own},
        )
        return inventory.with_load_balancers(spec, balancers, given)

    def spec_without_hosts(self, roster: inventory.Roster | None) -> inventory.Spec:
        """For work that contacts no host. Settings from -e or group_vars/all will then do."""
        # The entry of a range stands for its hosts.
        entries = {host_ranges.members(name)[0]: name for name in self._groups["all"]} if roster else {}
        known = tuple(entries[host] for host in roster.hosts if host in entries) if roster else ()
        hosts = inventory.Roster(known or (self.inventory_host,), ())
        return self.spec(replace(hosts, masters_group=roster.masters_group) if roster else hosts, nodes_only=True)

    def _limited(self, hosts: list[str]) -> frozenset[str]:
        in_run = set(self._in_run)
        ranges = [name for name in in_run if host_ranges.is_range(name) and name.split("-")[0] in hosts]
        if ranges and self.variables.get("ansible_limit") is not None:
            # The play began before a range's hosts were added.
            self.live_inventory.clear_pattern_cache()
            added = {host.name for host in self.live_inventory.get_hosts("all", ignore_restrictions=True)}
            for name in (name for name in ranges if not added & set(host_ranges.members(name))):
                raise Refusal(f"--limit cannot name the range {name}. Name a group that holds it.")
            in_run |= added
        return frozenset(in_run & set(hosts))

    def _named_groups(self, host: str) -> tuple[str | None, str | None, str | None, str | None]:
        variables = self.variables_of(host)
        named = self.resolve(variables, (name for name in _GROUP_SETTINGS if name in variables))[0]
        masters, nodes, balancers, etcd = (str(named.get(name) or "").strip() or None for name in _GROUP_SETTINGS)
        if masters in (None, "masters"):
            return masters, nodes, balancers or inventory.LOAD_BALANCERS, etcd or inventory.ETCD
        return masters, nodes, balancers, etcd
