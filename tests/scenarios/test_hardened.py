"""A new cloud host with a hardened /var, through an install, an update and a restore. In order."""

import pytest
from scenarios.harness import Lab, eventually

MAINTAIN = "playbooks/maintain.yml"
HOLD = """import fcntl, time
lock = open("/var/lib/apt/lists/lock", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
open("/run/held", "w")
time.sleep(25)
"""
LIBRARY = """mkdir -p /root/p/DEBIAN /root/p/usr/lib && cd /root && cp /usr/lib/*/libz.so.1 p/usr/lib/libshop.so
printf 'Package: libshop\\nVersion: {0}\\nArchitecture: all\\nMaintainer: lab\\nDescription: -\\n' >p/DEBIAN/control
dpkg-deb --build p libshop.deb"""


@pytest.fixture(scope="module")
def lab():
    return Lab(1, 1)


def test_a_package_is_installed_while_the_lock_on_apt_s_lists_is_held(lab):
    lab.play(slipway_embedded_registry=True)
    lab.offer_packages("w1", "ipset")
    lab.put("w1", "/root/hold.py", HOLD)
    lab.ssh("w1", "dpkg --purge --force-depends ipset; systemd-run python3 /root/hold.py")
    eventually(lambda: lab.ssh("w1", "ls /run/held"))
    code = "import glob, sys; sys.path.append(glob.glob('/run/slipway/code-*')[0])"
    code += "; from slipway.module_utils.host import ledger, packages; packages.install(ledger.Host(), ['ipset'], {})"
    assert "ipset v" in lab.ssh("w1", f'python3 -c "{code}" && ipset --version')


def test_after_an_update_of_a_library_no_process_runs_the_old_one(lab):
    lab.ssh("m1", "rm -f /etc/apt/sources.list /etc/apt/sources.list.d/*")
    lab.ssh("w1", f"{LIBRARY.format(1)} && dpkg --install libshop.deb")
    lab.ssh("w1", "systemd-run --setenv=LD_PRELOAD=/usr/lib/libshop.so sleep 9999")
    assert lab.play(playbook=MAINTAIN).changed == 0
    offer = "mv libshop.deb /var/repository && cd /var/repository && { dpkg-deb --field libshop.deb"
    offer += "; echo Filename: ./libshop.deb; echo Size: $(stat -c %s libshop.deb)"
    offer += "; echo SHA256: $(sha256sum <libshop.deb | cut -c-64); } >Packages"
    lab.ssh("w1", f"{LIBRARY.format(2)} && {offer}")
    lab.play(playbook=MAINTAIN)
    assert lab.ssh("w1", "dpkg-query --show --showformat='${Version}' libshop") == "2"
    assert lab.ssh("w1", "grep -l libshop /proc/[0-9]*/maps", check=False) == ""
    assert lab.play(playbook=MAINTAIN).changed == 0


def test_a_backup_is_restored_where_no_program_may_run_from_var(lab, tmp_path):
    lab.ssh("m1", "mount --bind /var/lib/slipway /var/lib/slipway && mount -o remount,bind,noexec /var/lib/slipway")
    options = {"slipway_backup_file": str(tmp_path / "backup"), "slipway_embedded_registry": True}
    lab.kubectl("create configmap before")
    lab.play(playbook="playbooks/backup.yml", **options)
    lab.kubectl("delete configmap before")
    lab.play(playbook="playbooks/restore.yml", slipway_confirm="kubernetes", **options)
    assert lab.get("configmap before")
    assert "restore" not in lab.ssh("m1", "ls /opt/slipway /var/lib/slipway")
