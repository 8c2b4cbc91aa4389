"""The turns that come before and after a rollout, where the endpoint or the encryption of Secrets changes."""

from collections.abc import Mapping

from ...module_utils.shared import calls, layout
from ...module_utils.steps import changing
from ..node.context import Cluster
from ..pki import encryption
from ..planning import module_requests
from ..planning.host_plan import HostPlan
from ..planning.turn import Step, Turn
from ..tasks import run_store
from ..tasks.task import Task
from . import keys, preparing, proving, rollout

Plans = Mapping[str, HostPlan]


def opening(title: str, cluster: Cluster, plans: Plans) -> Turn:
    concerns = ("settings", "system", "runtime", "images", "balancer", "ipvs")
    steps = [
        preparing.step("Record the settings, and run the balancer", *concerns),
        *rollout.components_steps("Give the API servers both endpoints' names", cluster, list(plans.values())),
    ]
    if any(own.changing.get("endpoints") for own in plans.values()):
        steps.append(Step("Wait until this node reaches the new endpoint", _reach))
    return Turn(title, list(plans), steps, plans)


def _reach(task: Task) -> None:
    # A master that is down gets its turn later, and the balancers pass it over.
    states = [task.store.get(run_store.STATE, host) for host in task.stored(run_store.SPEC).roster.masters]
    masters = [state.record.ips[0] for state in states if state and state.record and state.cluster]
    if masters and task.plan.changing.get("endpoints"):
        request = calls.Reach(endpoint=task.context.endpoint, masters=masters, timeout=task.settings.timeout)
        task.call(changing.reach_endpoint, request)


def encrypting(cluster: Cluster, plans: Plans) -> list[Turn]:
    title = "Turn encryption on or off, one master at a time"
    turns = [
        Turn(title, [host], rollout.components_steps("Restart the API server with the key", cluster, [own]), plans)
        for host, own in plans.items()
    ]
    rewrite = Step("Rewrite the Secrets", _rewrite, concerns=("secrets",))
    return [*turns, Turn(title, list(plans)[-1:], [rewrite], plans)]


def _rewrite(task: Task) -> calls.Done:
    return task.change(changing.rewrite, proving.rewrite_request(task, may_lack_key=True))


def settling(cluster: Cluster, plans: Plans) -> Turn:
    moved = Step("Wait until the pod network has moved", _wait_for_network, on=cluster.leader)
    steps = [
        *([moved] if cluster.left_endpoints else []),
        *rollout.components_steps("Take the former name, or the key, from the API servers", cluster, [*plans.values()]),
        preparing.step("Stop the former balancer, and record the end", "balancer", "ipvs", "settings"),
    ]
    return Turn("Take away the former endpoint, or the key", list(plans), steps, plans)


def _wait_for_network(task: Task) -> None:
    names = list(task.stored(run_store.PLAN).marks)
    task.call(changing.wait_for_network, module_requests.nodes(task.cluster, names, task.settings.timeout))


def merging_keys(plans: Plans) -> list[Turn]:
    """The turns that give each master every master's encryption keys."""
    steps = [Step(f"Fetch the keys of {host}", _add_keys, on=host) for host in plans]
    steps.append(Step("Restart the API server with all of them", rollout.reconfigure, concerns=("node",)))
    return [Turn("Merge encryption keys that differ, one master at a time", [host], steps, plans) for host in plans]


def _add_keys(task: Task) -> None:
    copies = [*keys.fetched(task).values(), keys.read(task)[layout.ENCRYPTION]]
    keys.keep(task, {layout.ENCRYPTION: encryption.merged(copies)})
