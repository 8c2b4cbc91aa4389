"""A person who follows the manual: a fresh clone, one shell, and the commands of the pages as they stand."""

import os
import shlex
import subprocess
import time

import yaml
from scenarios.harness import BUSYBOX, LAB, LAST_OUTPUT, Run
from slipway_lab import network
from unit import pages, programs

# All that differs between the pages' commands and those that run.
_SUBSTITUTES = {"192.0.2.": "10.77.0.", "docker.io/library/busybox:1.37": BUSYBOX}


class Reader:
    def __init__(self, folder):
        self.folder = folder
        self.clone = programs.copy_of_clone(folder / "clone")
        self.typed = set()
        (folder / "variables").touch()
        (folder / "bin").mkdir()
        binaries = subprocess.check_output([LAB, "programs"], text=True).strip()
        self._on_lab_network("kubectl", f"{binaries}/kubectl")
        self._on_lab_network("curl", "/usr/bin/curl --noproxy '*'")

    def _on_lab_network(self, name, command):
        program = self.folder / "bin" / name
        program.write_text(f'#!/bin/sh\nexec {shlex.join(network.enter())} {command} "$@"\n')
        program.chmod(0o755)

    def use(self, lab, **more):
        """The lab's key, bundle and allowances for containers, which win over the tutorial's settings."""
        settings = lab.settings() | more
        del settings["ansible_user"]
        self.write("inventory/group_vars/all/lab.yml", yaml.safe_dump(settings))

    def write(self, name, text):
        file = self.clone / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)

    def replace(self, name, old, new):
        text = (self.clone / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def follow(self, page, heading, block=None, fails=False):
        """Type a section's commands, or those of one of its blocks."""
        blocks = pages.sections(page, "sh")[heading]
        chosen = blocks if block is None else [blocks[block]]
        self.typed |= {(page, heading, text) for text in chosen}
        script = "".join(chosen)
        for written, real in _SUBSTITUTES.items():
            script = script.replace(written, real)
        run = self.type(script, fails)
        print(f"--- {page}, {heading}: status {run.status}, {run.seconds:.0f} s")
        return run

    def untyped(self, page):
        written = {(page, heading, text) for heading, blocks in pages.sections(page, "sh").items() for text in blocks}
        return written - self.typed

    def shell(self, script):
        """Exported variables last from one script to the next, as they do in one shell."""
        variables = shlex.quote(str(self.folder / "variables"))
        whole = f". {variables}\nset -e -o pipefail\n{script}\nexport -p > {variables}"
        own = {"PATH": f"{self.folder}/bin:{os.environ['PATH']}", "HOME": str(self.folder), "PYTHONUNBUFFERED": "1"}
        return {"args": ["bash", "-c", whole], "cwd": self.clone, "env": os.environ | own, "stdin": subprocess.DEVNULL}

    def type(self, script, fails=False):
        """With `fails=None` it may end in any way."""
        began = time.monotonic()
        done = subprocess.run(**self.shell(script), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        LAST_OUTPUT.write_text(done.stdout)
        assert fails is None or bool(done.returncode) == fails, f"{script}\n{done.stdout[-6000:]}"
        return Run(done.returncode, done.stdout, set(), time.monotonic() - began)
