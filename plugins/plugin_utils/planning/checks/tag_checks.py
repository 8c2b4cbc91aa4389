"""A run takes all of Slipway's tasks or none. Half a plan could reboot a master with no gate."""

from collections.abc import Collection, Iterable

from ...base.problems import Finding
from ...model.stages import Step

_WAY_OUT = "Leave it out, and narrow the run with --limit or --check."


def check(run_tags: Collection[str], skip_tags: Collection[str], inherited: Collection[str]) -> Iterable[Finding]:
    """`inherited` are the tags that the user gave to all of Slipway's tasks."""
    for tag in sorted({"tagged", *(step.tag for step in Step)}.intersection(skip_tags)):
        yield Finding(None, f"--skip-tags {tag} would skip steps that the others rely on. {_WAY_OUT}")
    if "untagged" in run_tags and not inherited and {"all", "tagged"}.isdisjoint(run_tags):
        yield Finding(None, f"--tags untagged would skip steps that the others rely on. {_WAY_OUT}")
