"""What the planner loads of many hosts."""

from datetime import UTC, datetime

from plugins.plugin_utils.base.interning import Interner
from plugins.plugin_utils.tasks import run_store
from unit import recorded


def test_hosts_share_what_they_have_alike_and_keep_the_rest(tmp_path):
    inputs = recorded.estate(2).applied().inputs()
    store = run_store.RunStore(tmp_path)
    store.put(run_store.SPEC, inputs.spec)
    for host, state in inputs.states.items():
        store.put(run_store.STATE, state, host)

    states = store.inputs(datetime.now(UTC)).states

    assert states == inputs.states
    assert states["w1"].units is states["w2"].units
    assert states["w1"].files["/etc/crictl.yaml"] is states["w2"].files["/etc/crictl.yaml"]


def test_values_that_are_only_equal_stay_apart():
    intern = Interner()
    assert [type(intern([value])[0]) for value in (1, True, 1.0)] == [int, bool, float]
