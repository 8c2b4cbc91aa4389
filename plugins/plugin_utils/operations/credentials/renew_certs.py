"""The plan of `renew_certs`: new certificates everywhere, and no other change."""

from dataclasses import replace

from ...planning import fixed_settings
from ...planning.checks import membership
from ...planning.plan import Inputs, Plan
from .. import site


def make(inputs: Inputs) -> Plan:
    spec, findings = membership.joined_only(inputs.spec, inputs.states)
    master = next((state for state in inputs.states.values() if state.record and state.record.master), None)
    if master is None or any(finding.fatal for finding in findings):
        return Plan([*spec.findings, *findings])
    plan = site.plan_nodes(replace(inputs, spec=spec, artifacts=fixed_settings.recorded_artifacts(master)))
    return replace(plan, findings=findings + plan.findings, cluster_changes={"ready": []}, marks={})
