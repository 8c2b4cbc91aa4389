"""The lab, driven as a user would drive it."""

import json
import os
import re
import shlex
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import yaml
from slipway_lab import bundle, debian, inventory, ssh
from slipway_lab.host import find as find_host

ROOT = Path(__file__).resolve().parents[2]
LAB = str(ROOT / "tests/lab/lab")
INVENTORY = ROOT / ".lab/inventory"
LAST_OUTPUT = ROOT / ".lab/last-run.log"
BUSYBOX = "lab.test/busybox:1"
CONTROL_PLANE = ("kube-apiserver", "kube-controller-manager", "kube-scheduler")
_FILES = "find /etc /usr/local /opt /var/lib /root/.kube/config -type f -o -type l"
_FIREWALLD_RULES = (
    "systemctl -q is-active firewalld || exit 0; for when in '' --permanent; do for what in zones policies;"
    " do firewall-cmd --list-all-$what $when | awk -v w=$when '/^[^ ]/ {name=$1} {print w, name, $0}'; done; done"
)
# The system's own services write there as they like. keepalived, whose package stays, notes its number for iproute2.
_NOT_OF_SYSTEM = "grep -vE '^/var/lib/(systemd|NetworkManager|cloud)/|^/etc/iproute2/rt_addrprotos.d/keepalived.conf'"
_ETCD_FILES = {"cacert": "ca.crt", "cert": "healthcheck-client.crt", "key": "healthcheck-client.key"}


