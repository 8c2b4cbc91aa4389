"""Initialising the cluster, and joining masters and workers. The roles master0, masters and nodes have the tasks."""

import math
from collections.abc import Sequence

from ...module_utils.shared import calls
from ...module_utils.steps import joining as on_host
from ..base.invariants import present
from ..kubeadm import profiles
from ..planning import module_requests
from ..planning.plan import Plan
from ..planning.turn import Stage, Step, Turn
from ..tasks import run_store
from ..tasks.task import Task
from . import keys

# By host: what the modules `kubeadm_config` and `pki` hand to the task that runs kubeadm.
CONFIGURATION = run_store.Key[module_requests.Configuration]("configuration")
CERTIFICATES = run_store.Key[module_requests.Issued]("certificates")
_TOKEN = run_store.Key[str]("token")
_CONCERNS = ("node", "registry")


def first_master(plan: Plan, hosts: Sequence[str]) -> Turn:
    stored = plan.cluster_changes.get("stored", [])
    role = Step("Initialise", concerns=_CONCERNS, changes=stored, tasks="role", target="master0")
    return Turn("Initialise the cluster on the first master", hosts, [role], plan.hosts, stage=Stage.FIRST_MASTER)


def masters(plan: Plan, hosts: Sequence[str]) -> list[Turn]:
    role = Step("Join", concerns=_CONCERNS, tasks="role", target="masters")
    title = "Join masters, one at a time"
    return [Turn(title, [host], [role], plan.hosts, stage=Stage.JOINING_MASTERS) for host in hosts]


def workers(title: str, plan: Plan, hosts: Sequence[str], stage: Stage) -> Turn:
    return Turn(title, hosts, [Step("Join", concerns=("node",), tasks="role", target="nodes")], plan.hosts, stage=stage)


def create_token(task: Task) -> None:
    """This also deletes the Node objects of workers that came back blank."""
    timeout = task.settings.timeout
    # With few forks, the last of many workers joins long after the first.
    rounds = math.ceil(len(task.variables.own["ansible_play_batch"]) / task.forks)
    lifetime = max(900, 3 * timeout) + 30 * rounds
    if profiles.has_kubelet_certificates(task.context.settings):
        keys.fetch(task)
    request = calls.JoinToken(replaced=task.stored(run_store.PLAN).replaced, lifetime=lifetime, timeout=timeout)
    task.seal(_TOKEN, task.call(on_host.create_token, request))


def delete_token(task: Task) -> None:
    task.call(on_host.revoke_tokens, calls.Timed(timeout=task.settings.timeout))


def join(task: Task) -> calls.Done:
    if task.plan.node.master:
        issued = task.unseal(CERTIFICATES, task.host)
        token = ""
    else:
        issued = keys.issue(task)
        token = task.unseal(_TOKEN) or ""
    config = task.stored(CONFIGURATION, task.host)
    request = module_requests.join(task.context, task.plan, config, present(issued), task.ca, token)
    return task.change(on_host.join, request)
