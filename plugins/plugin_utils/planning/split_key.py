"""Masters that hold different encryption keys, because one of them missed a rotation.

Secrets may be under any of those keys, so each master gets all of them, in a turn before the rest of the plan.
"""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ..base.problems import Finding, some, warning
from ..model.observed import Observed
from ..model.stages import Stage
from ..node import node_config
from ..node.context import NodeContext
from .host_plan import NO_WORK, HostPlan
from .plan import Inputs, Plan

PART = "merging"
# In place of a digest, which is not known before the keys are read.
_MERGED = "merged"


def as_merged(inputs: Inputs, masters: Mapping[str, HostState]) -> Inputs:
    """The hosts as the rest of the plan will find them."""
    states = dict(inputs.states)
    for host, state in masters.items():
        files = {name: digest for name, digest in state.authorities.items() if name != layout.ROTATION}
        states[host] = replace(state, authorities={**files, layout.ENCRYPTION: _MERGED}, rotation=None)
    return replace(inputs, states=states)


def is_planned(observed: Observed) -> bool:
    return any(state.authorities.get(layout.ENCRYPTION) == _MERGED for state in observed.states.values())


def with_merging(plan: Plan, inputs: Inputs, masters: Mapping[str, HostState]) -> Plan:
    """`masters` are those of `shared_files.with_split_key`, as they were observed."""
    what = f"The masters {some(masters)} hold different encryption keys"
    if outside := [host for host in masters if host not in inputs.spec.in_play]:
        refusal = Finding(None, f"{what}, and --limit leaves out {some(outside)}. Include them, this once.")
        return replace(plan, findings=[*plan.findings, refusal])
    if not (plan.cluster and plan.hosts):
        return plan
    settings = inputs.spec.with_settings(**plan.cluster.completed).settings
    hosts = dict(plan.hosts)
    for host, state in masters.items():
        whole = hosts[host]
        part = _turn(NodeContext(settings[host], whole.node, state, plan.cluster))
        verb = "update" if whole.verb == "keep" else whole.verb
        hosts[host] = replace(whole, verb=verb, parts={PART: part, **whole.parts})
    note = warning(None, f"{what}. Each gets all of them, and the next rotation of encryption-key leaves only one.")
    stages = {**plan.stages, Stage.MERGING_KEYS: _order(masters)}
    return replace(plan, findings=[*plan.findings, note], hosts=hosts, stages=stages)


def _turn(context: NodeContext) -> HostPlan:
    """The API server restarts from the configuration that it has."""
    state = context.state
    restart = node_config.api_server_restart(node_config.recorded_inputs(context))
    stray_record = [f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"] if state.rotation else []
    work = replace(NO_WORK, authority_files=[layout.ENCRYPTION], inputs=restart, obsolete=stray_record)
    return HostPlan(context.node, state, "update", {"node": node_config.differences(context, work)}, work)


def _order(masters: Mapping[str, HostState]) -> list[str]:
    """One that is down goes first, for the gate would wait for it. Then those that read least."""
    copies = Counter(state.authorities[layout.ENCRYPTION] for state in masters.values())

    def urgency(host: str) -> tuple[bool, int]:
        state = masters[host]
        return state.cluster is not None, copies[state.authorities[layout.ENCRYPTION]]

    return sorted(masters, key=urgency)