def eventually(check, timeout=120, interval=1):
    """Repeat `check` until it neither fails an assertion nor returns something false."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            result = check()
            assert result is None or result, f"still {result!r} after {timeout} s"
            return result
        except AssertionError:
            if time.monotonic() > deadline:
                raise
        time.sleep(interval)


@dataclass
class Run:
    status: int
    output: str
    # (host, action) for everything that the tasks reported.
    actions: set
    seconds: float
    # What --check --diff printed before it.
    diff: str = ""

    @property
    def text(self):
        """The output, whichever way Ansible folded its lines."""
        return " ".join(self.output.replace("\\n", " ").split())

    @property
    def changed(self):
        return sum(map(int, re.findall(r" changed=(\d+) +unreachable", self.output)))

    def of(self, host):
        return {action for name, action in self.actions if name == host}

    def assert_predicted_by(self, check):
        more, fewer = sorted(self.actions - check.actions), sorted(check.actions - self.actions)
        assert self.actions == check.actions, f"only in the real run: {more}; only in --check: {fewer}"

    @property
    def restarts(self):
        return {(host, each.removeprefix("restart ")) for host, each in self.actions if each.startswith("restart ")}


class Lab:
    def __init__(self, masters, nodes, version="1.34.3", *options):
        self.do("up", "--masters", str(masters), "--nodes", str(nodes), "--version", version, *options)

    def do(self, *words):
        subprocess.run([LAB, *words], check=True, stdin=subprocess.DEVNULL)

    def ssh(self, host, command, stdin="", check=True):
        data = stdin if isinstance(stdin, bytes) else stdin.encode()
        # What `lab ssh` runs. Starting that program would cost more than the login.
        login = ssh.command(find_host(host), [command])
        done = subprocess.run(login, input=data, capture_output=True, timeout=300)
        assert not (check and done.returncode), f"{host}: {command}\n{(done.stdout + done.stderr).decode()}"
        return done.stdout.decode().strip()

    def ad_hoc(self, host, module, arguments, **variables):
        """The output of one module, run with the inventory's login."""
        command = [LAB, "run", "ansible", host, "-i", INVENTORY, "-m", module, "-a", arguments]
        # A shared connection would hide a change of the way to the host.
        command += ["-e", json.dumps(variables), "--ssh-extra-args=-S none"]
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, cwd=ROOT).stdout

    def put(self, host, path, content):
        self.ssh(host, f"mkdir -p {shlex.quote(os.path.dirname(path))} && cat > {shlex.quote(path)}", content)

    def kubectl(self, command, on="m1", **options):
        # --request-timeout does not cover the dial of an exec, which would outlast any `eventually`.
        limit = "timeout 20 " if command.startswith("exec ") else ""
        return self.ssh(on, f"{limit}kubectl --request-timeout=20s {command}", **options)

    def get(self, what, on="m1"):
        return json.loads(self.kubectl(f"get {what} -o json", on))

    def ready_nodes(self, on="m1"):
        rows = [line.split() for line in self.kubectl("get nodes --no-headers", on).splitlines()]
        return sorted(row[0] for row in rows if row[1] == "Ready")

    def stand_in_controller(self, on="m1"):
        """Owner references with which a drain takes a pod, and nothing brings it back."""
        uid = eventually(lambda: self.get("namespace default", on))["metadata"]["uid"]
        return [{"apiVersion": "v1", "kind": "Namespace", "name": "default", "uid": uid, "controller": True}]

    def start_pod(self, name, node, on="m1", image=BUSYBOX, has_controller=True, **fields):
        owners = self.stand_in_controller(on) if has_controller else []
        pod = {"nodeName": node, "terminationGracePeriodSeconds": 1, **fields}
        spec = shlex.quote(json.dumps({"metadata": {"ownerReferences": owners}, "spec": pod}))
        command = f"run {name} --image={image} --overrides={spec} --command -- /bin/sleep 9999"
        eventually(lambda: self.kubectl(command, on))
        self.ssh(on, f"kubectl wait --for=condition=Ready pod/{name} --timeout=90s")

    def etcdctl(self, command, on="m1"):
        files = " ".join(f"--{flag}=/etc/kubernetes/pki/etcd/{name}" for flag, name in _ETCD_FILES.items())
        if on.startswith("e"):
            files = files.replace("healthcheck-client", "peer")
        return json.loads(
            self.ssh(on, f"nsenter -t $(pidof -s etcd) -m -r /usr/local/bin/etcdctl {files} -w json {command}")
        )

    def assert_one_cluster(self, masters, workers=()):
        """One CA, etcd members equal to masters, and all nodes Ready."""
        for master in masters:
            members = self.etcdctl("member list", master)["members"]
            assert sorted(member.get("name") for member in members if not member.get("isLearner")) == sorted(masters)
            assert len(members) == len(masters)
        assert len({self.ssh(host, "cat /etc/kubernetes/pki/ca.crt") for host in (*masters, *workers)}) == 1
        assert self.ready_nodes(masters[0]) == sorted([*masters, *workers])

    def answers(self, origin, host, port, family=4):
        """Whether a TCP connection comes about."""
        last = find_host(host).address.rpartition(".")[2]
        address = f"10.77.0.{last}" if family == 4 else f"fd00:77::{last}"
        connect = ["python3", "-c", f"import socket; socket.create_connection(({address!r}, {port}), 1); print('yes')"]
        if origin == "controller":
            return subprocess.run([LAB, "run", *connect], capture_output=True, text=True).stdout.strip() == "yes"
        return self.ssh(origin, shlex.join(connect), check=False) == "yes"

    def holders(self, address, hosts):
        return [host for host in hosts if self.ssh(host, f"ip -brief address show to {address}")]

    def backends(self, host):
        return re.findall(r"server (\S+) \S+:6443", self.ssh(host, "cat /etc/slipway/haproxy/haproxy.cfg"))

    def unlist(self, host):
        self.edit("hosts.yml", lambda groups: [group.get("hosts", {}).pop(host, None) for group in groups.values()])

    def remove(self, nodes, *arguments, **options):
        return self.play(
            *arguments,
            playbook="playbooks/remove_node.yml",
            **{"slipway_remove": nodes, "slipway_confirm": "kubernetes", **options},
        )

    def status(self, *arguments, **options):
        """The report of status.yml, which changes nothing."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "status.json")
            run = self.play(*arguments, playbook="playbooks/status.yml", slipway_status_file=str(file), **options)
            assert run.changed == 0
            return json.loads(file.read_text())

    def doctor(self, *arguments, **options):
        """The report of doctor.yml, with its output and its seconds."""
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, "doctor.json")
            run = self.play(*arguments, playbook="playbooks/doctor.yml", slipway_doctor_file=str(file), **options)
            assert file.exists(), run.output[-6000:]
            return json.loads(file.read_text()) | {"output": run.output, "seconds": run.seconds}

    def predicted(self, *arguments, **options):
        """A real run that does exactly what --check said."""
        check = self.play("--check", "--diff", *arguments, **options)
        real = self.play(*arguments, **options)
        real.assert_predicted_by(check)
        real.diff = check.output
        return real

    def processes(self, host):
        """Changes when anything of the cluster restarts."""
        pattern = "^(containerd|kubelet|haproxy|etcd|kube-.*|coredns)$"
        return self.ssh(host, f"pgrep -l '{pattern}'; systemctl show -p MainPID slipway-routed")

    def disk(self, host):
        """Changes when anything is installed or configured."""
        folders = "/etc /usr/local /opt /var/lib /root/.kube"
        listing = f"find {folders} -not -type d -printf '%p %s %T@\\n' 2>/dev/null"
        return self.ssh(host, f"{listing} | {_NOT_OF_SYSTEM} | sort | sha256sum")

    def files(self, host):
        """What a reset must bring back to that of a blank host."""
        files = self.ssh(host, f"{_FILES} | {_NOT_OF_SYSTEM}").splitlines()
        # firewalld writes a zone's file at the first change, and keeps copies. So its rules stand for its files.
        rules = self.ssh(host, _FIREWALLD_RULES).splitlines()
        return {file for file in files if not file.startswith("/etc/firewalld/")} | set(rules)

    def cordoned(self, on="m1"):
        return [
            node["metadata"]["name"] for node in self.get("nodes", on)["items"] if node["spec"].get("unschedulable")
        ]

    def edit(self, name, change):
        path = INVENTORY / name
        document = yaml.safe_load(path.read_text())
        change(document)
        path.write_text(yaml.safe_dump(document, sort_keys=False))

    def settings(self):
        return yaml.safe_load((INVENTORY / "group_vars/all.yml").read_text())

    def set(self, **variables):
        """None removes a variable."""

        def change(document):
            document.update(variables)
            for name in [name for name, value in variables.items() if value is None]:
                del document[name]

        self.edit("group_vars/all.yml", change)

    def include(self, file):
        """Add a file's variables as they are written, so that one with no value stays."""
        self.edit("group_vars/all.yml", lambda document: document.update(yaml.safe_load(file.read_text())))

    def of_version(self, version):
        """The settings that an upgrade to it changes."""
        return inventory.of_version(version, bundle.ensure(version))

    def play(
        self,
        *arguments,
        playbook="site.yml",
        fails=False,
        kill_when=None,
        watch=None,
        pause=None,
        cwd=ROOT,
        env=None,
        **variables,
    ):
        """`kill_when` and `watch` get the output so far. Once the first returns true, the run is killed.

        `pause` is a text and a function: when the text appears, Ansible stands still while the function runs.
        With `fails=None` it may end in any way.
        """
        with tempfile.TemporaryDirectory() as folder:
            log, actions = Path(folder, "log"), Path(folder, "actions")
            actions.touch()
            recording = {
                "ANSIBLE_CALLBACK_PLUGINS": str(Path(__file__).parent / "callback_plugins"),
                "ACTIONS_FILE": str(actions),
            }
            command = [
                LAB,
                "run",
                "ansible-playbook",
                str(playbook),
                "-i",
                str(INVENTORY),
                "-e",
                json.dumps(variables),
                *arguments,
            ]
            began = time.monotonic()
            with log.open("w") as output:
                process = subprocess.Popen(
                    command,
                    cwd=cwd,
                    env={**os.environ, **recording, "PYTHONUNBUFFERED": "1", **(env or {})},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
            try:
                while process.poll() is None and not (kill_when and kill_when(log.read_text())):
                    if watch:
                        watch(log.read_text())
                    if pause and pause[0] in log.read_text():
                        process.send_signal(signal.SIGSTOP)
                        pause[1]()
                        process.send_signal(signal.SIGCONT)
                        pause = None
                    with suppress(subprocess.TimeoutExpired):
                        process.wait(0.1)
            finally:
                kill_tree(process)
            done = {tuple(json.loads(line)) for line in actions.read_text().splitlines()}
            run = Run(process.returncode, log.read_text(), done, time.monotonic() - began)
        LAST_OUTPUT.write_text(run.output)
        print(f"--- {playbook} {' '.join(arguments)}: status {run.status}, {run.seconds:.0f} s")
        expected = run.status == -signal.SIGKILL if kill_when else (run.status != 0) == fails
        assert expected or fails is None, run.output[-6000:]
        return run

    def install_package(self, host, package):
        """Debian's own package, on a host that has no way to Debian's archive."""
        self.ssh(
            host,
            "cat > /var/tmp/package.deb && dpkg --install /var/tmp/package.deb",
            next(debian.archives("trixie", [package]).glob(f"{package}_*")).read_bytes(),
        )

    def offer_packages(self, host, *packages):
        """A repository on the host's own disk, in place of Debian's, with these and all that they depend on."""
        archive = subprocess.check_output(["tar", "-c", "-C", debian.archives("trixie", packages), "."])
        self.ssh(
            host,
            "mkdir -p /var/repository && cd /var/repository && tar -x && rm -f /etc/apt/sources.list.d/* &&"
            " for deb in *.deb; do dpkg-deb --field $deb; echo Filename: ./$deb; echo Size: $(stat -c %s $deb);"
            " echo SHA256: $(sha256sum <$deb | cut -c-64); echo; done >Packages"
            " && echo 'deb [trusted=yes] file:/var/repository ./' >/etc/apt/sources.list",
            archive,
        )

    def verify(self):
        """A pod on one node reaches a pod on another through a Service's name."""
        self.play(playbook="tests/molecule/default/verify.yml")


def kill_tree(process):
    """Ansible's workers start sessions of their own, so its descendants are found one by one."""
    if process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        pending, found = [process.pid], []
        while pending:
            found.append(pending.pop())
            listed = subprocess.run(["pgrep", "-P", str(found[-1])], capture_output=True, text=True).stdout
            pending += map(int, listed.split())
        subprocess.run(["kill", "-KILL", *map(str, found)], capture_output=True)
    process.wait()
