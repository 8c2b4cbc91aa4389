"""What a host's code asks of its package manager, its kernel and SELinux."""

import os
import subprocess
from dataclasses import replace
from types import SimpleNamespace

import pytest

from plugins.module_utils.host import disk, kernel, packages, process, selinux
from plugins.module_utils.shared.errors import HostError
from plugins.plugin_utils.planning.checks import network_checks
from unit import builders


@pytest.fixture
def machine(monkeypatch):
    """A host of files and programs in memory, on which no real command runs."""
    made = SimpleNamespace(files={}, binaries=set(), commands=[], actions=[], answer=lambda command: (0, ""))
    made.did = lambda verb, subject: made.actions.append(f"{verb} {subject}")

    def run(command, env, **_):
        made.commands.append((" ".join(command), {name: env[name] for name in env if name not in process.ENVIRONMENT}))
        code, complaint = made.answer(command)
        return subprocess.CompletedProcess(command, code, "", complaint)

    monkeypatch.setattr(process, "subprocess", SimpleNamespace(run=run))
    monkeypatch.setattr(disk, "read", made.files.get)
    monkeypatch.setattr(packages, "which", lambda name: f"/usr/bin/{name}" if name in made.binaries else None)
    return made


APT = "apt-get -o DPkg::Lock::Timeout=120 install --yes --no-install-recommends keepalived"
APT_ENVIRONMENT = {"DEBIAN_FRONTEND": "noninteractive", "NEEDRESTART_SUSPEND": "1"}
DNF = "dnf install --assumeyes keepalived"
ZYPPER = "zypper --non-interactive install keepalived"


@pytest.mark.parametrize(
    ("release", "commands", "environment"),
    [
        ("ID=debian", ["apt-get update", APT], APT_ENVIRONMENT),
        ("ID=ubuntu\nID_LIKE=debian", ["apt-get update", APT], APT_ENVIRONMENT),
        ('ID="rhel"\nID_LIKE="fedora"', [DNF], {}),
        ('ID="rocky"\nID_LIKE="rhel centos fedora"', [DNF], {}),
        ('ID="sles"\nID_LIKE="suse"', [ZYPPER], {"ZYPP_LOCK_TIMEOUT": "120"}),
        ('ID="opensuse-leap"\nID_LIKE="suse opensuse"', [ZYPPER], {"ZYPP_LOCK_TIMEOUT": "120"}),
    ],
)
def test_the_systems_own_package_manager_installs_what_is_missing(machine, release, commands, environment):
    machine.files["/etc/os-release"] = f'NAME="Linux"\n{release}\nVERSION_ID="1"\n'
    machine.binaries |= {"apt-get", "dnf", "zypper", "haproxy"}
    proxy = {"https_proxy": "http://proxy.example.com:3128"}
    packages.install(machine, ["haproxy", "keepalived"], proxy)
    assert machine.commands == [(command, environment | proxy) for command in commands]
    assert machine.actions == ["install package keepalived"]


def test_an_unknown_system_uses_the_package_manager_that_it_has(machine):
    machine.binaries.add("dnf")
    assert packages.manager() == "dnf"


def test_zypper_is_judged_by_what_it_installed(machine):
    machine.binaries.add("zypper")
    machine.answer = lambda command: (106, "a repository was skipped")
    with pytest.raises(HostError, match=r"(?s)It needs keepalived.*a repository was skipped"):
        packages.install(machine, ["keepalived"], {})
    assert machine.actions == []

    def installs_all_the_same(command):
        machine.binaries.add(command[-1])
        return 106, "a repository was skipped"

    machine.answer = installs_all_the_same
    packages.install(machine, ["keepalived"], {})
    assert machine.actions == ["install package keepalived"]


def test_each_of_apt_s_locks_is_waited_for(machine, monkeypatch):
    monkeypatch.setattr(process.time, "sleep", lambda _: None)
    machine.binaries.add("apt-get")
    answers = iter([(100, "E: Could not get lock /var/lib/apt/lists/lock. It is held by process 7"), (0, "")] * 2)
    machine.answer = lambda command: next(answers)
    packages.install(machine, ["keepalived"], {})
    assert [command for command, _ in machine.commands] == ["apt-get update", "apt-get update", APT, APT]


