"""Bringing a host's system, binaries, images and services to what the plan wants."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ...module_utils.shared import calls
from ...module_utils.steps import preparing
from ..node import software
from ..planning import fixed_settings
from ..planning.host_plan import HostPlan
from ..planning.turn import Stage, Step, Turn
from ..tasks import run_store
from ..tasks.task import Task
from . import delivery


def step(title: str, *concerns: str) -> Step:
    """A step that takes these concerns in this order, in one call, and stops at the first that fails."""
    return Step(title, _prepare, concerns=concerns)


def _prepare(task: Task) -> calls.Done:
    concerns = [name for name in task.step.concerns if task.plan.changes.get(name)]
    # Its firewall must be open before other hosts come for files.
    if concerns[0] == "system" and concerns[1:] and task.context.state.firewall:
        opened = _take(task, concerns[:1])["actions"]
        return {"actions": [*opened, *_take(task, concerns[1:])["actions"]]}
    return _take(task, concerns)


def _take(task: Task, concerns: Sequence[str]) -> calls.Done:
    files = [file for name in concerns for file in software.files_for(name, task.context, task.plan.changes[name])]
    for deliver in (delivery.deliver, delivery.send_all):
        sources = deliver(task, files)
        reply = task.change(preparing.take_steps, [_request(task, concern, sources) for concern in concerns])
        if not reply["unfetched"]:
            break
    if "programs" in concerns:
        # Online, this is where the later tasks learn the names of kubeadm's images.
        state = replace(task.context.state, binaries=reply["binaries"], kubeadm_images=reply["kubeadm_images"])
        task.store.put(run_store.STATE, state, task.host)
    return reply


def _request(task: Task, concern: str, sources: software.Sources) -> calls.PrepareStep:
    if concern == "settings":
        fixed = fixed_settings.newly_chosen(task.context.state, task.context.settings, task.cluster.artifacts)
        return {"kind": "settings", "fixed": fixed, "changing": task.plan.changing}
    return software.prepare_step(concern, task.context, task.plan.changes[concern], sources)


BINARIES = step("Set up the kernel, swap and ufw or firewalld, and install the binaries", "system", "programs")
SERVICES = step(
    "Run the container runtime, add the images, and set up the node's services",
    *("firewall", "runtime", "images", "balancer", "ipvs", "network", "kubelet"),
    *("backup_timer", "renew_timer", "permissions", "settings"),
)
REGISTRY = step("Run the embedded registry", "registry")
IMAGES = step("Add the images", "images")
CONCERNS = BINARIES.concerns + SERVICES.concerns


def turn(title: str, hosts: Sequence[str], plans: Mapping[str, HostPlan]) -> Turn:
    role = Step("Prepare", concerns=CONCERNS, tasks="role", target="prepare")
    return Turn(title, hosts, [role], plans, stage=Stage.PREPARING)
