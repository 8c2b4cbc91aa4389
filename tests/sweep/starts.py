"""What is done to a modelled cluster before an operation: by its users, or by bad luck."""

import json
import re

import yaml

from plugins.module_utils.shared import layout

from .model import etcd, floating, network
from .model.machine import API, Machine, second_ip_of

WORKLOAD = "/apis/apps/v1/namespaces/default/deployments/shop"
_BUDGET = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/shop"
_SELECTOR = {"matchLabels": {"app": "shop"}}
_REVISION = r" *env:\n *- name: SLIPWAY_REVISION\n.*\n"
AFTER_THE_BACKUP = "/api/v1/namespaces/default/configmaps/after-the-backup"
KEY_FILE = f"{layout.KUBERNETES_DIR}/{layout.ENCRYPTION}"


def any_api_server(world):
    return next(iter(network.ready_api_servers(world).values()))


def deploy_workload(world):
    any_api_server(world).write(WORKLOAD, {"kind": "Deployment", "spec": {"replicas": 1, "selector": _SELECTOR}})


def protect_workload(world):
    status = {"expectedPods": 1, "desiredHealthy": 1, "currentHealthy": 1, "disruptionsAllowed": 0}
    any_api_server(world).write(_BUDGET, {"spec": {"selector": _SELECTOR}, "status": status})


def release_workload(world):
    any_api_server(world).delete(_BUDGET)


def wipe_first_master(world):
    world.machines["m1"] = Machine.blank("m1")


def wipe_host_of_etcd(world):
    world.machines["e2"] = Machine.blank("e2")


def damage_second_member(world):
    machine = world.machines["m2"]
    machine.disk.put(etcd.DATA, etcd.CORRUPT)
    del machine.static_pods["etcd"]


def offer_updates(world):
    for machine in world.machines.values():
        machine.pending_updates = ["linux-image-amd64"]


def write_after_the_backup(world):
    any_api_server(world).write(AFTER_THE_BACKUP, {})


def write_after_a_run_with_a_backup(world):
    """A restore undoes what clients wrote during that run too."""
    world.acknowledged.clear()
    write_after_the_backup(world)


def split_the_key(world):
    """As a rotation left it that went on without m3: the others have only the new key, and m3 only the old."""
    configuration = json.loads(world.machines["m1"].disk.text(KEY_FILE))
    configuration["resources"][0]["providers"][0]["secretbox"]["keys"] = [
        {"name": "key20300601120000", "secret": "A" * 43 + "="}
    ]
    for machine in (world.machines["m1"], world.machines["m2"]):
        machine.disk.put(KEY_FILE, json.dumps(configuration), 0o600)
        del machine.static_pods[API]
    world.settle()
    server = network.api_server(world, world.machines["m1"])
    for path in (path for path in server.store.seals if "through-m3" not in path):
        server.write(path, server.store.objects[path])


def interrupt_the_last_stage(world):
    """After the stage sign. The first master's turn has begun, and has left its API server down."""
    path = f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"
    for machine in (machine for machine in world.machines.values() if machine.disk.is_file(path)):
        record = json.loads(machine.disk.text(path))
        record["progress"] |= {"stage": "finish", "done": False, "serial": record["progress"]["serial"] + 1}
        machine.disk.put(path, json.dumps(record), 0o600)
    world.machines["m1"].disk.delete(layout.manifest_path(API))


def make_it_anothers(world):
    """As if kubeadm and the distribution's packages had made it."""
    for machine in world.machines.values():
        for path in (layout.STATE_DIR, layout.CONFIG_DIR):
            machine.disk.delete(path)
        for path in filter(machine.disk.is_file, map(layout.manifest_path, layout.STATIC_PODS)):
            machine.disk.put(path, re.sub(_REVISION, "", machine.disk.text(path)), 0o600)
    any_api_server(world).delete("/api/v1/namespaces/kube-system/configmaps/slipway")


def add_second_addresses(world):
    for machine in world.machines.values():
        machine.ips.append(second_ip_of(machine.name))


def boot_with_other_addresses(*hosts):
    def change(world):
        for machine in map(world.machines.get, hosts):
            machine.power_off()
            machine.ips = [second_ip_of(machine.name)]
            machine.boot()

    return change


def run_kube_vip(world):
    """It stands for the user's own load balancer, which answers whatever becomes of it."""
    variables = {"address": network.USERS_BALANCER, "cp_enable": "true", "vip_arp": "true"}
    container = {"image": "kube-vip:1", "env": [{"name": name, "value": value} for name, value in variables.items()]}
    for host in network.ready_api_servers(world):
        manifest = yaml.safe_dump({"metadata": {"name": "kube-vip"}, "spec": {"containers": [container]}})
        world.machines[host].disk.put(floating.KUBE_VIP, manifest)


def leave_ipvs_rules(world):
    for machine in filter(network.runs_kubelet, world.machines.values()):
        machine.has_ipvs_rules = True
