"""How many modules a run sends to each host. Each costs a round trip and a Python start."""

import subprocess

from unit import recorded
from unit.estate import wiped


def calls(folder, estate):
    recorded.write(folder, estate)
    done = subprocess.run(**recorded.invocation(folder, "site.yml"), capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    rows = [line.split() for line in (folder / "calls").read_text().splitlines()]
    return {host: [module for address, module in rows if address == ip] for host, ip in estate.ssh_targets.items()}


def test_with_nothing_to_change_each_host_is_read_and_tries_the_network(tmp_path):
    expected = {host: ["observe", "traffic"] for host in ("w1", "w2")}
    expected |= {host: ["observe", "traffic", "lock"] for host in ("m2", "m3")}
    expected |= {"m1": ["lock", "observe", "ready", "traffic", "lock"]}
    assert calls(tmp_path, recorded.estate(2).applied()) == expected


def test_a_new_worker_gets_six_calls_and_costs_the_others_little(tmp_path):
    made = calls(tmp_path, wiped(recorded.estate(2).applied(), "w2"))
    assert {host: len(modules) for host, modules in made.items()} == {"m1": 9, "m2": 4, "m3": 4, "w1": 3, "w2": 6}


def test_the_masters_are_read_again_if_one_was_still_at_a_step_of_a_killed_run(tmp_path):
    estate = recorded.estate(1).applied()
    (tmp_path / f"busy-{estate.ssh_targets['m2']}").touch()
    made = calls(tmp_path, estate)
    assert {host: modules.count("observe") for host, modules in made.items()} == {"m1": 2, "m2": 2, "m3": 2, "w1": 1}
