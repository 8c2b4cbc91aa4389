"""A connection to nowhere. It answers `observe` from a file, and notes which calls each host was sent.

The lock is the real one, in a folder for each host. Each line of the file `losses` names a call that is lost once.
"""

import base64
import fcntl
import json
import re
import time
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase
from ansible.utils.display import Display
from ansible_collections.slipway.kubernetes.plugins.module_utils.shared import masking

DOCUMENTATION = """
name: recorded
short_description: Answer from recorded state
description: See the docstring.
author: The Slipway contributors
extends_documentation_fragment: [connection_pipelining]
options:
  host:
    description: The address.
    vars: [{name: ansible_host}]
"""
# Enough for any module's action to go on.
ANSWER = {"actions": [], "binaries": {}, "kubeadm_images": [], "unfetched": "", "emptied": []}
ANSWER |= {"nodes": 0, "not_ready": [], "uninitialised": [], "unreached": {}, "dns": "ready"}
ANSWER |= {"silent": [], "versions": {}, "conditions": {}}
ANSWER |= {"targets": {"addresses": {}, "node_ips": {}, "has_policies": False, "has_pods": False}}
OF_CALL = {
    "traffic": {"unreachable": {}, "dns": "", "paths": {}, "old_mtu": None},
    "cluster": {"targets": ANSWER["targets"], "evicted_pods": {}, "has_network_policies": False, "extensions": []},
    "host": {
        "services": [],
        "static_pods": {},
        "endpoint_error": "",
        "gauges": [],
        "old_mtu": None,
        "paths": {},
        "listening": [],
        "unconnected": {},
        "dns": None,
        "disk_sync": None,
    },
    "collecting": {"logs/kubelet.service.log": "It started.\n"},
    "probe": [],
    "backup": {"path": "/var/backups/slipway/recorded.backup", "size": 0, "warning": ""},
    "token": "abcdef.0123456789abcdef",
    "maintain": {"updates": [], "trouble": "", "must_reboot": False, "boot_id": "first", "time": ""},
}
# A call is noted by one of these functions, or else by its module.
NAMES = {
    "observe": "observe",
    "claim_lock": "lock",
    "follow_masters": "backends",
    "join": "join",
    "take_steps": "prepare",
    "reconfigure": "reconfigure",
    "finish": "ready",
    "wait_for_endpoint": "endpoint",
    "create_token": "token",
    "revoke_tokens": "token",
}


def _message(payload):
    return json.loads(base64.b64decode(re.search(rb'"message": "([^"]*)"', payload)[1]))


def _lock(host, message):
    from ansible_collections.slipway.kubernetes.plugins.module_utils.cluster import lock

    lock.layout.RUN_DIR = lock.layout.CLUSTER_LOCK = f"locks/{host}"
    lock.layout.LEDGER = "no ledger"
    return getattr(lock, message["function"].removesuffix("_lock"))(message["request"])


def _note_components(host, inputs):
    """An upgrade reads the masters again, to see what they run."""
    state = json.loads(Path("states", host).read_text())
    state["components"] |= {name: {"inputs": digest, "edits": {}} for name, digest in inputs.items()}
    Path("states", host).write_text(json.dumps(state))


def _answer(host, name, message):
    if name == "reconfigure" and message["request"]["upgrading"]:
        _note_components(host, message["request"]["inputs"])
    if name == "observe":
        claim = message["request"]["claim"]
        if holder := claim and _lock(host, {"function": "claim", "request": claim}):
            return {"holder": holder}
        return json.loads(Path("states", host).read_text()) | {
            "time": time.time(),
            "has_waited": Path(f"busy-{host}").exists(),
        }
    if name == "lock":
        return _lock(host, message)
    if name == "sharing":
        return f"http://{host}"
    if name == "files":
        return {"authorities": json.loads(Path("authorities").read_text())}
    if message["function"] == "time_disk":
        return None
    if message["function"] == "fitness":
        healthy = {"gauges": [], "paths": {}, "disk_sync": None}
        return healthy | json.loads(Path("fitness").read_text()) if Path("fitness").exists() else healthy
    if message["function"] == "floating_address":
        from ansible_collections.slipway.kubernetes.plugins.module_utils.steps import probe

        probe.neighbours.holder = lambda _: Path("neighbour").read_text()
        return probe.floating_address(message["request"])
    return OF_CALL.get(name, ANSWER)


def _lose(call):
    if not Path("losses").exists():
        return
    with open("losses") as file:
        # Another host's task may be writing it.
        fcntl.flock(file, fcntl.LOCK_EX)
        losses = file.read().splitlines()
        if call in losses:
            losses.remove(call)
            Path("losses").write_text("\n".join(losses))
            raise AnsibleConnectionFailure("Connection refused")


class Connection(ConnectionBase):
    transport = "recorded"
    has_pipelining = True

    def _connect(self):
        return self

    def exec_command(self, cmd, in_data=None, sudoable=True):
        host = self.get_option("host")
        if b"ansible.modules.ping" in (in_data or b""):
            return 0, b'{"ping": "pong"}', b""
        if b'"message": "' not in (in_data or b""):
            _lose(f"{host} {cmd}")
            return 0, b"/nowhere\n" if "echo ~" in cmd else b"folder=/nowhere\n", b""
        message = _message(in_data)
        name = NAMES.get(message["function"], message["module"].rpartition(".")[2])
        with open("calls", "a") as calls:
            print(host, name, file=calls)
        _lose(f"{host} {name}")
        is_failing = name == "prepare" and Path("failure").exists()
        reply = Path("failure").read_text() if is_failing else json.dumps({"answer": _answer(host, name, message)})
        printed = json.dumps({"reply": masking.mask(reply, message["seed"])})
        # As the connection ssh does.
        Display().vvv(printed, host=host)
        return 0, printed.encode(), b""

    def put_file(self, in_path, out_path):
        with open("sent", "a") as sent:
            print(in_path, file=sent)

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError

    def close(self):
        pass
