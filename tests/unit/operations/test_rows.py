"""What the runner does for every operation, whatever its planner does."""

import ast
import re
from dataclasses import replace

import pytest
import yaml

from plugins.plugin_utils import operations
from plugins.plugin_utils.base.changes import Change
from plugins.plugin_utils.base.problems import Refusal, sentences
from plugins.plugin_utils.planning.host_plan import HostPlan, Waiver
from plugins.plugin_utils.planning.plan import Plan, cluster_as_it_is
from plugins.plugin_utils.planning.turn import Stage, Step, Turn
from plugins.plugin_utils.running.operation import Operation
from unit.estate import gated
from unit.programs import ROOT, ansible

STEP = Step("Work", print, concerns=("work",))


def test_each_playbook_is_the_shared_one_with_the_name_of_its_operation():
    plays = {path.stem: yaml.safe_load(path.read_text()) for path in ROOT.glob("playbooks/[!_]*.yml")}
    assert sorted(plays) == operations.names()
    for name, [play] in plays.items():
        assert (play["ansible.builtin.import_playbook"], play["vars"]) == ("_operation.yml", {"roster_operation": name})


def test_the_stages_are_those_of_the_docs():
    table = (ROOT / "docs/operate/roles.md").read_text().partition("| Stage |")[2].partition("\n\n")[0]
    listed = re.findall(r"`(\w+)`", " ".join(row.split("|")[1] for row in table.splitlines()[2:]))
    assert sorted(listed) == sorted(stage.value for stage in Stage)


def test_no_code_asks_which_operation_it_serves():
    found = [
        f"{path.name}: {ast.unparse(node)}"
        for path in ROOT.glob("plugins/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare) and re.search(r"(operation|playbook)\b(?!\.)", ast.unparse(node), re.I)
        if any(isinstance(part, ast.Constant) and part.value in operations.names() for part in ast.walk(node))
    ]
    assert found == []


@pytest.mark.parametrize(("state", "words"), [({"restoring": True}, "restore"), ({"upgrading": "1.35.0"}, "upgrade")])
def test_a_new_row_is_refused_after_unfinished_work(built, state, words):
    plan = Operation(lambda _: Plan([])).plan(built.having("m2", **state).inputs())
    [refusal] = sentences(plan.findings, fatal=True)
    assert refusal.startswith(f"m2: its {words}")


@pytest.mark.parametrize("name", ["reset", "remove_node"])
def test_a_removal_s_plan_needs_the_confirmation(built, name):
    assert "slipway_confirm is not set" in built.setting(remove="w1").but(operation=name).problem()


def planned(estate, groups, change, *, waiver=None, **fields):
    """What the runner makes of a planner that gives each group a turn, and knows nothing of the gate."""

    def make(inputs):
        observed = inputs.observed
        hosts = {
            host: HostPlan(observed.nodes[host], observed.states[host], "update", {"work": [change]}, waiver=waiver)
            for host in observed.in_play
        }
        turns = [replace(Turn("Work", group, [STEP], hosts), **fields) for group in groups]
        return Plan([], cluster=cluster_as_it_is(observed), hosts=hosts, turns=turns)

    return Operation(make).plan(estate.inputs())


@pytest.mark.parametrize(
    ("change", "fields", "is_gated"),
    [
        (Change("restart", "etcd"), {}, True),
        (Change("restart", "containerd.service"), {}, True),
        (Change("write", "/etc/motd"), {"may_stop_anything": True}, True),
        (Change("write", "/etc/motd"), {}, False),
        (Change("restart", "etcd"), {"waiver": Waiver.RESTORE}, False),
    ],
)
def test_a_turn_that_stops_anything_on_a_master_gets_the_gate(built, change, fields, is_gated):
    plan = planned(built, [["m1"], ["m2"], ["w1", "w2"]], change, **fields)
    assert gated(plan) == ([("Work", "m1"), ("Work", "m2")] if is_gated else [])


@pytest.mark.parametrize(
    ("group", "fields", "words"),
    [
        (["m1", "m2"], {}, "masters pass the gate one at a time"),
        (["m1"], {"plans": {}, "may_stop_anything": True, "steps": [Step("Reboot", print)]}, "has no plan for that"),
    ],
)
def test_a_turn_that_the_gate_cannot_guard_is_refused(built, group, fields, words):
    with pytest.raises(Refusal, match=words):
        planned(built, [group], Change("restart", "etcd"), **fields)


def test_a_gate_that_would_stay_shut_refuses_the_run_at_once(built):
    plan = planned(built.having("m3", cluster=None), [["m1"]], Change("restart", "kube-apiserver"))
    assert "m1: it cannot be taken out of service while" in sentences(plan.findings, fatal=True)[0]


def test_only_these_files_waive_the_gate():
    waiving = {
        (path.stem, name)
        for path in ROOT.glob("plugins/**/*.py")
        for name in re.findall(r"Waiver\.(\w+)", path.read_text())
    }
    assert waiving == {
        ("restore", "RESTORE"),
        ("defrag", "ETCD_IS_FULL"),
        ("api_address_plan", "KUBE_VIP"),
        ("new_addresses", "MOVED_TOGETHER"),
        ("host_plan", "EXPIRED_CERTIFICATES"),
        ("rotation_rollout", "EXPIRED_CERTIFICATES"),
        *((file, "NOT_IN_SERVICE") for file in ("host_plan", "etcd_hosts", "transitions")),
    }


def test_an_unknown_stage_fails_the_playbook(tmp_path):
    hosts = "{{ query('slipway.kubernetes.hosts', 'joining_master') or '!all' }}"
    (tmp_path / "mine.yml").write_text(yaml.safe_dump([{"hosts": hosts, "gather_facts": False}]))
    done = ansible("ansible-playbook", "mine.yml", folder=tmp_path)
    assert done.returncode
    assert "joining_master is not a stage. Did you mean joining_masters?" in " ".join(done.stderr.split())
