"""All that Slipway uses of Ansible for which there is no public substitute.

tests/unit/tasks/test_releases.py tries each function, and fails on a release that moves what it uses.
"""

from collections.abc import Mapping
from typing import Any

from ansible import constants
from ansible.errors import AnsibleError
from ansible.inventory import manager
from ansible.plugins.loader import callback_loader
from ansible.vars.plugins import get_vars_from_inventory_sources

from .plain import plain

# The names of the files that Ansible leaves out of an inventory's folder.
IGNORED_FILES = manager.IGNORED
# With this in a failed result, the default callback indents its JSON, and so prints a list as lines.
INDENTED = {"_ansible_verbose_always": True}


def _inventory(task: Any) -> Any:
    return task.get_variable_manager()._inventory


def play_variables(task: Any, host: str) -> Mapping[str, Any]:
    """Another host's untemplated variables, as this task would see them there. `hostvars` lacks those of the play."""
    # Naming the play's hosts spares Ansible from listing them again for each one.
    variables: Mapping[str, Any] = task.get_variable_manager().get_vars(
        play=task.get_play(), host=_inventory(task).get_host(host), task=task, _hosts=[host], _hosts_all=[host]
    )
    return variables


def parsed_sources(task: Any) -> list[str]:
    """The inventory files that a plugin has read. Ansible only warns of the others."""
    # A folder is listed as None.
    return list(filter(None, plain(_inventory(task)._inventory.processed_sources)))


def names_in_group(task: Any, group: str) -> list[str]:
    """The variables that an inventory file gives a group. No host shows those of an empty one."""
    return list(plain(list(_inventory(task).groups[group].vars)))


def hosts_within_limit(task: Any) -> set[str]:
    """The hosts that --limit leaves, with those that were added since the play began."""
    inventory = _inventory(task)
    inventory.clear_pattern_cache()
    return {host.name for host in inventory.get_hosts("all", ignore_restrictions=True)}


def own_groups(task: Any, host: str) -> list[str]:
    """The groups of a host, which its `group_names` would give only in a task of its own."""
    return [group.name for group in _inventory(task).get_host(host).groups if group.name != "all"]


def own_variables(task: Any, host: str, sources: list[str]) -> dict[str, Any]:
    """What the inventory and its host_vars give a host itself, untemplated. Nothing for an unknown host."""
    known = _inventory(task).hosts.get(host)
    if known is None:
        return {}
    return {**known.vars, **get_vars_from_inventory_sources(task.get_loader(), sources, [known], "task")}


def decrypt(task: Any, vaulted: bytes) -> bytes:
    """With the run's vault passwords. The public way leaves the plain text in a file."""
    try:
        return bytes(task.get_loader()._vault.decrypt(vaulted))
    except AnsibleError:
        raise ValueError("No vault password opens it.") from None


def identity(task: Any) -> str:
    """The same on all hosts of a task, and unlike that of any other task with its name."""
    return str(task._uuid)


def as_stats(name: str, value: object) -> dict[str, Any]:
    """With this in its result a task does what `set_stats` does, and needs no second task for that."""
    return {"ansible_stats": {"data": {name: value}, "per_host": False, "aggregate": False}}


def prints_yaml() -> bool:
    """Whether callbacks print results as YAML, and not as JSON."""
    # This loads the definition of its options.
    callback_loader.get("default", class_only=True)
    form = constants.config.get_config_value("result_format", plugin_type="callback", plugin_name="default")
    return bool(form == "yaml")


def run_folder() -> str:
    """The private folder that Ansible makes for this run, and removes at its end."""
    return str(constants.DEFAULT_LOCAL_TMP)


def move_run_folder(folder: str) -> None:
    """For a process that outlives the run, and still makes a call."""
    constants.DEFAULT_LOCAL_TMP = folder
