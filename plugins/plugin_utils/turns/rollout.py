"""Rolling changes out to nodes that have joined: masters one at a time, and workers in batches."""

from collections.abc import Mapping, Sequence

from ...module_utils.shared import calls
from ...module_utils.steps import components, etcd_service, files, member_repair
from ..model.observed import Observed
from ..node.context import Cluster
from ..pki import authorities, certificates
from ..planning import draining, etcd_hosts, module_requests
from ..planning.host_plan import HostPlan
from ..planning.turn import Step, Turn
from ..tasks.task import Task
from . import keys, moving, preparing

Plans = Mapping[str, HostPlan]


def together(title: str, cluster: Cluster, hosts: Sequence[str], plans: Plans) -> Turn:
    """A turn in which these hosts make all their changes. One whose components do not come back gets its old files."""
    steps = [
        preparing.BINARIES,
        preparing.SERVICES,
        moving.BEGIN,
        Step("Replace the damaged etcd member", _replace_member, concerns=(etcd_hosts.REPLACING,)),
        *components_steps("Reconfigure the components", cluster, [plans[host] for host in hosts]),
        preparing.REGISTRY,
        moving.follow(next((host for host in hosts if plans[host].node.master), cluster.leader)),
    ]
    return Turn(title, hosts, steps, plans)


def one_at_a_time(title: str, cluster: Cluster, hosts: Sequence[str], plans: Plans) -> list[Turn]:
    return [together(title, cluster, [host], plans) for host in hosts]


def in_batches(title: str, cluster: Cluster, hosts: Sequence[str], plans: Plans, observed: Observed) -> list[Turn]:
    return [together(title, cluster, batch, plans) for batch in draining.batches(observed, hosts)]


def most_urgent_first(hosts: Sequence[str], plans: Plans) -> list[str]:
    """Order masters: one that is down would keep the gate shut, and one that is half changed is finished next."""

    def urgency(host: str) -> tuple[bool, bool, int]:
        own = plans[host]
        # A corrupt member can keep every API server down.
        return own.state.cluster is not None, etcd_hosts.REPLACING not in own.changes, len(own.state.components)

    return sorted(hosts, key=urgency)


def components_steps(title: str, cluster: Cluster, plans: Sequence[HostPlan]) -> list[Step]:
    return [*keys.steps(cluster, plans), Step(title, reconfigure, concerns=("node",))]


def reconfigure(task: Task) -> calls.Done:
    config = module_requests.configure(task.context, task.plan)
    request = module_requests.reconfigure(task.context, task.plan, config, keys.issue(task))
    return task.change(components.reconfigure, request)


def _replace_member(task: Task) -> calls.Done:
    request: calls.ReplaceMember = {
        "ip": task.plan.node.ip,
        "etcd": task.cluster.etcd.addresses,
        "damaged": task.plan.blank_masters,
        "timeout": task.settings.timeout,
    }
    return task.change(member_repair.replace, request)


def members_one_at_a_time(title: str, cluster: Cluster, members: Mapping[str, HostPlan]) -> list[Turn]:
    turns = []
    for host, own in members.items():
        steps = [
            preparing.BINARIES,
            preparing.SERVICES,
            Step("Make etcd's CA on the first master", _make_ca, on=cluster.ca_holder, concerns=("ca",)),
            moving.BEGIN,
            *keys.steps(cluster, [own]),
            RUN_MEMBER,
        ]
        turns.append(Turn(title, [host], steps, members))
    return turns


def _make_ca(task: Task) -> calls.Done:
    new = authorities.complete({}, task.settings, task.now)
    ca_files = certificates.as_files({name: new[name] for name in etcd_hosts.CA_FILES})
    return task.change(files.write_owned, [file.spec for file in ca_files])


def _run_member(task: Task) -> calls.Done:
    return task.change(etcd_service.converge, module_requests.member(task.context, task.plan, keys.issue(task)))


RUN_MEMBER = Step("Write the certificates, and run the member", _run_member, concerns=("member",))
