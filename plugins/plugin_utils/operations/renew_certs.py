"""`renew_certs`: new certificates everywhere, and no other change."""

from dataclasses import replace

from ..model.scope import Scope
from ..planning import node_plans
from ..planning.plan import Inputs, Plan
from ..planning.turn import FINISH, Turn
from ..running.operation import Operation, Unfinished
from ..settings import usage
from ..turns import finishing, rollout


def make(inputs: Inputs) -> Plan:
    draft = node_plans.make(inputs.with_recorded_artifacts())
    cluster = draft.plan.cluster
    if cluster is None:
        return draft.plan

    hosts = draft.plan.hosts
    rolling = list(filter(draft.rolls, hosts))
    masters = rollout.most_urgent_first([host for host in rolling if hosts[host].node.master], hosts)
    workers = [host for host in rolling if not hosts[host].node.master]
    turns = [
        *rollout.members_one_at_a_time("Renew on the dedicated etcd hosts, one at a time", cluster, draft.members),
        rollout.together("Replace certificates that have expired", cluster, list(draft.expired), draft.expired),
        *rollout.one_at_a_time("Renew on the masters, one at a time", cluster, masters, hosts),
        *rollout.in_batches("Renew on the workers, in batches", cluster, workers, hosts, inputs.observed),
        Turn.once(FINISH, finishing.kubeconfig(cluster.leader, inputs.spec.common)),
    ]
    return replace(draft.plan, turns=turns, cluster_changes={}, marks={})


OPERATION = Operation(
    make, Scope.CERTIFICATES, may_follow=Unfinished.UPGRADE, uses=usage.OF_CERTIFICATES, is_for_joined_hosts=True
)
