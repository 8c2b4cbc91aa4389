"""The plan of `restore`: every master gets the snapshot and the backup's keys, whatever it held before."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from ..module_utils import etcd, layout
from . import cluster_wide, fixed_settings, host_plan, kinds, membership, plan, probes, upgrade_checks
from .changes import Change
from .host_plan import HostPlan
from .inventory import Spec
from .membership import Survey
from .plan import Plan
from .problems import Finding, some, warning
from .state import HostState
from .supply import Supply
from .target import Cluster, Target

# More than any etcd writes.
_REVISIONS_A_SECOND = 10_000


@dataclass(frozen=True)
class Backup:
    """All but its keys and its snapshot."""

    facts: Mapping[str, Any]
    ca: str
    # When this restore began, which all masters must agree on.
    began: datetime

    @property
    def bump(self) -> int:
        """To a revision that follows the clock, and so is above any that watchers saw, even after a restore."""
        return max(10**9, int(self.began.timestamp()) * _REVISIONS_A_SECOND - int(self.facts["etcd"]["revision"]))


def make(
    spec: Spec,
    states: Mapping[str, HostState],
    silent: Mapping[str, str],
    supply: Supply,
    now: datetime,
    new_password: str,
    backup: Backup,
) -> Plan:
    completed = plan.completed_settings(spec)
    if spec.common.encrypt_secrets is None:
        completed["encrypt_secrets"] = backup.facts["settings"].get("encrypt_secrets") == "true"
    masters = spec.roster.masters
    blank = [host for host in spec.roster.hosts if host in states and host not in masters and not states[host].joined]
    spec = replace(spec.with_settings(**completed), in_play=spec.in_play - set(blank))
    survey, findings = membership.survey(spec, states, silent)
    findings += [
        *_check(survey, supply, backup),
        *membership.check_parts(survey),
        *plan.check(survey, supply, now, "restore"),
    ]
    findings += [warning(host, "it has not joined. site.yml adds it afterwards.") for host in blank]
    reach = {host: probes.before_any_change(each, survey) for host, each in probes.wanted(survey).items()}
    if any(each.fatal for each in findings) or not all(survey.nodes[host].ips for host in survey.states):
        return Plan(findings, reach)
    backends = tuple(sorted(survey.nodes[host].ip for host in masters))
    cluster = Cluster(
        plan.with_kubeadm_images(supply, states),
        backends,
        masters[0],
        masters[0],
        False,
        registry_password=plan.registry_password(states, masters) or new_password,
        operation="restore",
        completed=completed,
    )
    targets = {host: Target(spec.settings[host], survey.nodes[host], states[host], cluster) for host in survey.playing}
    findings += plan.check_targets(survey, targets)
    wrote, reads = (
        kinds.version_in(each)
        for each in (backup.facts["etcd"]["version"], targets[masters[0]].image("etcd").rpartition(":")[2])
    )
    if wrote and reads and not upgrade_checks.is_one_step(wrote, reads):
        text = f"etcd {wrote} wrote the backup, and {reads} cannot read it. Set slipway_etcd_version to {wrote}."
        findings.append(Finding(None, text))
    if any(each.fatal for each in findings):
        return Plan(findings, reach)
    stages = {
        "masters": list(masters),
        "workers": [host for host in targets if host not in masters],
        "finishing": list(targets),
        **{name: [masters[0]] for name in ("closer", "leader", "keeper")},
    }
    made = Plan(
        findings,
        reach,
        cluster,
        survey.nodes,
        {host: _of_host(target, backup, now) for host, target in targets.items()},
        stages,
        {"ready": []},
        {each.node.name: cluster_wide.marks(each.node, each.settings) for each in targets.values()},
    )
    return plan.with_load_balancers(made, spec, states, silent, backends, founding=False)


def _of_host(target: Target, backup: Backup, now: datetime) -> HostPlan:
    """Every kubelet restarts, to drop what it remembers, and to register if the backup is older than its node."""
    state = target.state
    made = host_plan.make(target, now, restart=(*layout.STATIC_PODS, "kubelet"), api_is_down=True)
    more = {"record": [Change("record", f"version {target.cluster.new_version}")]}
    if target.node.master:
        kept = [Change("move aside", "etcd's old data", reason=f"to {aside(backup)}")] * (
            layout.ETCD_DIR in state.traces
        )
        more |= {
            "unpack": [Change("unpack", "the snapshot")],
            "stop": [Change("stop", "the control plane")],
            "replace": [*kept, Change("restore", "etcd's data")],
        }
    return replace(made, verb="restore", changes={**made.changes, **more})


def aside(backup: Backup) -> str:
    return f"{layout.STATE_DIR}/etcd-{backup.began:%Y%m%d-%H%M%S}"


def _check(survey: Survey, supply: Supply, backup: Backup) -> Iterable[Finding]:
    spec, held = survey.spec, dict(backup.facts["settings"])
    # A backup from the middle of an upgrade may hold what the new version wrote.
    held["version"] = backup.facts.get("upgrading") or held["version"]
    for name, wanted in fixed_settings.of(spec.common, supply).items():
        if name not in ("runtime", "etcd_version") and held.get(name, wanted) != wanted:
            yield Finding(
                None, f"slipway_{name} is {wanted}, but the backup was made with {held[name]}. Set it to that."
            )
    for host in spec.roster.hosts:
        state, is_master = survey.states.get(host), survey.nodes[host].master
        if is_master and host not in spec.in_play:
            yield Finding(host, "--limit leaves this master out, but all must be restored together. Include it.")
        elif is_master and state is None:
            yield Finding(
                host,
                f"this master does not answer ({survey.silent[host]}), and would come back with the old data. Bring it"
                " back; or, if it is gone for good, take it out of the inventory.",
            )
        elif state is None:
            yield warning(
                host,
                "it is not reached, so it keeps the old masters. When it is back, run site.yml, or upgrade.yml if it"
                " has another version.",
            )
        elif state.record and state.ca and state.ca.split() != backup.ca.split():
            yield Finding(host, "it belongs to another cluster than the backup, for their CAs differ. Reset it first.")
    listed = {ip for host in spec.roster.masters for ip in survey.nodes[host].ips}
    members = [each for state in survey.states.values() for each in state.etcd.get("members", ())]
    strays = sorted({etcd.label(each) for each in members if each["healthy"] and etcd.address(each) not in listed})
    if strays and not survey.silent.keys() & set(spec.roster.masters):
        yield Finding(
            None,
            f"etcd also runs on {some(strays)}, which the inventory lacks, and which would serve the old data. List"
            " it among the masters, or shut it down.",
        )
