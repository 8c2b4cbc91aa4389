"""The plan of `renew_certs`: new certificates everywhere, and no other change."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime

from . import kinds, membership, plan
from .inventory import Spec
from .plan import Plan
from .state import HostState
from .supply import Supply


def make(spec: Spec, states: Mapping[str, HostState], silent: Mapping[str, str], now: datetime) -> Plan:
    spec, findings = membership.joined_only(spec, states)
    record = next((state.record for state in states.values() if state.record and state.record.master), None)
    if record is None or any(each.fatal for each in findings):
        return Plan([*spec.findings, *findings], {})
    supply = Supply(kinds.release(record.fixed["version"]), record.fixed["cni"], (), ())
    made = plan.make(spec, states, silent, supply, now, operation="renew_certs")
    return replace(made, findings=findings + made.findings, cluster_changes={"ready": []}, marks={})
