"""Ubuntu, RHEL and SUSE. The states in distributions.yml were written for these tests, not captured."""

import subprocess
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml

from plugins.module_utils.host import disk, kernel, packages, process
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.node import system
from plugins.plugin_utils.node.balancers import load_balancers
from plugins.plugin_utils.planning.checks import network_checks
from unit import builders
from unit.estate import IPS, Estate

SYSTEMS = yaml.safe_load(Path(__file__).with_name("distributions.yml").read_text())
ON = Unit(exists=True, enabled=True, active=True)
PODS = ["to 10.244.0.0/16", "from 10.244.0.0/16"]
PORTS = ["6443/tcp", "2379-2380/tcp", "10250/tcp", "10256/tcp", "30000-32767/tcp", "30000-32767/udp"]


def state_of(name, ip=IPS["m1"], **fields):
    given = SYSTEMS[name]
    units = {unit: Unit(**each) for unit, each in given.get("units", {}).items()}
    steps = [tuple(step) for step in given["swap_steps"]]
    return builders.host(ip, **given | {"units": units, "swap_steps": steps} | fields)


def one(name, version=builders.VERSION, **fields):
    """A cluster of one master."""
    states = {"m1": state_of(name, **fields)}
    return Estate(masters=("m1",), workers=(), states=states, artifacts=builders.artifacts(version=version))


def subjects(estate, verb):
    return [change.subject for change in estate.changes("m1") if change.verb == verb]


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_master_and_a_worker_converge_in_one_run(name):
    estate = Estate(masters=("m1",), workers=("w1",), states={host: state_of(name, IPS[host]) for host in ("m1", "w1")})
    assert (list(estate.plays()), estate.warnings()) == (["preparing", "founder", "joining_workers"], [])
    built = estate.applied()
    assert (built.changes("m1"), built.changes("w1"), built.plays()) == ([], [], {})


@pytest.mark.parametrize(
    ("name", "openings"),
    [
        ("ubuntu-22.04", [*PODS, *PORTS]),
        ("ubuntu-24.04", []),
        ("rhel-9", [*PODS, *(f"{port} in internal" for port in PORTS)]),
        *(
            (name, [*PODS, *(f"{port} in public" for port in PORTS)])
            for name in ("rhel-8", "rhel-10", "suse-15.6", "suse-16")
        ),
    ],
)
def test_the_openings_suit_the_firewall_and_the_interfaces_zone(name, openings):
    assert sorted(subjects(one(name), "open")) == sorted(openings)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("ubuntu-22.04", "/run/systemd/resolve/resolv.conf"),
        ("ubuntu-24.04", "/run/systemd/resolve/resolv.conf"),
        ("rhel-9", "/run/NetworkManager/no-stub-resolv.conf"),
        *((name, "/etc/resolv.conf") for name in ("rhel-8", "rhel-10", "suse-15.6", "suse-16")),
    ],
)
def test_pods_get_the_resolver_file_behind_a_local_stub(name, path):
    assert system.resolver_file(builders.settings(), state_of(name)) == path


@pytest.mark.parametrize("name", SYSTEMS)
def test_swap_goes_unless_it_is_to_be_kept(name):
    def steps(estate):
        return [
            [each.verb, each.subject] for each in estate.changes("m1") if "swap" in str(each) or "fstab" in str(each)
        ]

    assert steps(one(name)) == SYSTEMS[name]["swap_steps"]
    assert steps(one(name).setting(swap="keep")) == []


def test_services_run_the_python_that_ansible_found_and_not_the_systems_own():
    unit = one("rhel-8").written("m1")[f"{layout.UNIT_DIR}/{layout.ROUTED_UNIT}"]
    assert 'ExecStart="/usr/bin/python3.12" -I' in unit


