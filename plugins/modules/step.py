#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: step
short_description: Internal. Take one step of the run's plan
description:
  - The playbooks and the roles call it. It follows the plan and the C(slipway_) settings, and is not for use alone.
  - In a playbook of this collection, it refuses until the step before it is done on every host.
options:
  name:
    description: Which of a role's steps. Without it, the step is the one that the lookup C(turns) has named.
    type: str
  operation:
    description: For the step V(roster), the playbook that is run. A play of the user's gives none.
    type: str
author: The Slipway contributors (!UNKNOWN)
"""

EXAMPLES = r"""
# Only this collection's own tasks call it.
"""

RETURN = r"""
actions:
  description: What was done, or with C(--check) what would be.
  returned: where the step can change something
  type: list
  elements: str
"""
