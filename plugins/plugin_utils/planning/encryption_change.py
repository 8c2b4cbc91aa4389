"""Turning encryption at rest on or off, so that every API server can read every Secret at all times.

On, all API servers first read with the key, and only then does one write with it. Off, all cease to write with it,
the Secrets are rewritten, and only then does one lose it.
"""

from collections.abc import Sequence
from dataclasses import replace

from ...module_utils.shared import layout
from ...module_utils.shared.state import HostState
from ..base.changes import Change
from ..kubeadm import api_server
from ..node import node_config
from ..node.context import NodeContext
from . import fixed_settings, grounds
from .draft import Draft
from .host_plan import NO_WORK, HostPlan


def is_due(context: NodeContext) -> bool:
    state = context.state
    if not (context.node.master and state.joined):
        return False
    wanted = str(api_server.encrypts(context.settings)).lower()
    is_other = fixed_settings.held_by(state).get("encrypt_secrets", wanted) != wanted
    # A restored backup may be from the middle of such a change.
    is_half = wanted == "true" and list(state.encryption_providers[:1]) == ["identity"] and not state.adopted
    return is_other or is_half or bool(state.changing.get("encryption"))


def with_turns(draft: Draft, masters: Sequence[str]) -> Draft:
    contexts = [draft.contexts[host] for host in masters]
    turns_on = api_server.encrypts(contexts[0].settings)
    hosts = {}
    encrypting = {}
    for host, context in zip(masters, contexts, strict=True):
        whole = draft.plan.hosts[host]
        rest, switch = _turning_on(whole.work, context) if turns_on else _turning_off(whole.work, context)
        hosts[host] = whole if rest is whole.work else _with_work(whole, context, rest)
        encrypting[host] = _with_work(whole.only(()), context, switch)
    if turns_on or layout.ENCRYPTION in contexts[0].cluster.shared:
        last = encrypting[masters[-1]]
        encrypting[masters[-1]] = replace(last, changes={**last.changes, "secrets": [Change("rewrite", "the Secrets")]})
    if turns_on:
        expected = {context.node.host: node_config.inputs(context)[layout.API_SERVER] for context in contexts}
        proofs = {grounds.Ground.KEY_IS_READ: expected}
    else:
        proofs = {grounds.Ground.KEY_IS_UNUSED: dict.fromkeys(masters, "")}
    return replace(draft.with_hosts(hosts), encrypting=encrypting, proofs=proofs)


def _with_work(own: HostPlan, context: NodeContext, work: node_config.Work) -> HostPlan:
    return replace(own, work=work, changes={**own.changes, "node": node_config.differences(context, work)})


def _writes_with_key(state: HostState) -> bool:
    return list(state.encryption_providers[:1]) not in ([], ["identity"])


def _turning_on(work: node_config.Work, context: NodeContext) -> tuple[node_config.Work, node_config.Work]:
    """Return the work of the master's ordinary turn, which comes first, and that of the turn in which it switches."""
    has_key = layout.ENCRYPTION in context.state.authorities
    writes = _writes_with_key(context.state)
    if layout.API_SERVER in work.inputs:
        # The API server comes back from its ordinary turn with a key that only reads.
        files = [name for name in work.authority_files if name != layout.ENCRYPTION]
        if writes or not has_key:
            files.append(layout.ENCRYPTION)
        work = replace(work, authority_files=files, key_writes=False)
    elif writes:
        return work, NO_WORK
    restart = node_config.api_server_restart(node_config.inputs(context))
    return work, replace(NO_WORK, authority_files=[layout.ENCRYPTION], inputs=restart, key_writes=True)


def _turning_off(work: node_config.Work, context: NodeContext) -> tuple[node_config.Work, node_config.Work]:
    """Return the work of the master's ordinary turn, which comes last, and that of the turn in which it switches."""
    has_key = layout.ENCRYPTION in context.state.authorities
    writes = _writes_with_key(context.state)
    owes_restart = layout.API_SERVER not in context.state.components
    if not (has_key and (writes or owes_restart)):
        return work, NO_WORK
    # The API server restarts from the configuration that it has, which still names the key.
    restart = node_config.api_server_restart({})
    switch = replace(NO_WORK, authority_files=[layout.ENCRYPTION] if writes else [], inputs=restart, key_writes=False)
    if layout.API_SERVER not in work.inputs:
        work = replace(work, inputs=node_config.api_server_restart(node_config.inputs(context)) | work.inputs)
    return work, switch
