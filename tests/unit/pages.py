"""The examples in the docs, so that tests run what users copy."""

import re

from .programs import ROOT


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def new_operation():
    """The three files of docs/develop/extending.md, by their paths in the collection."""
    on_host, on_controller = examples("develop/extending.md", "python")
    [playbook] = examples("develop/extending.md", "yaml")
    return {
        "plugins/module_utils/steps/runtime_restart.py": on_host,
        "plugins/plugin_utils/operations/restart_runtime.py": on_controller,
        "playbooks/restart_runtime.yml": playbook,
    }
