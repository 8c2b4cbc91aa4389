"""From an inventory to the spec: which hosts form the cluster, and with which settings."""

from __future__ import annotations

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from ..base.interning import Interner
from ..base.problems import Finding, Refusal, did_you_mean, sentences, some, warning
from ..formats import kinds, x509
from ..settings import addon_entries, reader, setting_checks, table
from ..settings.table import PREFIX, TABLE, Settings
from . import host_ranges

LOAD_BALANCERS = "load_balancers"
ETCD = "etcd"
Groups = Mapping[str, Sequence[str]]


@dataclass(frozen=True)
class Roster:
    masters: tuple[str, ...]
    # The hosts of the nodes group, which may include masters.
    nodes: tuple[str, ...]
    findings: tuple[Finding, ...] = ()
    load_balancers: tuple[str, ...] = ()
    masters_group: str = "masters"
    # The hosts on which etcd runs as a service. They may be nodes too.
    etcd: tuple[str, ...] = ()

    @cached_property
    def hosts(self) -> tuple[str, ...]:
        """The Kubernetes nodes."""
        return tuple(dict.fromkeys(self.masters + self.nodes))

    @cached_property
    def hosts_and_etcd(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.hosts + self.etcd))

    @cached_property
    def control_plane(self) -> tuple[str, ...]:
        """The masters and the hosts of etcd, which are observed whatever --limit says."""
        return tuple(dict.fromkeys(self.masters + self.etcd))

    @cached_property
    def all_hosts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(self.hosts_and_etcd + self.load_balancers))


@dataclass(frozen=True)
class Spec:
    roster: Roster
    settings: Mapping[str, Settings]
    # Each host's `ansible_host`, which may or may not be an address of its own.
    ssh_targets: Mapping[str, str]
    # The hosts that --limit leaves.
    in_play: frozenset[str]
    findings: tuple[Finding, ...]
    # Settings that were given wrongly somewhere. Checks that build on them would only add noise.
    invalid: frozenset[str]
    # Each host's `ip` and `ip6`, as kubespray has them.
    listed_ips: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    # What kubespray would have acted on, and whether it lasts for the cluster's life.
    ignored: tuple[tuple[str, bool], ...] = ()
    # By host, kubespray's variables that make a cluster safer.
    safeguards: Mapping[str, Mapping[str, Any]] = field(default_factory=dict, repr=False)
    # What is wrong with settings or artifacts that this operation does without.
    set_aside: tuple[str, ...] = ()
    # The settings that some host has a variable for, even a blank one.
    given: frozenset[str] = frozenset()
    # The add-ons that kubespray's variables turn on.
    switched_on: tuple[addon_entries.Addon, ...] = ()
    # The workers that slipway_upgrade_canaries names.
    canaries: tuple[str, ...] = ()

    def addresses_of(self, host: str) -> list[str]:
        """What the inventory gives beside `slipway_node_ip`, best first. The host may own any or none."""
        candidates = (*self.listed_ips.get(host, ()), self.ssh_targets.get(host, host), host)
        return [ip for ip in map(kinds.as_ip, candidates) if ip and kinds.is_node_address(ip)]

    def with_settings(self, **changes: Any) -> Spec:
        return replace(self, settings={host: replace(own, **changes) for host, own in self.settings.items()})

    def using(self, names: Collection[str] | None) -> Spec:
        """The spec for an operation that uses only these settings. What is wrong with any other is set aside."""
        if names is None:
            return self
        aside = [each for each in self.findings if each.fatal and each.setting and each.setting not in names]
        findings = tuple(each for each in self.findings if each not in aside)
        return replace(self, findings=findings, set_aside=(*self.set_aside, *sentences(aside, fatal=True)))

    def with_findings(self, findings: Iterable[Finding]) -> Spec:
        return replace(self, findings=(*self.findings, *findings))

    @property
    def common(self) -> Settings:
        return self.settings[self.roster.hosts[0]]


