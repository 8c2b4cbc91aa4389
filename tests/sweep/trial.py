"""Judging the cases of one operation, with as few runs as that takes."""

from functools import cached_property

from . import cases, goals
from .model.world import World
from .running.faults import Way
from .running.fingerprint import Fingerprint
from .running.runner import Request, State

_LASTING = {Way.ONLY_BEFORE: Way.BEFORE, Way.ONLY_AFTER: Way.AFTER}
_BEFORE = {Way.AFTER: Way.BEFORE, Way.ONLY_AFTER: Way.ONLY_BEFORE}
_HOSTS = ("m1", "m2", "m3", "w1", "w2", "e1", "e2", "e3")


class NoStart(Exception):
    pass


class Histories:
    """The state after each history, which operations share as far as theirs are alike."""

    def __init__(self, runner):
        self._runner, self._states = runner, {(): State.of(World(_HOSTS), {})}

    def after(self, history):
        if history not in self._states:
            self._states[history] = self._take(history[-1], self.after(history[:-1]))
        return self._states[history]

    def _take(self, step, state):
        if not isinstance(step, Request):
            return _changed(state, step)
        outcome = self._runner.run(step, state)
        if outcome.status or outcome.broken:
            raise NoStart(
                "\n".join([f"{step.playbook}.yml does not build the start.", *outcome.broken, _end_of(outcome)])
            )
        return outcome.state


def _changed(state, change):
    world = state.world()
    change(world)
    world.settle()
    return State.of(world, state.home)


def _end_of(outcome):
    """The last task that failed, or else the last of all."""
    tasks = outcome.output.partition("PLAY RECAP")[0].split("\nTASK ")
    return f"TASK {next((task for task in reversed(tasks) if 'fatal: ' in task), tasks[-1]).strip()[:1500]}"


class Trial:
    def __init__(self, name, operation, runner, histories):
        self._name, self._operation, self._runner = name, operation, runner
        self._start = histories.after(operation.history)
        self._fingerprint = Fingerprint(self._start.world())
        # What was wrong, by the state that the next run found, and by the one that site.yml found.
        self._of_next_runs, self._of_site = {}, {}

    @cached_property
    def _undisturbed(self):
        return self._run(self._start, fingerprint=self._fingerprint)

    @cached_property
    def _reading_calls(self):
        return {each.call for each in self._undisturbed.switchboard.answered if not each.changed_the_world}

    @cached_property
    def cases(self):
        every = cases.of(self._name, self._undisturbed.switchboard.answered)
        return [case for case in every if self._runner.can_reconnect or not case.is_blip]

    def judge(self, cases, *, from_start=False):
        """Yield each case with what is wrong, in sentences."""
        losses = {case: self._plainest(case.fault) for case in cases if case.fault and not case.is_blip}
        outcomes = self._outcomes(set(losses.values()), from_start)
        for case in cases:
            if case.fault is None:
                yield case, self._judge_finished(self._undisturbed)
            elif case.is_blip:
                request = self._operation.request.setting(reconnect_timeout=60)
                yield (
                    case,
                    self._judge_finished(self._runner.run(request, self._start, self._operation.promises, case.fault)),
                )
            elif (outcome := outcomes.get(losses[case])) and outcome.switchboard.struck:
                yield case, self._judge_outcome(outcome)
            else:
                yield case, ["the run never came to that call"]

    def _run(self, state, **options):
        return self._runner.run(self._operation.request, state, self._operation.promises, **options)

    def _plainest(self, fault):
        """Whether a call that changes nothing has arrived makes no difference."""
        return fault._replace(way=_BEFORE.get(fault.way, fault.way)) if fault.calls <= self._reading_calls else fault

    def _outcomes(self, faults, from_start):
        """Nor does it whether a host comes back, if the run asks it nothing more."""
        twins = {fault: fault._replace(way=_LASTING[fault.way]) for fault in faults if fault.way in _LASTING}
        twins = {fault: twin for fault, twin in twins.items() if twin in faults}
        outcomes = self._run_each(faults - set(twins), from_start)
        for fault, twin in twins.items():
            if twin in outcomes and not outcomes[twin].switchboard.has_asked_again:
                outcomes[fault] = outcomes[twin]
        return outcomes | self._run_each(set(twins) - set(outcomes), from_start)

    def _run_each(self, faults, from_start):
        if from_start or not faults:
            return {fault: self._run(self._start, fault=fault) for fault in faults}
        return self._runner.run_branches(self._operation.request, self._start, self._operation.promises, faults)

    def _judge_finished(self, outcome):
        """For a run that must come to its end by itself."""
        wrong = [f"{call} was not repeated" for call in outcome.switchboard.missed]
        if bool(outcome.status) != bool(self._operation.remedy):
            wrong.append(f"it exits with {outcome.status}: {_end_of(outcome)}")
        return [*wrong, *outcome.broken] or self._judge_outcome(outcome)

    def _judge_outcome(self, outcome):
        switchboard, wrong = outcome.switchboard, list(outcome.broken)
        if outcome.status == 0:
            wrong += (f"it exits with 0 although {call} was lost" for call in switchboard.missed)
        if "Traceback" in outcome.output:
            wrong.append(f"it prints a traceback: {outcome.output.partition('Traceback')[2][:2000]}")
        if wrong:
            return wrong
        if outcome.status == 0 and set(switchboard.lost) <= switchboard.repeated:
            return self._shortfalls(outcome.state)
        return self._next_run(outcome.state, has_warned=outcome.status == 0)

    def _key(self, state):
        return self._fingerprint(state.world()), any(name.endswith(".backup") for name in state.home)

    def _next_run(self, state, *, has_warned):
        """A run that went on without a host has told the user to run site.yml when that is back."""
        key = self._key(state), has_warned
        if key not in self._of_next_runs:
            outcome = self._run(_changed(state, self._operation.remedy) if self._operation.remedy else state)
            failure = [f"it fails: {_end_of(outcome)}"] * bool(outcome.status)
            wrong = [*outcome.broken, *failure] or self._shortfalls(outcome.state, site_may_change=has_warned)
            self._of_next_runs[key] = [f"In the next run: {text}" for text in wrong]
        return self._of_next_runs[key]

    def _shortfalls(self, state, *, site_may_change=False):
        world, inventory = state.world(), self._operation.afterwards
        wrong = list(goals.whole_cluster(world, inventory)) if inventory else []
        wrong = wrong or list(self._operation.goal(self._start.world(), world))
        if wrong or not (inventory and self._operation.settles):
            return wrong
        key = self._key(state)
        if key not in self._of_site:
            outcome = self._runner.run(inventory, state)
            failure = [f"site.yml then fails: {_end_of(outcome)}"] * bool(outcome.status)
            self._of_site[key] = [*outcome.broken, *failure], outcome.has_changed
        wrong, has_changed = self._of_site[key]
        return wrong + ["site.yml then still changes something"] * (has_changed and not site_may_change)
