"""What a run prints from a clone, and what the controller sends."""

import json
import re
import subprocess
import time
from collections import Counter

import pytest

from plugins.plugin_utils.tasks import action
from plugins.plugin_utils.tasks.run_store import RunStore
from unit import recorded


def run(folder, estate, *arguments, form="yaml", status=0):
    recorded.write(folder, estate)
    invocation = recorded.invocation(folder, "site.yml", *arguments)
    invocation["env"]["ANSIBLE_CALLBACK_RESULT_FORMAT"] = form
    done = subprocess.run(**invocation, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=300)
    assert done.returncode == status, done.stdout
    return done.stdout


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_rerun_fits_one_screen_and_warns_of_nothing(tmp_path, form):
    said = run(tmp_path, recorded.estate(2).applied(), form=form)
    assert len(said.splitlines()) <= 60
    assert [word for word in ("skipping", "warning", "Validating") if word.lower() in said.lower()] == []
    assert said.index("5 of 5 hosts need no change") < said.index("Cluster kubernetes runs")


@pytest.mark.parametrize("form", ["yaml", "json"])
def test_a_refusal_is_told_once_and_in_lines(tmp_path, form):
    said = run(tmp_path, recorded.estate(2).setting(swap="of", firewall="shut"), form=form, status=2)
    lines = [line for line in said.splitlines() if "is not a choice" in line]
    assert [line.count("is not a choice") for line in lines] == [1, 1]
    assert "\\n" not in said


def test_what_fails_on_every_host_is_told_for_one(tmp_path):
    failure = {"failure": "containerd keeps exiting. It said:\nno space left", "actions": ["mend the roof"]}
    (tmp_path / "failure").write_text(json.dumps(failure))
    said = run(tmp_path, recorded.estate(2), status=2)
    assert [said.count(text) for text in ("no space left", "mend the roof", "FAILED!")] == [1, 1, 5]


def test_new_files_are_only_named_unless_more_is_asked_for(tmp_path):
    brief, verbose = (
        run(tmp_path / str(len(more)), recorded.estate(2), "--check", "--diff", *more) for more in ([], ["-v"])
    )
    assert "write /etc/containerd/config.toml" in brief
    assert ("+SystemdCgroup = true" in brief, "+SystemdCgroup = true" in verbose) == (False, True)


def test_a_check_shows_the_order_of_the_turns(tmp_path):
    said = run(tmp_path, recorded.estate(1).applied().setting(kubelet_config={"maxPods": 50}), "--check")
    assert re.findall(r"^ *\d\. (.*)", said, re.MULTILINE) == [
        "Reconfigure masters, one at a time - m1, m2, m3",
        "Store the configuration - m1",
        "Reconfigure workers, in batches - w1",
        "Finish - m1, m2, m3, w1",
    ]


@pytest.mark.parametrize(("given", "copies"), [({}, 1), ({"share_files": False}, 5)])
def test_each_file_leaves_the_controller_once(tmp_path, given, copies):
    run(tmp_path, recorded.estate(2).setting(**given))
    assert max(Counter((tmp_path / "sent").read_text().splitlines()).values()) == copies


def test_of_many_slow_hosts_one_speaks_at_a_time(tmp_path, monkeypatch):
    said, store = [], RunStore(str(tmp_path))
    monkeypatch.setattr(action, "_SILENCE", 0.5)
    monkeypatch.setattr(action.Display(), "display", lambda text, **_: said.append((time.time(), text)))
    with action._progress_shown(store, "w1", lambda: "waiting"), action._progress_shown(store, "w2", lambda: "waiting"):
        while len(said) < 2:
            time.sleep(0.05)
    assert said[0][1][2:].startswith(": waiting (")
    assert said[1][0] - said[0][0] > 0.2
