"""Every operation after every kind of unfinished work."""

import pytest

from plugins.plugin_utils import operations
from plugins.plugin_utils.base import problems
from unit.controller.test_backups import backup_of
from unit.operations.test_removal import dead

ROTATION = {"kinds": ["ca"], "progress": {"serial": 3, "stage": "sign", "done": False}, "is_recovery": False}
WORK = {
    "upgrade": ({"upgrading": "1.34.3"}, "its upgrade to 1.34.3 is not finished"),
    "restore": ({"restoring": True}, "its restore was interrupted"),
    "reset": ({"resetting": True}, "its reset or removal was interrupted"),
    "member": ({"replacing_member": True}, "the replacement of its etcd member was interrupted"),
    "transition": ({"changing": {"encryption": True}}, "the change of encryption at rest was interrupted"),
    "rotation": ({"rotation": ROTATION}, "The stage sign of the rotation was interrupted"),
}
MAY_FOLLOW = {
    "site": "member transition",
    "upgrade": "upgrade",
    "restore": "upgrade restore member rotation transition",
    "renew_certs": "upgrade",
    "rotate": "rotation",
    "defrag": "upgrade reset member rotation transition",
    "backup": "upgrade restore reset member rotation transition",
    "kubeconfig": "upgrade restore reset member rotation transition",
    "remove_node": "reset member",
    "reset": "upgrade restore reset member rotation transition",
    "adopt": "",
    "maintain": "",
    "karmada": "",
    "karmada_remove": "upgrade reset member rotation transition",
}


def refusals(estate, operation, remove="w1"):
    estate = estate.but(operation=operation, backup=backup_of(estate)).setting(confirm="kubernetes", remove=remove)
    return " ".join(problems.sentences(estate.attempt().findings, fatal=True))


def test_every_operation_with_a_plan_is_listed():
    assert set(MAY_FOLLOW) == set(operations.names()) - {"bundle", "render", "status", "doctor", "compliance"}


@pytest.mark.parametrize("work", WORK)
@pytest.mark.parametrize("operation", MAY_FOLLOW)
def test_what_may_follow(built, operation, work):
    state, words = WORK[work]
    assert (words not in refusals(built.having("m2", **state), operation)) == (work in MAY_FOLLOW[operation])


def test_a_master_that_died_in_an_upgrade_can_be_removed_or_the_upgrade_could_never_end(built):
    estate = dead(built.having("m1", upgrading="1.34.3"), "m3")
    assert "Bring it back, or remove it" in refusals(estate, "upgrade")
    assert refusals(estate, "remove_node", "m3") == ""
    assert "is not finished" in refusals(estate, "remove_node", "m3,w1")


def test_a_half_reset_host_outside_the_limit_holds_nothing_up(built):
    assert refusals(built.having("m2", resetting=True).but(limit=("w1",)), "site") == ""
