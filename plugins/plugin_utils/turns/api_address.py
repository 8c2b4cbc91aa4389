"""The turns of the address that floats between the masters. Its service is otherwise one of a master's many."""

from collections.abc import Mapping

from ...module_utils.shared import calls
from ...module_utils.steps import api_address as on_host
from ..base.invariants import present
from ..node.balancers import api_address
from ..planning import api_address_plan
from ..planning.draft import Draft
from ..planning.host_plan import HostPlan
from ..planning.turn import Step, Turn
from ..tasks.task import Task
from . import preparing


def taking_over(plans: Mapping[str, HostPlan]) -> Turn:
    steps = [
        preparing.step("Install keepalived, and open the firewall", "system"),
        Step("Stop kube-vip, and float its address", _take_over, concerns=(api_address_plan.TAKING_OVER,)),
    ]
    return Turn("Take the floating address over from kube-vip", list(plans), steps, plans)


def _take_over(task: Task) -> calls.Done:
    timeout = task.settings.timeout
    service = present(api_address.service(task.context)).step(timeout)["service"]
    request = calls.TakeOver(kube_vip=present(task.context.state.kube_vip), service=service, timeout=timeout)
    return task.change(on_host.take_over, request)


def checking(draft: Draft) -> Turn:
    """On the masters that begin to float it."""
    hosts = draft.plan.hosts
    changed = [host for host in hosts if hosts[host].changes.get("api_address") or host in draft.taking_over]
    floating = [host for host in changed if api_address.wanted(draft.contexts[host])]
    return Turn("Check the floating address", floating, [Step("Wait until one master serves at it", _wait)])


def _wait(task: Task) -> None:
    context = task.context
    address = present(api_address.wanted(context))
    request = calls.FloatingAddress(address=address, ip=context.node.ip, timeout=task.settings.timeout)
    task.call(on_host.wait_until_served, request)