def test_forwarding_is_stored_under_the_name_that_wicked_reads():
    plain = one("suse-16").written("m1")[layout.SYSCTL_CONFIG]
    assert one("suse-15.6").written("m1")[layout.SYSCTL_CONFIG] == plain + "net/ipv4/conf/all/forwarding = 1\n"
    # The kernel sets both at once, so the module reports one.
    assert subjects(one("suse-15.6"), "set") == ["net/ipv4/ip_forward"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("ubuntu-24.04", "on Debian: iproute2 iptables mount util-linux nftables conntrack."),
        ("rhel-9", "on RHEL: iproute iptables util-linux nftables conntrack-tools."),
        ("suse-16", "on SUSE: iproute2 iptables util-linux nftables conntrack-tools."),
    ],
)
def test_missing_tools_are_named_by_the_systems_own_packages(name, advice):
    assert (
        one(name, "1.31.4", tools={}).problem().endswith(f"{advice} To do without nft, set slipway_firewall to leave.")
    )


def test_a_kernel_without_a_needed_module_is_refused_before_any_change():
    assert one("rhel-10", absent_modules=["br_netfilter", "ip_vs"]).problem() == (
        "m1: its kernel lacks br_netfilter. Install kernel-modules-extra-6.12.0-124.52.2.el10_1.x86_64."
    )
    estate = one("ubuntu-24.04", absent_modules=["ip_vs"])
    assert estate.problems() == []
    assert estate.setting(kube_proxy_mode="ipvs").problem() == "m1: its kernel lacks ip_vs. Install its extra modules."


@pytest.mark.parametrize("version", ["1.32.3", "1.33.4"])
def test_the_kubeadms_that_refuse_rhel_8s_kernel(version):
    assert "refuses its kernel, 4.18.0-553" in one("rhel-8", version).problem()
    assert one("rhel-8", version).setting(ignore_preflight_errors="SystemVerification").problems() == []
    assert one("rhel-9", version).problems() == []


def test_rhel_8_serves_for_1_31_and_needs_cgroup_v2_for_1_35():
    assert one("rhel-8", "1.31.4").problems() == []
    assert "it uses cgroup v1" in one("rhel-8", "1.35.0").problem()
    assert one("rhel-8", "1.35.0", cgroup_version=2).problems() == []


@pytest.mark.parametrize(
    ("unit", "words"),
    [("nm-cloud-setup.timer", "Disable nm-cloud-setup.timer, and reboot"), ("fapolicyd.service", "fapolicyd is on")],
)
def test_a_new_node_is_warned_of_services_in_its_way(unit, words):
    estate = one("rhel-9", units={unit: ON})
    [warning] = estate.warnings()
    assert words in warning
    assert estate.applied().warnings() == []
    assert one("rhel-9", units={unit: Unit(exists=True)}).warnings() == []


def test_the_ipvs_balancer_names_its_selinux_boolean():
    [warning] = one("rhel-9").setting(api_balancer="ipvs").warnings()
    assert "setsebool -P keepalived_connect_any 1" in warning
    assert one("rhel-9", selinux_off=["haproxy_connect_any"]).setting(api_balancer="ipvs").warnings() == []


@pytest.mark.parametrize(("name", "count"), [("rhel-9", 1), ("suse-16", 1), ("suse-15.6", 0)])
def test_a_load_balancer_names_its_selinux_boolean(name, count):
    spec = one(name).setting(api_balancer="external", api_endpoint="192.0.2.201").spec()
    spec = inventory.with_load_balancers(spec, ("lb1",), {"lb1": {}})
    spec = replace(spec, in_play=frozenset(spec.roster.all_hosts))
    balancers, findings = load_balancers.plan(
        spec, {"lb1": state_of(name, "192.0.2.201")}, {}, [IPS["m1"]], is_new_cluster=True
    )
    assert (balancers["lb1"].system.tools, problems.sentences(findings, fatal=True)) == (("haproxy",), [])
    assert ["setsebool -P haproxy_connect_any 1" in each.text for each in findings] == [True] * count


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
    assert kernel.selinux_off() == off
