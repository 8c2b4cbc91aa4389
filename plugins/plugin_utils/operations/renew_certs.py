"""The plan of `renew_certs`: new certificates everywhere, and no other change."""

from dataclasses import replace

from ...module_utils.shared.version import Version
from ..artifacts.catalog import Artifacts
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan
from . import site


def make(inputs: Inputs) -> Plan:
    spec, findings = membership.joined_only(inputs.spec, inputs.states)
    record = next((state.record for state in inputs.states.values() if state.record and state.record.master), None)
    if record is None or any(finding.fatal for finding in findings):
        return Plan([*spec.findings, *findings])
    artifacts = Artifacts(Version.of(record.fixed["version"]), record.fixed["cni"], (), ())
    plan = site.plan_nodes(replace(inputs, spec=spec, artifacts=artifacts))
    return replace(plan, findings=findings + plan.findings, cluster_changes={"ready": []}, marks={})
