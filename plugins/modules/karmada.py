#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: karmada
short_description: Internal. One step of installing Karmada
description:
  - Each step reads what the clusters hold, applies what differs, and waits until it works.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [check, certificates, etcd, apiserver, aggregated-apiserver, resources, controllers, members, kubeconfig]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import rollouts
from ..module_utils.shared import calls
from ..module_utils.steps import entry

if __name__ == "__main__":
    entry.serve(entry.answers(calls.ROLL_OUT, rollouts.handle))
