"""The base of the tasks that read the whole inventory, and contact no host."""

from __future__ import annotations

from functools import cached_property

from .. import inventory
from .. import settings as table
from .adapter import Action, plain

_GROUP_SETTINGS = ("slipway_masters_group", "slipway_nodes_group")


class InventoryAction(Action):
    _requires_connection = False

    @cached_property
    def _groups(self) -> dict[str, list[str]]:
        return dict(plain(self.variables["groups"]))

    @cached_property
    def _in_run(self) -> list[str]:
        limited = self.variables.get("ansible_limit") is not None
        return list(plain(self.variables["ansible_play_hosts_all"])) if limited else self._groups["all"]

    def roster(self) -> inventory.Roster | None:
        return inventory.choose_roster(self._groups, {host: self._named_groups(host) for host in self._in_run})

    def spec(self, roster: inventory.Roster) -> inventory.Spec:
        given, unreadable, targets = {}, {}, {}
        for host in roster.hosts:
            variables = self.variables_of(host)
            given[host], unreadable[host] = self.resolve(variables, filter(table.is_ours, variables))
            address = self.resolve(variables, {"ansible_host"} & set(variables))[0]
            targets[host] = str(address.get("ansible_host", host))
        return inventory.make_spec(roster, given, targets, set(self._in_run) & set(roster.hosts), unreadable)

    def _named_groups(self, host: str) -> tuple[str | None, str | None]:
        variables = self.variables_of(host)
        named = self.resolve(variables, (name for name in _GROUP_SETTINGS if name in variables))[0]
        masters, nodes = (str(named.get(name) or "").strip() or None for name in _GROUP_SETTINGS)
        return masters, nodes
