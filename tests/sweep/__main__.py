"""Lose each call of each operation in turn. See docs/develop/fault-sweep.md."""

import argparse
import os
import random
import sys
import tempfile
import textwrap
from collections import Counter
from itertools import chain
from pathlib import Path

from . import checkouts
from .operations import OPERATIONS
from .running.runner import Runner
from .trial import Histories, NoStart, Trial

# So many cases branch off one run. A sweep that is stopped loses no more than these.
_BATCH = 64


def _options():
    parser = argparse.ArgumentParser(prog="python -m sweep", description=__doc__)
    parser.add_argument(
        "names", nargs="*", help=f"operations, cases, or the start of their names: {', '.join(OPERATIONS)}"
    )
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--checkout", type=Path, default=checkouts.ROOT, help="sweep the collection in this folder")
    source.add_argument("--commit", help="sweep the collection as this commit has it")
    parser.add_argument(
        "--sample", type=int, metavar="COUNT", help="only so many cases of each operation that is named alone"
    )
    parser.add_argument("--seed", type=int, default=0, help="for --sample")
    parser.add_argument("--again", action="store_true", help="also run the cases that have passed on this code")
    parser.add_argument("--from-start", action="store_true", help="give each case a whole run, and not a branch of one")
    parser.add_argument("--list", action="store_true", help="print the cases, and run none")
    parser.add_argument("--verbose", action="store_true", help="print Ansible's output and the calls of every run")
    options = parser.parse_intermixed_args()
    options.names = options.names or list(OPERATIONS)
    if unknown := [name for name in options.names if _operation_of(name) not in OPERATIONS]:
        parser.error(f"{unknown[0]} is no operation. They are {', '.join(OPERATIONS)}.")
    return options


def _operation_of(name):
    return name.partition("/")[0]


def _chosen(operation, cases, options):
    chosen = []
    for name in (name for name in options.names if _operation_of(name) == operation):
        matching = [case for case in cases if case.name.startswith(name)]
        if not matching:
            raise NoStart(f"There is no case {name}. --list prints those that there are.")
        if name == operation and options.sample is not None:
            matching = random.Random(f"{options.seed} {name}").sample(matching, min(options.sample, len(matching)))
        chosen += matching
    return list(dict.fromkeys(chosen))


def _sweep(trial, cases, memory, options):
    if options.list:
        print(*(case.name for case in cases), sep="\n")
        return Counter(listed=len(cases))
    due = [case for case in cases if options.again or case.name not in memory.passed]
    counts = +Counter({"passed earlier": len(cases) - len(due)})
    due.sort(key=lambda case: case.fault.play if case.fault else 0)
    batches = (due[first : first + _BATCH] for first in range(0, len(due), _BATCH))
    for case, wrong in chain.from_iterable(trial.judge(batch, from_start=options.from_start) for batch in batches):
        counts["failed" if wrong else "passed"] += 1
        if wrong:
            print(f"FAILED {case.name}", textwrap.indent("\n".join(wrong), "    "), sep="\n", flush=True)
        else:
            memory.note(case.name)
    return counts


def _in_words(counts):
    return f"{counts.total()} cases: {', '.join(f'{count} {outcome}' for outcome, count in sorted(counts.items()))}"


def main():
    options, totals = _options(), Counter()
    with tempfile.TemporaryDirectory(prefix="sweep") as folder:
        scratch = Path(folder)
        checkout = (
            checkouts.of_commit(options.commit, scratch / "checkout") if options.commit else options.checkout.resolve()
        )
        runner, memory = Runner(checkout, scratch, options.verbose), checkouts.Memory(checkout)
        histories = Histories(runner)
        print(f"Cases that pass are noted in {memory.path}.", flush=True)
        for name in dict.fromkeys(map(_operation_of, options.names)):
            try:
                trial = Trial(name, OPERATIONS[name], runner, histories)
                chosen = _chosen(name, trial.cases, options)
                counts = _sweep(trial, chosen, memory, options) + Counter({"left out": len(trial.cases) - len(chosen)})
            except NoStart as reason:
                print(f"FAILED {name}", textwrap.indent(str(reason), "    "), sep="\n")
                counts = Counter(failed=1)
            print(f"{name}: {_in_words(counts)}", flush=True)
            totals += counts
    print(
        f"In all {_in_words(totals)}. That took {runner.runs} runs of Ansible, and {sum(os.times()[:4]):.0f} s of CPU."
    )
    return 1 if totals["failed"] else 0


if __name__ == "__main__":
    sys.exit(main())
