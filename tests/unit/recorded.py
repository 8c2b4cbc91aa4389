"""An estate as an inventory that real Ansible can run on, with each host's state in a file."""

import ipaddress
import json
import shutil
import subprocess
import sys
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path

from plugins.plugin_utils.pki import authorities

from . import builders, bundles, programs
from .estate import MASTERS, Estate

_RANGES = {"pod_cidr": "10.128.0.0/11"}


def estate(workers):
    names = (*MASTERS, *(f"w{number}" for number in range(1, workers + 1)))
    ips = {name: str(ipaddress.ip_address("198.18.0.1") + place) for place, name in enumerate(names)}
    states = {name: builders.host(f"{ip}/16") for name, ip in ips.items()}
    return Estate(workers=names[3:], states=states, ssh_targets=ips, now=datetime.now(UTC)).setting(**_RANGES)


def write(folder, made, states=True):
    bundles.as_folder(bundles.files(made.artifacts), folder / "bundle")
    variables = made.common | {"slipway_bundle": "bundle", "ansible_connection": "recorded", "ansible_become": False}
    groups = {
        name: {"hosts": {host: {"ansible_host": made.ssh_targets[host]} for host in hosts}}
        for name, hosts in (("masters", made.masters), ("nodes", made.workers))
    }
    (folder / "hosts.json").write_text(json.dumps(groups | {"all": {"vars": variables}}))
    shared = made.shared or authorities.complete({}, builders.settings(**builders.QUICK), made.now)
    (folder / "authorities").write_text(json.dumps(shared))
    (folder / "states").mkdir()
    for host, state in made.states.items() if states else ():
        (folder / "states" / made.ssh_targets[host]).write_text(json.dumps(asdict(state)))


def collection_with(folder, files):
    """A copy of the collection with these files added, which `invocation` then uses."""
    copy = folder / "ansible_collections/slipway/kubernetes"
    for name in ("meta", "playbooks", "plugins", "roles"):
        shutil.copytree(programs.ROOT / name, copy / name)
    for name, text in files.items():
        (copy / name).write_text(text)
    return copy


def invocation(folder, playbook, *arguments, venv=None):
    plugins = {"ANSIBLE_CONNECTION_PLUGINS": str(Path(__file__).with_name("connection_plugins"))}
    if (folder / "ansible_collections").exists():
        plugins["ANSIBLE_COLLECTIONS_PATH"] = str(folder)
    return {
        "args": [
            (venv or Path(sys.prefix)) / "bin/ansible-playbook",
            programs.ROOT / playbook,
            "-i",
            "hosts.json",
            *arguments,
        ],
        "cwd": folder,
        "env": programs.environment(folder) | plugins,
        "stdin": subprocess.DEVNULL,
    }
