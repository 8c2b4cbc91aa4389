"""A worker that has Debian's containerd, with a configuration of its owner's."""

import pytest
from scenarios.harness import Lab

CONFIG = "/etc/containerd/config.toml"
MINE = """\
version = 2
root = "/var/lib/my-containers"

[plugins."io.containerd.grpc.v1.cri"]
  restrict_oom_score_adj = true
  max_container_log_line_size = 4242
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
  [plugins."io.containerd.grpc.v1.cri".registry]
    config_path = "/etc/containerd/mine.d"
"""
SYSTEMD_CGROUPS = """\
  [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
    runtime_type = "io.containerd.runc.v2"
    [plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc.options]
      SystemdCgroup = true
"""


@pytest.fixture(scope="module")
def lab():
    lab = Lab(1, 2)
    for host in ("w1", "w2"):
        for package in ("runc", "containerd"):
            lab.install_package(host, package)
    return lab


def configure(lab, host, text):
    lab.put(host, CONFIG, text)
    lab.ssh(host, "systemctl restart containerd")


def test_it_is_not_used_unasked(lab):
    assert (
        "w1, w2: it has a containerd that Slipway did not install. To use it, set slipway_runtime to host-containerd"
        in lab.play(fails=True).text
    )
    lab.edit("hosts.yml", lambda groups: groups["nodes"].update(vars={"slipway_runtime": "host-containerd"}))


def test_one_that_cannot_serve_is_refused_with_the_reason(lab):
    configure(lab, "w1", 'disabled_plugins = ["cri"]\n')
    configure(lab, "w2", MINE)
    lab.put("w2", CONFIG, MINE + SYSTEMD_CGROUPS)
    run = lab.play(fails=True)
    assert "w1: slipway_runtime is host-containerd, but its CRI plugin is off" in run.text
    assert (
        f"w2: slipway_runtime is host-containerd, but {CONFIG} sets SystemdCgroup, and the running containerd does not"
        " use it" in run.text
    )


def test_it_joins_with_its_own_cgroup_driver_and_keeps_its_settings(lab):
    configs = {"w1": MINE, "w2": MINE + SYSTEMD_CGROUPS}
    for host, text in configs.items():
        configure(lab, host, text)
    before = [lab.ssh(host, "pidof containerd") for host in configs]
    lab.predicted()
    lab.verify()
    assert [lab.ssh(host, "pidof containerd") for host in configs] == before
    for (host, text), driver in zip(configs.items(), ("cgroupfs", "systemd"), strict=True):
        assert lab.ssh(host, f"cat {CONFIG}") == text.strip()
        assert lab.ssh(host, "grep cgroupDriver /var/lib/kubelet/config.yaml") == f"cgroupDriver: {driver}"
        assert lab.get(f"node {host}")["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("containerd://1.7")
        assert lab.ssh(host, "ls /var/lib/my-containers/io.containerd.content.v1.content/blobs/sha256")
    assert lab.play().changed == 0


def test_a_reset_leaves_it_running_with_its_settings(lab):
    before = lab.ssh("w1", "pidof containerd")
    lab.play(playbook="playbooks/reset.yml", slipway_confirm="kubernetes")
    assert lab.ssh("w1", "pidof containerd") == before
    assert lab.ssh("w1", f"cat {CONFIG}") == MINE.strip()
    assert lab.ssh("w1", "ctr -n k8s.io containers list -q; ctr -n k8s.io images list -q") == ""
