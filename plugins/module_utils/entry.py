"""How a module receives its request from its action plugin, and answers."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from .host import Host
from .process import HostError

Request = dict[str, Any]


def answer(handler: Callable[[Request], dict[str, Any]]) -> None:
    # One opaque argument keeps keys and tokens out of the host's log, and users' text away from type conversion.
    module = AnsibleModule({"request": {"type": "str", "required": True, "no_log": True}}, supports_check_mode=True)
    try:
        # Ansible blanks the argument's text wherever it occurs in the answer. The wrapper keeps "{}" from being it.
        result = handler(json.loads(module.params["request"])["slipway"])
    except (HostError, OSError) as error:
        result = {"failure": str(error)}
    module.exit_json(reply=json.dumps(result))


def change(handler: Callable[[Host, Request], dict[str, Any] | None]) -> None:
    """Answer with the actions that `handler` took, also when it fails half way."""

    def with_host(request: Request) -> dict[str, Any]:
        host = Host()
        try:
            return {**(handler(host, request) or {}), "actions": host.actions}
        except (HostError, OSError) as error:
            return {"failure": str(error), "actions": host.actions}

    answer(with_host)
