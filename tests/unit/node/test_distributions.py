"""Ubuntu, the RHEL family, Amazon Linux and SUSE. The hosts are made from the public records in distributions.yml."""

from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest
import yaml

from plugins.module_utils.host import disk, packages
from plugins.module_utils.shared import layout, package_names
from plugins.module_utils.shared.state import Unit
from plugins.plugin_utils.artifacts import catalog
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.node import system
from plugins.plugin_utils.node.balancers import load_balancers
from unit import builders
from unit.estate import IPS, Estate

SYSTEMS = yaml.safe_load(Path(__file__).with_name("distributions.yml").read_text())
ON = Unit(exists=True, enabled=True, active=True)
BEHIND_RESOLVED = {"/etc/resolv.conf": ["127.0.0.53"], "/run/systemd/resolve/resolv.conf": ["192.0.2.53"]}
BEHIND_DNSMASQ = {"/etc/resolv.conf": ["127.0.0.1"], "/run/NetworkManager/no-stub-resolv.conf": ["192.0.2.53"]}
PODS = ["to 10.244.0.0/16", "from 10.244.0.0/16"]
PORTS = ["6443/tcp", "2379-2380/tcp", "10250/tcp", "10256/tcp", "30000-32767/tcp", "30000-32767/udp"]


def state_of(name, ip=IPS["m1"], **fields):
    """What the records lack is taken to be as the system installs it: firewalld on, ufw off, the booleans off."""
    record = SYSTEMS[name]
    packages_held = {package.removesuffix("-nft") for package in record["packages"]}
    release = "\n".join(record["os_release"])
    with mock.patch.object(disk, "read", lambda _: release), mock.patch.object(packages, "which", str):
        manager = packages.manager()
    device = record["device"]
    ipv6 = [builders.address(each["ip"], device=device, temporary=each["temporary"]) for each in record["ipv6"]]
    swap = [("turn off", f"swap {partition}") for partition in record["swap_partitions"]]
    services = {"NetworkManager": layout.NETWORK_MANAGER_UNIT, "systemd-networkd": layout.NETWORKD_UNIT}
    facts = {
        "kernel": record["kernel"],
        # RHEL 8's own is too old, and a newer one is a requirement.
        "python": "/usr/bin/python" + ("3.12" if record["python"] == "3.6" else record["python"]),
        "package_manager": manager,
        "cgroup_version": 2 if record["cgroup_mount"] == "cgroup2" else 1,
        "selinux_off": ["haproxy_connect_any", "keepalived_connect_any"] if record["selinux_enforces"] else [],
        "default_routes": [{"family": 4, "device": device, "source": None}],
        "swap_steps": [*swap, ("write", "/etc/fstab")] if swap else [],
        "units": {unit: ON for package, unit in services.items() if package in packages_held},
        "tools": {
            tool: f"/usr/sbin/{tool}"
            for tool in package_names.PACKAGES
            if package_names.packages_for([tool], manager)[0] in packages_held
        },
        **({"firewall": "firewalld", "zones": {"": "public"}} if "firewalld" in packages_held else {}),
        **({"nameservers": BEHIND_RESOLVED} if "systemd-resolved" in packages_held else {}),
    }
    return builders.host(builders.address(ip, device=device), *ipv6, **facts | fields)


def online(version=builders.VERSION):
    return builders.artifacts(version=version, offline=False)


def one(name, version=builders.VERSION, **fields):
    """A cluster of one master."""
    return Estate(masters=("m1",), workers=(), states={"m1": state_of(name, **fields)}, artifacts=online(version))


def subjects(estate, verb):
    return [change.subject for change in estate.changes("m1") if change.verb == verb]


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_master_and_a_worker_converge_in_one_run(name):
    states = {host: state_of(name, IPS[host]) for host in ("m1", "w1")}
    estate = Estate(masters=("m1",), workers=("w1",), states=states, artifacts=online())
    assert (list(estate.plays()), estate.warnings()) == (["preparing", "founder", "joining_workers"], [])
    built = estate.applied()
    assert (built.changes("m1"), built.changes("w1"), built.plays()) == ([], [], {})


@pytest.mark.parametrize(
    ("name", "manager", "lacking"),
    [
        ("ubuntu-22.04", "apt-get", []),
        ("ubuntu-24.04", "apt-get", []),
        ("rhel-8", "dnf", ["iptables", "nftables"]),
        ("rhel-9", "dnf", ["iptables", "nftables"]),
        ("rocky-9", "dnf", []),
        ("alma-10", "dnf", []),
        ("amazon-2023", "dnf", ["iptables", "nftables"]),
        ("opensuse-16", "zypper", ["iptables"]),
    ],
)
def test_what_an_image_lacks_is_installed_or_with_a_bundle_named(name, manager, lacking):
    assert (state_of(name).package_manager, subjects(one(name), "install package")) == (manager, lacking)
    refusals = Estate(masters=("m1",), workers=(), states={"m1": state_of(name)}).problems()
    assert [f": {' '.join(lacking)}." in text for text in refusals] == [True] * bool(lacking)


@pytest.mark.parametrize(
    ("name", "fields", "openings"),
    [
        ("ubuntu-22.04", {"firewall": "ufw"}, [*PODS, *PORTS]),
        ("ubuntu-24.04", {}, []),
        ("rocky-9", {"zones": {"": "public", "eth0": "internal"}}, [*PODS, *(f"{port} in internal" for port in PORTS)]),
        *((name, {}, [*PODS, *(f"{port} in public" for port in PORTS)]) for name in ("alma-10", "opensuse-16")),
    ],
)
def test_the_openings_suit_the_firewall_and_the_interfaces_zone(name, fields, openings):
    assert sorted(subjects(one(name, **fields), "open")) == sorted(openings)


