"""A step that is missed ends the run, under real Ansible with recorded hosts."""

import json
import subprocess

import pytest
import yaml

from plugins.action.step import LAST_STEPS
from unit import pages, recorded
from unit.estate import wiped
from unit.programs import ROOT


@pytest.fixture(scope="module")
def cluster():
    return recorded.estate(1).applied()


def run(folder, estate, playbook, *arguments, losses=()):
    """What it printed, and the modules that each host was sent."""
    recorded.write(folder, estate)
    (folder / "calls").touch()
    (folder / "losses").write_text("\n".join(f"{estate.ssh_targets[host]} {call}" for host, call in losses))
    done = subprocess.run(**recorded.invocation(folder, playbook, *arguments), capture_output=True, text=True)
    rows = [line.split() for line in (folder / "calls").read_text().splitlines()]
    return done, {host: [name for address, name in rows if address == ip] for host, ip in estate.ssh_targets.items()}


def maintain(folder, estate, tasks, **options):
    (folder / "mine.yml").write_text(json.dumps(tasks))
    return run(folder, estate.setting(maintain_tasks="mine.yml"), "playbooks/maintain.yml", **options)


def test_a_blip_is_ridden_out(tmp_path, cluster):
    done, calls = run(tmp_path, cluster, "site.yml", losses=[("m1", "ready"), ("m1", "true")])
    assert (done.returncode, calls["m1"].count("ready"), done.stderr) == (0, 2, "")


def test_a_master_that_stays_away_ends_the_run_with_what_is_done_and_what_is_not(tmp_path, cluster):
    estate = cluster.setting(api_server_args={"v": 3}, reconnect_timeout=0)
    done, calls = run(tmp_path, estate, "site.yml", losses=[("m2", "reconfigure")])
    assert (done.returncode, "gate" in calls["m3"]) == (2, False)
    assert done.stderr.splitlines() == [
        'The run stopped on m2, in the task "Reconfigure the components".',
        "Done:",
        "- Reconfigure masters, one at a time: m1",
        "Not done:",
        "- Reconfigure masters, one at a time: m2, m3",
        "- Store the configuration: m1",
        "- Finish: m1, m2, m3, w1",
        "Bring the connection to m2 back, and run site.yml again with the same options. It goes on from what the hosts"
        " show.",
    ]


def test_nothing_follows_a_task_of_the_user_s_that_lost_its_host(tmp_path, cluster):
    done, calls = maintain(tmp_path, cluster, [{"ansible.builtin.raw": "patch"}], losses=[("m2", "patch")])
    assert (bool(done.returncode), "gate" in calls["m3"], calls["w1"].count("maintain")) == (True, False, 1)
    assert "- Maintain the masters, one at a time: m1\nNot done:\n- Maintain the masters" in done.stderr


def test_the_user_s_tasks_wait_until_a_master_reaches_the_api_through_its_load_balancer(tmp_path, cluster):
    done, _ = maintain(tmp_path, cluster, [{"debug": {"msg": "after {{ lookup('file', 'calls').split()[-1] }}"}}])
    assert done.returncode == 0
    assert done.stdout.count("after endpoint") == 3


def test_nothing_follows_a_turn_that_the_user_s_tasks_cut_short(tmp_path, cluster):
    done, calls = maintain(tmp_path, cluster, [{"ansible.builtin.meta": "end_host"}])
    assert (done.returncode, "gate" in calls["m2"]) == (2, False)
    assert 'for m1 missed the step "Note that it is done"' in " ".join(done.stdout.split()).replace("\\", "")
    assert "No step is done.\nNot done:\n- Maintain the masters, one at a time: m1, m2, m3" in done.stderr


def test_slipway_has_no_tag_by_which_to_skip_a_step():
    files = [*ROOT.glob("playbooks/**/*.yml"), *ROOT.glob("roles/*/tasks/*.yml")]
    assert [path.name for path in files if "tags:" in path.read_text()] == []


def test_the_roles_stop_in_a_playbook_that_would_go_on(tmp_path, cluster):
    plays = yaml.safe_load(pages.examples("operate/roles.md", "yaml")[0])
    careless = [play | {"any_errors_fatal": False, "max_fail_percentage": 100} for play in plays]
    (tmp_path / "mine.yml").write_text(json.dumps(careless))
    estate = wiped(cluster, "m3", "w1").setting(reconnect_timeout=0, share_files=False)
    done, calls = run(tmp_path, estate, tmp_path / "mine.yml", losses=[("m3", "prepare")])
    assert (done.returncode, "join" in calls["w1"]) == (2, False)
    assert "This task does not run, because" in done.stdout


def test_a_task_with_the_name_of_the_one_that_failed_does_not_run(tmp_path, cluster):
    roles = [{"import_role": {"name": f"slipway.kubernetes.{name}"}} for name in ("roster", "plan", "prepare")]
    play = {"gather_facts": False, "vars": {"ansible_pipelining": True}}
    plays = [
        play | {"hosts": "all", "tasks": roles[:2]},
        play | {"hosts": "m3", "ignore_errors": True, "tasks": roles[2:]},
        play | {"hosts": "w1", "tasks": roles[2:]},
    ]
    (tmp_path / "mine.yml").write_text(json.dumps(plays))
    estate = wiped(cluster, "m3", "w1").setting(reconnect_timeout=0, share_files=False)
    done, calls = run(tmp_path, estate, tmp_path / "mine.yml", losses=[("m3", "prepare")])
    assert (done.returncode, "prepare" in calls["m3"], "prepare" in calls["w1"]) == (2, True, False), done.stdout


@pytest.mark.parametrize(("role", "last"), LAST_STEPS.items())
def test_a_role_counts_as_done_only_with_its_last_step(role, last):
    final = yaml.safe_load((ROOT / f"roles/{role}/tasks/main.yml").read_text())[-1]
    assert final.get("block", [final])[-1]["slipway.kubernetes.step"] == {"name": last}


def test_an_old_cryptography_is_refused_before_any_host_is_contacted(tmp_path, cluster):
    (tmp_path / "sitecustomize.py").write_text("import cryptography\ncryptography.__version__ = '41.0.7'")
    recorded.write(tmp_path, cluster)
    call = recorded.invocation(tmp_path, "site.yml")
    call["env"]["PYTHONPATH"] = f"{tmp_path}:{call['env'].get('PYTHONPATH', '')}"
    done = subprocess.run(**call, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "calls").exists()) == (2, False)
    assert "The controller has cryptography 41.0.7, and needs 42" in " ".join(done.stdout.split())


def test_every_play_stops_the_playbook():
    plays = yaml.safe_load((ROOT / "playbooks/_operation.yml").read_text())
    assert {(play["any_errors_fatal"], play["max_fail_percentage"]) for play in plays} == {(True, 0)}
