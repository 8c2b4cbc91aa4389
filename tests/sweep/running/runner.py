"""Running a playbook from a saved state to the next."""

import json
import pickle
import re
import shutil
from dataclasses import dataclass, replace
from typing import NamedTuple

import yaml
from unit import builders, bundles

from ..host_code.modules import Modules
from ..model.machine import ip_of, second_ip_of
from . import playbook_process
from .invariants import Invariants, Promise
from .launcher import Launcher
from .supplies import Supplies
from .switchboard import Switchboard


@dataclass(frozen=True)
class Request:
    """A playbook with its inventory. In a setting, {supplies} stands for that folder."""

    playbook: str = "site"
    masters: tuple = ("m1", "m2", "m3")
    workers: tuple = ("w1",)
    etcd: tuple = ()
    version: str = "1.33.4"
    # The versions of the bundles that an upgrade passes through.
    via: tuple = ()
    settings: str = "{}"
    limit: str = ""
    # The hosts whose slipway_node_ip is their second address.
    moved: tuple = ()

    def but(self, **fields):
        return replace(self, **fields)

    def setting(self, **given):
        return self.but(settings=json.dumps(json.loads(self.settings) | given))

    @property
    def hosts(self):
        return (*self.masters, *self.workers, *self.etcd)


class State(NamedTuple):
    """The world, and the files in the controller's home."""

    saved_world: bytes
    home: dict

    @classmethod
    def of(cls, world, home):
        return cls(pickle.dumps(world), home)

    def world(self):
        return pickle.loads(self.saved_world)


class Outcome(NamedTuple):
    status: int
    output: str
    state: State
    broken: list
    switchboard: Switchboard

    @property
    def has_changed(self):
        return bool(re.search(r"changed=[1-9]", self.output))


def _variables(host, request):
    own = {"slipway_node_ip": second_ip_of(host)} if host in request.moved else {}
    return {"ansible_host": ip_of(host), **own}


class Runner:
    def __init__(self, checkout, scratch, is_verbose=False):
        self._checkout, self._scratch, self._is_verbose = checkout, scratch, is_verbose
        self._supplies, self._modules = Supplies(scratch / "supplies"), Modules(checkout)
        self._launcher = Launcher(checkout, scratch)
        settings = checkout.glob("plugins/plugin_utils/settings/**/*.py")
        self.can_reconnect = any("reconnect_timeout" in path.read_text() for path in settings)
        self.runs = 0

    def run(self, request, state, promises=Promise.ALL, fault=None, fingerprint=None):
        trunk = self._begin(state, promises, fault, fingerprint)

        def answer(sender, *message):
            trunk.play += sender == "play"
            return playbook_process.GO_ON if sender == "play" else trunk(*message)

        return self._outcome(trunk, self._launch(request, answer), "trunk")

    def run_branches(self, request, state, promises, faults):
        """The outcome of each fault. Each is a branch of one run that has none."""
        trunk, waiting, outcomes = self._begin(state, promises), sorted(faults, key=lambda fault: fault.play), {}
        branch = home = None

        def before_play(status_of_branch):
            nonlocal branch, home
            if status_of_branch is None:
                trunk.play, home = trunk.play + 1, self._read_home()
            else:
                outcomes[waiting.pop(0)] = self._outcome(branch, status_of_branch, "branch")
                self._write_home(home)
            if waiting and waiting[0].play == trunk.play:
                branch = trunk.branch(waiting[0])
                return playbook_process.BRANCH
            return playbook_process.GO_ON if waiting else playbook_process.STOP

        def answer(sender, *message):
            return {"play": before_play, "trunk": trunk, "branch": branch}[sender](*message)

        self._launch(request, answer)
        return outcomes

    def _begin(self, state, promises, fault=None, fingerprint=None):
        world = state.world()
        self._write_home(state.home)
        return Switchboard(self._modules, world, Invariants(world, promises, self._launcher.home), fault, fingerprint)

    def _launch(self, request, answer):
        playbook = self._checkout / "playbooks" / f"{request.playbook}.yml"
        limit = [f"--limit={request.limit}"] if request.limit else []
        # As a plain value. Compiling the plays' template for it in every task takes a tenth of a run.
        pipelining = "--extra-vars=ansible_pipelining=true"
        return self._launcher.run([playbook, "-i", self._write_inventory(request), pipelining, *limit], answer)

    def _outcome(self, switchboard, status, name):
        """Once a run has ended, every host gets its power and its network back."""
        world, output = switchboard.world, self._launcher.output(name)
        self.runs += 1
        if self._is_verbose:
            print(output, "Answered:", *(each.call for each in switchboard.answered), "\nLost:", *switchboard.lost)
        for machine in world.machines.values():
            machine.is_cut_off = False
            if not machine.is_on:
                machine.boot()
        switchboard.invariants.after_run()
        return Outcome(status, output, State.of(world, self._read_home()), switchboard.invariants.broken, switchboard)

    def _read_home(self):
        home = self._launcher.home
        return {str(path.relative_to(home)): path.read_bytes() for path in home.rglob("*") if path.is_file()}

    def _write_home(self, files):
        """The folder itself stays, for it is where a run works."""
        for path in self._launcher.home.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        bundles.as_folder(files, self._launcher.home)

    def _write_inventory(self, request):
        settings = {
            **builders.QUICK,
            **({"reconnect_timeout": 0} if self.can_reconnect else {}),
            "bundle": str(self._supplies.bundle(request.version)),
            **(
                {"upgrade_via": [str(self._supplies.bundle(version)) for version in request.via]} if request.via else {}
            ),
            "cache_dir": str(self._scratch / "cache"),
            "share_files": False,
            **json.loads(request.settings.replace("{supplies}", str(self._supplies.folder))),
        }
        connection = {
            "ansible_connection": "modelled",
            "ansible_become": False,
            "ansible_python_interpreter": "/usr/bin/python3",
        }
        groups = {
            name: {"hosts": {host: _variables(host, request) for host in hosts}}
            for name, hosts in {"masters": request.masters, "nodes": request.workers, "etcd": request.etcd}.items()
            if hosts
        }
        # A user who adopts a cluster puts this file in the inventory.
        adopted = self._launcher.home / "adopted.yml"
        derived = yaml.safe_load(adopted.read_text()) if adopted.exists() else {}
        path = self._scratch / "hosts.json"
        path.write_text(json.dumps(groups | {"all": {"vars": builders.variables(**settings) | derived | connection}}))
        return path
