"""The temporary folders of calls, over Ansible's own local connection."""

from pathlib import Path

from ansible.parsing.dataloader import DataLoader
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.plugins.loader import connection_loader

from plugins.module_utils.network import sharing
from plugins.plugin_utils.tasks.calling import CallingAction


class Unpipelined(CallingAction):
    """Each call puts its module into the folder, as Ansible does without pipelining."""

    activity = ""

    def run(self, tmp=None, task_vars=None):
        raise NotImplementedError

    def _send(self, message):
        module = Path(self.remote_scratch("module"))
        module.touch()
        return module


def test_a_keepers_call_neither_needs_nor_removes_the_folder_of_its_task():
    context = PlayContext()
    action = Unpipelined(Task(), connection_loader.get("local", context), context, DataLoader(), None, None)
    sent = Path(action.remote_scratch("kubelet"))
    sent.touch()

    module = action.call_alone(sharing.keep_sharing, True)

    assert not module.parent.exists()
    assert sent.exists(), "the task has yet to install it"
    action.remove_remote_scratch()
    assert not sent.parent.exists()
