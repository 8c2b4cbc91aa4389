"""The ways of other systems, as far as Debian's packages give them. The hosts stay Debian 13."""

from __future__ import annotations

import json
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from . import conda
from .host import GATEWAY, GATEWAY6, Host
from .paths import PACKAGE

_PYTHON_39 = "/usr/lib/python3.9-runtime"
_MAKE_REPOSITORY = f"sh -ec {shlex.quote((PACKAGE / 'rpm_repository.sh').read_text())}"
_RPM_TOOLS = ("age", "createrepo-c", "rpm")
_REPOSITORY = "[lab]\nname=lab\nbaseurl=file:///srv/repository\nenabled=1\ngpgcheck=0\nautorefresh=1\n"
# So that nothing falls back on them unseen.
_REMOVE_APT = "rm /usr/bin/apt /usr/bin/apt-get /usr/bin/dpkg"


@dataclass(frozen=True)
class Likeness:
    packages: tuple[str, ...] = ()
    # Those of a plain host that it does without.
    lacks: tuple[str, ...] = ()
    # They run in the new root.
    commands: tuple[str, ...] = ()
    files: Callable[[Host], dict[str, str]] = lambda _: {}
    # Folders of this machine, by their place on the host.
    folders: Callable[[], dict[str, str]] = dict
    python: str = "/usr/bin/python3"
    # Whether a network manager of its own gives the link its addresses.
    has_network_manager: bool = False
    is_hardened: bool = False
    # A container cannot have one.
    security_module: str = ""


def _os_release(name: str, like: str) -> dict[str, str]:
    return {
        "usr/lib/os-release": f'ID=lab-{name}\nID_LIKE="{like}"\nPRETTY_NAME="Debian 13, like {name}"\nVERSION_ID=13\n'
    }


def _ubuntu_files(host: Host) -> dict[str, str]:
    link = {
        "addresses": [f"{host.address}/24", f"{host.address6}/64"],
        "routes": [{"to": "default", "via": GATEWAY}, {"to": "default", "via": GATEWAY6}],
        "nameservers": {"addresses": [GATEWAY]},
        "accept-ra": False,
    }
    seed = "var/lib/cloud/seed/nocloud"
    return {
        **_os_release("ubuntu", "ubuntu debian"),
        # With this list it looks for no metadata service.
        "etc/cloud/cloud.cfg.d/90_lab.cfg": "datasource_list: [NoCloud, None]\n",
        f"{seed}/meta-data": json.dumps({"instance-id": host.id, "local-hostname": host.name}),
        f"{seed}/network-config": json.dumps({"version": 2, "ethernets": {"eth0": link}}),
        f"{seed}/user-data": (
            "#cloud-config\nmanage_etc_hosts: true\nusers: []\ndisable_root: false\nssh_genkeytypes: [ed25519]\n"
            "apt: {preserve_sources_list: true}\nlocale: false\ngrowpart: {mode: 'off'}\nresize_rootfs: false\n"
        ),
        # So that nothing writes any more once sshd answers.
        "etc/systemd/system/ssh.service.d/cloud.conf": "[Unit]\nAfter=cloud-config.service\n",
        # Ubuntu's own setting since 24.04.
        "etc/needrestart/conf.d/lab.conf": "$nrconf{restart} = 'a';\n",
        # dpkg runs its scripts from /var, so Debian's security manual has this.
        "etc/apt/apt.conf.d/50remount": (
            'DPkg::Pre-Invoke {"mount -o remount,bind,exec /var";};\n'
            'DPkg::Post-Invoke {"mount -o remount,bind,noexec /var";};\n'
        ),
    }


def _rhel_files(host: Host) -> dict[str, str]:
    return {
        **_os_release("rhel", "rhel centos fedora"),
        "etc/NetworkManager/system-connections/eth0.nmconnection": (
            "[connection]\nid=eth0\ntype=ethernet\ninterface-name=eth0\n\n"
            f"[ipv4]\nmethod=manual\naddress1={host.address}/24,{GATEWAY}\ndns={GATEWAY};\n\n"
            f"[ipv6]\nmethod=manual\naddress1={host.address6}/64,{GATEWAY6}\n"
        ),
        "etc/yum.repos.d/lab.repo": _REPOSITORY,
        "etc/dnf/vars/releasever": "9\n",
        # RHEL does not install this plugin.
        "etc/dnf/plugins/local.conf": "[main]\nenabled = false\n",
        # It lacks /usr/local/bin.
        "etc/sudoers.d/path": "Defaults secure_path = /sbin:/bin:/usr/sbin:/usr/bin\n",
    }


def _suse_files(_: Host) -> dict[str, str]:
    return {**_os_release("suse", "suse opensuse"), "etc/zypp/repos.d/lab.repo": _REPOSITORY}


PLAIN = Likeness()
SYSTEMS = {
    "debian": PLAIN,
    "ubuntu": Likeness(
        packages=("cloud-init", "needrestart", "netplan.io", "sudo-rs", "systemd-resolved", "unattended-upgrades"),
        # Debian's cloud-init conflicts with it.
        lacks=("firewalld",),
        commands=("ln -sf ../run/systemd/resolve/stub-resolv.conf /etc/resolv.conf",),
        files=_ubuntu_files,
        has_network_manager=True,
        is_hardened=True,
        security_module="apparmor",
    ),
    "rhel": Likeness(
        packages=(*_RPM_TOOLS, "dnf", "dnf-plugins-core", "network-manager"),
        commands=(
            "systemctl enable firewalld.service",
            f"ln -s {_PYTHON_39}/bin/python3.9 /usr/bin/python3.9",
            _MAKE_REPOSITORY,
            _REMOVE_APT,
        ),
        files=_rhel_files,
        folders=lambda: {_PYTHON_39: str(conda.python("3.9").parents[1])},
        python="/usr/bin/python3.9",
        has_network_manager=True,
        is_hardened=True,
        security_module="selinux",
    ),
    "suse": Likeness(packages=(*_RPM_TOOLS, "zypper"), commands=(_MAKE_REPOSITORY, _REMOVE_APT), files=_suse_files),
}
