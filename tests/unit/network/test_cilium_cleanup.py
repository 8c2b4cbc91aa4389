"""What a reset undoes of Cilium's: files in a folder of the test's, and links and rules in a namespace of its own."""

import os
import subprocess
from types import SimpleNamespace

import pytest

from plugins.module_utils.host import process
from plugins.module_utils.network import cilium_cleanup

ANSWERS = {
    "ip -oneline -details link": (
        "2: eth0@if7: <UP> mtu 1500 xdp qdisc mq \\    prog/xdp id 8 name cil_xdp_entry tag 01 jited\n"
        "3: eth1: <UP> mtu 1500 xdpgeneric qdisc mq \\    prog/xdp id 8 name cil_xdp_entry tag 01 jited\n"
        "4: eth2: <UP> mtu 1500 xdp qdisc mq \\    prog/xdp id 11 name own_filter tag 02 jited\n"
        "5: cilium_tunl@NONE: <NOARP> mtu 1480\n"
    ),
    "tc filter show dev eth0 ingress": (
        "filter protocol all pref 1 bpf chain 0\n"
        "filter protocol all pref 1 bpf chain 0 handle 0x1 cil_from_netdev-eth0 direct-action not_in_hw id 9\n"
        "filter protocol all pref 2 bpf chain 0 handle 0x1 own.o:[in] direct-action not_in_hw id 10\n"
    ),
    "ip -4 -details rule": "100:\tfrom all lookup local proto kernel\n",
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in ("_BPF", "_RUN"):
        monkeypatch.setattr(cilium_cleanup, name, f"{tmp_path}{getattr(cilium_cleanup, name)}")
    monkeypatch.setattr(cilium_cleanup, "_FILES", [f"{tmp_path}{path}" for path in cilium_cleanup._FILES])
    monkeypatch.setattr(cilium_cleanup, "layout", SimpleNamespace(CNI_CONFIG_DIR=f"{tmp_path}/etc/cni/net.d"))
    return tmp_path


@pytest.fixture
def commands(root, monkeypatch):
    """Each is noted, and fails."""
    done = []

    def record(*words):
        done.append(" ".join(words))
        return SimpleNamespace(stdout=ANSWERS.get(done[-1], ""), returncode=1)

    monkeypatch.setattr(cilium_cleanup, "attempt", record)
    return done


@pytest.fixture
def shell(root, monkeypatch):
    """Runs lines in a new network namespace, where the cleanup's commands go too."""
    if os.geteuid() != 0 or process.attempt("unshare", "--net", "ip", "link").returncode:
        pytest.skip("a network namespace needs root and iproute2")
    hold = ["unshare", "--net", "sh", "-c", "echo; read _"]
    with subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        enter = ("nsenter", f"--net=/proc/{holder.pid}/ns/net")
        monkeypatch.setattr(cilium_cleanup, "attempt", lambda *words: process.attempt(*enter, *words))
        yield lambda *lines: process.run(*enter, "sh", "-ec", "\n".join(lines))


def test_its_programs_are_detached_and_the_users_stay(commands):
    cilium_cleanup.clean()
    assert [each for each in commands if each.startswith("tc filter delete") or each.endswith(" off")] == [
        "tc filter delete dev eth0 ingress pref 1 handle 0x1 bpf",
        "ip link set dev eth0 xdpdrv off",
        "ip link set dev eth1 xdpgeneric off",
    ]


def test_the_kernels_own_tunnel_gets_its_name_back(commands):
    cilium_cleanup.clean()
    assert [each for each in commands if "cilium_tunl" in each][-1] == "ip link set dev cilium_tunl name tunl0"


def test_the_only_rule_for_local_addresses_stays_if_no_other_can_be_added(commands):
    cilium_cleanup.clean()
    assert [each.split()[3] for each in commands if "table local" in each] == ["add"]


def test_its_files_go_and_those_it_set_aside_come_back(commands, root):
    stay = ["etc/cni/net.d/20-new.conf", "etc/cni/net.d/20-new.conf.cilium_bak", "opt/cni/bin/loopback"]
    stay += ["sys/fs/bpf/tc/globals/own_map"]
    go = ["etc/cni/net.d/05-cilium.conflist", "etc/sysctl.d/99-zzz-override_cilium.conf", "opt/cni/bin/cilium-cni"]
    go += ["sys/fs/bpf/tc/globals/cilium_lxc", "sys/fs/bpf/cilium/socketlb/links/cgroup/cil_sock4_connect"]
    renamed = "etc/cni/net.d/87-podman.conflist"
    for name in (*stay, *go, f"{renamed}.cilium_bak"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(name)
    for _ in range(2):
        cilium_cleanup.clean()
        left = {str(path.relative_to(root)): path.read_text() for path in root.rglob("*") if path.is_file()}
        assert left == {**{name: name for name in stay}, renamed: f"{renamed}.cilium_bak"}


@pytest.mark.parametrize("family", ["-4", "-6"])
@pytest.mark.parametrize("local", [0, 32765], ids=["plain", "with VRFs"])
def test_links_rules_and_routes_are_as_before_the_agent(shell, family, local):
    ip = f"ip {family}"
    shell(
        "ip link set lo up",
        "ip link add lxcbr0 type veth peer name own0",
        f"{ip} rule add pref 50 fwmark 7 table 200",
        f"{ip} route add blackhole default table 200 metric 7",
        *([f"{ip} rule add pref {local} table local", f"{ip} rule delete pref 0"] if local else []),
    )
    look = ("ip -brief link", f"{ip} -details rule", f"{ip} route show table all")
    before = shell(*look)
    shell(
        "ip link add cilium_host type veth peer name cilium_net",
        "ip link add lxc_health type veth peer name lxc0123456789ab",
        f"{ip} rule add pref 100 table local protocol kernel",
        *([] if local else [f"{ip} rule delete pref 0"]),
        *(
            f"{ip} rule add pref {priority} fwmark {mark}/0xf00 table {table} protocol kernel"
            for priority, mark, table in ((1, 0xD00, 200), (9, 0x200, 2004), (10, 0xA00, 2005), (10, 0xB00, 2005))
        ),
        *(f"{ip} route add local default dev lo table {table} proto kernel" for table in (200, 2004)),
    )
    for _ in range(2):
        cilium_cleanup.clean()
        assert shell(*look) == before