def choose_roster(
    groups: Groups, named: Mapping[str, tuple[str | None, str | None]], balancers: Container[str] = ()
) -> Roster | None:
    """`named` has the masters' and nodes' groups that each host of this run names. None: no cluster is in the run."""
    members = {name: set(hosts) for name, hosts in groups.items()}
    pairs = {given: _group_names(groups, *given) for given in set(named.values())}
    clusters = {
        pairs[given]: given
        for host, given in named.items()
        if host in balancers or any(host in members.get(group, ()) for group in pairs[given])
    }
    if len(clusters) > 1:
        raise Refusal(
            "The run holds several clusters, whose masters' and nodes' groups are"
            f" {some(map(' + '.join, sorted(clusters)))}. Choose one with --limit, or with -e"
            " slipway_masters_group=GROUP -e slipway_nodes_group=GROUP."
        )
    if not clusters and pairs and all(groups.get(masters) for masters, _ in pairs.values()):
        return None
    given = next(iter(clusters.values() or sorted(pairs, key=lambda pair: pair[0] is None)), (None, None))
    masters, nodes = _group_names(groups, *given)
    groups = {**groups, **{name: host_ranges.expanded(groups[name]) for name in (masters, nodes) if name in groups}}
    findings = tuple(_check(groups, masters, nodes, given))
    roster = Roster(tuple(groups.get(masters, ())), tuple(groups.get(nodes, ())), findings, masters_group=masters)
    host_ranges.check_count(len(roster.hosts))
    return roster


def _group_names(groups: Groups, masters: str | None, nodes: str | None) -> tuple[str, str]:
    if not groups.get("masters") and "kube_control_plane" in groups and masters in (None, "kube_control_plane"):
        return "kube_control_plane", nodes or "kube_node"
    return masters or "masters", nodes or "nodes"


def of_even_number(count: int, hosts: str) -> Finding:
    return warning(None, f"{count} {hosts} survive no more failures than {count - 1}. Use an odd number.")


def _check(groups: Groups, masters: str, nodes: str, given: tuple[str | None, str | None]) -> Iterable[Finding]:
    filled = [name for name, hosts in groups.items() if hosts and name not in (masters, nodes, "all", "ungrouped")]
    if not groups.get(masters):
        yield Finding(
            None,
            f"There are no masters: the inventory's group {masters} is missing or empty.{did_you_mean(masters, filled)}"
            " Put hosts in it, or name your own group in slipway_masters_group.",
        )
    elif len(groups[masters]) % 2 == 0:
        yield of_even_number(len(groups[masters]), "masters")
    if given[1] and nodes not in groups:
        text = f"slipway_nodes_group {nodes} is not a group of the inventory.{did_you_mean(nodes, filled)}"
        yield Finding(None, text)
    elif not given[1] and masters not in ("masters", "kube_control_plane") and groups.get(nodes):
        yield Finding(
            None,
            f"slipway_masters_group is {masters}, so it is unclear whether the group {nodes} belongs to this cluster."
            " Set slipway_nodes_group too.",
        )
    elif nodes not in groups:
        for name in (name for name in filled if name.lower() in ("node", "nodes", "worker", "workers", "kube_node")):
            yield Finding(
                None,
                f"The group {name} would not be part of the cluster. To use it, set slipway_nodes_group={name}. To do"
                f" without it, add an empty group {nodes}.",
            )


def make_spec(
    roster: Roster,
    given: Mapping[str, Mapping[str, Any]],
    ssh_targets: Mapping[str, str],
    in_play: Iterable[str],
    unreadable: Mapping[str, Mapping[str, str]] | None = None,
) -> Spec:
    """`given` has each host's variables, and `unreadable` a sentence for each one that Ansible could not template."""
    findings = list(roster.findings)
    invalid = set()
    settings = {}
    cache: dict[str, tuple[Settings, dict[str, str]]] = {}
    for host in roster.hosts:
        key = repr(given[host])
        if key not in cache:
            cache[key] = reader.read(given[host])
        settings[host], complaints = cache[key]
        complaints = {**complaints, **(unreadable or {}).get(host, {})}
        findings += wrong_settings(host, complaints)
        invalid |= {variable.removeprefix(PREFIX) for variable in complaints}
    disagreements = dict(_disagreements(settings, invalid))
    findings += disagreements.values()
    invalid |= set(disagreements)
    findings += setting_checks.check(settings[roster.hosts[0]], invalid)
    names = frozenset(name.removeprefix(PREFIX) for host in roster.hosts for name in given[host])
    return Spec(roster, settings, ssh_targets, frozenset(in_play), tuple(findings), frozenset(invalid), given=names)


def wrong_settings(host: str, complaints: Mapping[str, str]) -> list[Finding]:
    """`complaints` are by variable. One that is no setting may have been meant for any operation."""
    return [Finding(host, text, setting=table.name_of(variable)) for variable, text in complaints.items()]


