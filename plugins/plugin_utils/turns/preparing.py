"""Bringing a host's system, binaries, images and services to what the plan wants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.shared import calls
from ...module_utils.shared.errors import HostError
from ...module_utils.steps import preparing
from ..artifacts.catalog import Image
from ..node import software
from ..node.context import NodeContext
from ..planning import fixed_settings
from ..planning.host_plan import HostPlan
from ..planning.turn import Stage, Step, Turn
from ..tasks import run_store
from ..tasks.task import Task
from . import delivery, pulling


def step(title: str, *concerns: str) -> Step:
    """A step that takes these concerns in this order, in one call, and stops at the first that fails."""
    return Step(title, _prepare, concerns=concerns)


def _prepare(task: Task) -> calls.Done:
    concerns = [name for name in task.step.concerns if task.plan.changes.get(name)]
    actions: list[str] = []

    def take_first(count: int) -> None:
        if count:
            actions.extend(_take(task, task.context, concerns[:count])["actions"])
            del concerns[:count]

    def pull(images: Sequence[Image]) -> None:
        take_first(concerns.index("images"))
        actions.extend(task.change(preparing.take_steps, [software.pulling_step(task.context, images)])["actions"])

    # Its firewall must be open before other hosts come for files.
    if concerns[0] == "system" and concerns[1:] and task.context.state.firewall:
        take_first(1)
    context = pulling.with_images_pulled_once(task, pull) if "images" in concerns else task.context
    return {"actions": [*actions, *_take(task, context, concerns)["actions"]]}


def _take(task: Task, context: NodeContext, concerns: Sequence[str]) -> calls.Done:
    files = [file for name in concerns for file in software.files_for(name, context, task.plan.changes[name])]
    for deliver in (delivery.deliver, delivery.send_all):
        sources = deliver(task, files)
        steps = [_request(concern, context, task.plan, sources) for concern in concerns]
        reply = task.change(preparing.take_steps, steps)
        if not reply["unfetched"]:
            break
    else:
        raise HostError(f"{reply['unfetched']}. Run again.")
    if "programs" in concerns:
        # Online, this is where the later tasks learn the names of kubeadm's images.
        state = replace(task.context.state, binaries=reply["binaries"], kubeadm_images=reply["kubeadm_images"])
        task.store.put(run_store.STATE, state, task.host)
    return reply


def _request(concern: str, context: NodeContext, plan: HostPlan, sources: software.Sources) -> calls.PrepareStep:
    if concern == "settings":
        fixed = fixed_settings.newly_chosen(context.state, context.settings, context.cluster.artifacts)
        return {"kind": "settings", "fixed": fixed, "changing": plan.changing}
    return software.prepare_step(concern, context, plan.changes[concern], sources)


BINARIES = step("Set up the kernel, swap and ufw or firewalld, and install the binaries", "system", "programs")
SERVICES = step(
    "Run the container runtime, add the images, and set up the node's services",
    *("firewall", "runtime", "images", "balancer", "ipvs", "api_address", "network", "kubelet"),
    *("backup_timer", "renew_timer", "permissions", "settings"),
)
REGISTRY = step("Run the embedded registry", "registry")
IMAGES = step("Add the images", "images")
CONCERNS = BINARIES.concerns + SERVICES.concerns


def turn(title: str, hosts: Sequence[str], plans: Mapping[str, HostPlan]) -> Turn:
    role = Step("Prepare", concerns=CONCERNS, tasks="role", target="prepare")
    return Turn(title, hosts, [role], plans, stage=Stage.PREPARING)