@pytest.mark.parametrize(
    ("name", "fields", "path"),
    [
        ("ubuntu-24.04", {}, "/run/systemd/resolve/resolv.conf"),
        ("amazon-2023", {}, "/run/systemd/resolve/resolv.conf"),
        ("rhel-9", {"nameservers": BEHIND_DNSMASQ}, "/run/NetworkManager/no-stub-resolv.conf"),
        ("rocky-9", {}, "/etc/resolv.conf"),
    ],
)
def test_pods_get_the_resolver_file_behind_a_local_stub(name, fields, path):
    assert system.resolver_file(builders.settings(), state_of(name, **fields)) == path


@pytest.mark.parametrize(("name", "partition"), [("rhel-9", "/dev/mapper/rhel_rhel9-swap"), ("rocky-9", "/dev/sda1")])
def test_swap_goes_unless_it_is_to_be_kept(name, partition):
    def steps(estate):
        return [str(each) for each in estate.changes("m1") if "swap" in str(each) or "fstab" in str(each)]

    assert steps(one(name)) == [f"turn off swap {partition}", "write /etc/fstab"]
    assert steps(one(name).setting(swap="keep")) == []


def test_services_run_the_python_that_ansible_found_and_not_the_systems_own():
    unit = one("rhel-8").written("m1")[f"{layout.UNIT_DIR}/{layout.ROUTED_UNIT}"]
    assert 'ExecStart="/usr/bin/python3.12" -I' in unit


def test_forwarding_is_stored_under_the_name_that_wicked_reads():
    plain = one("opensuse-16").written("m1")[layout.SYSCTL_CONFIG]
    wicked = one("opensuse-16", units={"wicked.service": ON})
    assert wicked.written("m1")[layout.SYSCTL_CONFIG] == plain + "net/ipv4/conf/all/forwarding = 1\n"
    # The kernel sets both at once, so the module reports one.
    assert subjects(wicked, "set") == ["net/ipv4/ip_forward"]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("ubuntu-24.04", "on Debian: iproute2 iptables mount util-linux nftables conntrack."),
        ("rhel-9", "on RHEL: iproute iptables util-linux nftables conntrack-tools."),
        ("opensuse-16", "on SUSE: iproute2 iptables util-linux nftables conntrack-tools."),
    ],
)
def test_missing_tools_are_named_by_the_systems_own_packages(name, advice):
    assert (
        one(name, "1.31.4", tools={}, can_install=False)
        .problem()
        .endswith(f"{advice} To do without nft, set slipway_firewall to leave.")
    )


def test_a_kernel_without_a_needed_module_is_refused_before_any_change():
    assert one("alma-10", absent_modules=["br_netfilter", "ip_vs"]).problem() == (
        "m1: its kernel lacks br_netfilter. Install kernel-modules-extra-6.12.0-55.9.1.el10_0.x86_64."
    )
    estate = one("ubuntu-24.04", absent_modules=["ip_vs"])
    assert estate.problems() == []
    assert estate.setting(kube_proxy_mode="ipvs").problem() == "m1: its kernel lacks ip_vs. Install its extra modules."


@pytest.mark.parametrize("version", ["1.32.3", "1.33.4"])
def test_the_kubeadms_that_refuse_rhel_8s_kernel(version):
    assert "refuses its kernel, 4.18.0-513" in one("rhel-8", version).problem()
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


@pytest.mark.parametrize(("name", "count"), [("rhel-9", 1), ("alma-10", 1), ("amazon-2023", 0)])
def test_a_load_balancer_names_its_selinux_boolean(name, count):
    spec = one(name).setting(api_balancer="external", api_endpoint="192.0.2.201").spec()
    spec = inventory.with_load_balancers(spec, ("lb1",), {"lb1": {}})
    spec = replace(spec, in_play=frozenset(spec.roster.all_hosts))
    balancers, findings = load_balancers.plan(
        spec, {"lb1": state_of(name, "192.0.2.201")}, {}, [IPS["m1"]], is_new_cluster=True
    )
    assert (balancers["lb1"].system.tools, problems.sentences(findings, fatal=True)) == (("haproxy",), [])
    assert ["setsebool -P haproxy_connect_any 1" in each.text for each in findings] == [True] * count


@pytest.mark.parametrize(
    ("settings", "is_confined"),
    [
        ({}, False),
        ({"runtime": "crio"}, True),
        ({"containerd_config": {"plugins": {"io.containerd.cri.v1.runtime": {"enable_selinux": True}}}}, True),
    ],
)
def test_local_path_s_directory_is_labelled_where_containers_are_confined(settings, is_confined):
    def estate(found):
        part = catalog.Part("addon.local-path", "1", built_in="local-path", volume_dir="/data")
        artifacts = replace(online(), addons=(part,))
        return replace(one("rocky-9", volume_dir=found), artifacts=artifacts).setting(**settings)

    assert subjects(estate("unlabelled"), "label") == ["/data"] * is_confined
    assert subjects(estate("usable"), "label") == []
    assert ["in /data, which holds other files" in text for text in estate("shared").problems()] == [True] * is_confined
