"""When a node may be wiped, or lose its Node or its member of etcd."""

from collections.abc import Iterable

from ....module_utils.shared.calls import Standing
from ...base.problems import some


def undrained(standing: Standing, *, was_emptied: bool, is_forced: bool) -> Iterable[str]:
    """`was_emptied` is what this run's drain saw. Pods that have come since then ignore the cordon."""
    if is_forced or not standing["is_ready"]:
        return
    if not standing["is_cordoned"]:
        yield "it is Ready, and not cordoned"
    elif standing["pods"] and not was_emptied:
        yield f"it is Ready, and still runs {some(standing['pods'])}"


def still_a_member(standing: Standing) -> Iterable[str]:
    if standing["is_member"]:
        yield "etcd still lists it as a member"