@pytest.mark.parametrize(("chosen", "count"), [(None, 2), ("2023.6.20241031", 0)])
def test_amazon_linux_gets_its_latest_release_unless_one_is_chosen(machine, chosen, count):
    machine.files |= {"/etc/os-release": 'ID="amzn"\nID_LIKE="fedora"\n', "/etc/dnf/vars/releasever": chosen}
    machine.binaries.add("dnf")
    packages.updates({})
    packages.update(machine, {})
    assert sum("--releasever=latest" in command for command, _ in machine.commands) == count


def test_zypper_leaves_an_adopted_kubelet_alone(machine, monkeypatch):
    machine.binaries.add("zypper")
    monkeypatch.setattr(
        packages, "run", lambda *_, **__: '<update kind="package" name="kubelet"/><update name="glibc"/>'
    )
    packages.update(machine, {})
    assert [command for command, _ in machine.commands] == ["zypper --non-interactive update glibc"]


@pytest.mark.parametrize(
    ("line", "is_old"),
    [
        ("flags\t\t: fpu sse2 pni cx16 lahf_lm hypervisor", True),
        ("flags\t\t: fpu sse2 pni ssse3 cx16 sse4_1 sse4_2 popcnt lahf_lm", False),
        ("Features\t: fp asimd", False),
    ],
)
def test_calico_is_refused_on_a_cpu_that_cannot_run_it(machine, line, is_old):
    machine.files["/proc/cpuinfo"] = f"processor\t: 0\n{line}\n"
    context = builders.context(
        settings=builders.settings(),
        node=builders.node(),
        state=builders.host("192.0.2.11", has_old_cpu=kernel.lacks_x86_64_v2()),
        cluster=replace(builders.cluster(), artifacts=builders.artifacts(cni="calico")),
    )
    assert any("x86-64-v2" in each.text and each.fatal for each in network_checks.check(context)) == is_old


def test_only_a_module_that_modprobe_cannot_find_is_absent(machine, monkeypatch):
    monkeypatch.setattr(kernel, "_features", lambda: {"overlay": True, "br_netfilter": False, "ip_vs": False})
    complaint = "modprobe: FATAL: Module br_netfilter not found in directory /lib/modules/6.12.0"
    machine.answer = lambda command: (1, complaint) if "br_netfilter" in command else (0, "")
    assert kernel.absent_modules() == ["br_netfilter"]
    assert [command for command, _ in machine.commands] == [
        "modprobe --dry-run br_netfilter",
        "modprobe --dry-run ip_vs",
    ]
    machine.answer = lambda command: (127, "No such file or directory: 'modprobe'")
    assert kernel.absent_modules() == []


@pytest.mark.parametrize(("enforce", "off"), [("1", ["keepalived_connect_any"]), ("0", []), (None, [])])
def test_booleans_count_only_while_selinux_enforces(machine, enforce, off):
    machine.files["/sys/fs/selinux/enforce"] = enforce
    machine.files["/sys/fs/selinux/booleans/haproxy_connect_any"] = "1 1"
    machine.files["/sys/fs/selinux/booleans/keepalived_connect_any"] = "0 1"
    assert selinux.booleans_off() == off


def test_a_directory_is_labelled_for_containers_unless_others_use_it(machine, tmp_path):
    try:
        os.setxattr(tmp_path, "security.selinux", b"system_u:object_r:default_t:s0")
    except OSError:
        pytest.skip("labels cannot be set here")
    assert selinux.volume_dir(str(tmp_path)) == "usable"
    machine.files["/sys/fs/selinux/enforce"] = "1"
    (tmp_path / "lost+found").mkdir()
    (tmp_path / "pvc-1").mkdir()
    assert selinux.volume_dir(str(tmp_path)) == "unlabelled"
    folder = str(tmp_path / "volumes")
    assert selinux.volume_dir(folder) == "unlabelled"
    selinux.label_for_containers(machine, folder)
    assert (selinux.volume_dir(folder), selinux.volume_dir(str(tmp_path))) == ("usable", "shared")
