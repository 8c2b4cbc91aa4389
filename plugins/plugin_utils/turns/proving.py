"""Reading hosts again in mid-run, to prove from the cluster itself the ground of a step that destroys."""

import time
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import HostState, from_observation
from ...module_utils.steps import changing, files, observation
from ..base import toml_text
from ..base.problems import Refusal
from ..pki import encryption
from ..planning import module_requests
from ..planning.grounds import Ground, obstacles
from ..planning.turn import Step, Turn
from ..tasks.run_store import Key
from ..tasks.task import Task

_SHOWN = Key[HostState]("shown")
_TITLES = {
    Ground.KEY_IS_READ: "Check that every master reads the key",
    Ground.KEY_IS_UNUSED: "Check that nothing needs the key",
    Ground.ENDPOINT_IS_LEFT: "Check that every node has left the former endpoint",
    Ground.API_IS_UPGRADED: "Check that every API server is upgraded",
}


def _show(task: Task) -> None:
    observed = task.call(observation.observe, calls.Observe(details=[], sysctls=[], volume_dir="", claim=None))
    task.store.put(_SHOWN, state_of(task, observed), task.host)


SHOW = Step("Read what each host runs with", _show)


def shown(task: Task, hosts: Iterable[str]) -> dict[str, HostState]:
    """What these hosts showed to the step SHOW."""
    return {host: task.stored(_SHOWN, host) for host in hosts}


def turn(ground: Ground, expected: Mapping[str, str], leader: str) -> Turn:
    prove = Step("Check that the next turn cuts nothing off", partial(_prove, ground, expected), on=leader)
    return Turn(_TITLES[ground], list(expected), [SHOW, prove])


def _prove(ground: Ground, expected: Mapping[str, str], task: Task) -> None:
    states = shown(task, expected)
    reasons = [f"- {host}: {why}" for host in states for why in obstacles(ground, states[host], expected[host])]
    if reasons:
        raise Refusal("The run goes no further, for these hosts have missed a turn. Run it again.", *reasons)
    if ground is Ground.KEY_IS_UNUSED and any(layout.ENCRYPTION in state.authorities for state in states.values()):
        task.change(changing.ensure_rewritten, rewrite_request(task, may_lack_key=True))


def rewrite_request(task: Task, *, may_lack_key: bool = False) -> calls.Rewrite:
    """The request to store Secrets as this master's API server now writes them: with no key, in the clear."""
    configuration = task.call(files.read, f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}")
    if not (configuration or may_lack_key):
        raise Refusal(f"The run goes no further, for {task.host} has no {layout.ENCRYPTION}. Run it again.")
    return module_requests.rewrite(configuration or encryption.IN_THE_CLEAR, task.settings)


def state_of(task: Task, observed: Mapping[str, Any]) -> HostState:
    """Of containerd's configuration, which may hold logins, only a fingerprint is then kept."""
    answer = dict(observed)
    answer.pop("has_waited", None)
    secret_config = answer.pop("secret_containerd_config", None)
    state = from_observation(answer, task.called_at, time.time())
    if secret_config:
        state.files[layout.CONTAINERD_CONFIG]["meaning"] = toml_text.meaning(secret_config)
    return state
