"""The CA keys, which pass from a master through the controller's memory to sign what a turn's hosts need."""

from collections.abc import Iterable

from ...module_utils.shared import layout
from ...module_utils.steps import files
from ..node.context import Cluster
from ..pki import authorities, encryption
from ..planning import module_requests
from ..planning.host_plan import HostPlan
from ..planning.turn import Step
from ..tasks import run_store
from ..tasks.task import Task

# By turn, so that none signs with the keys that an earlier one found.
_FETCHED = run_store.Key[dict[str, str]]("ca keys")


def steps(cluster: Cluster, plans: Iterable[HostPlan]) -> list[Step]:
    """The step that fetches them, if any of these hosts needs them."""
    if any(own.work.needs_keys and own.all_changes for own in plans):
        return [Step("Fetch the CA keys", fetch, on=cluster.ca_holder)]
    return []


def read(task: Task) -> dict[str, str]:
    return task.call(files.read_credentials, layout.KUBERNETES_DIR)["authorities"]


def fetch(task: Task) -> None:
    keep(task, read(task))


def keep(task: Task, shared: dict[str, str]) -> None:
    task.seal(_FETCHED, shared, _turn(task))


def fetched(task: Task) -> dict[str, str]:
    return task.unseal(_FETCHED, _turn(task)) or {}


def _turn(task: Task) -> str:
    return task.position.turn if task.position else ""


def issue(task: Task) -> module_requests.Issued:
    """The host's certificates. For a worker the keys only sign, here on the controller."""
    shared = fetched(task)
    if task.plan.verb == "init":
        key = shared.get(layout.ENCRYPTION) or encryption.new()
        shared = authorities.complete(shared, task.settings, task.now) | {layout.ENCRYPTION: key}
        task.store.put(run_store.NEW_CA, shared[layout.CA])
    return module_requests.issue(task.context, task.plan, shared, task.now)
