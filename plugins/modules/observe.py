#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: observe
short_description: Internal. Read a host's state
description:
  - One call that changes nothing, in place of fact gathering. A host that is unreachable is noted as unknown.
  - On a master it first takes the cluster's lock, if the run needs that.
extends_documentation_fragment: slipway.kubernetes.internal
"""

from typing import Any

from ..module_utils.cluster import lock
from ..module_utils.host.process import require_root
from ..module_utils.shared import calls
from ..module_utils.steps import entry, observation


def observe(request: calls.Observe) -> dict[str, Any]:
    require_root()
    if request["claim"] and (holder := lock.claim(request["claim"])):
        return {"holder": holder}
    return observation.observe(request["details"], request["sysctls"])


if __name__ == "__main__":
    entry.serve(entry.answers(calls.OBSERVE, observe))
