"""A hardened host with Ubuntu's ways, through an install, an update and a restore. In order."""

import re

import pytest
from scenarios.harness import Lab, eventually
from slipway_lab import controllers

MAINTAIN = "playbooks/maintain.yml"
RECIPIENT = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
# A mirror on the host itself, which answers nothing until it is told to.
SLOW_MIRROR = """import http.server, os, time
class Handler(http.server.SimpleHTTPRequestHandler):
    def do_GET(self):
        open("/run/asked", "w")
        while not os.path.exists("/run/answer"):
            time.sleep(0.1)
        super().do_GET()
os.chdir("/var/repository")
http.server.ThreadingHTTPServer(("127.0.0.1", 8099), Handler).serve_forever()
"""
LIBRARY = """umask 022 && cd /root && mkdir -p p/DEBIAN p/usr/lib && cp /usr/lib/*/libz.so.1 p/usr/lib/libshop.so
printf 'Package: libshop\\nVersion: {0}\\nArchitecture: all\\nMaintainer: lab\\nDescription: -\\n' >p/DEBIAN/control
dpkg-deb --build p libshop.deb"""
USE_LIBRARY = "systemd-run --setenv=LD_PRELOAD=/usr/lib/libshop.so sleep 9999"
USERS_OF_LIBRARY = "grep -l libshop /proc/[0-9]*/maps"


def assert_hardened(lab):
    """The lab is what the tests take it for."""
    for folder in ("/tmp", "/var", "/var/tmp"):
        assert "noexec" in lab.ssh("m1", f"findmnt --noheadings --output=OPTIONS --target={folder}")
    ask = ["ansible.builtin.command", "sh -c 'umask; logname; sudo -k -n true'"]
    assert re.search(r"0077\s+ops\s*sudo: a password is required", lab.ad_hoc("m1", *ask))
    assert "Permission denied" in lab.ad_hoc("m1", *ask, ansible_ssh_common_args="")


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 0, "1.34.3", "--like", "ubuntu")


def test_the_host_has_ubuntu_s_ways(lab):
    assert_hardened(lab)
    assert "nameserver 127.0.0.53" in lab.ssh("m1", "cat /etc/resolv.conf")
    assert "netplan" in lab.ssh("m1", "networkctl status eth0")


def test_a_cluster_is_installed_while_cloud_init_holds_the_lock_on_apt_s_lists(lab):
    lab.offer_packages("m1", "age")
    lab.put("m1", "/root/mirror.py", SLOW_MIRROR)
    lab.put("m1", "/etc/apt/sources.list", "deb [trusted=yes] http://127.0.0.1:8099 ./\n")
    lab.put("m1", "/etc/apt/apt.conf.d/90patient", 'Acquire::http::Timeout "600";\n')
    lab.put("m1", "/etc/cloud/cloud.cfg.d/99_update.cfg", "package_update: true\n")
    lab.ssh("m1", "systemd-run python3 /root/mirror.py")
    lab.ssh("m1", "systemd-run cloud-init single --name=package_update_upgrade_install --frequency=always")
    eventually(lambda: lab.ssh("m1", "ls /run/asked"))
    waiting = "for the package manager's lock: Could not get lock /var/lib/apt/lists/lock"
    lab.set(slipway_embedded_registry=True, slipway_backup_recipients=RECIPIENT)
    run = lab.play(pause=(waiting, lambda: lab.ssh("m1", "touch /run/answer")))
    assert (waiting in run.text, "install package age" in run.of("m1")) == (True, True)
    assert "1 of 1 nodes are Ready, and DNS answers" in run.text
    lab.set(slipway_backup_recipients=None)
    lab.play()


def test_the_newest_ansible_becomes_root_through_sudo_rs(lab):
    newest = {"SLIPWAY_VENV": str(controllers.ensure("newest"))}
    assert lab.play(env=newest, ansible_become_exe="sudo-rs").changed == 0


def test_after_an_update_of_a_library_no_process_runs_the_old_one(lab):
    lab.put("m1", "/etc/apt/sources.list", "deb [trusted=yes] file:/var/repository ./\n")
    lab.ssh("m1", f"{LIBRARY.format(1)} && dpkg --install libshop.deb && rm /var/repository/* && {USE_LIBRARY}")
    offer = "mv libshop.deb /var/repository && cd /var/repository && { dpkg-deb --field libshop.deb"
    offer += "; echo Filename: ./libshop.deb; echo Size: $(stat -c %s libshop.deb)"
    offer += "; echo SHA256: $(sha256sum <libshop.deb | cut -c-64); } >Packages"
    lab.ssh("m1", offer)
    assert lab.play(playbook=MAINTAIN).changed == 0
    lab.ssh("m1", f"{LIBRARY.format(2)} && {offer}")
    assert lab.ssh("m1", USERS_OF_LIBRARY)
    lab.play(playbook=MAINTAIN)
    assert lab.ssh("m1", "dpkg-query --show --showformat='${Version}' libshop") == "2"
    assert lab.ssh("m1", USERS_OF_LIBRARY, check=False) == ""
    assert lab.play(playbook=MAINTAIN).changed == 0
    assert lab.play().changed == 0


def test_a_backup_is_restored_where_no_program_may_run_from_var(lab, tmp_path):
    assert "noexec" in lab.ssh("m1", "findmnt --noheadings --output=OPTIONS --target=/var/lib/slipway")
    file = str(tmp_path / "backup")
    lab.kubectl("create configmap before")
    lab.play(playbook="playbooks/backup.yml", slipway_backup_file=file)
    lab.kubectl("delete configmap before")
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes", slipway_backup_file=file)
    assert lab.get("configmap before")
    assert "restore" not in lab.ssh("m1", "ls /opt/slipway /var/lib/slipway")
