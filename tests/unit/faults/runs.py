"""The real playbooks, planners and gate, over a model of what each module does on its host.

A model is a generator that yields wherever a fault may fall. It follows its module's order of writes and waits.
"""

import functools
import re
from copy import deepcopy
from dataclasses import replace
from unittest import mock

import yaml

from plugins.module_utils.cluster import etcd, gate
from plugins.module_utils.shared import etcd_members, layout, node_marks
from plugins.module_utils.shared.errors import HostError, NotYet
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.operations import table
from plugins.plugin_utils.pki import authorities
from plugins.plugin_utils.planning import cluster_wide, fixed_settings
from unit import builders, estate
from unit.faults.world import API, Store, blank, ip_of
from unit.programs import ROOT

_OURS = "slipway.kubernetes."
_ON_THE_CONTROLLER = {"debug", "set_fact", "fail", "authorities", "pki", "kubeadm_config", "cni_manifest", "kubeconfig"}
_NOT_MODELLED = {"lock", "join_token", "traffic", "backup", "load_balancer"}


def _tasks(entries, folder, part=""):
    for entry in entries:
        own_part = entry.get("vars", {}).get("plan_part", part)
        [(key, given)] = [pair for pair in entry.items() if "." in pair[0] or pair[0] == "block"]
        name = key.rpartition(".")[2]
        if name == "block":
            yield from _tasks(given, folder, own_part)
        elif name in ("import_role", "include_role"):
            yield from _role(given["name"], own_part, given.get("tasks_from", "main"))
        elif name == "include_tasks" and "{{" in given:
            yield "users_tasks", {}, entry, own_part
        elif name in ("include_tasks", "import_tasks"):
            yield from _tasks(yaml.safe_load((folder / given).read_text()), folder, own_part)
        elif name not in _ON_THE_CONTROLLER | _NOT_MODELLED:
            yield name, given or {}, entry, own_part


def _role(name, part="", file="main"):
    folder = ROOT / "roles" / name.removeprefix(_OURS) / "tasks"
    return _tasks(yaml.safe_load((folder / f"{file}.yml").read_text()), folder, part)


def _stage(text):
    return next(iter(re.findall(r"(?:hosts|play)', '(\w+)'", text)), None)


@functools.cache
def _plays(operation):
    """Those that follow the plan."""
    return [
        (
            _stage(play["hosts"]),
            "serial" in play,
            [
                *_tasks(play.get("pre_tasks", ()), None),
                *(task for role in play.get("roles", ()) for task in _role(role)),
                *_tasks(play.get("tasks", ()), None),
            ],
        )
        for play in yaml.safe_load((ROOT / f"playbooks/{operation}.yml").read_text())[2:]
        if _stage(play["hosts"]) != "probing"
    ]


class Refused(Exception):
    pass


