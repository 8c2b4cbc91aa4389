"""A connection to nowhere. It answers `observe` from a file, and notes which modules each host was sent.

The lock is the real one, in a folder for each host. Each line of the file `losses` names a call that is lost once.
"""

import base64
import json
import re
import time
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase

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
ANSWER |= {"targets": {"addresses": {}, "has_policies": False, "has_pods": False}}
OF_MODULE = {
    "traffic": {"unreachable": {}, "dns": ""},
    "probe": [],
    "join_token": "abcdef.0123456789abcdef",
    "maintain": {"updates": [], "trouble": "", "must_reboot": False, "boot_id": "first", "time": ""},
}


def _message(payload):
    return json.loads(base64.b64decode(re.search(rb'"message": "([^"]*)"', payload)[1]))


def _lock(host, message):
    from ansible_collections.slipway.kubernetes.plugins.module_utils.cluster import lock

    lock.layout.RUN_DIR = lock.layout.CLUSTER_LOCK = f"locks/{host}"
    lock.layout.LEDGER = "no ledger"
    return getattr(lock, message["step"])(message["request"])


def _lose(call):
    losses = Path("losses").read_text().splitlines() if Path("losses").exists() else []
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
        module = re.search(rb'"module": "(\w+)"', in_data or b"")
        if not module and b"ansible.modules.ping" in (in_data or b""):
            return 0, b'{"ping": "pong"}', b""
        if not module:
            _lose(f"{self.get_option('host')} {cmd}")
            return 0, b"/nowhere\n" if "echo ~" in cmd else b"folder=/nowhere\n", b""
        host, name = self.get_option("host"), module.group(1).decode()
        name = "share" if name == "prepare" and _message(in_data)["step"] else name
        with open("calls", "a") as calls:
            print(host, name, file=calls)
        _lose(f"{host} {name}")
        if name == "prepare" and Path("failure").exists():
            return 0, json.dumps({"reply": Path("failure").read_text()}).encode(), b""
        reply = json.loads(Path("states", host).read_text()) | {"time": time.time()} if name == "observe" else ANSWER
        reply = _lock(host, _message(in_data)) if name == "lock" else OF_MODULE.get(name, reply)
        if name == "observe" and (claim := _message(in_data)["request"]["claim"]):
            holder = _lock(host, {"step": "claim", "request": claim})
            reply = {"holder": holder} if holder else reply
        if name == "share":
            reply = f"http://{host}"
        if name == "probe" and _message(in_data)["step"] == "address":
            reply = Path("neighbour").read_text()
        reply = {"authorities": json.loads(Path("authorities").read_text())} if name == "files" else reply
        return 0, json.dumps({"reply": json.dumps({"answer": reply})}).encode(), b""

    def put_file(self, in_path, out_path):
        with open("sent", "a") as sent:
            print(in_path, file=sent)

    def fetch_file(self, in_path, out_path):
        raise NotImplementedError

    def close(self):
        pass
