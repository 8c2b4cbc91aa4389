"""`backup`: one verified file on the controller, with etcd's snapshot and the cluster's keys."""

from ...module_utils.shared.state import Detail
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan
from ..running.operation import Operation, Reads, Unfinished
from ..settings import usage
from ..turns import backing_up


def make(inputs: Inputs) -> Plan:
    masters, findings = backing_up.sources(inputs.observed)
    findings += membership.check_one_cluster(inputs.observed)
    return Plan(findings, turns=[backing_up.turn(masters, inputs.spec.common, is_asked_for=True)])


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    changes_cluster=False,
    uses=usage.only("backup_file", "backup_passphrase", "backup_recipients"),
    reads=Reads.MASTERS,
    observes=(Detail.ETCD,),
)
