"""A connection that hands all it is asked to the sweep, which has the modelled hosts."""

import base64
import json
import os
import pickle
import re
import socket
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: modelled
short_description: Reach the fault sweep's modelled hosts
description: See the docstring.
author: The Slipway contributors
extends_documentation_fragment: [connection_pipelining]
options:
  host:
    description: The address.
    vars: [{name: ansible_host}]
"""


class Connection(ConnectionBase):
    transport = "modelled"
    has_pipelining = True

    def _connect(self):
        return self

    def _ask(self, module, step, request):
        with socket.socket(socket.AF_UNIX) as line:
            line.connect(os.environ["SWEEP_SOCKET"])
            run, playbook = os.environ["SWEEP_RUN"].split()
            address = self.get_option("host").encode()
            line.sendall(pickle.dumps((run, {int(playbook), os.getpid()}, address, module, step, request)))
            has_arrived, answer = pickle.load(line.makefile("rb"))
        if not has_arrived:
            raise AnsibleConnectionFailure("Failed to connect to the host via ssh: Connection refused")
        return answer

    def exec_command(self, cmd, in_data=None, sudoable=True):
        if not in_data:
            return 0, self._ask("shell", "", cmd.encode()).encode(), b""
        if builtin := re.search(rb"ansible\.modules\.(\w+)", in_data):
            return 0, json.dumps(self._ask("ansible", builtin[1].decode(), None)).encode(), b""
        message = json.loads(base64.b64decode(re.search(rb'"message": "([^"]*)"', in_data)[1]))
        if "function" in message:
            return 0, self._ask(message["module"].rpartition(".")[2], message["function"], message).encode(), b""
        # A released commit names a module of Ansible's, and a step of that.
        module = re.search(rb'"module": "(\w+)"', in_data)[1].decode()
        return 0, self._ask(module, message["step"], message).encode(), b""

    def put_file(self, in_path, out_path):
        self._ask("file", "send", (out_path.encode(), Path(in_path).read_bytes()))

    def fetch_file(self, in_path, out_path):
        Path(out_path).write_bytes(self._ask("file", "fetch", in_path.encode()))

    def reset(self):
        pass

    def close(self):
        pass
