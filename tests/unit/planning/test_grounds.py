"""What the cluster must say of a node before it is wiped."""

import pytest

from plugins.plugin_utils.planning import grounds

BUSY = {"is_member": False, "is_ready": True, "is_cordoned": True, "pods": ["shop/database-0"]}


@pytest.mark.parametrize(
    ("standing", "known", "reason"),
    [
        (BUSY, {}, "it is Ready, and still runs shop/database-0"),
        (BUSY | {"is_cordoned": False, "pods": []}, {"was_emptied": True}, "it is Ready, and not cordoned"),
        (BUSY | {"pods": []}, {}, None),
        (BUSY, {"was_emptied": True}, None),
        (BUSY | {"is_ready": False}, {}, None),
        (BUSY, {"is_forced": True}, None),
    ],
    ids=["undrained", "uncordoned since", "empty", "a pod that ignores the cordon", "dead", "forced"],
)
def test_a_node_goes_only_when_it_is_drained_dead_or_forced(standing, known, reason):
    reasons = grounds.undrained(standing, **{"was_emptied": False, "is_forced": False} | known)
    assert next(reasons, None) == reason
