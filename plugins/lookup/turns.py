# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: turns
short_description: Internal. The plan's turns, as the playbooks' plays and tasks
description:
  - The shared playbook has a fixed number of plays. This gives each its name, hosts and serial batches, and gives each
    batch its steps.
options:
  _terms:
    description: What is asked for, and then what that is asked about.
    required: true
author: The Slipway contributors (!UNKNOWN)
"""

RETURN = r"""
_raw:
  description: One value.
  type: list
"""

import gc
from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils import operations
from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.running import plays, reading, stop_report
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.plain import plain


def _begin(store: run_store.RunStore, name: str, is_limited: bool) -> str:
    """Return the hosts that read the inventory. This runs in Ansible's own process, of which every task is a fork."""
    operations.named(name)
    # What is loaded by now stays. The garbage collector would touch it, and so cost each long-lived fork a copy.
    gc.freeze()
    stop_report.print_at_exit()
    return "all" if is_limited else "localhost"


_ANSWERS: dict[str, Any] = {
    "begin": _begin,
    "readers": reading.readers,
    "first to lock": reading.first_to_lock,
    "deciding": reading.deciding_steps,
    "play": plays.play,
    "batch": plays.batch,
    "takes part": plays.takes_part,
    "judging": plays.judging_steps,
    "finishers": plays.finishers,
    "closing": plays.closing_steps,
    "key holder": plays.key_holder,
}


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[Any], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[Any]:
        question, *about = plain(terms)
        try:
            return [_ANSWERS[question](run_store.current(), *about)]
        except Refusal as refusal:
            raise AnsibleError(str(refusal)) from None
