"""`kubeconfig`: a short-lived kubeconfig for a user. The CA's key stays in the controller's memory."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import partial

from ...module_utils.host import disk
from ..base.changes import Change
from ..base.problems import Finding, warning
from ..controller import kubeconfig_file
from ..formats.x509 import Profile
from ..pki import authorities, certificates
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan
from ..planning.turn import Step, Turn
from ..running.operation import Operation, Reads, Unfinished
from ..settings import endpoint, usage
from ..settings.table import Settings
from ..settings.topics import upkeep
from ..tasks.results import Result
from ..tasks.task import Task
from ..turns import keys


def make(inputs: Inputs) -> Plan:
    observed = inputs.observed
    settings = inputs.spec.common
    plan = Plan(list(membership.check_one_cluster(observed)))
    if not settings.user:
        return plan.with_findings([Finding(None, "slipway_user is not set. Name the user: -e slipway_user=NAME.")])
    if not observed.ca_holders:
        return plan.with_findings([Finding(None, "No reachable master has the CA's key. Bring one back.")])
    if "system:masters" in settings.user_groups:
        text = "slipway_user_groups has system:masters, whose rights RBAC cannot take away."
        plan = plan.with_findings([warning(None, text)])
    master = observed.ca_holders[0]
    known = observed.as_recorded()
    issue = Step(
        "Sign it, and write it on the controller",
        partial(_issue, known.nodes[master].ip, endpoint.of_each_master(settings, known.master_addresses())),
        on=master,
        runs_in_check=True,
        check=partial(_check_file, master),
        shows="Show the summary",
    )
    return replace(plan, turns=[Turn.once("Issue a kubeconfig", [issue])])


def _file_name(settings: Settings) -> str:
    return settings.user_file or f"{str(settings.user).replace('/', '-')}.kubeconfig"


def _check_file(master: str, _task: Task, inputs: Inputs) -> Iterable[Finding]:
    settings = inputs.spec.common
    state = inputs.states[master]
    return kubeconfig_file.check(_file_name(settings), state.ca, "slipway_user_file", str(settings.user), state.cas())


def _issue(master_ip: str, masters: Mapping[str, str], task: Task) -> Result:
    settings = task.inputs().spec.common
    path = kubeconfig_file.path_of(_file_name(settings))
    if not task.checking:
        profile = Profile(str(settings.user), frozenset(settings.user_groups), frozenset(["client"]))
        leaf = certificates.Leaf("user", authorities.CLUSTER, profile, server=endpoint.for_clients(settings, master_ip))
        short_lived = replace(settings, cert_lifetime=settings.user_lifetime)
        issued = certificates.issue([leaf], keys.read(task), short_lived, task.now)
        if file := kubeconfig_file.updated(str(path), issued[leaf.name], masters):
            disk.write(file.path, file.content, file.mode)
    until = f"{task.now + settings.user_lifetime:%Y-%m-%d %H:%M} UTC"
    summary = [f"{path} {'would log' if task.checking else 'logs'} {settings.user} in until {until}."]
    return task.report([Change("write", str(path))]) | {"summary": summary}


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY,
    changes_cluster=False,
    uses=usage.only(upkeep.Users, "key_algorithm"),
    reads=Reads.MASTERS,
)