def choose_load_balancers(spec: Spec, groups: Groups) -> tuple[tuple[str, ...], list[Finding]]:
    """An inventory may have a group of this name for other uses, so it counts only with the `external` balancer."""
    named = spec.common.load_balancers_group
    group = named or LOAD_BALANCERS
    if group.lower() == "none" or "api_balancer" in spec.invalid or not (named or groups.get(group)):
        return (), []
    if group not in groups:
        hint = did_you_mean(group, groups)
        return (), [Finding(None, f"slipway_load_balancers_group {group} is not a group of the inventory.{hint}")]
    if spec.common.api_balancer != "external":
        text = (
            f"The group {group} is left alone, for slipway_api_balancer is {spec.common.api_balancer}. Set that to"
            " external, or slipway_load_balancers_group to none."
        )
        return (), [warning(None, text)]
    if not named and spec.roster.masters_group not in ("masters", "kube_control_plane"):
        text = (
            f"slipway_masters_group is {spec.roster.masters_group}, so it is unclear whether the group {group} belongs"
            " to this cluster. Set slipway_load_balancers_group, or set it to none."
        )
        return (), [Finding(None, text)]
    return host_ranges.expanded(groups[group]), []


def with_canaries(spec: Spec, groups: Groups) -> Spec:
    """A group may hold masters too, which go first anyway."""
    workers = [host for host in spec.roster.nodes if host not in spec.roster.masters]
    chosen: set[str] = set()
    findings = []
    for name in spec.common.upgrade_canaries:
        named = set(host_ranges.expanded(groups[name]) if name in groups else [name]).intersection(workers)
        if not named:
            hint = did_you_mean(name, [*workers, *groups]) if name not in (*groups, *spec.roster.hosts) else ""
            text = f"slipway_upgrade_canaries holds {name}, which is no worker and no group with one.{hint}"
            findings.append(Finding(None, f"{text} Name workers of this cluster.", setting="upgrade_canaries"))
        chosen |= named
    return replace(spec.with_findings(findings), canaries=tuple(host for host in workers if host in chosen))


def with_other_hosts(spec: Spec, hosts: Iterable[str], given: Mapping[str, Mapping[str, Any]]) -> Spec:
    """Hosts that are no nodes take the cluster's settings, whichever group has them, and keep their per-host ones."""
    settings = dict(spec.settings)
    findings = list(spec.findings)
    for host in (host for host in hosts if host not in settings):
        own, complaints = reader.read(given[host])
        findings += wrong_settings(host, complaints)
        settings[host] = replace(spec.common, **{name: getattr(own, name) for name in TABLE if TABLE[name].per_host})
    return replace(spec, settings=settings, findings=tuple(findings))


def with_load_balancers(spec: Spec, hosts: tuple[str, ...], given: Mapping[str, Mapping[str, Any]]) -> Spec:
    spec = replace(with_other_hosts(spec, hosts, given), roster=replace(spec.roster, load_balancers=hosts))
    lone = [*(spec.settings[hosts[0]].node_ip or ()), *spec.addresses_of(hosts[0])] if len(hosts) == 1 else []
    address = spec.common.floating_address or next(iter(lone), None)
    if address and spec.common.api_balancer == "external" and not spec.common.api_endpoint:
        return spec.with_settings(api_endpoint=kinds.endpoint(address))
    return spec


def without_secrets(spec: Spec, more_findings: Iterable[Finding]) -> Spec:
    """The spec as it may be stored."""
    blank = Settings()
    intern = Interner()
    settings = {}
    for host, own in spec.settings.items():
        # A CA often comes as one file with its key, given for both settings.
        ca_cert = own.ca_cert and x509.without_keys(own.ca_cert)
        settings[host] = intern(replace(table.with_secrets_of(own, blank), ca_cert=ca_cert))
    return replace(spec, settings=settings, findings=(*spec.findings, *more_findings))


def _disagreements(settings: Mapping[str, Settings], invalid: set[str]) -> Iterable[tuple[str, Finding]]:
    for name in (name for name, entry in TABLE.items() if not entry.per_host and name not in invalid):
        variants: list[tuple[Any, list[str]]] = []
        for host, own in settings.items():
            value = getattr(own, name)
            agreeing = next((hosts for other, hosts in variants if other == value), None)
            if agreeing is None:
                variants.append((value, [host]))
            else:
                agreeing.append(host)
        if len(variants) > 1:
            views = [f"{_shown(name, value)} on {some(hosts)}" for value, hosts in variants[:5]]
            text = (
                f"{PREFIX}{name} must be the same on every host, but is {'; '.join(views)}. Set it once, for a group"
                " that holds them all."
            )
            if f"node_{name}" in TABLE:
                text += f" What differs goes in {PREFIX}node_{name}."
            yield name, Finding(None, text, setting=name)


def _shown(name: str, value: Any) -> str:
    return "not set" if value is None else reader.shown(name, value).strip() or "a value of their own"
