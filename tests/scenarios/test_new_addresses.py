"""Hosts that get new addresses: one at a time, and all at once. The tests share one cluster, and run in order."""

import json
import subprocess
import tempfile
from contextlib import contextmanager

import pytest
from scenarios.harness import BUSYBOX, LAB, Lab, eventually
from scenarios.writes import Writes

MASTERS, WORKERS = ["m1", "m2", "m3"], ["w1", "w2"]
HOSTS = [*MASTERS, *WORKERS]
ELSEWHERE = {"m1": "10.78.0.21", "m2": "10.78.0.22", "m3": "10.78.0.23", "w1": "10.78.0.31", "w2": "10.78.0.32"}
CONFIRMED = {"slipway_confirm": "kubernetes"}


def local_volume():
    """A claim that only w2 can serve, and a pod that comes back to it."""
    only_w2 = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["w2"]}]}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": "own"}
    volume = {"capacity": {"storage": "1Mi"}, "local": {"path": "/var/own"}}
    volume["nodeAffinity"] = {"required": {"nodeSelectorTerms": [only_w2]}}
    container = {"name": "main", "image": BUSYBOX, "command": ["sleep", "9999"]}
    container["volumeMounts"] = [{"name": "own", "mountPath": "/own"}]
    specs = {
        "PersistentVolume": common | volume,
        "PersistentVolumeClaim": common | {"resources": {"requests": {"storage": "1Mi"}}, "volumeName": "own"},
        "Pod": {"containers": [container], "volumes": [{"name": "own", "persistentVolumeClaim": {"claimName": "own"}}]},
    }
    items = [{"apiVersion": "v1", "kind": kind, "metadata": {"name": "own"}, "spec": specs[kind]} for kind in specs]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


@pytest.fixture(scope="module")
def lab():
    made = Lab(3, 2)
    made.set(slipway_floating_address="10.77.0.250")
    made.play()
    made.kubectl("label node w2 disk=ssd")
    made.ssh("w2", "mkdir /var/own")
    made.kubectl("apply -f -", stdin=local_volume())
    eventually(lambda: made.kubectl("exec own -- sh -c 'echo kept | tee /own/data'"))
    return made


@pytest.fixture(scope="module")
def writes(lab):
    return Writes(lab, "w1")


def identities(lab):
    nodes = {node["metadata"]["uid"]: node["metadata"]["labels"] for node in lab.get("nodes")["items"]}
    return nodes, {member["ID"]: member["name"] for member in lab.etcdctl("member list")["members"]}


def set_node_ip(lab, host, address):
    def change(groups):
        variables = groups["masters" if host in MASTERS else "nodes"]["hosts"][host]
        variables.pop("slipway_node_ip", None)
        variables.update({"slipway_node_ip": address} if address else {})

    lab.edit("hosts.yml", change)


def assert_at(lab, addresses, before):
    lab.assert_one_cluster(MASTERS, WORKERS)
    nodes = {node["metadata"]["name"]: node["status"]["addresses"][0]["address"] for node in lab.get("nodes")["items"]}
    assert addresses.items() <= nodes.items()
    members = {each["name"]: each["peerURLs"] + each["clientURLs"] for each in lab.etcdctl("member list")["members"]}
    assert members == {host: [f"https://{nodes[host]}:2380", f"https://{nodes[host]}:2379"] for host in MASTERS}
    assert {tuple(lab.backends(host)) for host in HOSTS} == {tuple(sorted(nodes[host] for host in MASTERS))}
    assert identities(lab) == before
    assert eventually(lambda: lab.kubectl("exec own -- cat /own/data")) == "kept"
    assert lab.play().changed == 0
    assert lab.status()["healthy"]


def test_a_master_and_a_worker_move_under_writes(lab, writes):
    before = identities(lab)
    addresses = {"m2": "10.77.0.62", "w2": "10.77.0.162"}
    for host, address in addresses.items():
        lab.ssh(host, f"ip address add {address}/24 dev eth0")
        set_node_ip(lab, host, address)
    disks = [lab.ssh(host, "cat /var/lib/slipway/ledger.json") for host in HOSTS]
    refused = lab.play(fails=True).text
    assert "it would move from 10.77.0.12 to 10.77.0.62" in refused
    assert "it would move from 10.77.0.102 to 10.77.0.162" in refused
    assert [lab.ssh(host, "cat /var/lib/slipway/ledger.json") for host in HOSTS] == disks
    run = lab.predicted(**CONFIRMED)
    assert {host for host, _ in run.restarts} == {"m2", "w2"}
    writes.check("the move of m2 and w2")
    assert_at(lab, addresses, before)


def test_they_do_without_their_old_addresses(lab, writes):
    before = identities(lab)
    addresses = {"m2": "10.77.0.62", "w2": "10.77.0.162"}
    for host, address in addresses.items():
        lab.do("move", host, address)
        set_node_ip(lab, host, None)
    eventually(lambda: lab.status(fails=None)["healthy"], 240)
    assert lab.play().restarts == set()
    assert_at(lab, addresses, before)
    writes.check("their reboots", longest=30)


def test_a_master_that_comes_up_with_another_address_is_brought_back(lab, writes):
    before = identities(lab)
    lab.do("move", "m1", "10.77.0.61")
    first = lab.doctor(fails=True)["findings"][0]
    assert (first["host"], first["kind"]) == ("m1", "lost_address")
    assert {host for host, _ in lab.predicted(**CONFIRMED).restarts} == {"m1"}
    assert_at(lab, {"m1": "10.77.0.61"}, before)
    writes.check("the loss of an address", longest=30)


@contextmanager
def original_of_m3(lab):
    """A server with that master's own certificate, at the address that it has left."""
    pem = lab.ssh("m3", "cat /etc/kubernetes/pki/apiserver.crt /etc/kubernetes/pki/apiserver.key")
    with tempfile.NamedTemporaryFile("w") as file:
        print(pem, file=file, flush=True)
        lab.do("run", "ip", "address", "add", "10.77.0.13/32", "dev", "br0")
        command = [
            LAB,
            "run",
            "openssl",
            "s_server",
            "-quiet",
            "-www",
            "-cert",
            file.name,
            "-accept",
            "10.77.0.13:6443",
        ]
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                yield
            finally:
                server.terminate()
                lab.do("run", "ip", "address", "delete", "10.77.0.13/32", "dev", "br0")


def test_all_hosts_come_up_on_another_subnet(lab, writes):
    before = identities(lab)
    # The masters go first and together, in the middle of the client's writes.
    lab.do("run", "sh", "-c", "for port in v11 v12 v13; do ip link set $port down; done")
    for host in HOSTS:
        lab.do("stop", host)
    for host, address in ELSEWHERE.items():
        lab.do("move", host, address)
    lab.set(slipway_floating_address="10.78.0.250")
    assert "it would move from 10.77.0.13 to 10.78.0.23" in lab.play(fails=True).text
    with original_of_m3(lab):
        assert "still reaches this cluster at 10.77.0.13:6443" in lab.play(fails=True, **CONFIRMED).text
    lab.play(**CONFIRMED)
    assert_at(lab, ELSEWHERE, before)
    writes.assert_none_lost("the move of all hosts")
    assert len(lab.holders("10.78.0.250", MASTERS)) == 1
    assert lab.ssh("m1", "nft list tables | grep moving; ip route | grep 10.77", check=False) == ""
    lab.verify()
