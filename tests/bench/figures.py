"""The figures of all pairs, and whether their medians meet the targets."""

import os
import statistics
from collections import defaultdict

# By measure and its target, if it has one: one value for each pair.
_VALUES = defaultdict(list)


def note(measure, value, most=None):
    _VALUES[measure, most].append(value)


def compare(measure, own, other, most=None, most_cpu=None):
    """Hosts that share the cores wait for each other's work, so the processor time says what the time does not."""
    note(measure, own.seconds / other.seconds, most)
    note(f"{measure}, in CPU time", own.cpu_seconds / other.cpu_seconds, most_cpu)


def show(load):
    beside = f", beside {load} busy processes" if load else ""
    print(f"\nOn {len(os.sched_getaffinity(0))} cores{beside}, the median and the range:")
    for (measure, most), values in _VALUES.items():
        median = statistics.median(values)
        spread = f"{min(values):.3g} to {max(values):.3g} in {len(values)}"
        verdict = "" if most is None else f"at most {most:<5} {'met' if median <= most else 'MISSED'}"
        print(f"{measure:<72} {median:6.3g}  {spread:<22} {verdict}")
