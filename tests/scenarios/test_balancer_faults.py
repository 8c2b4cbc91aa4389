"""The real HAProxy and keepalived in front of failing masters, in network namespaces. It needs root, and no lab."""

import ctypes
import ipaddress
import os
import re
import select
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from slipway_lab import debian
from unit import builders

from plugins.module_utils.network import neighbours
from plugins.module_utils.shared import layout
from plugins.plugin_utils.node.balancers import balancer, ipvs
from plugins.plugin_utils.settings import endpoint

# Only a limit for waits that would otherwise never end.
PATIENCE = 30
LARGE = bytes(range(251)) * 100_000
PREFIXES = {4: "192.0.2.", 6: "2001:db8::"}

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")


@pytest.fixture(scope="module", autouse=True)
def _lab_goes_down():
    """There is none of this file's to take down."""


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def join(namespace):
    if ctypes.CDLL(None, use_errno=True).setns(namespace.fileno(), 0):
        raise OSError(ctypes.get_errno(), "setns")


def sh(*lines, pid=None):
    enter = ["nsenter", f"--net=/proc/{pid}/ns/net"] if pid else []
    return subprocess.check_output([*enter, "sh", "-ec", "\n".join(lines)], text=True)


def addresses(last):
    return [f"ip address add {PREFIXES[4]}{last}/24 dev eth0", f"ip address add {PREFIXES[6]}{last}/64 dev eth0 nodad"]


