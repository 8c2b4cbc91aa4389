# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

DOCUMENTATION = r"""
name: brief
type: stdout
short_description: Ansible's default output, without what Slipway had no need to do
description:
  - It leaves out Slipway's idle plays, its includes, and the line for each host on which one of its tasks was skipped
    or changed nothing. With C(-v) it prints all.
  - The output of other plays and tasks is that of the default callback.
extends_documentation_fragment:
  - ansible.builtin.default_callback
  - ansible.builtin.result_format_callback
requirements:
  - Set C(stdout_callback = slipway.kubernetes.brief) in C(ansible.cfg). A clone's own has that.
author: The Slipway contributors (!UNKNOWN)
"""

from pathlib import Path
from typing import Any

from ansible.plugins.callback.default import CallbackModule as Default
from ansible.utils.display import Display

_COLLECTION = Path(__file__).resolve().parents[2]
# The hosts of a play for which the plan has no turn.
_NOBODY = ["!all"]
# These take no time, and get their banner only once they have something to say.
_QUICK = ("include_tasks", "include_role", "set_fact", "set_stats", "add_host", "range_host", "debug")


class CallbackModule(Default):  # type: ignore[misc]
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "stdout"
    CALLBACK_NAME = "slipway.kubernetes.brief"

    _is_idle_play = False
    # The action of the task that is under way, if it is Slipway's. Its plays run all hosts in step.
    _own_action = ""
    _unannounced = None

    def v2_playbook_on_play_start(self, play: Any) -> None:
        self._is_idle_play = play.hosts == _NOBODY and not Display().verbosity
        if not self._is_idle_play:
            super().v2_playbook_on_play_start(play)

    def v2_playbook_on_no_hosts_matched(self) -> None:
        if not self._is_idle_play:
            super().v2_playbook_on_no_hosts_matched()

    def v2_playbook_on_task_start(self, task: Any, is_conditional: bool) -> None:
        file = Path(task.get_path().rpartition(":")[0]).resolve()
        is_own = any(file.is_relative_to(_COLLECTION / folder) for folder in ("playbooks", "roles"))
        self._own_action = task.action.rpartition(".")[2] if is_own and not Display().verbosity else ""
        self._unannounced = task if self._own_action in _QUICK else None
        if not self._unannounced:
            super().v2_playbook_on_task_start(task, is_conditional)

    def _announce(self) -> None:
        if self._unannounced:
            super().v2_playbook_on_task_start(self._unannounced, is_conditional=False)
        self._unannounced = None

    def v2_runner_on_failed(self, result: Any, ignore_errors: bool = False) -> None:
        self._announce()
        super().v2_runner_on_failed(result, ignore_errors)

    def v2_runner_item_on_failed(self, result: Any) -> None:
        self._announce()
        super().v2_runner_item_on_failed(result)

    def v2_playbook_on_include(self, included_file: Any) -> None:
        if not self._own_action:
            super().v2_playbook_on_include(included_file)

    def v2_runner_on_ok(self, result: Any) -> None:
        # From ansible-core 2.19 on, a task's warnings come with its result.
        has_news = result.is_changed() or getattr(result, "warnings", None)
        if not self._own_action or self._own_action == "debug" or has_news:
            self._announce()
            super().v2_runner_on_ok(result)

    def v2_runner_item_on_ok(self, result: Any) -> None:
        if not self._own_action:
            super().v2_runner_item_on_ok(result)

    def v2_runner_on_skipped(self, result: Any) -> None:
        if not self._own_action:
            super().v2_runner_on_skipped(result)
