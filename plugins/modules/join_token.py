#!/usr/bin/python
# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

DOCUMENTATION = r"""
module: join_token
short_description: Internal. Make or revoke the workers' join token
description:
  - Making one also deletes the Node objects of workers that came back blank. Run that with C(no_log).
options:
  state:
    description: Whether to make a token, or to revoke all that Slipway made.
    type: str
    required: true
    choices: [present, absent]
extends_documentation_fragment: slipway.kubernetes.internal
"""

from ..module_utils.cluster import kube, tokens
from ..module_utils.shared import calls
from ..module_utils.steps import entry


def create(request: calls.JoinToken) -> str:
    api = kube.Api(patience=request["timeout"])
    for name in request["replaced"]:
        api.forget_node(name)
    return tokens.create(api, request["lifetime"], request["timeout"])


def revoke(request: calls.Timed) -> None:
    tokens.revoke_all(kube.Api(patience=request["timeout"]))


if __name__ == "__main__":
    entry.serve(entry.answers(calls.CREATE_TOKEN, create), entry.answers(calls.REVOKE_TOKENS, revoke))
