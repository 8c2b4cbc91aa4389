"""The benchmark: python -m bench [install] [upgrade] [minors] [scale] [wide], or all. PAIRS is 3 unless set."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from scenarios.harness import LAB, Lab

from . import reference, scale, timing

PAIRS, WIDE, MANY = int(os.environ.get("PAIRS") or 3), 20, 1000
OLD, NEW = "1.33.4", "1.34.3"
MINORS = ("1.31.4", "1.32.3", OLD, NEW)
PARTS = ("install", "upgrade", "minors", "scale", "wide")
FLOOR = Path(__file__).with_name("floor.yml")
DELAYED = {"ansible_ssh_common_args": f"-o 'ProxyCommand={sys.executable} -IS {FLOOR.with_name('delay.py')} %h %p'"}
# By measure and its target: one value for each pair.
results = defaultdict(list)


def note(measure, most, value):
    results[measure, most].append(value)


def by_hand(folder, upgrades):
    lab, payload = Lab(3, 2, OLD), folder / "payload.tar"
    pause = reference.pack(Path(lab.settings()["slipway_bundle"]), payload)
    install = reference.install(lab.settings(), payload, pause).shown("kubeadm by hand").seconds
    if not upgrades:
        return install, None
    settings = lab.of_version(NEW)
    reference.pack(Path(settings["slipway_bundle"]), payload)
    return install, reference.upgrade(settings, payload).shown("kubeadm's upgrade").seconds


def pair(folder, upgrades):
    install, upgrade = by_hand(folder, upgrades)
    lab = Lab(3, 2, OLD)
    fresh = timing.play(lab).shown("site.yml on blank hosts")
    note("Install, 3 + 2 / plain kubeadm", 0.6, fresh.seconds / install)
    note("Install, longest silence in seconds", 15, fresh.silence)
    floor = timing.play(lab, playbook=FLOOR).shown("The floor")
    again = timing.play(lab).shown("site.yml with nothing to change")
    note("Nothing to change / plain kubeadm's install", 0.04, again.seconds / install)
    note("Nothing to change / the floor", 2, again.seconds / floor.seconds)
    note("Nothing to change, lines printed", 60, again.lines)
    floor = timing.play(lab, playbook=FLOOR, **DELAYED).shown("The floor, with 50 ms of delay")
    again = timing.play(lab, **DELAYED).shown("Nothing to change, with 50 ms of delay")
    note("Nothing to change / the floor, both with 50 ms of delay", 2.5, again.seconds / floor.seconds)
    if upgrades:
        lab.set(**lab.of_version(NEW), slipway_backup_file=f"{folder}/")
        upgraded = timing.play(lab, playbook="playbooks/upgrade.yml").shown("upgrade.yml")
        note("Upgrade by one minor / kubeadm's documented steps", 0.8, upgraded.seconds / upgrade)
    lab.do("add", "w3")
    grown = timing.play(lab).shown("site.yml with one new worker")
    note("Add a worker / plain kubeadm's install", 0.15, grown.seconds / install)


def three_minors(folder):
    first, *between, last = MINORS
    lab = Lab(3, 2, first)
    payload = folder / "payload.tar"
    pause = reference.pack(Path(lab.settings()["slipway_bundle"]), payload)
    reference.install(lab.settings(), payload, pause)
    by_kubeadm = 0
    for version in (*between, last):
        settings = lab.of_version(version)
        reference.pack(Path(settings["slipway_bundle"]), payload)
        by_kubeadm += reference.upgrade(settings, payload).shown(f"kubeadm's upgrade to {version}").seconds

    lab = Lab(3, 2, first)
    lab.play()
    lab.set(**lab.of_version(last), slipway_upgrade_via=[lab.of_version(each)["slipway_bundle"] for each in between])
    upgraded = timing.play(lab, playbook="playbooks/upgrade.yml").shown("upgrade.yml across three minors")
    note("Upgrade by three minors / kubeadm's steps, three times", 0.25, upgraded.seconds / by_kubeadm)


def at_scale(folder):
    scale.write(folder / "built", MANY)
    for _ in range(PAIRS):
        floor, (seconds, memory) = scale.floor(folder / "built"), scale.check(folder / "built")
        print(f"{MANY} simulated hosts: the floor {floor:.1f} s, --check {seconds:.1f} s", flush=True)
        note(f"--check, {MANY} hosts / the floor", 2, seconds / floor)
        note(f"--check, {MANY} hosts, GiB", 0.5, memory / 2**30)
    note(f"Copies that the controller sends, {MANY} simulated hosts", 4, scale.copies(folder / "blank", MANY))


def wide():
    lab = Lab(3, WIDE)
    lab.set(slipway_timeout=600)
    files = json.loads(Path(lab.settings()["slipway_bundle"], "manifest.json").read_text())["files"]
    one_copy = sum(file["size"] for file in files if reference.is_sent(file) or file["name"] == "haproxy")
    before = timing.sent_bytes()
    timing.play(lab).shown(f"site.yml on 3 + {WIDE} blank hosts")
    sent = timing.sent_bytes() - before
    print(f"The controller sent {sent / 1e6:.0f} MB. One copy of a master's files is {one_copy / 1e6:.0f} MB.")
    note(f"Copies that the controller sends, 3 + {WIDE}", 4, sent / one_copy)
    lab.assert_one_cluster(["m1", "m2", "m3"], [f"w{number}" for number in range(1, WIDE + 1)])


def main(parts):
    if parts - set(PARTS):
        sys.exit(__doc__)
    # After a play that ends with `prepare`, the simulated hosts are still told to stop sharing, and log that here.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        try:
            for _ in range(PAIRS if parts & {"install", "upgrade"} else 0):
                pair(Path(folder), "upgrade" in parts)
            for _ in range(PAIRS if "minors" in parts else 0):
                three_minors(Path(folder))
            if "wide" in parts:
                wide()
        finally:
            if parts != {"scale"}:
                subprocess.run([LAB, "down"], check=True)
        if "scale" in parts:
            at_scale(Path(folder))
    print(f"\nOn {len(os.sched_getaffinity(0))} cores, the median and the range:")
    for (measure, most), values in results.items():
        median = statistics.median(values)
        spread = f"{min(values):.3g} to {max(values):.3g} in {len(values)}"
        print(f"{measure:<58} {median:6.3g}  {spread:<22} at most {most:<5} {'met' if median <= most else 'MISSED'}")


if __name__ == "__main__":
    main(set(sys.argv[1:] or PARTS))
