"""Labels and taints follow the inventory, and those of others stay."""

from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils.shared.node_marks import essentials, patch_for
from unit.estate import marked

FOREIGN_TAINT = {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule", "timeAdded": "2030-01-01T00:00:00Z"}
NODE = {"metadata": {"resourceVersion": "7", "labels": {"zone": "a"}}, "spec": {"taints": [FOREIGN_TAINT]}}
DB = {"key": "tier", "value": "db", "effect": "NoSchedule"}

_LABELS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["", "1", "2"]))
_TAINTS = st.dictionaries(
    st.tuples(st.sampled_from("ab"), st.sampled_from(["NoSchedule", "NoExecute"])), st.sampled_from("12")
).map(lambda found: [{"key": key, "value": value, "effect": effect} for (key, effect), value in found.items()])


def converged(node, labels, taints):
    patch = patch_for(node, {"labels": labels, "taints": taints})
    return marked(node, patch) if patch else node


def test_the_patch_adds_ours_and_is_guarded_by_the_version():
    patch = patch_for(NODE, {"labels": {"tier": "db"}, "taints": [DB]})
    assert (patch["metadata"]["labels"], patch["spec"]["taints"]) == ({"tier": "db"}, [FOREIGN_TAINT, DB])
    assert patch["metadata"]["resourceVersion"] == "7"


def test_a_mark_that_leaves_the_inventory_is_removed():
    patch = patch_for(converged(NODE, {"tier": "db"}, [DB]), {"labels": {}, "taints": []})
    assert (patch["metadata"]["labels"], patch["spec"]["taints"]) == ({"tier": None}, [FOREIGN_TAINT])


def test_an_edited_mark_is_put_back():
    node = converged(NODE, {"tier": "db"}, [DB])
    node["metadata"]["labels"]["tier"] = "web"
    node["spec"]["taints"] = [DB | {"value": "web"}]
    patch = patch_for(node, {"labels": {"tier": "db"}, "taints": [DB]})
    assert (patch["metadata"]["labels"], patch["spec"]["taints"]) == ({"tier": "db"}, [DB])


@given(st.lists(st.tuples(_LABELS, _TAINTS), min_size=1, max_size=3))
def test_after_any_history_a_node_has_the_last_marks_and_those_of_others(history):
    node = NODE
    for labels, taints in history:
        node = converged(node, labels, taints)
    assert node["metadata"]["labels"] == {"zone": "a", **labels}
    assert sorted(map(str, node["spec"]["taints"])) == sorted(map(str, [FOREIGN_TAINT, *taints]))
    assert patch_for(essentials(node), {"labels": labels, "taints": taints}) is None
