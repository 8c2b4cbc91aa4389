"""Starting ansible-playbook as a fork of this process, which has already imported all that every run needs."""

import gc
import importlib
import os
import pickle
import select
import socket
import sys
import warnings
from contextlib import suppress
from pathlib import Path

from . import playbook_process

_BUILT_IN_ACTIONS = ("debug", "set_fact", "fail", "raw", "reboot", "add_host")


class Launcher:
    """Ansible reads its configuration as it is imported, so a process has one of these."""

    def __init__(self, checkout, scratch):
        self._scratch, self.home = scratch, scratch / "home"
        self.home.mkdir()
        for name in [name for name in os.environ if name.startswith("ANSIBLE_")]:
            del os.environ[name]
        os.environ.update(
            HOME=str(self.home),
            SWEEP_SOCKET=str(scratch / "socket"),
            ANSIBLE_CONFIG=str(checkout / "ansible.cfg"),
            ANSIBLE_HOME=str(scratch / "ansible"),
            ANSIBLE_CONNECTION_PLUGINS=str(Path(__file__).parents[1] / "connection_plugins"),
            ANSIBLE_NOCOLOR="1",
            # Whatever the code under test does, it reaches no host.
            ANSIBLE_SSH_EXECUTABLE="/bin/false",
        )
        self._listener = socket.create_server(os.environ["SWEEP_SOCKET"], family=socket.AF_UNIX)
        playbook_process.adopt_orphans()
        _import_ansible(checkout)
        gc.freeze()

    def run(self, arguments, answer):
        """The exit status, once all the run's processes have ended. `answer` gets each message that they send."""
        sys.stdout.flush()
        if not (playbook := os.fork()):
            self._listener.close()
            playbook_process.become(arguments, self._scratch)
        status = None
        with suppress(ChildProcessError):
            while True:
                if select.select([self._listener], [], [], 0.05)[0]:
                    self._serve(answer)
                ended, code = os.waitpid(-1, os.WNOHANG)
                status = os.waitstatus_to_exitcode(code) if ended == playbook else status
        return status

    def output(self, name):
        return (self._scratch / f"{name}.log").read_text()

    def _serve(self, answer):
        with self._listener.accept()[0] as line, suppress(EOFError, ConnectionError):
            line.sendall(pickle.dumps(answer(*pickle.load(line.makefile("rb")))))


def _import_ansible(checkout):
    importlib.import_module("ansible.cli.playbook")
    loader = importlib.import_module("ansible.plugins.loader")
    loader.init_plugin_loader()
    warnings.filterwarnings("ignore", "AnsibleCollectionFinder has already been configured")
    own = {
        kind: [f"slipway.kubernetes.{path.stem}" for path in checkout.glob(f"plugins/{kind}/*.py")]
        for kind in ("action", "lookup", "callback")
    }
    wanted = {
        loader.action_loader: [*own["action"], *(f"ansible.builtin.{name}" for name in _BUILT_IN_ACTIONS)],
        loader.lookup_loader: own["lookup"],
        loader.callback_loader: own["callback"],
        loader.connection_loader: ["modelled", "local", "ssh"],
        loader.shell_loader: ["sh"],
        loader.become_loader: ["sudo"],
        loader.strategy_loader: ["linear"],
        loader.cache_loader: ["memory"],
        loader.inventory_loader: ["host_list", "script", "auto", "yaml"],
    }
    for plugins, names in wanted.items():
        for name in names:
            plugins.get(name, class_only=True)
    for path in checkout.glob("plugins/plugin_utils/operations/[!_]*.py"):
        importlib.import_module(f"ansible_collections.slipway.kubernetes.plugins.plugin_utils.operations.{path.stem}")
    list(loader.callback_loader.all(class_only=True))
    for plugins in (loader.filter_loader, loader.test_loader, loader.vars_loader):
        list(plugins.all())
    for name in ("slipway.kubernetes.call", *own["action"]):
        loader.module_loader.find_plugin_with_context(name)
