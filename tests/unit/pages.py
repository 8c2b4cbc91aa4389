"""The examples in the docs, so that tests run what users copy."""

import re

from .programs import ROOT


def examples(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)


def sections(page, language):
    """The examples below each heading."""
    found = {}
    heading = ""
    # A comment in a block looks like a heading, so blocks are matched whole.
    pattern = r"^#+ ([^\n]+)$|^```(\w*)\n(.*?)^```"
    for title, kind, text in re.findall(pattern, (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL):
        heading = title or heading
        if kind == language:
            found.setdefault(heading, []).append(text)
    return found


def new_operation():
    """The three files of docs/develop/extending.md, by their paths in the collection."""
    on_host, on_controller = examples("develop/extending.md", "python")
    [playbook] = examples("develop/extending.md", "yaml")
    return {
        "plugins/module_utils/steps/runtime_restart.py": on_host,
        "plugins/plugin_utils/operations/restart_runtime.py": on_controller,
        "playbooks/restart_runtime.yml": playbook,
    }
