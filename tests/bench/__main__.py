"""The benchmark: python -m bench [install] [calico] [single] [upgrade] [minors] [scale] [limit] [wide], or all.

PAIRS is the number of repeats, and 3 unless set. LOAD is the number of busy processes that run beside it.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scenarios.harness import LAB, Lab
from slipway_lab import brought

from . import figures, load, reference, scale, timing
from .figures import compare, note

PAIRS = int(os.environ.get("PAIRS") or 3)
LOAD = int(os.environ.get("LOAD") or 0)
WIDE, MANY, MOST = 20, 1000, 5000
OLD, NEW = "1.33.4", "1.34.3"
MINORS = ("1.31.4", "1.32.3", OLD, NEW)
SIMULATED = {"scale", "limit"}
PARTS = {"install", "calico", "single", "upgrade", "minors", "wide", *SIMULATED}
FLOOR = Path(__file__).with_name("floor.yml")
DELAYED = {"ansible_ssh_common_args": f"-o 'ProxyCommand={sys.executable} -IS {FLOOR.with_name('delay.py')} %h %p'"}


def install_by_hand(lab, folder):
    pause = reference.pack(Path(lab.settings()["slipway_bundle"]), folder / "payload.tar")
    return reference.install(lab.settings(), folder / "payload.tar", pause).shown("kubeadm by hand")


def upgrade_by_hand(lab, folder, version):
    settings = lab.of_version(version)
    reference.pack(Path(settings["slipway_bundle"]), folder / "payload.tar")
    return reference.upgrade(settings, folder / "payload.tar").shown(f"kubeadm's upgrade to {version}")


def pair(folder, upgrades):
    lab = Lab(3, 2, OLD)
    install = install_by_hand(lab, folder)
    upgrade = upgrade_by_hand(lab, folder, NEW) if upgrades else None
    lab = Lab(3, 2, OLD)
    fresh = timing.play(lab).shown("site.yml on blank hosts")
    compare("Install, 3 + 2 / plain kubeadm", fresh, install, 1 if LOAD else 0.6, most_cpu=1)
    note("Install, longest silence in seconds", fresh.silence, 15)
    floor = timing.play(lab, playbook=FLOOR).shown("The floor")
    again = timing.play(lab).shown("site.yml with nothing to change")
    compare("Nothing to change / the floor", again, floor, 1.6)
    note("Nothing to change, lines printed", again.lines, 60)
    floor = timing.play(lab, playbook=FLOOR, **DELAYED).shown("The floor, with 50 ms of delay")
    again = timing.play(lab, **DELAYED).shown("Nothing to change, with 50 ms of delay")
    note("Nothing to change / the floor, both with 50 ms of delay", again.seconds / floor.seconds, 2.5)
    if upgrade:
        lab.set(**lab.of_version(NEW))
        upgraded = timing.play(lab, playbook="playbooks/upgrade.yml").shown("upgrade.yml")
        compare("Upgrade by one minor / kubeadm's documented steps", upgraded, upgrade, 0.25)
    lab.do("add", "w3")
    grown = timing.play(lab).shown("site.yml with one new worker")
    compare("Add a worker / plain kubeadm's install", grown, install, 0.15)


def with_calico(folder):
    """The reference has no network's pods to start, so this also shows what Calico itself costs."""
    if lacking := brought.lacking("calico"):
        print(f"Calico is not measured: {brought.VARIABLE} lacks {', '.join(lacking)}.", flush=True)
        return
    install = install_by_hand(Lab(3, 2, OLD), folder)
    lab = Lab(3, 2, OLD, "--cni", "calico")
    fresh = timing.play(lab).shown("site.yml on blank hosts, with Calico")
    compare("Install with Calico / plain kubeadm without it", fresh, install)
    floor = timing.play(lab, playbook=FLOOR).shown("The floor")
    again = timing.play(lab).shown("site.yml with nothing to change, with Calico")
    compare("Nothing to change, with Calico / the floor", again, floor)


def single(folder):
    """One host has the cores to itself, so waits show."""
    install = install_by_hand(Lab(1, 0, OLD), folder)
    fresh = timing.play(Lab(1, 0, OLD)).shown("site.yml on one blank host")
    compare("Install, one master / plain kubeadm", fresh, install)


