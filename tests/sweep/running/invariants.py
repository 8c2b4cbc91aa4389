"""What must hold after every call, and a client that keeps writing Secrets."""

import json
from contextlib import suppress
from enum import Flag, auto

from plugins.module_utils.shared import layout

from ..model import api, etcd, network
from ..model.world import Watcher
from .faults import REBOOT, USERS_TASK

SECRETS = "/api/v1/namespaces/default/secrets"


class Promise(Flag):
    """Those that some operations break by design."""

    NONE = 0
    QUORUM = auto()
    MEMBERS_DATA = auto()
    DRAINING = auto()
    WRITES = auto()
    READS = auto()
    ALL = QUORUM | MEMBERS_DATA | DRAINING | WRITES | READS


def ledger_of(machine):
    return json.loads(machine.disk.text(layout.LEDGER) or "{}")


class Invariants(Watcher):
    def __init__(self, world, promises, backup_folder):
        self.world, self._promises, self._backup_folder = world, promises, backup_folder
        self.broken, self._call = [], None
        self._static_pods = {}
        self._voters, self._members = self._voters_with_quorum(), self._members_with_data()
        # Nothing can guard against a power cut or a partition that comes after the gate.
        self._is_exposed = False
        world.watcher = self

    def _break(self, text):
        if not any(each.endswith(text) for each in self.broken):
            self.broken.append(f"At {self._call}: {text}")

    def before(self, call, missed):
        self._call = call
        self._static_pods = {name: dict(machine.static_pods) for name, machine in self.world.machines.items()}
        if missed and call.step in (USERS_TASK, REBOOT):
            self._break(f"it ran although {missed[0]} was lost")

    def after(self, call, has_passed):
        self.world.settle()
        self._check_quorum()
        self._voters = self._voters_with_quorum()
        if call.step in ("gate.wait", "gate") and has_passed:
            self._is_exposed = False
        self._check_members()
        self._check_api_clients()
        self._check_skew()
        self._check_backup()
        self._write_and_read()

    def after_run(self):
        self._call = "the end of the run"
        self.world.settle()
        self._write_and_read()

    def excuse(self):
        self._is_exposed = True

    def restarting(self):
        # With fewer than three members, no restart keeps the quorum.
        if self._voters >= 3:
            self._check_quorum()
        self._write_and_read()

    def losing_api_server(self, machine):
        others = set(network.ready_api_servers(self.world)) - {machine.name}
        offering = [host for host in others if layout.API_ADDRESS_UNIT in self.world.machines[host].services]
        if machine.holds and offering and not self._is_exposed:
            self._break(f"the API server of {machine.name} stopped while it held the floating address")

    def losing_pods(self, machine):
        if machine.workloads and Promise.DRAINING in self._promises:
            self._break(f"{machine.name} was not drained, and lost the pod {min(machine.workloads)}")

    def _voters_with_quorum(self):
        serving = [machine for machine in self.world.machines.values() if etcd.serves(self.world, machine)]
        return max((len(etcd.store_of(self.world, machine).voters) for machine in serving), default=0)

    def _check_quorum(self):
        is_guarded = Promise.QUORUM in self._promises and not self._is_exposed
        if is_guarded and self._voters and not self._voters_with_quorum():
            self._break("etcd lost its quorum")

    def _members_with_data(self):
        texts = {name: machine.disk.text(etcd.DATA) for name, machine in self.world.machines.items()}
        return {name: json.loads(text) for name, text in texts.items() if text not in ("", etcd.CORRUPT)}

    def _check_members(self):
        before, self._members = self._members, self._members_with_data()
        for host, data in before.items() if Promise.MEMBERS_DATA in self._promises else ():
            if self._members.get(host) != data and data["member"] in self.world.stores[data["cluster"]].voters:
                self._break(f"{host} was wiped while etcd lists it")

    def _check_api_clients(self):
        for host, before in self._static_pods.items():
            after = self.world.machines[host].static_pods
            kept = {pod for pod in before if after.get(pod) is before[pod]}
            if layout.API_SERVER in (before.keys() & after.keys()) - kept:
                for pod in kept & {layout.CONTROLLER_MANAGER, layout.SCHEDULER}:
                    self._break(f"{pod} outlived the API server of {host}")

    def _check_skew(self):
        servers = [int(server.minor) for server in network.ready_api_servers(self.world).values()]
        if not servers:
            return
        if max(servers) - min(servers) > 1:
            self._break("the API servers are more than one minor version apart")
        for machine in filter(network.runs_kubelet, self.world.machines.values()):
            minor = int(machine.services[layout.KUBELET_UNIT].version.split(".")[1])
            if not max(servers) - 3 <= minor <= min(servers):
                self._break(f"the kubelet of {machine.name} is outside the skew policy")

    def _check_backup(self):
        machines = self.world.machines.values()
        kept = (name for machine in machines for name in machine.disk.listing(layout.BACKUP_DIR))
        if any(self._backup_folder.rglob("*.backup")) or any(name.endswith(".backup") for name in kept):
            return
        for machine in machines:
            is_rotating = machine.disk.is_file(f"{layout.KUBERNETES_DIR}/{layout.ROTATION}")
            if is_rotating or {"upgrading", "adopted"} & set(ledger_of(machine)):
                self._break("an upgrade, a rotation or an adoption began with no backup")

    def _write_and_read(self):
        servers = network.ready_api_servers(self.world)
        if len({id(server.store) for server in servers.values()}) > 1:
            self._break("ready API servers are of two clusters")
        for host, server in servers.items() if Promise.WRITES in self._promises else ():
            # One for each key that it writes with. More would show nothing new, and make equal worlds differ.
            path = f"{SECRETS}/through-{host}-{''.join(server.keys[0][1:2]) or 'plain'}"
            if path not in self.world.acknowledged:
                server.write(path, {})
                self.world.acknowledged.add(path)
        for host, server in servers.items():
            self._read_all(host, server)

    def _read_all(self, host, server):
        if not self.world.acknowledged <= set(server.store.objects):
            self._break(f"an acknowledged write is lost, as seen through {host}")
        with suppress(api.Unreadable):
            server.items("/api/v1/secrets")
            return
        if Promise.READS in self._promises:
            self._break(f"a Secret cannot be read through {host}, which is ready")
