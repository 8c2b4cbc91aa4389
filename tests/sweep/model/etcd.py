"""etcd: its members, their quorum, and the calls of its JSON gateway.

The members of one cluster share one `Store`. A member's data folder only says whose member it is.
"""

import base64
import hashlib
import json
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from plugins.module_utils.shared import etcd_members, layout

from . import trust
from .machine import ETCD_CA

DATA = f"{layout.ETCD_DIR}/member/snap/db"
CORRUPT = "corrupt"
_LOGS = "/var/log/pods/kube-system_etcd-0"


@dataclass
class Member:
    ip: str
    # Empty until it has started.
    name: str = ""
    is_learner: bool = False
    # It tells that itself, as it starts.
    client_ip: str = ""


@dataclass
class Store:
    members: dict = field(default_factory=dict)
    members_ever: int = 0
    # Kubernetes' objects by their path in the API, and for each Secret the key that it is stored under.
    objects: dict = field(default_factory=dict)
    seals: dict = field(default_factory=dict)
    # The keys that were written to etcd directly.
    keys: dict = field(default_factory=dict)

    def add(self, member):
        self.members_ever += 1
        self.members[str(self.members_ever)] = member
        return str(self.members_ever)

    def id_at(self, ip):
        return next((number for number, member in self.members.items() if member.ip == ip), None)

    @property
    def voters(self):
        return [number for number, member in self.members.items() if not member.is_learner]


class Refusal(Exception):
    pass


def open_data(world, machine):
    """What a process of etcd does as it starts. One that fails is started again, so this is tried again."""
    process, text = machine.etcd, machine.disk.text(DATA)
    if machine.etcd_ip not in machine.ips:
        return _crash(machine, '{"level":"fatal","error":"listen tcp: cannot assign requested address"}')
    if text == CORRUPT:
        return _crash(machine, "panic: freepages: failed to get all reachable pages")
    if not (data := json.loads(text) if text else _new_data(world, machine)):
        return _crash(machine, '{"level":"fatal","msg":"discovery failed"}')
    member = world.stores[data["cluster"]].members.get(data["member"])
    if member is None:
        return _crash(machine, "the member has been permanently removed from the cluster")
    machine.disk.put(DATA, json.dumps(data), 0o600)
    machine.disk.delete(_LOGS)
    process.cluster, process.member, member.name = data["cluster"], data["member"], machine.name
    member.client_ip = machine.etcd_ip
    return None


def _crash(machine, line):
    machine.etcd.cluster = machine.etcd.member = ""
    machine.disk.put(f"{_LOGS}/etcd/0.log", f"time stderr F {line}\n")


def _new_data(world, machine):
    flags = machine.etcd.flags
    if flags.get("initial-cluster-state", "new") == "new":
        name = f"cluster-{len(world.stores) + 1}"
        world.stores[name] = Store()
        return {"cluster": name, "member": world.stores[name].add(Member(machine.etcd_ip))}
    for peer in flags.get("initial-cluster", "").split(","):
        other = world.at(urlsplit(peer.partition("=")[2]).hostname)
        store = other and world.reaches(machine, other) and store_of(world, other)
        if store and (number := store.id_at(machine.etcd_ip)) and not store.members[number].name:
            return {"cluster": other.etcd.cluster, "member": number}
    return None


def store_of(world, machine):
    """None unless a member runs there that its cluster lists."""
    store = machine.etcd and world.stores.get(machine.etcd.cluster)
    return store if store and machine.etcd.member in store.members else None


def _accepts_peer(world, machine, other):
    """The other's certificate must name the address that is asked for, and the one that it calls from."""
    listed = store_of(world, other).members[other.etcd.member].ip
    client, certificate = trust.Client(machine.etcd.files[ETCD_CA]), other.disk.text(f"{layout.PKI_DIR}/etcd/peer.crt")
    is_there = machine.redirects.get(listed, listed) == other.etcd_ip
    return is_there and all(client.accepts(certificate, ip) for ip in {listed, other.ip})


def _voters_in_touch(world, machine):
    store = store_of(world, machine)
    return sorted(
        other.etcd.member
        for other in world.machines.values()
        if store and store_of(world, other) is store and other.etcd.member in store.voters
        if other is machine
        or (
            world.reaches(machine, other)
            and _accepts_peer(world, machine, other)
            and _accepts_peer(world, other, machine)
        )
    )


def has_quorum(world, machine):
    store = store_of(world, machine)
    return bool(store) and len(_voters_in_touch(world, machine)) > len(store.voters) // 2


def serves(world, machine):
    return has_quorum(world, machine) and machine.etcd.member in store_of(world, machine).voters


def shakes_hands(machine, client):
    certificate = machine.disk.text(f"{layout.PKI_DIR}/etcd/server.crt")
    return client.accepts(certificate, machine.etcd_ip) and trust.vouches(machine.etcd.files[ETCD_CA], client.identity)


def snapshot(store):
    """It ends in its own checksum, as etcd's does."""
    data = json.dumps({"objects": store.objects, "seals": store.seals, "keys": store.keys}).encode()
    return data + hashlib.sha256(data).digest()


