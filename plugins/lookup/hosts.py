# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: hosts
short_description: The hosts that the plan gives to a play
description:
  - Routes hosts by the plan, so that a play with nothing to do matches nobody and costs nothing.
  - Unlike groups, it starts afresh with each run of the playbook, so one playbook can build several clusters.
options:
  _terms:
    description: A stage of the plan, such as V(joining_masters). docs/operate/roles.md lists the stages.
    required: true
author: The Slipway contributors (!UNKNOWN)
"""

EXAMPLES = r"""
- name: Join the masters
  hosts: "{{ query('slipway.kubernetes.hosts', 'joining_masters') or '!all' }}"
  serial: 1
  roles: [slipway.kubernetes.masters]
"""

RETURN = r"""
_raw:
  description: Inventory names, in the order of their turns. None before there is a plan.
  type: list
  elements: str
"""

from typing import Any

from ansible.errors import AnsibleError
from ansible.plugins.lookup import LookupBase

from ..plugin_utils.base.problems import Refusal
from ..plugin_utils.planning.turn import Stage
from ..plugin_utils.tasks import run_store


class LookupModule(LookupBase):  # type: ignore[misc]
    def run(self, terms: list[str], variables: dict[str, Any] | None = None, **kwargs: Any) -> list[str]:
        stages = run_store.current().get(run_store.STAGES) or {}
        try:
            return [host for term in terms for host in stages.get(Stage(term), ())]
        except Refusal as refusal:
            raise AnsibleError(str(refusal)) from None
