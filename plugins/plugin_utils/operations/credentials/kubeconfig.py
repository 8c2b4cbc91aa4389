"""The plan of `kubeconfig`: a master whose CA signs for a user."""

from ...base.problems import Finding, warning
from ...model.stages import Stage
from ...planning.checks import membership
from ...planning.plan import Inputs, Plan


def make(inputs: Inputs) -> Plan:
    observed, settings = inputs.observed, inputs.spec.common
    findings = list(membership.check_one_cluster(observed))
    if not settings.user:
        findings.append(Finding(None, "slipway_user is not set. Name the user: -e slipway_user=NAME."))
    elif not observed.ca_holders:
        findings.append(Finding(None, "No reachable master has the CA's key. Bring one back."))
    elif "system:masters" in settings.user_groups:
        findings.append(warning(None, "slipway_user_groups has system:masters, whose rights RBAC cannot take away."))
    return Plan(findings, stages={Stage.CA_HOLDER: observed.ca_holders[:1]})
