"""An address for clients that floats between the masters. The tests share one cluster, and run in order."""

from functools import partial

import pytest
import yaml
from scenarios.harness import Lab, eventually
from scenarios.writes import OutsideWrites
from slipway_lab import bundle

MASTERS = ["m1", "m2", "m3"]
FIRST, ADDRESS = "10.77.0.251", "10.77.0.250"
# Like a watch, it sends nothing while it waits. Its ports tell it from the writer.
LISTENER = f"""
import contextlib, itertools, socket, ssl
trust = ssl.create_default_context(cafile="/etc/kubernetes/pki/ca.crt")
for port in itertools.cycle(range(61000, 65000)):
    with contextlib.suppress(OSError), socket.create_connection(("{ADDRESS}", 6443), 1, ("", port)) as plain:
        with trust.wrap_socket(plain, server_hostname="{ADDRESS}") as connection:
            connection.settimeout(None)
            connection.recv(1)
"""


@pytest.fixture(scope="module")
def kubeconfig(tmp_path_factory):
    return tmp_path_factory.mktemp("floating") / "admin.conf"


@pytest.fixture(scope="module")
def lab(kubeconfig):
    bundle.ensure("1.34.3")
    made = Lab(3, 1, "1.33.4")
    made.set(slipway_kubeconfig_file=str(kubeconfig))
    return made


@pytest.fixture(scope="module")
def writes(lab):
    return OutsideWrites(lab, ADDRESS)


def servers(kubeconfig):
    return {each["name"]: each["cluster"]["server"] for each in yaml.safe_load(kubeconfig.read_text())["clusters"]}


def control_plane(lab):
    return [lab.ssh(host, "pgrep -l '^(etcd|kube.*)$'") for host in MASTERS]


def is_listened_to(lab, master):
    return bool(lab.ssh(master, f"ss -Htn state established src {ADDRESS} and dport ge 61000"))


def assert_listener_follows(lab, former):
    assert [is_listened_to(lab, host) for host in sorted(MASTERS, key=former.__eq__)] in ([1, 0, 0], [0, 1, 0])


def test_without_one_the_kubeconfig_has_a_context_for_each_master(lab, kubeconfig):
    assert "slipway_floating_address gives clients one address" in lab.play().text
    assert servers(kubeconfig)["kubernetes/m3"] == "https://10.77.0.13:6443"
    kubectl = bundle.ensure("1.33.4") / "programs/kubectl"
    lab.do("run", kubectl, f"--kubeconfig={kubeconfig}", "--context=kubernetes-admin@kubernetes/m3", "get", "nodes")


def test_an_address_that_another_machine_has_is_refused(lab):
    assert "already answers for it" in lab.play(fails=True, slipway_floating_address="10.77.0.1").text


def test_it_is_added_and_changed_with_no_restart(lab, kubeconfig):
    before = control_plane(lab)
    for address in (FIRST, ADDRESS):
        lab.set(slipway_floating_address=address)
        lab.predicted()
        assert len(lab.holders(address, MASTERS)) == 1
        assert servers(kubeconfig) == {"kubernetes": f"https://{address}:6443"}
    assert lab.holders(FIRST, MASTERS) == []
    assert lab.play().changed == 0
    assert control_plane(lab) == before
    assert ADDRESS not in lab.ssh("w1", "cat /etc/kubernetes/kubelet.conf")


@pytest.mark.parametrize("attempt", range(3))
def test_it_outlives_its_holders_power(lab, writes, attempt):
    [holder] = lab.holders(ADDRESS, MASTERS)
    other = next(host for host in MASTERS if host != holder)
    writes.check("the time before", other)
    lab.do("stop", holder)
    eventually(lambda: len(lab.holders(ADDRESS, set(MASTERS) - {holder})) == 1)
    writes.check(f"power cut {attempt + 1}, of {holder}", other, longest=6)
    lab.do("start", holder)
    eventually(lambda: lab.status(fails=None)["healthy"], 240)
    assert holder not in lab.holders(ADDRESS, MASTERS)


def test_it_leaves_a_master_whose_api_server_hangs(lab, writes):
    [holder] = lab.holders(ADDRESS, MASTERS)
    lab.ssh(holder, "kill -STOP $(pidof kube-apiserver)")
    eventually(lambda: lab.holders(ADDRESS, MASTERS) not in ([], [holder]), 20)
    lab.ssh(holder, "kill -CONT $(pidof kube-apiserver)")
    eventually(lambda: lab.status(fails=None)["healthy"], 240)
    writes.check("a frozen API server", longest=15)


def test_a_client_that_reconnects_at_once_is_not_left_waiting(lab, writes):
    lab.put("client", "/root/listener.py", LISTENER)
    lab.ssh("client", "systemd-run --unit=listener python3 /root/listener.py")
    for _ in range(5):
        eventually(lambda: any(map(partial(is_listened_to, lab), MASTERS)), 3)
        [holder] = lab.holders(ADDRESS, MASTERS)
        lab.ssh(holder, "systemctl restart slipway-api-address")
        eventually(partial(assert_listener_follows, lab, holder), 3, 0.2)
    lab.ssh("client", "systemctl stop listener")
    writes.check("five handovers", longest=2)


def test_it_moves_ahead_of_an_upgrade(lab, writes):
    lab.set(**lab.of_version("1.34.3"))
    lab.play(playbook="playbooks/upgrade.yml")
    writes.check("an upgrade", longest=2)


def test_it_moves_ahead_of_a_reboot(lab, writes, tmp_path):
    (tmp_path / "tasks.yml").write_text("- {name: Do nothing, ansible.builtin.command: 'true'}")
    options = {"slipway_maintain_tasks": str(tmp_path / "tasks.yml"), "slipway_maintain_reboot": "always"}
    lab.play("--limit=masters", playbook="playbooks/maintain.yml", **options)
    writes.check("maintain", longest=2)


def test_masters_that_do_not_hear_each_other_are_reported(lab):
    deaf = next(host for host in MASTERS if host not in lab.holders(ADDRESS, MASTERS))
    lab.ssh(deaf, "iptables -I INPUT -p 112 -j DROP")
    eventually(lambda: len(lab.holders(ADDRESS, MASTERS)) == 2)
    assert f"all hold the floating address {ADDRESS}" in " ".join(lab.status(fails=True)["problems"])
    lab.ssh(deaf, "iptables -D INPUT -p 112 -j DROP")
    eventually(lambda: len(lab.holders(ADDRESS, MASTERS)) == 1)


def test_it_is_removed_with_no_restart(lab, kubeconfig):
    before = control_plane(lab)
    lab.set(slipway_floating_address=None)
    lab.predicted()
    assert lab.holders(ADDRESS, MASTERS) == []
    assert len(servers(kubeconfig)) == 4
    assert lab.play().changed == 0
    assert control_plane(lab) == before
