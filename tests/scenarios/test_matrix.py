"""A cluster's life on each Debian, Kubernetes and ansible-core. The other scenarios have Debian 13 and `.venv`."""

import subprocess

import pytest
from scenarios.harness import LAB, Lab
from slipway_lab import bundle, controllers, derived, inventory


@pytest.mark.parametrize(
    ("debian", "releases", "old", "new", "ansible"),
    [
        ("12", ["12", "12"], "1.31.4", "1.32.3", "2.16"),
        ("mixed", ["12", "13"], "1.33.4", "1.34.3", "newest"),
        ("13", ["13", "13"], "1.32.3", "1.33.4", "2.19"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_install_upgrade_and_reset(tmp_path, monkeypatch, debian, releases, old, new, ansible):
    monkeypatch.setenv("SLIPWAY_VENV", str(controllers.ensure(ansible)))
    lab = Lab(1, 1, old, "--debian", debian)
    core = subprocess.check_output([LAB, "run", "ansible-playbook", "--version"], text=True, stdin=subprocess.DEVNULL)
    print("---", core.splitlines()[0])
    assert ansible == "newest" or f"[core {ansible}." in core
    assert [lab.ssh(host, ". /etc/os-release; echo $VERSION_ID") for host in ("m1", "w1")] == releases
    lab.set(ansible_user="ops", ansible_python_interpreter=None, slipway_backup_file=f"{tmp_path}/")

    lab.predicted()
    newer = bundle.ensure(new)
    lab.set(**inventory.of_version(new, newer if debian == "13" else derived.for_debian_12(newer)))
    lab.play(playbook="playbooks/upgrade.yml")
    assert {node["status"]["nodeInfo"]["kubeletVersion"][:7] for node in lab.get("nodes")["items"]} == {f"v{new}"}
    lab.verify()
    assert lab.play().changed == 0
    lab.play(playbook="playbooks/status.yml")
    lab.play(playbook="playbooks/render.yml", slipway_render_dir=str(tmp_path / "rendered"))
    lab.play(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    assert [lab.ssh(host, "pidof kubelet containerd", check=False) for host in ("m1", "w1")] == ["", ""]
