"""The kinds of test that a control makes of one host. Each gives whether it holds, and what was seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ...module_utils.shared.operations.compliance import Evidence, SeenPath
from ..base.problems import Invalid, some
from ..formats import kubeadm_fields, values

Outcome = tuple[bool, str]
# It gets None for what is not set.
Rule = Callable[[str | None], object]


@dataclass(frozen=True)
class Test:
    judge: Callable[[Evidence], Outcome]
    # What the host must be asked for.
    flags: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()


def is_set(value: str | None) -> bool:
    return bool(value)


def is_unset(value: str | None) -> bool:
    return not value


def among(*allowed: str | None) -> Rule:
    return lambda value: (value and value.lower()) in allowed


def has(word: str) -> Rule:
    return lambda value: word in (value or "").replace(" ", "").split(",")


def lacks(word: str) -> Rule:
    return lambda value: not has(word)(value)


def at_least(least: int) -> Rule:
    return lambda value: value and value.isdigit() and int(value) >= least


def only(allowed: Callable[[str], object]) -> Rule:
    return lambda value: value and all(map(allowed, value.split(",")))


@lru_cache(maxsize=8)
def _parsed(config: str) -> dict[str, Any]:
    try:
        return values.mapping(config)
    except Invalid:
        return {}


def _as_flag(value: Any) -> str | None:
    if isinstance(value, dict):
        value = [f"{key}={values.flag_value(entry)}" for key, entry in value.items()]
    return None if value is None else ",".join(map(values.flag_value, value if isinstance(value, list) else [value]))


def option(program: str, rule: Rule, *names: str) -> Test:
    """Each name is a flag, or `flag:field` where the configuration file may give it instead."""
    pairs = [name.partition(":")[::2] for name in names]

    def judge(evidence: Evidence) -> Outcome:
        process = evidence["processes"].get(program)
        if process is None:
            return False, f"{program} is not running"
        seen = {}
        for flag, field in pairs:
            if flag in process["flags"] or not field:
                seen[f"--{flag}"] = process["flags"].get(flag)
            else:
                seen[field] = _as_flag(kubeadm_fields.at(_parsed(process["config"]), field))
        said = ", ".join(f"no {name}" if value is None else f"{name}={value}" for name, value in seen.items())
        return all(map(rule, seen.values())), f"{program} has {said}"

    return Test(judge, flags=tuple(flag for flag, _ in pairs))


def _of_paths(patterns: tuple[str, ...], allows: Callable[[SeenPath], bool], show: Callable[[SeenPath], str]) -> Test:
    def judge(evidence: Evidence) -> Outcome:
        seen = [path for pattern in patterns for path in evidence["paths"][pattern]]
        wrong = [path for path in seen if not allows(path)]
        return not wrong, some(map(show, wrong or seen)) or f"there is no {patterns[0]}"

    return Test(judge, patterns=patterns)


def mode(widest: int, *patterns: str) -> Test:
    return _of_paths(
        patterns, lambda seen: not seen["mode"] & ~widest, lambda seen: f"{seen['path']} has mode {seen['mode']:o}"
    )


def owner(wanted: str, *patterns: str) -> Test:
    return _of_paths(
        patterns, lambda seen: seen["owner"] == wanted, lambda seen: f"{seen['path']} belongs to {seen['owner']}"
    )


def no_objects(trait: str, noun: str) -> Test:
    def judge(evidence: Evidence) -> Outcome:
        if evidence["objects"] is None:
            return False, "the API did not answer"
        names = evidence["objects"].get(trait, ())
        return not names, f"{noun}: {some(names, 20) or 'none'}"

    return Test(judge)
