"""The plan for Slipway's own cluster as the host: a master to act through, and the images from the bundle."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from .. import membership, plan
from ..inventory import Spec
from ..plan import Plan
from ..problems import Finding
from ..state import HostState
from ..supply import Supply


def make(
    spec: Spec, states: Mapping[str, HostState], silent: Mapping[str, str], supply: Supply | None, now: datetime
) -> Plan:
    """With no supply, as for a removal, no image is needed."""
    spec, findings = membership.joined_only(spec, states)
    survey = membership.survey(spec, states, silent)[0]
    if survey.joined_masters and survey.live is None:
        findings.append(
            Finding(None, "No master that answered has a ready API server. Mend the cluster with site.yml.")
        )
    leader = survey.joined_masters[:1]
    stages = {"leader": leader, "karmada": [host for host in leader if host in spec.in_play] or survey.playing[:1]}
    if supply is None or any(each.fatal for each in findings):
        return Plan(findings, {}, stages=stages)
    made = plan.make(spec.with_settings(karmada=True), states, silent, supply, now)
    hosts = {
        host: replace(each, verb="update" if found else "keep", changes={"images": found}, parts={})
        for host, each in made.hosts.items()
        for found in [each.changes["images"] if supply.offline else []]
    }
    return Plan(
        findings + made.findings,
        {},
        made.cluster and replace(made.cluster, completed={**made.cluster.completed, "karmada": True}),
        made.nodes,
        hosts,
        stages | {"fetching": [host for host, each in hosts.items() if each.verb != "keep"]},
    )
