"""A host keeps the answer of a call that is done only once, so no such call may return a key or a manifest."""

import runpy
from pathlib import Path

from plugins.module_utils.shared import calls
from plugins.module_utils.shared.operations import addons, adoption, compliance, rotation
from plugins.module_utils.steps import entry

MODULES = Path(__file__).parents[3] / "plugins/modules"
# What each kept answer holds beside the actions. Look at a new one for secrets before you add it.
HOLDING_MORE = {
    "BACKENDS": "a load balancer's former configuration",
    "CLOSE": "the names of token Secrets",
    "DRAIN": "the names of nodes",
    "KEEP_BACKUP": "the path of a backup",
    "PREPARE": "the names of binaries and images",
    "PRUNE": "the paths of objects",
    "READY": "the names and addresses of nodes and pods",
    "SHARE": "the address at which this host serves binaries and images, until the run ends",
    "STOP_API": "the names of mounts, pods and namespaces",
    "TEAR_DOWN": "the names of mounts, pods and namespaces",
}


def kept_steps(monkeypatch):
    handlers = []
    monkeypatch.setattr(entry, "serve", lambda *served: handlers.extend(served))
    for file in MODULES.glob("*.py"):
        if "entry.serve(" in file.read_text():
            handlers.clear()
            runpy.run_module(f"plugins.modules.{file.stem}", run_name="__main__")
            yield from ((file.stem, handler.step) for handler in handlers if handler.is_done_once)


def declared_calls():
    for module in (calls, addons, adoption, compliance, rotation):
        for name, annotation in module.__annotations__.items():
            if isinstance(call := getattr(module, name), calls.Call):
                yield (call.module, call.step), (name, annotation)


def test_a_kept_answer_holds_only_actions_or_is_known_to_hold_no_key(monkeypatch):
    declared = dict(declared_calls())
    kept = [declared[step] for step in kept_steps(monkeypatch)]
    assert {name for name, annotation in kept if not annotation.endswith(", Done]")} == set(HOLDING_MORE)
