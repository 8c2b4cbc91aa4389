#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: observe
short_description: Internal. Read a host's state
description:
  - One call that changes nothing, in place of fact gathering. A host that is unreachable is noted as unknown.
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.shared import calls
from ..module_utils.steps import entry, observation

if __name__ == "__main__":
    entry.serve(entry.answers(calls.OBSERVE, observation.observe))
