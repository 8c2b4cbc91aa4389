"""What Slipway relies on in Ansible, on the oldest release that it supports, the installed one and the newest."""

import inspect
import json
import random
import re
import subprocess
from itertools import groupby

import pytest
from slipway_lab import controllers

from plugins.plugin_utils.tasks import private_api
from unit import programs, recorded
from unit.estate import wiped
from unit.programs import ROOT

# An operation that takes the turns of the file `turns`, and notes each step in the file `order`.
OPERATION = """
import json
from functools import partial
from pathlib import Path

from ..planning.plan import Plan
from ..planning.turn import Step, Turn
from ..running.operation import Operation


def note(name, task):
    with open("order", "a") as order:
        print(name, task.host, file=order)


def make(inputs):
    turns = []
    for number, (title, hosts, steps) in enumerate(json.loads(Path("turns").read_text())):
        steps = [Step("Note", partial(note, f"{number}.{place}"), on=on) for place, on in enumerate(steps)]
        turns.append(Turn(title, hosts, steps))
    return Plan([], turns=turns)


OPERATION = Operation(make)
"""
# An action that calls each function of `private_api`.
ACTION = """
import json
import os

from ansible.plugins.action import ActionBase

from ..plugin_utils.tasks import private_api as api


class ActionModule(ActionBase):
    def run(self, tmp=None, task_vars=None):
        task = self._task
        seen = {
            "play_variables": [str(api.play_variables(task, "b")[name]) for name in ("of_play", "of_host")],
            "parsed_sources": list(map(os.path.basename, api.parsed_sources(task))),
            "names_in_group": api.names_in_group(task, "empty"),
            "hosts_within_limit": sorted(api.hosts_within_limit(task)),
            "own_groups": api.own_groups(task, "b"),
            "own_variables": str(api.own_variables(task, "b", task_vars["ansible_inventory_sources"])["of_file"]),
            "identity": [api.identity(other) == api.identity(task) for other in (task.copy(), type(task)())],
            "decrypt": api.decrypt(task, open("vaulted", "rb").read()).decode(),
            "prints_yaml": api.prints_yaml(),
            "run_folder": os.path.basename(api.run_folder()).startswith("ansible-local-"),
            "IGNORED_FILES": [bool(api.IGNORED_FILES.search(name)) for name in (b"hosts~", b"hosts.yml")],
        }
        folder = api.run_folder()
        api.move_run_folder("/moved")
        seen["move_run_folder"] = api.run_folder()
        api.move_run_folder(folder)
        with open("seen", "w") as file:
            json.dump(seen, file)
        return api.as_stats("counted", 4)
"""
EXPECTED = {
    "play_variables": ["1", "2"],
    "parsed_sources": ["hosts.json"],
    "names_in_group": ["of_group"],
    "hosts_within_limit": ["a", "late"],
    "own_groups": ["listed", "above"],
    "own_variables": "3",
    "identity": [True, False],
    "as_stats": True,
    "decrypt": "plain",
    "prints_yaml": True,
    "run_folder": True,
    "move_run_folder": "/moved",
    "IGNORED_FILES": [True, False],
}


@pytest.fixture(scope="module", params=["2.16", "installed", "newest"])
def venv(request):
    return None if request.param == "installed" else controllers.ensure(request.param)


