"""Whether the inventory's group of etcd is this cluster's, and runs it apart from the masters."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.shared import etcd_members
from ..base.problems import Finding, did_you_mean, some, warning
from . import host_ranges
from .inventory import ETCD, Groups, Spec, of_even_number


def choose(spec: Spec, groups: Groups) -> tuple[tuple[str, ...], list[Finding]]:
    """The hosts of etcd's group, judged from the inventory alone."""
    named = spec.common.etcd_group
    group = named or ETCD
    if group.lower() == "none" or not (named or groups.get(group)):
        return (), []
    if not groups.get(group):
        text = f"slipway_etcd_group {group} is not a group with hosts.{did_you_mean(group, groups)}"
        return (), [Finding(None, text)]
    if spec.common.etcd_endpoints:
        text = f"The group {group} is left alone, for slipway_etcd_endpoints is set. Set slipway_etcd_group to none."
        return (), [Finding(None, text, fatal=bool(named))]
    if not named and spec.roster.masters_group not in ("masters", "kube_control_plane"):
        text = (
            f"The group {group} is left alone, for slipway_masters_group is {spec.roster.masters_group}. If it is this"
            " cluster's, name it in slipway_etcd_group; if not, set that to none."
        )
        return (), [warning(None, text)]
    return host_ranges.expanded(groups[group]), []


def settled(spec: Spec, records: Sequence[Mapping[str, str]]) -> Spec:
    """Afterwards `etcd_group` and the roster's `etcd` are set only where etcd is a service. It never moves."""
    roster = spec.roster
    named = spec.common.etcd_group
    is_the_masters = set(roster.etcd) == set(roster.masters)
    is_service = etcd_members.kind(records[0]) == etcd_members.SERVICE if records else not is_the_masters
    if (roster.etcd and is_service) or spec.common.etcd_endpoints:
        # Only etcd needs a majority.
        needless = of_even_number(len(roster.masters), "masters")
        spec = replace(spec, findings=tuple(finding for finding in spec.findings if finding != needless))
    if roster.etcd and is_service:
        return spec.with_settings(etcd_group=named or ETCD)
    strangers = [host for host in roster.etcd if host not in roster.masters]
    text = (
        f"This cluster keeps etcd where it was first installed, so {some(strangers)} of the group {named or ETCD}"
        " get none. Set slipway_etcd_group to none."
    )
    without = replace(roster, etcd=())
    spec = spec.with_findings([warning(None, text)] if strangers else [])
    spec = replace(spec, roster=without, in_play=spec.in_play & set(without.all_hosts)) if roster.etcd else spec
    return spec.with_settings(etcd_group=None) if named else spec
