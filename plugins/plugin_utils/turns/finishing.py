"""The last turn of a run that changes nodes: waiting until the cluster works, and saying so."""

import re
from collections.abc import Sequence

from ...module_utils.cluster import kubelet_access
from ...module_utils.host import disk
from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import HostState
from ...module_utils.steps import files, readiness, traffic
from ..base.changes import Change
from ..base.problems import Refusal
from ..controller import kubeconfig_file
from ..planning import kubelet_requests, module_requests, plan_summary, traffic_check
from ..planning.plan import Plan
from ..planning.turn import FINISH, Stage, Step, Turn
from ..settings import endpoint
from ..settings.table import Settings
from ..tasks import run_store
from ..tasks.results import Result
from ..tasks.task import Task
from . import addons

# The role `ready` has tasks of its own for these two steps, and includes the others.
OWN_TASKS = ("ready", "traffic")
_READINESS = run_store.Key[calls.Readiness]("readiness")
_LARGEST_PACKET = run_store.Key[int]("largest packet")
_TRIAL = run_store.Key[traffic_check.Trial]("trial")
_SUMMARY = run_store.Key[list[str]]("summary")


def turn(plan: Plan, settings: Settings) -> Turn:
    ready = Step(
        "Wait for the nodes, the pod network and CoreDNS",
        _wait_until_ready,
        on=plan.leader,
        changes=plan.cluster_changes.get("ready", []),
        is_always_due=True,
        runs_in_check=True,
        target="ready",
    )
    steps = [
        ready,
        Step("Test the pod network and DNS from each node", _try_traffic, target="traffic"),
        Step("Check that every test passed", _judge_traffic, on=plan.leader),
        addons.apply(plan),
        *kubeconfig(plan.leader, settings),
    ]
    return Turn(FINISH, [host for host, own in plan.hosts.items() if own.node.is_node], steps, stage=Stage.FINISHING)


def conclusion(task: Task) -> Sequence[str]:
    return plan_summary.CHECK_MODE if task.checking else task.store.get(_SUMMARY) or ()


def _wait_until_ready(task: Task) -> Result:
    result = task.report(task.planned) | {"ansible_facts": {"slipway": _facts(task)}}
    if task.checking:
        return result
    plan = task.stored(run_store.PLAN)
    states = {own.node.name: own.state for own in plan.hosts.values() if own.node.is_node}
    new_nodes = [name for name, state in states.items() if not state.joined]
    requesting = kubelet_requests.names(task.planned)
    reply = task.change(readiness.finish, module_requests.ready(task.context, plan.marks, new_nodes, requesting))
    if requesting:
        _approve(task, {name: state for name, state in states.items() if name in requesting}, reply)
    if reply["unreached"]:
        task.warn(kubelet_requests.of_unreached(reply["unreached"]))
    for line in plan_summary.of_conditions(reply):
        task.warn(line)
    task.store.put(_READINESS, reply)
    known = {host: own.state for host, own in plan.hosts.items()}
    task.store.put(_LARGEST_PACKET, traffic_check.largest_packet(task.context.settings, plan.nodes, known))
    return result | {"changed": bool(reply["actions"]), "actions": reply["actions"]}


def _facts(task: Task) -> Result:
    settings = task.context.settings
    return {
        "cluster_name": settings.cluster_name,
        "version": str(plan_summary.version_of_masters(task.context)),
        "endpoint": endpoint.for_clients(settings, task.context.node.ip),
        "ca": task.ca,
        "kubeconfig": settings.kubeconfig_file and str(kubeconfig_file.path_of(settings.kubeconfig_file)),
        "master": task.host,
        "master_kubeconfig": layout.ADMIN_CONF,
    }


def _approve(task: Task, states: dict[str, HostState], reply: calls.Readiness) -> None:
    timeout = task.settings.timeout
    pending = task.call(kubelet_access.wait_for_requests, module_requests.nodes(task.cluster, list(states), timeout))
    genuine = {name: kubelet_requests.genuine(name, state, pending) for name, state in states.items()}
    requests = [request for listed in genuine.values() for request in listed]
    approval = calls.Approval(requests=requests, nodes=list(states), timeout=timeout)
    reply["unreached"] |= task.call(kubelet_access.approve, approval)
    reply["actions"] += (str(kubelet_requests.change(name)) for name in states if genuine[name])


def _try_traffic(task: Task) -> None:
    if targets := task.stored(_READINESS)["targets"]:
        request = traffic_check.request(task.context, targets, task.stored(_LARGEST_PACKET))
        reply = task.call(traffic.try_all, request)
        task.store.put(_TRIAL, traffic_check.trial(task.context.node.name, targets, reply), task.host)


def _judge_traffic(task: Task) -> None:
    reply = task.stored(_READINESS)
    outcome = _verify(task, reply, reply["targets"]) if reply["targets"] else traffic_check.NOT_CHECKED
    task.store.put(_SUMMARY, plan_summary.outcome(task.context, reply, outcome))


def _verify(task: Task, reply: calls.Readiness, targets: calls.TrafficTargets) -> traffic_check.Outcome:
    """A node that goes down meanwhile is added to the reply's silent ones."""
    nodes = task.stored(run_store.PLAN).nodes
    request = module_requests.nodes(task.cluster, (), task.settings.timeout)
    trials = [trial for host in nodes if (trial := task.store.get(_TRIAL, host))]
    hosts = {node.name: host for host, node in nodes.items()}
    if traffic_check.failures(task.context, trials, targets, hosts):
        tried = targets
        # Those that took part in the test have just answered.
        others = sorted(set(tried["addresses"]) - {trial.node for trial in trials})
        request["names"] = [*others, *reply["silent"]]
        targets = task.call(traffic.find_targets, request)
        reply["silent"] = sorted({*reply["silent"], *tried["addresses"]} - set(targets["addresses"]))
        trials = traffic_check.still_valid(trials, tried, targets)
        if lines := traffic_check.failures(task.context, trials, targets, hosts):
            raise Refusal(*lines)
    if targets["has_pods"]:
        task.call(traffic.clean_up, request)
    return traffic_check.outcome(trials, targets, reply["nodes"])


def kubeconfig(leader: str, settings: Settings) -> list[Step]:
    """The step that writes slipway_kubeconfig_file, if that is set."""
    step = Step("Write the kubeconfig", _write_kubeconfig, on=leader, runs_in_check=True)
    return [step] if settings.kubeconfig_file else []


def _write_kubeconfig(task: Task) -> Result:
    path = str(task.settings.kubeconfig_file)
    admin = task.call(files.read, layout.ADMIN_CONF)
    if task.checking and _is_yet_to_be_issued(task, admin):
        return task.report([Change("write", str(kubeconfig_file.path_of(path)))])
    if admin is None:
        raise Refusal(f"{task.host} has no {layout.ADMIN_CONF}. Run site.yml, which issues it.")
    server = endpoint.for_clients(task.context.settings, task.context.node.ip)
    content = re.sub(r"(?m)^( *server: ).*", lambda line: line[1] + server, admin)
    file = kubeconfig_file.updated(path, content, endpoint.of_each_master(task.context.settings, task.cluster.masters))
    if file is None:
        return task.report([])
    if not task.checking:
        disk.write(file.path, file.content, file.mode)
    return task.report([Change("write", file.path)])


def _is_yet_to_be_issued(task: Task, admin: str | None) -> bool:
    planned = task.stored(run_store.PLAN).host_changes.get(task.host, ())
    return admin is None or any(change.subject == layout.ADMIN_CONF for change in planned)
