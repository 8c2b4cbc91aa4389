"""Which tasks a plan has work for, so that the others need neither time nor room on the screen."""

from collections.abc import Collection

from ..model.stages import Stage, Step, Steps
from ..node import software
from ..planning import damaged_members
from ..planning.plan import Plan
from ..settings.table import Settings

_CONCERNS = {
    Step.BINARIES: ("system", "programs"),
    Step.SERVICES: ("images", *(name for name in software.SERVICES if name != "registry"), "permissions", "settings"),
    Step.MEMBER: (damaged_members.CONCERN,),
    Step.COMPONENTS: ("node",),
    Step.REGISTRY: ("registry",),
    Step.TASKS: ("tasks",),
    Step.UPDATE: ("update",),
    Step.REBOOT: ("reboot",),
}


def probing(plan: Plan, settings: Settings, with_new_folders: Collection[str]) -> list[str]:
    """Those that may have something to try before anything changes."""
    has_own_servers = settings.api_endpoint or settings.etcd_endpoints
    changing = [host for host, own in plan.hosts.items() if has_own_servers and own.verb != "keep"]
    trying = [host for host, probes in plan.probes.items() if probes]
    return list(dict.fromkeys([*trying, *plan.balancer_changes, *with_new_folders, *changing]))


def needed(plan: Plan, settings: Settings, *, is_check: bool) -> Steps:
    due = {
        host: {concern for part in (own, *own.parts.values()) for concern, changes in part.changes.items() if changes}
        for host, own in plan.hosts.items()
    }
    of_hosts = {step: [host for host in due if due[host] & set(concerns)] for step, concerns in _CONCERNS.items()}
    of_hosts[Step.GATE] = [host for host, own in plan.hosts.items() if own.node.master or own.node.has_member]
    of_cluster = {
        Step.STORED: plan.cluster_changes.get("stored"),
        Step.ADDONS: plan.cluster_changes.get("addons"),
        Step.BYSTANDERS: plan.stages.get(Stage.BALANCERS_OUTSIDE_LIMIT),
        Step.BEFORE_NODE: settings.upgrade_before_node,
        Step.AFTER_NODE: settings.upgrade_after_node,
        Step.KUBECONFIG: settings.kubeconfig_file,
        Step.TRAFFIC: not is_check,
    }
    return of_hosts | {step: [] for step, is_needed in of_cluster.items() if not is_needed}
