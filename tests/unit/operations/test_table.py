"""The table of operations and the stages, held against the playbooks."""

import ast
import re
import shutil
import subprocess

import pytest

from plugins.plugin_utils.base.problems import Refusal, sentences
from plugins.plugin_utils.model.stages import Stage
from plugins.plugin_utils.operations import table
from plugins.plugin_utils.operations.operation import Operation
from plugins.plugin_utils.planning.plan import Plan
from unit import pages, recorded
from unit.programs import ROOT, ansible

BEFORE_THE_PLAN = {Stage.READING, Stage.CLUSTER, Stage.MASTERS, Stage.MASTERS_OUTSIDE_LIMIT, Stage.PROBING}
RELEASED_STAGES = """
    ailing_masters backing_up backup_source batch bystanders changing_masters changing_workers closer cluster
    control_planes early_storer early_workers expired_masters fetching founder joining_masters joining_workers karmada
    keeper leader leaving leaving_masters load_balancers masters outside preparing staying storer upgrade_after_node
    upgrade_before_node upgrading_masters upgrading_workers workers
"""


def stages_in(text):
    """With those of the roles that it uses."""
    lookups = re.findall(r"slipway\.kubernetes\.(?:hosts|play)', ([^)]*)\)", text)
    named = {Stage(name) for terms in lookups for name in re.findall(r"\w+", terms)}
    roles = set(re.findall(r"(?:name: |role: |\[)slipway\.kubernetes\.(\w+)", text)) - {"plan"}
    files = [ROOT / "playbooks" / name for name in re.findall(r"import_playbook: (.*)", text)]
    files += [file for role in roles for file in (ROOT / "roles" / role / "tasks").iterdir() if role != "roster"]
    return named.union(*(stages_in(file.read_text()) for file in files))


@pytest.mark.parametrize("name", table.OPERATIONS)
def test_a_playbook_names_its_row_which_lists_every_stage_that_it_asks_for(name):
    text = (ROOT / f"playbooks/{name}.yml").read_text()
    assert (re.findall(r"roster_operation: (\w+)", text) or ["site"]) == [name]
    taken_in = table.BACKUP.stages if Stage.BACKING_UP in table.named(name).stages else ()
    # The roster gives these to the play that makes the plan.
    before = {Stage.ETCD_HOSTS} if name == "defrag" else set()
    assert stages_in(text) - {*table.named(name).stages, *taken_in, *BEFORE_THE_PLAN, *before} == set()


def test_every_released_stage_keeps_its_name():
    assert set(RELEASED_STAGES.split()) <= {stage.value for stage in Stage}


def test_no_code_outside_the_table_compares_an_operation():
    found = [
        f"{path.name}: {ast.unparse(node)}"
        for path in ROOT.glob("plugins/**/*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Compare) and re.search(r"operation\b(?!\.)", ast.unparse(node), re.IGNORECASE)
        if any(isinstance(part, ast.Constant) and part.value in table.OPERATIONS for part in ast.walk(node))
    ]
    assert found == []


@pytest.mark.parametrize(("state", "words"), [({"restoring": True}, "restore"), ({"upgrading": "1.35.0"}, "upgrade")])
def test_a_new_row_is_refused_after_unfinished_work_whatever_its_planner_does(built, state, words):
    plan = Operation(lambda _: Plan([])).plan(built.having("m2", **state).inputs())
    [refusal] = sentences(plan.findings, fatal=True)
    assert refusal.startswith(f"m2: its {words}")


def test_a_stage_that_the_row_lacks_gets_no_hosts(built):
    row = Operation(lambda _: Plan([], stages={Stage.LEAVING: ["w1"], Stage.LEADER: ["m1"]}), (Stage.LEADER,))
    assert row.plan(built.inputs()).stages == {Stage.LEADER: ["m1"]}


@pytest.mark.parametrize("name", ["reset", "remove_node"])
def test_a_removal_s_plan_needs_the_confirmation_whichever_operation_the_roster_had(built, name):
    assert "slipway_confirm is not set" in built.setting(remove="w1").but(operation=name).problem()


def test_an_operation_with_no_planner_does_not_get_site_s_plan(built):
    with pytest.raises(Refusal, match="has no plan"):
        built.but(operation="status").attempt()


@pytest.mark.parametrize(
    ("play", "words"),
    [
        (
            "{hosts: localhost, roles: [{role: slipway.kubernetes.roster, roster_operation: upgade}]}",
            "upgade is not an operation. Did you mean upgrade?",
        ),
        (
            """{hosts: "{{ query('slipway.kubernetes.hosts', 'joining_master') or '!all' }}"}""",
            "joining_master is not a stage. Did you mean joining_masters?",
        ),
    ],
)
def test_an_unknown_name_fails_the_playbook(tmp_path, play, words):
    (tmp_path / "mine.yml").write_text(f"- {play[:-1]}, gather_facts: false}}")
    done = ansible("ansible-playbook", "mine.yml", folder=tmp_path)
    assert done.returncode
    assert words in " ".join((done.stdout + done.stderr).split())


def test_the_new_playbook_of_the_docs_works(tmp_path):
    collection = tmp_path / "ansible_collections/slipway/kubernetes"
    for folder in ("plugins", "roles", "meta"):
        shutil.copytree(ROOT / folder, collection / folder)
    (planner, row), [playbook] = pages.examples("extending.md", "python"), pages.examples("extending.md", "yaml")
    (collection / "plugins/plugin_utils/operations/trim.py").write_text(planner)
    rows = collection / "plugins/plugin_utils/operations/table.py"
    rows.write_text(rows.read_text().replace("OPERATIONS = {", f"from . import trim\nOPERATIONS = {{{row}"))
    (tmp_path / "trim.yml").write_text(re.sub(r"command: .*", "debug:", playbook))  # Recorded hosts run nothing.
    recorded.write(tmp_path, recorded.estate(2).applied())
    call = recorded.invocation(tmp_path, tmp_path / "trim.yml", "-e", "ansible_pipelining=true")
    call["env"] |= {"ANSIBLE_COLLECTIONS_PATH": str(tmp_path)}
    done = subprocess.run(**call, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert sorted(re.findall(r"^\w+: \[(\w+)\]", done.stdout.partition("PLAY [Trim]")[2], re.MULTILINE)) == ["w1", "w2"]
