"""Masters that hold different encryption keys, because one of them missed a rotation.

Secrets may be under any of those keys, so each master gets all of them, in a turn before the rest of the plan.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ..base.problems import Finding, some, warning
from ..node import node_config
from ..node.context import NodeContext
from .host_plan import NO_WORK, HostPlan
from .plan import Inputs

# In place of a digest, which is not known before the keys are read.
_MERGED = "merged"


def as_merged(inputs: Inputs, masters: Mapping[str, HostState]) -> Inputs:
    """The hosts as the rest of the plan will find them."""
    states = dict(inputs.states)
    for host, state in masters.items():
        files = {name: digest for name, digest in state.authorities.items() if name != layout.ROTATION}
        states[host] = replace(state, authorities={**files, layout.ENCRYPTION: _MERGED}, rotation=None)
    return replace(inputs, states=states, split_key=masters)


def check(inputs: Inputs) -> Iterable[Finding]:
    if not inputs.split_key:
        return
    what = f"The masters {some(inputs.split_key)} hold different encryption keys"
    if outside := [host for host in inputs.split_key if host not in inputs.spec.in_play]:
        yield Finding(None, f"{what}, and --limit leaves out {some(outside)}. Include them, this once.")
    else:
        yield warning(None, f"{what}. Each gets all of them, and the next rotation of encryption-key leaves only one.")


def shares(inputs: Inputs, contexts: Mapping[str, NodeContext]) -> dict[str, HostPlan]:
    """The plan of each master that gets all keys, in the order of their turns."""
    masters = inputs.split_key
    return {host: _merging(replace(contexts[host], state=masters[host])) for host in _order(masters)}


def _merging(context: NodeContext) -> HostPlan:
    """The API server restarts from the configuration that it has."""
    restart = node_config.api_server_restart(node_config.recorded_inputs(context))
    stray_record = [f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"] if context.state.rotation else []
    work = replace(NO_WORK, authority_files=[layout.ENCRYPTION], inputs=restart, obsolete=stray_record)
    return HostPlan(context.node, context.state, "update", {"node": node_config.differences(context, work)}, work)


def _order(masters: Mapping[str, HostState]) -> list[str]:
    """One that is down goes first, for the gate would wait for it. Then those that read least."""
    copies = Counter(state.authorities[layout.ENCRYPTION] for state in masters.values())

    def urgency(host: str) -> tuple[bool, int]:
        state = masters[host]
        return state.cluster is not None, copies[state.authorities[layout.ENCRYPTION]]

    return sorted(masters, key=urgency)
