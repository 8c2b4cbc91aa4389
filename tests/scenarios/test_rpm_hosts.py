"""Hosts with the ways of RHEL and of SUSE, with the real dnf and the real zypper."""

import pytest
from scenarios.harness import Lab
from scenarios.test_hardened import MAINTAIN, RECIPIENT, USE_LIBRARY, USERS_OF_LIBRARY, assert_hardened


@pytest.mark.parametrize("like", ["rhel", "suse"])
def test_a_package_is_installed_and_an_update_leaves_no_old_library_and_no_new_kubelet(like):
    lab = Lab(1, 0, "1.34.3", "--like", like)
    if like == "rhel":
        assert_hardened(lab)
        assert "eth0:connected" in lab.ssh("m1", "nmcli --terse --fields=DEVICE,STATE device")
    run = lab.predicted(slipway_backup_recipients=RECIPIENT)
    assert "install package age" in run.of("m1")
    assert lab.ssh("m1", "rpm --query age") == "age-1-1.x86_64"
    lab.ssh("m1", USE_LIBRARY)
    assert lab.play(playbook=MAINTAIN).changed == 0

    lab.ssh("m1", "cd /srv/repository && mv ../updates/* . && rm -r repodata && createrepo_c .")
    assert lab.ssh("m1", USERS_OF_LIBRARY)
    assert "update the packages" in lab.play(playbook=MAINTAIN).of("m1")
    assert lab.ssh("m1", "rpm --query libshop kubelet").split() == ["libshop-2-1.x86_64", "kubelet-1-1.x86_64"]
    assert lab.ssh("m1", USERS_OF_LIBRARY, check=False) == ""
    assert lab.play(playbook=MAINTAIN).changed == 0
    assert lab.play(slipway_backup_recipients=RECIPIENT).changed == 0
