#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: join_token
short_description: Make or revoke the workers' join token
description:
  - Making one also deletes the Node objects of workers that came back blank. Run that with C(no_log).
options:
  state:
    description: Whether to make a token, or to revoke all that Slipway made.
    type: str
    required: true
    choices: [present, absent]
author: The Slipway contributors (!UNKNOWN)
extends_documentation_fragment: slipway.kubernetes.internal
"""

EXAMPLES = r"""
- name: Revoke the join token
  slipway.kubernetes.join_token:
    state: absent
"""

from typing import Any

from ..module_utils import entry, kube, tokens


def handle(request: entry.Request) -> dict[str, Any]:
    api = kube.Api(patience=request["timeout"])
    if request["state"] == "absent":
        tokens.revoke_all(api)
        return {}
    for name in request["replaced"]:
        api.forget_node(name)
    return {"token": tokens.create(api, request["lifetime"], request["timeout"])}


if __name__ == "__main__":
    entry.answer(handle)