def run(folder, venv, playbook, *arguments, status=0, **environment):
    call = recorded.invocation(folder, playbook, *arguments, venv=venv)
    call["env"] |= environment
    done = subprocess.run(**call, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
    assert done.returncode == status, done.stdout
    return done.stdout


def test_no_step_begins_before_those_ahead_of_it_are_done(tmp_path, venv):
    estate = recorded.estate(3).applied()
    hosts = list(estate.states)
    dice = random.Random(1)
    turns = [
        (dice.choice("abcdef"), dice.sample(hosts, dice.randint(1, 3)), dice.choices([None, None, "m1", "w1"], k=2))
        for _ in range(16)
    ]
    (tmp_path / "turns").write_text(json.dumps(turns))
    playbook = (ROOT / "playbooks/defrag.yml").read_text().replace(": defrag", ": noting")
    files = {"plugins/plugin_utils/operations/noting.py": OPERATION, "playbooks/noting.yml": playbook}
    recorded.write(tmp_path, estate)
    said = run(tmp_path, venv, recorded.collection_with(tmp_path, files) / "playbooks/noting.yml")
    assert "; " in said, "there are more titles than plays, so some share one"
    rows = [line.split() for line in (tmp_path / "order").read_text().splitlines()]
    taken = [(step, sorted(host for _, host in group)) for step, group in groupby(rows, key=lambda row: row[0])]
    assert taken == [
        (f"{number}.{place}", [on] if on else sorted(hosts))
        for number, (_, hosts, steps) in enumerate(turns)
        for place, on in enumerate(steps)
    ]


def test_site_joins_and_rolls_out_in_the_order_of_its_plan_and_prints_no_key(tmp_path, venv):
    estate = wiped(recorded.estate(3).applied(), "m3", "w3").setting(kubelet_config={"maxPods": 50}, batch=1)
    estate = estate.with_live(members=estate.live.members[:2])
    recorded.write(tmp_path, estate)
    said = run(tmp_path, venv, "site.yml", "-vvv")
    hosts = {ip: host for host, ip in estate.ssh_targets.items()}
    rows = [line.split() for line in (tmp_path / "calls").read_text().splitlines()]
    calls = [f"{hosts[ip]} {name}" for ip, name in rows if name in ("gate", "join", "reconfigure", "stored", "ready")]
    assert calls == [
        "m3 join",
        *(f"{host} {name}" for host in ("m1", "m2") for name in ("gate", "reconfigure", "gate")),
        *("m1 stored", "w3 join", "w1 reconfigure", "w2 reconfigure", "m1 ready"),
    ]
    assert "PRIVATE KEY" not in said


def test_a_rerun_fits_one_screen(tmp_path, venv):
    recorded.write(tmp_path, recorded.estate(2).applied())
    said = run(tmp_path, venv, "site.yml")
    assert "5 of 5 hosts need no change" in said
    assert (len(said.splitlines()) <= 60, "[WARNING]" in said) == (True, False), said


def test_a_warning_is_printed_although_its_task_changes_nothing(tmp_path, venv):
    recorded.write(tmp_path, recorded.estate(0).applied().setting(swap="of"))
    said = run(tmp_path, venv, "playbooks/defrag.yml", "--check")
    assert "This playbook does without that." in " ".join(said.split())


def test_a_refusal_is_printed_as_lines_in_json_too(tmp_path, venv):
    recorded.write(tmp_path, recorded.estate(0).setting(swap="of", firewall="shut"))
    said = run(tmp_path, venv, "site.yml", status=2, ANSIBLE_CALLBACK_RESULT_FORMAT="json")
    assert [line.count("is not a choice") for line in said.splitlines() if "is not a choice" in line] == [1, 1]


def test_the_private_interfaces_are_where_they_were(tmp_path, venv):
    groups = {"listed": {"hosts": {"a": {}, "b": {"of_host": 2}}}, "empty": {"vars": {"of_group": 1}}}
    groups |= {"above": {"children": {"listed": {}}}, "chosen": {"hosts": {"a": {}}}}
    (tmp_path / "hosts.json").write_text(json.dumps(groups))
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/b.yml").write_text("of_file: 3")
    tasks = [{"add_host": {"name": "late", "groups": "chosen"}}, {"slipway.kubernetes.looking": None}]
    play = {"hosts": "a", "gather_facts": False, "connection": "local", "vars": {"of_play": 1}, "tasks": tasks}
    (tmp_path / "mine.yml").write_text(json.dumps([play]))
    recorded.collection_with(tmp_path, {"plugins/action/looking.py": ACTION})
    (tmp_path / "vaulted").write_text("plain")
    vault = programs.vault(tmp_path, "vaulted")
    said = run(tmp_path, venv, tmp_path / "mine.yml", "--limit=chosen", vault, ANSIBLE_SHOW_CUSTOM_STATS="true")
    stats = {"as_stats": "counted: 4" in said.partition("CUSTOM STATS")[2]}
    assert json.loads((tmp_path / "seen").read_text()) | stats == EXPECTED


def test_a_controller_that_is_too_old_gets_one_sentence(tmp_path):
    recorded.write(tmp_path, recorded.estate(0))
    said = run(tmp_path, controllers.ensure("2.15"), "site.yml", status=1)
    # Before it stands only Ansible's own warning of the same.
    _warning, error = " ".join(said.split()).split("ERROR! ")
    needs = r"Slipway needs ansible-core 2\.16 or later on Python 3\.10 or later"
    assert re.fullmatch(rf"{needs}, and this controller has ansible-core 2\.15\.\d+ on Python 3\.9\.", error)


def test_each_private_interface_is_tested():
    functions = inspect.getmembers(private_api, inspect.isfunction)
    own = {name for name, function in functions if function.__module__ == private_api.__name__ and name[0] != "_"}
    assert own <= set(EXPECTED)
