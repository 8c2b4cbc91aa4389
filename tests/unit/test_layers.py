"""The order of the packages, as `make lint` holds it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from .programs import ROOT


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("plugin_utils/base/files.py", ""),
        ("plugin_utils/base/files.py", "from ..planning import plan"),
        ("plugin_utils/pki/authorities.py", "from ..kubeadm import api_server"),
        ("plugin_utils/planning/plan.py", "from ...module_utils.host import disk"),
        ("plugin_utils/controller/helm.py", "import ansible.errors"),
        ("plugin_utils/stray.py", "import re"),
        ("module_utils/shared/layout.py", "from ..host import disk"),
        ("module_utils/steps/dns.py", "from ...plugin_utils.base import files"),
    ],
)
def test_a_wrong_import_fails_the_check(tmp_path, file, line):
    shutil.copytree(ROOT / "plugins", tmp_path / "plugins")
    with (tmp_path / "plugins" / file).open("a") as source:
        print(line, file=source)
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache", "--config", ROOT / "pyproject.toml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count("BROKEN")) == ((1, 1) if line else (0, 0)), done.stdout