class Segment:
    """The test's own thread is a node on it, with no way out."""

    def __init__(self, stack):
        self.stack = stack
        stack.enter_context(self.inside(self._namespace()))
        sh("ip link set lo up", "ip link add eth0 address 02:00:00:00:00:01 up type bridge", *addresses(1))

    def _namespace(self):
        hold = ["unshare", "--net", "sh", "-c", "echo; read _"]
        holder = self.stack.enter_context(subprocess.Popen(hold, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
        assert holder.stdout.readline()
        return holder.pid

    @contextmanager
    def inside(self, pid):
        with open("/proc/thread-self/ns/net") as before, open(f"/proc/{pid}/ns/net") as wanted:
            join(wanted)
            try:
                yield
            finally:
                join(before)

    def host(self, last):
        pid = self._namespace()
        sh(f"ip link add to{last} up master eth0 type veth peer name eth0 address 02:00:00:00:00:{last} netns {pid}")
        sh("ip link set eth0 up", *addresses(last), pid=pid)
        return pid

    def start(self, *command):
        process = self.stack.enter_context(subprocess.Popen(command))
        self.stack.callback(process.terminate)
        return process

    def connect(self, address):
        """Like a TLS client, it speaks first."""
        sock = self.stack.enter_context(socket.create_connection(address, 2))
        sock.sendall(b"?")
        return sock


class Master:
    """It answers TLS as /readyz does, "?" with its own number, and "!" at length."""

    def __init__(self, segment, last, family, tls):
        self.number, self.ip, self.tls, self.state = last, f"{PREFIXES[family]}{last}", tls, "ready"
        with segment.inside(segment.host(last)):
            kind = socket.AF_INET if family == 4 else socket.AF_INET6
            self.listener = segment.stack.enter_context(socket.create_server((self.ip, layout.API_PORT), family=kind))
        segment.stack.callback(self._stop_listening)
        # Or the kernel would soon report it unreachable, which it cannot for a master behind a router.
        sh(f"ip neighbour replace {self.ip} lladdr 02:00:00:00:00:{last} dev eth0 nud permanent")
        threading.Thread(target=self._accept, daemon=True).start()

    def become(self, state):
        self.state = state
        if state == "refusing":
            self._stop_listening()
        sh(f"ip link set to{self.number} {'nomaster' if state == 'off' else 'master eth0'}")

    def _stop_listening(self):
        with suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=self.listener.accept()[:1], daemon=True).start()

    def _serve(self, sock):
        with suppress(OSError), sock:
            if sock.recv(1, socket.MSG_PEEK) == b"\x16" and self.state != "frozen":
                with self.tls.wrap_socket(sock, server_side=True) as secure:
                    secure.recv(4096)
                    status = b"500 Not ready" if self.state == "unready" else b"200 OK"
                    secure.sendall(b"HTTP/1.0 " + status + b"\r\nContent-Length: 2\r\n\r\nok")
                    secure.unwrap()
                return
            while question := sock.recv(4096):
                if self.state != "frozen":
                    sock.sendall(LARGE if question == b"!" else bytes([self.number]))


def answer(sock, timeout=PATIENCE):
    """The master's number, "closed" or "hanging"."""
    if not select.select([sock], [], [], timeout)[0]:
        return "hanging"
    with suppress(ConnectionError):
        return next(iter(sock.recv(1)), "closed")
    return "closed"


def ask(sock):
    with suppress(ConnectionError):
        sock.sendall(b"?")
    return answer(sock)


def reached(segment, address):
    """One open connection to each master that gets any."""
    found = {}
    for _ in range(6):
        with suppress(OSError):
            sock = segment.connect(address)
            found[answer(sock, 2)] = sock
    return {number: sock for number, sock in found.items() if number != "closed"}


def program(tree, name):
    folders = [tree.root / debian.LIBRARIES, tree.root / "lib/x86_64-linux-gnu"]
    loader = next(folder / debian.LOADER for folder in folders if (folder / debian.LOADER).is_file())
    return [loader, "--library-path", ":".join(map(str, folders)), tree.find(name)]


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    pem = tmp_path_factory.mktemp("tls") / "both.pem"
    sh(f"openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=api -keyout - >{pem}")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(pem)
    return context


@pytest.fixture
def segment():
    with ExitStack() as stack:
        yield Segment(stack)


@pytest.fixture(scope="module", params=["bookworm", "trixie", "forky"])
def tree(request):
    """Its scope puts it before `segment`, from which no download gets out."""
    return debian.unpack(request.param, ["haproxy", "keepalived"])


class TestHaproxy:
    API = ("127.0.0.1", layout.BALANCER_PORT)

    @pytest.fixture
    def masters(self, request, tree, segment, tls, tmp_path):
        masters = [Master(segment, 11 + index, 4, tls) for index in range(getattr(request, "param", 3))]
        (tmp_path / "config").write_text(balancer.config([master.ip for master in masters]))
        segment.start(*program(tree, "haproxy"), "-db", "-n", "500", "-f", tmp_path / "config")
        until(lambda: set(reached(segment, self.API)) == {master.number for master in masters})
        return masters

    @pytest.mark.parametrize(
        ("masters", "fault"), [(3, "off"), (3, "frozen"), (1, "off"), (1, "refusing")], indirect=["masters"]
    )
    def test_no_connection_hangs_on_a_dead_master(self, segment, masters, fault):
        idle, opened = reached(segment, self.API), []
        masters[0].become(fault)
        # So some are still being opened at the moment when it is marked down.
        while (watch := answer(idle[11], 0.1)) == "hanging" and len(opened) < PATIENCE * 10:
            opened.append(segment.connect(self.API))
        assert watch == "closed"
        deadline = time.monotonic() + PATIENCE
        outcomes = [answer(sock, max(0, deadline - time.monotonic())) for sock in opened]
        others = [master.number for master in masters[1:]]
        assert {*outcomes, "closed"} == {*others, "closed"}
        assert [ask(idle[number]) for number in others] == others

    def test_a_slow_client_gets_all_of_a_large_answer_after_it_has_closed_its_own_side(self, segment, masters):
        sock = reached(segment, self.API)[11]
        sock.sendall(b"!")
        sock.shutdown(socket.SHUT_WR)
        sock.settimeout(PATIENCE)
        time.sleep(1)
        with sock.makefile("rb") as stream:
            assert stream.read() == LARGE

    def test_an_idle_connection_outlives_every_short_timeout(self, segment, masters):
        idle = reached(segment, self.API)
        timeouts = re.findall(r"timeout \S+ (\d+)s", balancer.config([]))
        assert answer(idle[11], max(map(int, timeouts)) + 3) == "hanging"
        assert ask(idle[11]) == 11

    def test_with_no_master_ready_connections_are_closed_until_one_is(self, segment, masters):
        idle = reached(segment, self.API)
        for master in masters:
            master.become("unready")
        assert [answer(sock) for sock in idle.values()] == ["closed"] * 3
        assert reached(segment, self.API) == {}
        masters[1].become("ready")
        until(lambda: set(reached(segment, self.API)) == {12})


@pytest.mark.skipif(not Path("/proc/net/ip_vs").exists(), reason="the module ip_vs is not loaded")
class TestIpvs:
    class Node:
        def __init__(self, tree, segment, tls, folder, family, count):
            self.segment, self.config = segment, folder / "config"
            self.settings = builders.settings(api_balancer="ipvs", **(builders.IPV6_ONLY if family == 6 else {}))
            self.api = (str(endpoint.virtual_address(self.settings)), layout.API_PORT)
            self.masters = [Master(segment, 11 + index, family, tls) for index in range(count)]
            self.write(self.masters)
            sh(
                f"ip route replace local {self.api[0]} dev lo src {PREFIXES[family]}1",
                *(f"echo {value} >/proc/sys/{name}" for name, value in ipvs.SYSCTLS.items()),
            )
            # Debian's keepalived reads its build options from /etc.
            etc = shutil.copytree(tree.root / "etc/keepalived", folder / "etc/keepalived").parent
            for name in ("passwd", "group"):
                shutil.copy(f"/etc/{name}", etc)
            mounts = f"mount --bind {etc} /etc; mount -t tmpfs -o mode=755 run /run; mkdir /run/slipway-ipvs"
            apart = ["unshare", "--mount", "sh", "-ec", f'{mounts}; exec "$@"', "-"]
            options = ["--dont-fork", "--log-console", "--no-syslog", "--check", f"--use-file={self.config}"]
            self.keepalived = segment.start(*apart, *program(tree, "keepalived"), *options)
            self.settles_on(*(master.number for master in self.masters))

        def write(self, masters):
            self.config.write_text(ipvs.config_file([master.ip for master in masters], self.settings).content)

        def table(self):
            """The numbers of the masters in the API's virtual server."""
            text = Path("/proc/thread-self/net/ip_vs").read_text()
            rows = "".join(re.findall(rf"^TCP .*:{layout.API_PORT:04X} .*\n((?:  ->.*\n)*)", text, re.MULTILINE))
            ips = [ipaddress.ip_address(bytes.fromhex(re.sub(r"\W", "", ip))) for ip in re.findall(r"> (\S+):", rows)]
            return {master.number for master in self.masters if ipaddress.ip_address(master.ip) in ips}

        def settles_on(self, *numbers):
            until(lambda: self.table() == set(numbers))
            found = reached(self.segment, self.api)
            assert set(found) == set(numbers)
            return found

        def keeps(self, *numbers):
            """For longer than it takes to put an unready master out."""
            for _ in range(50):
                assert self.table() >= set(numbers)
                time.sleep(0.2)

    @pytest.fixture
    def start(self, tree, segment, tls, tmp_path):
        return lambda count, family=4: self.Node(tree, segment, tls, tmp_path, family, count)

    def test_a_single_master_stays_when_it_is_not_ready(self, start):
        node = start(1)
        watch = node.settles_on(11)[11]
        node.masters[0].become("unready")
        node.keeps(11)
        assert ask(watch) == 11

    @pytest.mark.parametrize("family", [4, 6])
    def test_the_last_master_stays_whichever_it_is_and_only_until_another_is_ready(self, start, family):
        node = start(3, family)
        first, second, last = node.masters
        watches = node.settles_on(11, 12, 13)
        first.become("off")
        second.become("frozen")
        node.settles_on(13)
        assert (ask(watches[11]), ask(watches[12])) == ("closed", "closed")
        second.become("off")
        last.become("unready")
        node.keeps(13)
        node.settles_on(13)
        assert ask(watches[13]) == 13
        first.become("ready")
        node.settles_on(11)

    def test_masters_that_are_all_unready_all_serve(self, start):
        node = start(3)
        for master in node.masters:
            master.become("unready")
        time.sleep(10)
        node.settles_on(11, 12, 13)

    def test_a_reload_with_other_masters_cuts_no_connection_to_those_that_stay(self, start):
        node = start(3)
        watch = node.settles_on(11, 12, 13)[12]
        node.masters[2].become("unready")
        for masters, serving in ((node.masters[1:2], [12]), (node.masters, [11, 12])):
            node.write(masters)
            node.keepalived.send_signal(signal.SIGHUP)
            node.keeps(12)
            node.settles_on(*serving)
        assert ask(watch) == 12


@pytest.mark.parametrize("family", [4, 6])
class TestHolder:
    def test_a_host_behind_a_firewall_is_seen_and_the_cache_is_left_alone(self, segment, family):
        # Neighbour discovery is ICMPv6, so a host that drops that too has no working address.
        chain = "chain in { type filter hook input priority 0; policy drop; icmpv6 type nd-neighbor-solicit accept; }"
        for pid in (segment.host(50), None):
            sh(f"nft 'table inet wall {{ {chain}; }}'", pid=pid)
        assert neighbours.holder(f"{PREFIXES[family]}50") == "02:00:00:00:00:50"
        assert f"{PREFIXES[family]}50" not in sh("ip neighbour show nud all")

    def test_a_host_with_no_route_back_is_seen(self, segment, family):
        address = f"{PREFIXES[family]}99"
        alone = [
            "ip address flush dev eth0 scope global",
            f"ip address add {address} dev eth0" + " nodad" * (family == 6),
        ]
        sh(*alone, "echo 1 >/proc/sys/net/ipv4/conf/all/rp_filter", pid=segment.host(50))
        assert neighbours.holder(address) == "02:00:00:00:00:50"

    def test_a_stale_entry_and_other_hosts_count_for_nothing(self, segment, family):
        segment.host(50)
        sh(f"ip neighbour add {PREFIXES[family]}99 lladdr 02:00:00:00:00:50 dev eth0 nud reachable")
        assert neighbours.holder(f"{PREFIXES[family]}99") == ""

    def test_the_host_s_own_second_interface_is_no_other_machine(self, segment, family):
        address = f"{PREFIXES[family]}99"
        sh(
            "ip link add port up master eth0 type veth peer name eth1",
            "ip link set eth1 up",
            f"ip address add {address} dev eth1" + " nodad" * (family == 6),
        )
        assert neighbours.holder(address) == ""

    def test_nobody_answers_on_a_link_that_is_down(self, segment, family):
        segment.host(50)
        sh("echo 1 >/proc/sys/net/ipv6/conf/eth0/keep_addr_on_down", "ip link set eth0 down")
        assert neighbours.holder(f"{PREFIXES[family]}50") == ""
