#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
module: adopt
short_description: Internal. One step of adopting a running cluster
description:
  - V(survey) reads a host, and V(plan) derives the settings and writes C(slipway_adopt_file).
  - Once confirmed, V(keys) fetches the CA keys, V(add) gives a host the files that it lacks under kubeadm's names,
    and the last three record the cluster and its hosts as Slipway's.
options:
  step:
    description: What to do.
    type: str
    required: true
    choices: [survey, plan, keys, add, cluster, others, masters]
  secrets_in:
    description: For V(add), the name of the registered result that holds the keys.
    type: str
extends_documentation_fragment: slipway.kubernetes.internal
"""

RETURN = r"""
summary:
  description: What was found, what cannot be expressed, and what C(site.yml) would change.
  returned: from V(plan)
  type: list
  elements: str
"""

from ..module_utils.shared.operations import adoption
from ..module_utils.steps import entry
from ..module_utils.steps.adoption import recording, survey

if __name__ == "__main__":
    entry.serve(
        entry.answers(adoption.SURVEY, survey.survey),
        entry.answers(adoption.ASK, survey.answer),
        entry.answers(adoption.READ_KEYS, recording.read_keys),
        entry.changes(adoption.ADD_KEYS, recording.add_keys),
        entry.changes(adoption.ADOPT, recording.adopt),
    )
