"""All machines and all clusters of etcd."""

from plugins.module_utils.shared import layout

from . import api, controllers, etcd, floating, network
from .machine import Machine, ip_of


class Watcher:
    """Is told of the moments that no state shows afterwards."""

    def restarting(self):
        """A component is between two processes."""

    def losing_api_server(self, machine):
        """It is about to stop, as was planned."""

    def losing_pods(self, machine):
        """The pods that run there are about to end, and not through the API."""


class World:
    def __init__(self, hosts):
        self.machines = {name: Machine.blank(name) for name in hosts}
        self.stores, self.karmada = {}, etcd.Store()
        # The Secrets that an API server has confirmed to the client.
        self.acknowledged = set()
        # What was done to hosts and leaves no other trace, such as a user's task.
        self.events = set()
        # Seconds that the hosts' code has slept. No real time passes for that.
        self.clock = 0
        self.watcher = Watcher()

    def __getstate__(self):
        return vars(self) | {"watcher": Watcher()}

    def at(self, ip):
        return next((machine for machine in self.machines.values() if ip in (*machine.ips, machine.holds)), None)

    def managed_at(self, ip):
        """The controller has a network of its own to the hosts, on which no address changes."""
        return next(machine for name, machine in self.machines.items() if ip_of(name) == ip)

    def reaches(self, origin, other):
        return other.is_on and (origin is other or not (origin.is_cut_off or other.is_cut_off))

    def note(self, machine, event):
        self.events.add(f"{machine.name} {event}")

    def watch_restart(self):
        self.watcher.restarting()

    def reboot(self, machine):
        self.watcher.losing_pods(machine)
        self.watcher.losing_api_server(machine)
        machine.power_off()
        self.watch_restart()
        machine.boot()

    def settle(self):
        """Let all happen that happens by itself."""
        self.start_processes()
        for server in list(network.ready_api_servers(self).values())[:1]:
            controllers.reconcile(self, server)
        controllers.fill_statuses(api.Server(self.karmada))

    def start_processes(self):
        for machine in filter(network.runs_kubelet, self.machines.values()):
            self._follow_manifests(machine)
        for machine in self.machines.values():
            if machine.etcd and not etcd.store_of(self, machine):
                etcd.open_data(self, machine)
        floating.elect(self)

    def _follow_manifests(self, machine):
        for pod in layout.STATIC_PODS:
            manifest = machine.disk.text(layout.manifest_path(pod))
            if pod in machine.static_pods and machine.static_pods[pod].definition != manifest:
                if pod == layout.API_SERVER:
                    self.watcher.losing_api_server(machine)
                del machine.static_pods[pod]
                self.watch_restart()
            if manifest and pod not in machine.static_pods:
                machine.static_pods[pod] = machine.launch(pod, manifest)
