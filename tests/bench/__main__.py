"""The benchmark: python -m bench [install] [scale] [wide]. With no word, all three."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from scenarios.harness import LAB, Lab

from . import reference, scale, timing

WIDE = 20


def show(title, seconds, phases, calls=None):
    print(f"\n{title}: {seconds:.1f} s")
    print("".join(f"  {took:6.1f} s  {name}\n" for name, took in phases.items()), end="")
    if calls:
        print("  module calls:", ", ".join(f"{host} {count}" for host, count in calls.items()))
    return seconds


def row(measure, value, most):
    return f"{measure:<52} {value:8.2f}   at most {most:<6} {'met' if value <= most else 'MISSED'}"


def install(folder):
    lab = Lab(3, 2)
    pause = reference.pack(Path(lab.settings()["slipway_bundle"]), folder / "payload.tar")
    phases = reference.install(lab.settings(), folder / "payload.tar", pause)
    by_hand = show("kubeadm by hand", sum(phases.values()), phases)

    lab = Lab(3, 2)
    fresh = show("site.yml on blank hosts", *timing.site(lab))
    again = timing.site(lab)
    show("site.yml with nothing to change", *again)
    lab.do("add", "w3")
    one_more = show("site.yml with one new worker", *timing.site(lab))
    return [
        row("Fresh 3 + 2 install / reference", fresh / by_hand, 1.0),
        row("Second run / reference", again[0] / by_hand, 0.1),
        row("Second run, module calls for a worker", again[2]["w1"], 6),
        row("Adding one worker / reference", one_more / by_hand, 0.25),
    ]


def at_scale(folder):
    rows = []
    for name, measure in (("render.yml", scale.render), ("Planning from recorded state", scale.plan)):
        (small, _), (large, memory) = (measure(folder / f"{measure.__name__}{count}", count) for count in (100, 1000))
        print(f"{name}: {small:.1f} s at 100 hosts, {large:.1f} s at 1,000")
        rows += [row(f"{name}, 1,000 hosts / 100", large / small, 12), row(f"{name}, GiB at 1,000", memory / 2**30, 1)]
    return rows


def wide(_):
    lab = Lab(3, WIDE)
    lab.set(slipway_timeout=600)
    lab.play("--limit", "masters")
    workers = [f"w{number}" for number in range(1, WIDE + 1)]
    seconds = show(f"site.yml with {WIDE} new workers", *timing.site(lab))
    lab.assert_one_cluster(["m1", "m2", "m3"], workers)
    assert lab.play().changed == 0
    return [f"3 + {WIDE} hosts converge, at {seconds / WIDE:.1f} s for each added worker"]


def main(words):
    parts = {"install": install, "scale": at_scale, "wide": wide}
    if set(words) - set(parts):
        sys.exit(__doc__)
    try:
        with tempfile.TemporaryDirectory() as folder:
            rows = [line for word in words or parts for line in parts[word](Path(folder))]
    finally:
        if words != ["scale"]:
            subprocess.run([LAB, "down"], check=True)
    print(f"\nOn {len(os.sched_getaffinity(0))} cores:", *rows, sep="\n")


main(sys.argv[1:])
