"""A host keeps the answer of a call that is done only once, so no such call may return a key or a manifest."""

import ast
import importlib
import inspect

from plugins.module_utils.host import last_call
from unit.programs import ROOT

# What each kept answer holds beside the actions. Look at a new one for secrets before you add it.
HOLDING_MORE = {
    "preparing.follow_masters": "a load balancer's former configuration",
    "backup.keep": "the path of a backup",
    "rotating.close": "the names of token Secrets",
    "departure.drain_nodes": "the names of nodes",
    "departure.stop_api": "the names of mounts, pods and namespaces",
    "departure.tear_down": "the names of mounts, pods and namespaces",
    "preparing.take_steps": "the names of binaries and images",
    "pruning.prune": "the paths of objects",
    "readiness.finish": "the names and addresses of nodes and pods",
    "sharing.share": "the address at which this host serves binaries and images, until the run ends",
}


def functions_that_change_a_host():
    """Those that the controller gives to `change` by name."""
    for path in (ROOT / "plugins/plugin_utils").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            is_change = isinstance(node, ast.Call) and ast.unparse(node.func) == "task.change"
            if is_change and isinstance(node.args[0], ast.Attribute):
                module = importlib.import_module(".".join(path.relative_to(ROOT).with_suffix("").parts))
                yield getattr(getattr(module, node.args[0].value.id), node.args[0].attr)


def test_a_kept_answer_holds_only_actions_or_is_known_to_hold_no_key():
    kept = {*functions_that_change_a_host(), *last_call.REMEMBERED}
    answering = [each for each in kept if inspect.signature(each).return_annotation not in (None, "None")]
    assert {f"{each.__module__.rpartition('.')[2]}.{each.__name__}" for each in answering} == set(HOLDING_MORE)
