"""Writes the actions that each task reports to a file, so that a test can compare two runs."""

import json
import os

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "record_actions"

    def v2_runner_on_ok(self, result):
        data = result.result if hasattr(result, "result") else result._result
        host = result.host if hasattr(result, "host") else result._host
        task = result.task if hasattr(result, "task") else result._task
        with open(os.environ["ACTIONS_FILE"], "a") as log:
            for each in data.get("results", [data]):
                for action in each.get("actions", ()):
                    print(json.dumps([each.get("item", task.delegate_to or host.name), action]), file=log)
