"""A guest under Debian's policy of SELinux, and one under AppArmor, through an install, a reboot and a restore."""

import re

import pytest
from scenarios.harness import BUSYBOX, ROOT, Lab, eventually

# The domains of Debian's own services, which its policy also denies things on a blank host.
OF_DEBIAN = re.compile(r"scontext=\w+:\w+:(firewalld_t|NetworkManager_t|systemd_generator_t):|FirewallD1")
OF_SLIPWAY = re.compile(r"slipway|kube|container|etcd|cni|haproxy|registry")


@pytest.fixture(scope="module", params=["rhel", "ubuntu"])
def like(request):
    return request.param


@pytest.fixture(scope="module")
def lab(like):
    made = Lab(1, 0, "1.34.3", "--vm", "--like", like)
    made.include(ROOT / "tests/lab/emulation.yml")
    made.set(slipway_embedded_registry=True, slipway_timeout=900, slipway_confirm="kubernetes")
    return made


def denials(lab):
    """Those from before auditd ran are in the kernel's log."""
    logs = lab.ssh("m1", "cat /var/log/audit/audit.log*; journalctl --output=cat _TRANSPORT=kernel _TRANSPORT=audit")
    assert "type=SERVICE_START" in logs
    lines = [line for line in logs.splitlines() if re.search(r'avc: +denied|SELINUX_ERR|apparmor="DENIED"', line)]
    return [line for line in lines if OF_SLIPWAY.search(line) or not OF_DEBIAN.search(line)]


def assert_enforced_and_undenied(lab, like):
    if like == "rhel":
        assert lab.ssh("m1", "getenforce; systemctl is-active firewalld").split() == ["Enforcing", "active"]
    else:
        assert lab.ssh("m1", "cat /proc/$(pidof -s coredns)/attr/current") == "cri-containerd.apparmor.d (enforce)"
    assert denials(lab) == []


def assert_registry_serves(lab):
    pull = f"ctr -n k8s.io images pull --local --hosts-dir /etc/containerd/certs.d {BUSYBOX}"
    eventually(lambda: lab.ssh("m1", pull), 120)


def test_install(lab, like):
    assert "1 of 1 nodes are Ready, and DNS answers" in lab.predicted().text
    assert_registry_serves(lab)
    assert_enforced_and_undenied(lab, like)


def test_reboot(lab, like):
    boot = lab.ssh("m1", "cat /proc/sys/kernel/random/boot_id")
    lab.ssh("m1", "systemctl reboot")
    eventually(lambda: lab.get("node m1")["status"]["nodeInfo"]["bootID"] != boot, 900, 10)
    eventually(lambda: lab.ssh("m1", "pidof coredns"), 600, 5)
    assert lab.play().changed == 0
    assert_registry_serves(lab)
    assert_enforced_and_undenied(lab, like)


def test_backup_and_restore(lab, like, tmp_path):
    lab.kubectl("create configmap before")
    lab.ssh("m1", "systemctl start slipway-backup.service slipway-renew.service")
    lab.play(playbook="playbooks/backup.yml", slipway_backup_file=str(tmp_path / "backup"))
    lab.kubectl("delete configmap before")
    lab.play(playbook="playbooks/restore.yml", slipway_backup_file=str(tmp_path / "backup"))
    assert lab.get("configmap before")
    assert_registry_serves(lab)
    assert_enforced_and_undenied(lab, like)


def test_containers_may_write_in_a_directory_once_it_is_labelled(lab, like):
    """The lab's guests have no runtime that confines containers, so the kernel is asked what it would allow."""
    if like != "rhel":
        pytest.skip("AppArmor has no labels")
    # This brings the hosts' code.
    lab.play("--check")
    script = """
import glob, os, sys, types
import selinux as library
sys.path.append(glob.glob("/run/slipway/code-*")[0])
from slipway.module_utils.host import selinux

def may_write():
    decision = library.av_decision()
    kind = library.string_to_security_class("dir")
    wanted = library.string_to_av_perm(kind, "add_name")
    container = "system_u:system_r:container_t:s0:c1,c2"
    library.security_compute_av(container, library.getfilecon("/srv/volumes")[1], kind, wanted, decision)
    return bool(decision.allowed & wanted)

os.mkdir("/srv/volumes")
print(selinux.volume_dir("/srv/volumes"), may_write())
selinux.label_for_containers(types.SimpleNamespace(did=lambda *_: None), "/srv/volumes")
print(selinux.volume_dir("/srv/volumes"), may_write())
"""
    assert lab.ssh("m1", "python3", script).splitlines() == ["unlabelled False", "usable True"]
