"""The cases of one operation: one for each call of a run with no fault, and each way to lose it."""

import random
from typing import NamedTuple

from .running.faults import REBOOT, USERS_TASK, Fault, Way, is_first_contact

_LOSSES = (Way.BEFORE, Way.ONLY_BEFORE, Way.AFTER, Way.ONLY_AFTER)
# Of each of the other ways, so many are drawn for an operation.
_DRAWN = 2


class Case(NamedTuple):
    name: str
    # None for the run with no fault.
    fault: Fault | None = None
    # With retries, every call of the fault is lost once in one run.
    is_blip: bool = False


def of(operation, answered):
    # A host gets many files in a row, and the first stands for all.
    calls = sorted(each for each in answered if each.call.step != "file.send" or each.call.ordinal == 1)
    cases = [Case(f"{operation}/no-fault")]
    cases += (_single(operation, way, each) for each in calls for way in _LOSSES)
    own = frozenset(each.call for each in calls if each.call.step not in (USERS_TASK, REBOOT))
    repeatable = frozenset(call for call in own if not is_first_contact(call))
    cases.append(Case(f"{operation}/blips/before", Fault(Way.ONLY_BEFORE, repeatable), is_blip=True))
    cases.append(Case(f"{operation}/blips/after", Fault(Way.ONLY_AFTER, repeatable), is_blip=True))
    changing = [each for each in calls if each.changed_the_world and each.call in own]
    chance = random.Random(operation)
    for way in (Way.POWER_CUT, Way.PARTITION, Way.KILL):
        fit = [each for each in changing if each.effects or way != Way.POWER_CUT]
        for each in chance.sample(fit, min(_DRAWN, len(fit))):
            effect = chance.randint(1, each.effects) if way == Way.POWER_CUT else None
            cases.append(_single(operation, way, each, effect))
    return cases


def _single(operation, way, answered, effect=None):
    fault = Fault(way, frozenset([answered.call]), effect, answered.play)
    return Case(f"{operation}/{answered.call}/{way.value}", fault)