def three_minors(folder):
    first, *between, last = MINORS
    lab = Lab(3, 2, first)
    install_by_hand(lab, folder)
    by_kubeadm = sum((upgrade_by_hand(lab, folder, version) for version in (*between, last)), timing.Timed())

    lab = Lab(3, 2, first)
    lab.play()
    lab.set(**lab.of_version(last), slipway_upgrade_via=[lab.of_version(each)["slipway_bundle"] for each in between])
    upgraded = timing.play(lab, playbook="playbooks/upgrade.yml").shown("upgrade.yml across three minors")
    compare("Upgrade by three minors / kubeadm's steps, three times", upgraded, by_kubeadm, 0.25)


def at_scale(folder):
    scale.write(folder / "built", MANY)
    for _ in range(PAIRS):
        floor, (seconds, memory) = scale.floor(folder / "built"), scale.check(folder / "built")
        print(f"{MANY} simulated hosts: the floor {floor:.1f} s, --check {seconds:.1f} s", flush=True)
        note(f"--check, {MANY} hosts / the floor", seconds / floor, 1.4)
        note(f"--check, {MANY} hosts, GiB", memory / 2**30, 0.5)
    note(f"Copies that the controller sends, {MANY} simulated hosts", scale.copies(folder / "blank", MANY), 4)


def at_limit(folder):
    """Five times the hosts may take little more than five times as long."""
    for count in (MANY, MOST):
        scale.write(folder / f"built-{count}", count)
    for number in range(PAIRS):
        of_many, of_most = (scale.floor(folder / f"built-{count}") for count in (MANY, MOST))
        note(f"The floor, {MOST} hosts / {MANY} hosts", of_most / of_many)
        runs = {
            "--check": [scale.check(folder / f"built-{count}") for count in (MANY, MOST)],
            "Upgrade": [scale.upgrade(folder / f"upgrade-{number}-{count}", count) for count in (MANY, MOST)],
        }
        for work, ((of_many, _), (of_most, memory)) in runs.items():
            print(f"{work}: {MANY} simulated hosts {of_many:.0f} s, {MOST} {of_most:.0f} s", flush=True)
            note(f"{work}, {MOST} hosts / {MANY} hosts", of_most / of_many, 5.5)
            note(f"{work}, {MOST} hosts, GiB", memory / 2**30, 1)


def wide():
    lab = Lab(3, WIDE)
    lab.set(slipway_timeout=600)
    files = json.loads(Path(lab.settings()["slipway_bundle"], "manifest.json").read_text())["files"]
    one_copy = sum(file["size"] for file in files if reference.is_sent(file) or file["name"] == "haproxy")
    before = timing.sent_bytes()
    timing.play(lab).shown(f"site.yml on 3 + {WIDE} blank hosts")
    sent = timing.sent_bytes() - before
    print(f"The controller sent {sent / 1e6:.0f} MB. One copy of a master's files is {one_copy / 1e6:.0f} MB.")
    note(f"Copies that the controller sends, 3 + {WIDE}", sent / one_copy, 4)
    lab.assert_one_cluster(["m1", "m2", "m3"], [f"w{number}" for number in range(1, WIDE + 1)])


def on_the_lab(parts, folder):
    try:
        for _ in range(PAIRS):
            if parts & {"install", "upgrade"}:
                pair(folder, "upgrade" in parts)
            if "calico" in parts:
                with_calico(folder)
            if "single" in parts:
                single(folder)
            if "minors" in parts:
                three_minors(folder)
        if "wide" in parts:
            wide()
    finally:
        subprocess.run([LAB, "down"], check=True)


def main(parts):
    if parts - PARTS:
        sys.exit(__doc__)
    # After a play that ends with `prepare`, the simulated hosts are still told to stop sharing, and log that here.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder, load.steady(LOAD):
        if parts - SIMULATED:
            on_the_lab(parts, Path(folder))
        if "scale" in parts:
            at_scale(Path(folder))
        if "limit" in parts:
            at_limit(Path(folder))
    figures.show(LOAD)


if __name__ == "__main__":
    main(set(sys.argv[1:]) or PARTS)