class Run:
    def __init__(self, world, request, snapshot=None):
        """`request` is an Estate, of which the inventory and the settings count."""
        self.world, self.snapshot = world, snapshot
        states = {host: world.observe(host) for host in world.machines}
        down = tuple(host for host in (*request.masters, *request.workers) if host in world.off)
        self.request = request.but(states=states, unreachable=down)
        self.plan = table.named(request.operation).plan(self.request.inputs())
        if refusals := problems.sentences(self.plan.findings, fatal=True):
            raise Refused(refusals)
        self.spec = self.request.spec().with_settings(**(self.plan.cluster.completed if self.plan.cluster else {}))
        self.has_passed_gate = False

    def steps(self):
        """Raises HostError where the playbook would fail."""
        for stage, is_serial, tasks in _plays(self.request.operation):
            hosts = self.plan.stages.get(stage, [])
            for batch in [[host] for host in hosts] if is_serial else [hosts]:
                for name, arguments, entry, part in tasks if batch else ():
                    delegates = self.plan.stages.get(_stage(entry.get("loop", "") + entry.get("delegate_to", "")))
                    for host in batch[:1] if entry.get("run_once") else batch:
                        for on in delegates or ([] if "loop" in entry else [host]):
                            self.host, self.on, self.part = host, on, part
                            yield from self._task(name, arguments)

    def _task(self, name, arguments):
        for _ in getattr(self, name)(**arguments):
            yield f"{name} {' '.join(map(str, arguments.values()))} on {self.on}"
            self.require(self.on not in self.world.off, "it is unreachable")

    @property
    def own(self):
        whole = self.plan.hosts[self.host]
        return whole.parts[self.part] if self.part else whole

    @property
    def machine(self):
        return self.world.machines[self.on]

    @property
    def context(self):
        host = self.on
        settings, node = self.spec.settings[host], self.plan.nodes[host]
        return builders.context(settings=settings, node=node, state=self.machine.state, cluster=self.plan.cluster)

    def require(self, condition, why):
        if not condition:
            raise HostError(f"{self.on}: {why}")

    def api(self):
        serving = self.world.serving(self.on)
        self.require(serving, "no API server is ready")
        return self.world.machines[serving[0]].store

    def update(self, **fields):
        self.world.update(self.on, **fields)

    def apply(self, changes):
        self.machine.state = estate.with_changes(self.context, self.own, changes)

    def host_at(self, address):
        return next(host for host in self.world.machines if re.search(rf"{re.escape(ip_of(host))}\b", address))

    def members(self, ips):
        answering = [host for host in map(self.host_at, ips) if self.world.has_member(host)]
        for host in (host for host in answering if self.world.reaches(self.on, host)):
            return self.world.members(host)
        raise NotYet("no member answers")

    def real_gate(self, function, *arguments, **options):
        def is_healthy(url):
            return self.host_at(url) in self.world.serving(self.on)

        client = lambda ips: mock.Mock(members=lambda: self.members(ips))  # noqa: E731
        with mock.patch.object(etcd, "Etcd", client), mock.patch.object(gate.web, "is_healthy", is_healthy):
            function(*arguments, 0, **options)

    def remove_member(self, ip, through):
        """As `Etcd.remove`."""
        members = self.members(through)
        if leaving := etcd_members.member_at(members, ip):
            self.require(etcd_members.quorum_without(members, [leaving]), "the others would have no quorum")
            voter = next(member["name"] for member in members if member["healthy"])
            del self.world.machines[voter].store.members[self.host_at(ip)]

    def add_member(self, through):
        members = self.members(through)
        self.require(all(member["healthy"] for member in members), "etcd takes no member while one is missing")
        store = self.world.machines[members[0]["name"]].store
        store.members[self.on] = False
        yield
        self.machine.store, self.machine.writes = store, frozenset()
        self.machine.pods["etcd"] = self.version
        yield
        self.require(self.world.has_quorum(self.on), "the learner does not catch up")
        self.machine.writes = frozenset().union(
            *(self.world.machines[peer].writes for peer in self.world.peers(self.on))
        )
        store.members[self.on] = True

    @property
    def version(self):
        return str(self.plan.cluster.artifacts.version)

    def start(self, names, *, wait=True):
        """A restart is a moment without the component, which then starts with no help from the module."""
        for name in names:
            self.machine.pods.pop(name, None)
        self.world.restarting = dict.fromkeys(names, self.version), self.on
        yield
        self.world.finish_restart()
        yield
        if wait:
            self.wait_for(names)

    def wait_for(self, names):
        self.require("etcd" not in names or self.world.has_quorum(self.on), "etcd is not healthy")
        self.require(API not in names or self.world.serves(self.on), "the API server is not ready")

    def stop_control_plane(self):
        for pod in layout.STATIC_PODS:
            self.machine.pods.pop(pod, None)
        gone = {
            name: entry | {"edits": {"manifest": [None, "old"]}}
            for name, entry in self.machine.state.components.items()
        }
        self.update(components=gone)

    def give_keys(self, keys):
        self.machine.keys = keys
        self.machine.state = estate.with_credentials(self.machine.state, self.context, self.own, keys, self.request.now)

    def cluster_keys(self):
        holder = self.plan.cluster.ca_holder
        self.require(holder not in self.world.off, "the master with the keys is unreachable")
        return self.world.machines[holder].keys

    def register(self):
        self.api().nodes.setdefault(self.on, builders.live_node(ips=[ip_of(self.on)]))

    def record(self, names):
        inputs = self.own.work.inputs
        self.update(
            components=self.machine.state.components | {name: {"inputs": inputs[name], "edits": {}} for name in names}
        )

    def begin(self):
        fixed = fixed_settings.of(self.context.settings, self.plan.cluster.artifacts)
        fields = {"name": self.on, "ips": [ip_of(self.on)], "master": self.own.node.master, "fixed": fixed}
        self.update(record=builders.record(**fields, founder=self.own.verb == "found", joined=False))

    # The modules, by their names.

    def prepare(self, concerns):
        for concern in (concern for concern in concerns if self.own.changes.get(concern)):
            yield
            if concern == "programs" and self.machine.state.joined:
                self.update(upgrading=self.context.upgrades_to)
            self.apply(self.own.changes[concern])

    def gate(self, step="before", stops_etcd=False):
        if step == "removal":
            if leaving := [node.ip for node in self.plan.members]:
                yield
                self.has_passed_gate = True
                self.real_gate(gate.wait_until_may_leave, leaving, self.plan.etcd.addresses)
        elif self.own.is_behind_gate and (self.own.restarts or stops_etcd):
            yield
            if step == "before":
                self.has_passed_gate = True
                stops_etcd = stops_etcd or "etcd" in self.own.restarts or bool(self.plan.cluster.new_version)
                addresses = self.plan.cluster.etcd.addresses
                self.real_gate(gate.wait_until_safe, ip_of(self.on), addresses, stops_etcd=stops_etcd)
            elif self.own.state.cluster:
                self.wait_for(layout.STATIC_PODS)

    def users_tasks(self):
        """They reboot the host."""
        yield
        yield from self.start(list(self.machine.pods), wait=False)

    def join(self, secrets_in):
        yield
        own, machine = self.own, self.machine
        keys = machine.keys if own.verb == "found" else self.cluster_keys()
        self.begin()
        yield
        self.apply(change for change in own.changes["node"] if change.verb == "write")
        self.give_keys(
            keys or {layout.ENCRYPTION: "key"} | authorities.complete({}, self.spec.common, self.request.now)
        )
        yield
        if own.verb == "found":
            machine.store = machine.store or Store({self.on: True})
        elif own.node.master:
            yield from self._join_etcd()
        yield from self.start(list(own.work.inputs))
        self.register()
        yield
        self.apply(change for change in own.changes["node"] if change.verb != "write")

    def _join_etcd(self):
        ip, blanks = ip_of(self.on), self.own.blank_masters
        others = [other for other in self.plan.cluster.etcd.addresses if other != ip]
        self.has_passed_gate = True
        self.real_gate(gate.wait_until_safe, ip, others, joins=True, excused=blanks)
        member = etcd_members.member_at(self.members(others), ip)
        if not (member and not member["learner"] and self.machine.store):
            for address in (ip, *blanks):
                self.remove_member(address, others)
                yield
            self.stop_control_plane()
            self.machine.store = None
            self.api().nodes.pop(self.on, None)
            yield from self.add_member(others)

    def reconfigure(self, secrets_in):
        own = self.own
        if not own.changes["node"]:
            return
        yield
        keys, names = self.cluster_keys() if own.work.needs_keys else self.machine.keys, list(own.work.inputs)
        stale = {*names, *own.restart_later}
        self.update(
            components={name: entry for name, entry in self.machine.state.components.items() if name not in stale},
            upgrading=self.context.upgrades_to or self.machine.state.upgrading,
        )
        yield
        self.apply(change for change in own.changes["node"] if change.verb in ("write", "remove"))
        self.give_keys(keys)
        yield from self.start(names)
        if "kubelet" in names and self.world.serving(self.on):
            self.register()
        self.record(names)

    def etcd(self, step):
        if not self.own.changes.get(step):
            return
        yield
        if step == "defragment":
            yield from self.start(["etcd"])
        elif step == "replace":
            leaving = [ip_of(self.on), *self.own.blank_masters]
            others = [ip for ip in self.plan.cluster.etcd.addresses if ip not in leaving]
            self.require(not etcd_members.replacement_obstacles(self.members(others), leaving), "others are unhealthy")
            self.update(replacing_member=True)
            self.stop_control_plane()
            for ip in leaving:
                yield
                self.remove_member(ip, others)
            yield
            self.machine.store = None
            yield from self.add_member(others)
            yield from self.start(layout.STATIC_PODS[1:])
            components = {name: entry | {"edits": {}} for name, entry in self.machine.state.components.items()}
            self.update(replacing_member=False, components=components)

    def store(self, addons=False):
        for change in () if addons else self.plan.cluster_changes.get("stored", ()):
            yield
            self.api().stored[change.subject] = cluster_wide.stored_inputs(self.context)[change.subject]

    def ready(self):
        yield
        store = self.api()
        for name, marks in self.plan.marks.items():
            self.require(name in store.nodes and self.world.reaches(self.on, name), f"{name} is not Ready")
            if patch := node_marks.patch_for(store.nodes[name].marks, marks):
                store.nodes[name] = replace(store.nodes[name], marks=estate.marked(store.nodes[name].marks, patch))
        store.has_dns = True

    def backends(self):
        """`site` writes the same files, so that its last run shows whether all are right."""
        return ()

    def upgrade(self, step):
        if self.own.changes.get(step):
            yield
            if step == "record":
                fixed = fixed_settings.of(self.context.settings, self.plan.cluster.artifacts)
                self.update(record=replace(self.machine.state.record, fixed=fixed), upgrading="", restoring=False)
            else:
                nodes = self.api().nodes
                nodes[self.host] = replace(nodes[self.host], drained=step == "drain")

    def departure(self, step):
        for node in self.plan.members if step == "leave" else self.plan.leaving_nodes:
            yield
            if step == "leave":
                self.remove_member(node.ip, self.plan.etcd.addresses)
            elif step == "delete":
                self.api().nodes.pop(node.name, None)

    def teardown(self, only_api=False):
        yield
        if only_api:
            self.machine.pods.pop(API, None)
            self.update(
                components={name: entry for name, entry in self.machine.state.components.items() if name != API}
            )
            return
        self.update(resetting=True)
        self.machine.pods.clear()
        yield
        self.machine.store = None
        yield
        self.world.machines[self.on] = blank(self.on)

    def restore(self, step):
        yield
        store, writes, keys = self.snapshot
        if step == "unpack" and self.on == self.plan.stages["masters"][0]:
            self.restored = replace(deepcopy(store), members=dict.fromkeys(self.plan.stages["masters"], True))
        elif step == "stop":
            self.stop_control_plane()
            self.update(restoring=True, components={})
            if not self.machine.state.joined:
                self.begin()
        elif step == "replace":
            self.machine.store, self.machine.writes = self.restored, writes
            self.world.acknowledged = set(writes)
        elif step == "launch":
            self.apply(change for change in self.own.changes["node"] if change.verb in ("write", "remove"))
            self.give_keys(keys)
            yield from self.start(list(self.own.work.inputs), wait=False)
        elif step == "wait":
            self.wait_for(layout.STATIC_PODS)
            self.register()
            self.apply(change for change in self.own.changes["node"] if change.verb not in ("write", "remove"))
        elif step == "reconcile":
            listed = (*self.request.masters, *self.request.workers)
            self.api().nodes = {name: node for name, node in self.api().nodes.items() if name in listed}
