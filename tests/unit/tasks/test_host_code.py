"""The module `call`, run as Ansible runs it."""

import base64
import json
import os
import subprocess
import sys

import pytest

from plugins.module_utils.shared import masking
from plugins.module_utils.steps import files
from plugins.plugin_utils.tasks import calling
from unit.programs import ROOT


@pytest.fixture
def call(tmp_path):
    path = tmp_path / "a ''' \"\"\" \\ {{ b }}"
    path.write_text("ä")

    def made(code, digest="one"):
        message = base64.b64encode(json.dumps(calling._message(files.read, str(path))).encode()).decode()
        arguments = json.dumps({"message": message, "digest": digest, "code": code})
        source = (ROOT / "plugins/modules/call.py").read_text().replace('"/run/slipway"', repr(f"{tmp_path}/cache"))
        source = source.replace("<<INCLUDE_ANSIBLE_MODULE_JSON_ARGS>>", arguments)
        answer = json.loads(subprocess.check_output([sys.executable, "-I"], input=source.encode()))
        return json.loads(masking.unmask(answer["reply"], "")) if "reply" in answer else None

    return made


def test_a_host_asks_for_the_code_and_only_root_keeps_it(call):
    assert [call(""), call(calling._packed_code())] == [None, {"answer": "ä"}]
    assert (call(""), call("", "another")) == ({"answer": "ä"} if os.geteuid() == 0 else None, None)
