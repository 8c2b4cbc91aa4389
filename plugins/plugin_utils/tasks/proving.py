"""The base of the tasks that read hosts again in mid-run, to prove the ground of a step that destroys."""

import time
from collections.abc import Sequence

from ...module_utils.shared import calls, layout
from ...module_utils.shared.state import HostState, from_observation
from ..base.problems import Refusal, some
from ..pki import encryption
from ..planning import module_requests
from . import run_store
from .adapter import Result
from .planned import PlannedAction


class ProvingAction(PlannedAction):
    def show(self) -> Result:
        if not self.checking:
            observed = self.call(calls.OBSERVE, calls.Observe(details=[], sysctls=[], claim=None))
            self.store.put(run_store.SHOWN, from_observation(observed, self.called_at, time.time()), self.host)
        return {}

    def shown(self, hosts: Sequence[str]) -> dict[str, HostState]:
        states = {host: state for host in hosts if (state := self.store.get(run_store.SHOWN, host))}
        if unread := [host for host in hosts if host not in states]:
            raise Refusal(f"The run goes no further, for it has not read what {some(unread)} runs with. Run it again.")
        return states

    def rewrite_request(self, *, may_lack_key: bool = False) -> calls.Rewrite:
        """For Secrets to be stored as this master's API server now writes them: with no key, in the clear."""
        configuration = self.call(calls.READ_FILE, f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}")
        if not (configuration or may_lack_key):
            raise Refusal(f"The run goes no further, for {self.host} has no {layout.ENCRYPTION}. Run it again.")
        return module_requests.rewrite(configuration or encryption.IN_THE_CLEAR, self.settings)
