"""Slipway on lab hosts, with the time of each play and the module calls of each host."""

import itertools
import re
import time

from scenarios.harness import Lab
from slipway_lab.host import all_hosts

# Hosts' logs would miss the calls of tasks with no_log.
_COUNTER = "/root/counting-python"


def _module_calls(lab, host):
    """Since the last asking."""
    lab.put(host, _COUNTER, '#!/bin/sh\necho >>/run/calls\nexec /usr/bin/python3 "$@"\n')
    return int(lab.ssh(host, f"chmod +x {_COUNTER}; touch /run/calls; wc -l </run/calls; rm /run/calls"))


def site(lab: Lab):
    """Return the seconds of the whole run, those of each play that had hosts, and the calls by host."""
    hosts, marks = [each.name for each in sorted(all_hosts(), key=lambda each: each.number)], []
    for host in hosts:
        _module_calls(lab, host)

    def watch(said):
        titles = re.findall(r"^PLAY \[(.*)\] \*+\n(?!skipping)\s*\S", said, re.MULTILINE)
        marks.extend((title, time.monotonic()) for title in titles[len(marks) :])

    began = time.monotonic()
    run = lab.play(watch=watch, ansible_python_interpreter=_COUNTER)
    marks = [("Start Ansible", began), *marks, ("", began + run.seconds)]
    phases = {}
    for (title, start), (_, end) in itertools.pairwise(marks):
        phases[title] = phases.get(title, 0) + end - start
    return run.seconds, phases, {host: _module_calls(lab, host) for host in hosts}
