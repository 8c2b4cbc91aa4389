"""helm 3 and helm 4 upgrade each other's releases, on a real API server."""

import json
import subprocess

from scenarios import charts

from plugins.module_utils.steps.addons import applying
from unit import api_server, networks


def test_any_order_of_the_two_works_and_puts_an_edit_back(tmp_path):
    (tmp_path / "c/templates").mkdir(parents=True)
    (tmp_path / "c/Chart.yaml").write_text("{apiVersion: v2, name: c, version: 1.0.0}")
    (tmp_path / "c/templates/a.yaml").write_text(json.dumps(charts.config("a", text="{{ .Values.text }}")))
    with api_server.running(tmp_path) as kubeconfig:
        for step, version in enumerate(("3.18", "4.2", "4.2", "3.18", "4.0", "3.18")):
            options = [*applying.upgrade_options(f"v{version}"), f"--kubeconfig={kubeconfig}"]
            command = [networks.helm(version), "upgrade", "c", tmp_path / "c", *options]
            values = f"text: step {step}"
            done = subprocess.run(command, input=values, env={"HOME": str(tmp_path)}, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            assert api_server.kubectl(kubeconfig, "get", "cm/a", "-ojsonpath={.data.text}").stdout == f"step {step}"
            api_server.kubectl(kubeconfig, "patch", "cm/a", "-p", '{"data": {"text": "edited"}}')