def restore(world, machine, content, flags):
    """The text of the new data. Members that are restored with one token are of one cluster."""
    name = flags["initial-cluster-token"]
    if name not in world.stores:
        store = world.stores[name] = Store(**json.loads(content[:-32]))
        for peer, _, url in (entry.partition("=") for entry in flags["initial-cluster"].split(",")):
            store.add(Member(urlsplit(url).hostname, peer))
    return json.dumps({"cluster": name, "member": world.stores[name].id_at(machine.ip)})


def _encoded(data):
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


class Gateway:
    """Each public method answers the path below /v3 whose words it is named for."""

    def __init__(self, world, machine):
        self._world, self._machine, self._store = world, machine, store_of(world, machine)

    def answer(self, path, body):
        """The status and the text."""
        if path == "/health":
            return (200, "ok") if serves(self._world, self._machine) else (503, "RAFT NO LEADER")
        name = path.removeprefix("/v3/").replace("/", "_").replace("-", "_")
        is_local = name in ("maintenance_status", "maintenance_snapshot", "cluster_member_list")
        is_local = is_local and not body.get("linearizable")
        if not (is_local or body.get("serializable") or serves(self._world, self._machine)):
            return 503, "etcdserver: no leader"
        try:
            return 200, json.dumps(getattr(self, name)(body))
        except Refusal as refusal:
            return 503, f"etcdserver: {refusal}"

    def maintenance_status(self, _):
        header = {"member_id": self._machine.etcd.member, "revision": "1000"}
        status = {"header": header, "version": "3.6.5", "dbSize": "20000000", "dbSizeInUse": "5000000"}
        if has_quorum(self._world, self._machine):
            status["leader"] = _voters_in_touch(self._world, self._machine)[0]
        return status

    def maintenance_snapshot(self, _):
        return {"result": {"blob": _encoded(snapshot(self._store))}}

    def maintenance_alarm(self, _):
        return {}

    # The first voter that is in touch always leads, and no revision is kept.
    maintenance_transfer_leadership = kv_compaction = maintenance_alarm

    def maintenance_defragment(self, _):
        """The member answers nobody meanwhile."""
        process = self._machine.etcd
        cluster, process.cluster = process.cluster, ""
        self._world.watch_restart()
        process.cluster = cluster
        self._world.note(self._machine, "defragmented")
        return {}

    def cluster_member_list(self, _):
        def listed(number, member):
            started = (
                {"name": member.name, "clientURLs": [etcd_members.client_url(member.client_ip or member.ip)]}
                if member.name
                else {}
            )
            return {
                "ID": number,
                "peerURLs": [etcd_members.peer_url(member.ip)],
                "isLearner": member.is_learner,
            } | started

        return {"members": [listed(*pair) for pair in self._store.members.items()]}

    def cluster_member_add(self, body):
        if len(_voters_in_touch(self._world, self._machine)) < len(self._store.voters):
            raise Refusal("unhealthy cluster")
        if len(self._store.members) > len(self._store.voters):
            raise Refusal("too many learner members in cluster")
        self._store.add(Member(urlsplit(body["peerURLs"][0]).hostname, is_learner=body["isLearner"]))
        return {}

    def cluster_member_promote(self, body):
        member = self._store.members[body["ID"]]
        if not has_quorum(self._world, self._world.at(member.ip)):
            raise Refusal("can only promote a learner member which is in sync with leader")
        member.is_learner = False
        return {}

    def cluster_member_update(self, body):
        self._store.members[body["ID"]].ip = urlsplit(body["peerURLs"][0]).hostname
        return {}

    def cluster_member_remove(self, body):
        del self._store.members[body["ID"]]
        return {}

    def _all_keys(self):
        keys = dict(self._store.keys)
        for path, seal in self._store.seals.items():
            _, _, _, _, namespace, _, name = path.split("/")
            start = f"k8s:enc:{seal[0]}:v1:{seal[1]}:" if seal else "k8s\0"
            keys[f"/registry/secrets/{namespace}/{name}"] = _encoded(start)
        return keys

    def kv_range(self, body):
        first, end = (base64.b64decode(body.get(name, "")).decode() for name in ("key", "range_end"))
        found = [
            {"key": _encoded(key), "value": value, "mod_revision": "1"}
            for key, value in sorted(self._all_keys().items())
            if key == first or first < key < end
        ]
        return {"kvs": found, "count": str(len(found))} if found else {}

    def kv_put(self, body):
        self._store.keys[base64.b64decode(body["key"]).decode()] = body["value"]
        return {}

    def kv_deleterange(self, body):
        self._store.keys.pop(base64.b64decode(body["key"]).decode(), None)
        return {}

    def kv_txn(self, body):
        """Calls come one at a time, so what was compared has not changed."""
        for step in body["success"]:
            self.kv_put(step["request_put"]) if "request_put" in step else self.kv_deleterange(*step.values())
        return {"succeeded": True}

    def lease_grant(self, _):
        return {"ID": "1"}
