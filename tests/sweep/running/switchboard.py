"""Answering what one run asks of the hosts, and losing the calls that its fault names."""

import copy
import json
import os
import pickle
import signal
import traceback
from collections import Counter
from contextlib import suppress
from typing import NamedTuple

from plugins.module_utils.shared import masking

from ..host_code.seat import PowerCut
from .faults import REBOOT, USERS_TASK, Call, Way, is_first_contact

_LOST = False, None
_LOGIN_FOLDER = "/tmp/ansible"
# All that the module `reboot` asks of a host.
_ANSIBLES_MODULES = {
    "setup": {
        "ansible_facts": {
            "ansible_distribution": "Debian",
            "ansible_distribution_version": "13",
            "ansible_os_family": "Debian",
        }
    },
    "find": {"files": [{"path": "/sbin/shutdown"}]},
}


class Answered(NamedTuple):
    call: Call
    play: int
    effects: int
    # False in a run that takes no fingerprints.
    changed_the_world: bool


def _is_lock_upkeep(module, step, request):
    """The lock is renewed and freed by the clock, beside the run. A released commit renews it in the module `lock`."""
    if (module, step) == ("lock", "release"):
        return True
    return (module == "lock" or step == "claim_lock") and request["request"]["is_renewal"]


def _step_of(module, step, request):
    """None for what is no step of a run: the shell's errands, and the lock's upkeep."""
    if module == "shell":
        return USERS_TASK if USERS_TASK.encode() in request else REBOOT if b"/sbin/shutdown" in request else None
    if module == "ansible" or _is_lock_upkeep(module, step, request):
        return None
    return f"{module}.{step}".rstrip(".").replace(" ", "-")


def _is_answer(printed, message):
    reply = json.loads(printed or "{}").get("reply")
    if reply and "seed" in message:
        reply = masking.unmask(reply, message["seed"])
    return "answer" in json.loads(reply or "{}")


class Switchboard:
    def __init__(self, modules, world, invariants, fault=None, fingerprint=None):
        self._modules, self.world, self.invariants = modules, world, invariants
        self._fault, self._fingerprint = fault, fingerprint
        self.answered, self.struck, self.lost, self.repeated = [], [], [], set()
        # Whether a host was asked anything more while it was away.
        self.has_asked_again = False
        self._counts, self._away, self._is_killed = Counter(), set(), False
        self.play, self._last_print = 0, fingerprint and fingerprint(world)

    def branch(self, fault):
        """One that goes on from here with a world of its own."""
        world = pickle.loads(pickle.dumps(self.world))
        invariants = world.watcher = copy.copy(self.invariants)
        invariants.world, invariants.broken = world, list(invariants.broken)
        branch = Switchboard(self._modules, world, invariants, fault)
        branch._counts = Counter(self._counts)
        return branch

    @property
    def missed(self):
        """The lost calls that the run needed, and never got an answer to."""
        return [call for call in self.lost if call not in self.repeated and not is_first_contact(call)]

    def __call__(self, processes, address, module, step, request):
        try:
            reply = self._answer(self.world.managed_at(address.decode()), module, step, request)
        except Exception:
            self.invariants.broken.append(f"The model or the hosts' code crashed:\n{traceback.format_exc()}")
            reply = _LOST
        if self._is_killed and not _is_lock_upkeep(module, step, request):
            for process in processes:
                with suppress(ProcessLookupError):
                    os.kill(process, signal.SIGKILL)
        return reply

    def _answer(self, machine, module, step, request):
        name = _step_of(module, step, request)
        if self._is_killed or machine.name in self._away:
            self.has_asked_again |= bool(name) or module == "shell"
            return _LOST
        if not name:
            return True, self._carry_out(machine, module, step, request)
        call = Call(machine.name, name, self._counts[machine.name, name] + 1)
        if self._fault and call in self._fault.calls and call not in self.struck:
            return self._strike(call, machine, module, step, request)
        return True, self._deliver(call, machine, module, step, request)

    def _strike(self, call, machine, *message):
        way = self._fault.way
        self.struck.append(call)
        if way == Way.PARTITION:
            machine.is_cut_off = True
            self.invariants.excuse()
            return True, self._deliver(call, machine, *message)
        if way.arrives:
            self._take_effect(call, machine, *message, power_cut_at=self._fault.effect)
        if way.lasts:
            self._away.add(machine.name)
        self._is_killed = way == Way.KILL
        # A host that reboots always drops the connection.
        if (call.step, way) != (REBOOT, Way.ONLY_AFTER):
            self.lost.append(call)
        return _LOST

    def _deliver(self, call, machine, *message):
        reply = self._take_effect(call, machine, *message)
        self._counts[call.host, call.step] += 1
        if call in self.lost:
            self.repeated.add(call)
        before, self._last_print = self._last_print, self._fingerprint and self._fingerprint(self.world)
        self.answered.append(Answered(call, self.play, self._modules.seat.effects, self._last_print != before))
        return reply

    def _take_effect(self, call, machine, *message, power_cut_at=None):
        self.invariants.before(call, [missed for missed in self.missed if missed != call])
        try:
            reply = self._carry_out(machine, *message, power_cut_at)
        except PowerCut:
            reply = None
        if power_cut_at:
            machine.power_off()
            self.invariants.excuse()
        self.invariants.after(call, call.step.startswith("gate") and _is_answer(reply, message[-1]))
        return reply

    def _carry_out(self, machine, module, step, request, power_cut_at=None):
        self._modules.seat.take(self.world, machine, power_cut_at)
        match module, step:
            case "shell", _:
                return self._shell(machine, request.decode())
            case "ansible", _:
                return _ANSIBLES_MODULES[step]
            case "file", "send":
                return machine.disk.put(request[0].decode(), request[1], 0o600)
            case "file", "fetch":
                return machine.disk.get(request.decode()).content
        return self._modules.call(module, request)

    def _shell(self, machine, command):
        if USERS_TASK in command:
            # The worst that a user's task may do.
            self.world.note(machine, USERS_TASK)
            self.world.reboot(machine)
        elif "/sbin/shutdown" in command:
            self.world.reboot(machine)
        elif "boot_id" in command:
            return machine.boot_id
        elif "mkdir" in command:
            machine.disk.make_folders(_LOGIN_FOLDER)
            return f"folder={_LOGIN_FOLDER}\n"
        elif "rm -f -r" in command:
            machine.disk.delete(_LOGIN_FOLDER)
        return "/root\n" if "echo ~" in command else ""
