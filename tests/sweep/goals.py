"""What an operation must have achieved. Each goal gets the worlds before and after, and yields what is wrong."""

from plugins.module_utils.shared import k8s, layout

from . import starts
from .model import api, controllers, etcd, floating, network
from .model.machine import API, CA, second_ip_of
from .running.faults import USERS_TASK
from .running.invariants import ledger_of

_UNFINISHED = ("upgrading", "restoring", "resetting", "replacing_member", "maintained", "adopting", "moving")


def whole_cluster(world, inventory):
    servers = network.ready_api_servers(world)
    if sorted(servers) != sorted(inventory.masters):
        yield f"the ready API servers are {sorted(servers)}"
        return
    server, nodes = servers[inventory.masters[0]], sorted([*inventory.masters, *inventory.workers])
    members = sorted(member.name for member in server.store.members.values())
    expected = sorted(inventory.etcd or inventory.masters)
    if members != expected or not all(etcd.serves(world, world.machines[host]) for host in expected):
        yield f"etcd has the members {members}, or not all of them serve"
    listed = server.items(controllers.NODES)
    working = [
        node["metadata"]["name"] for node in listed if k8s.is_ready(node) and not node["spec"].get("unschedulable")
    ]
    if working != nodes or len(listed) != len(nodes):
        yield f"of {len(listed)} Nodes, {working} are Ready and take pods"
    for name in layout.SHARED_FILES:
        if len({world.machines[host].disk.text(f"{layout.KUBERNETES_DIR}/{name}") for host in servers}) > 1:
            yield f"the masters differ in {name}"
    if len({world.machines[host].disk.text(CA) for host in nodes}) > 1:
        yield "the nodes trust different CAs"
    for host in inventory.hosts:
        yield from (f"{host} is still {name}" for name in _UNFINISHED if ledger_of(world.machines[host]).get(name))


def nothing_more(_before, _after):
    return ()


def are_blank(*hosts):
    def goal(_, world):
        for machine in map(world.machines.get, hosts):
            if machine.static_pods or machine.services or ledger_of(machine) or machine.disk.is_file(etcd.DATA):
                yield f"{machine.name} is not clean"

    return goal


def _api_processes(world):
    return {name: machine.static_pods[API] for name, machine in world.machines.items() if API in machine.static_pods}


def api_servers_have(flag, value):
    def goal(_, world):
        return (
            f"{host} lacks --{flag}={value}"
            for host, own in _api_processes(world).items()
            if own.flags.get(flag) != value
        )

    return goal


def secrets_are(*, encrypted):
    def goal(_, world):
        if any(bool(seal) != encrypted for seal in starts.any_api_server(world).store.seals.values()):
            yield "a Secret is stored as before"
        for host, server in network.ready_api_servers(world).items():
            if bool(server.keys[0]) != encrypted or world.machines[host].disk.is_file(starts.KEY_FILE) != encrypted:
                yield f"{host} writes as before, or keeps the key"

    return goal


def kubelets_use_the_users_balancer(_, world):
    for machine in filter(network.runs_kubelet, world.machines.values()):
        kubeconfig = machine.services[layout.KUBELET_UNIT].files[layout.KUBELET_CONF]
        if network.USERS_BALANCER not in kubeconfig or layout.BALANCER_UNIT in machine.services:
            yield f"{machine.name} has not moved"


def runs(version):
    def goal(_, world):
        for host, server in network.ready_api_servers(world).items():
            if server.version != f"v{version}":
                yield f"the API server of {host} has {server.version}"
        for machine in filter(network.runs_kubelet, world.machines.values()):
            if (
                machine.services[layout.KUBELET_UNIT].version != version
                or f"{machine.name} {USERS_TASK}" not in world.events
            ):
                yield f"{machine.name} has the old kubelet, or the user's task has not run there"

    return goal


def releases(api, behaves_as, **kubelets):
    """The binary and the minor version of every API server, and the kubelets of some nodes."""

    def goal(_, world):
        for host, server in network.ready_api_servers(world).items():
            if (server.version, server.minor) != (f"v{api}", behaves_as):
                yield f"the API server of {host} has {server.version}, and behaves as 1.{server.minor}"
        for host, version in kubelets.items():
            if world.machines[host].services[layout.KUBELET_UNIT].version != version:
                yield f"the kubelet of {host} is not {version}"
        for node in starts.any_api_server(world).items(controllers.NODES):
            if any(taint["effect"] == "PreferNoSchedule" for taint in node["spec"].get("taints", ())):
                yield f"pods still avoid {node['metadata']['name']}"

    return goal


def replaced(*names):
    """On every master, with nothing left of what was there."""

    def goal(before, after):
        for host in network.ready_api_servers(after):
            for path in (f"{layout.KUBERNETES_DIR}/{name}" for name in names):
                if before.machines[host].disk.text(path) in after.machines[host].disk.text(path):
                    yield f"{host} still has the old {path}"
            if after.machines[host].disk.is_file(f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"):
                yield f"{host} is still in a rotation"

    return goal


def every_secret_readable(_, world):
    for host, server in network.ready_api_servers(world).items():
        if any(seal not in server.keys for seal in server.store.seals.values()):
            yield f"a Secret cannot be read through {host}"


def only_a_new_key(before, after):
    yield from replaced(layout.ENCRYPTION)(before, after)
    old = api.keys_of(before.machines["m1"].disk.text(starts.KEY_FILE))[0]
    yield from (f"{host} has the old key" for host, own in network.ready_api_servers(after).items() if old in own.keys)


def all_defragmented(_, world):
    members = [name for name, machine in world.machines.items() if machine.etcd]
    return (f"{host} is not defragmented" for host in members if f"{host} defragmented" not in world.events)


def all_patched_and_rebooted(_, world):
    for machine in filter(network.runs_kubelet, world.machines.values()):
        if machine.pending_updates or machine.disk.is_file("/run/reboot-required"):
            yield f"{machine.name} does not run its updates"


def back_at_the_backup(_, world):
    if starts.any_api_server(world).read(starts.AFTER_THE_BACKUP):
        yield "it has what was written after the backup"


def all_adopted(_, world):
    running = filter(network.runs_kubelet, world.machines.values())
    return (f"{machine.name} is not adopted" for machine in running if "adopted" not in ledger_of(machine))


def karmada_runs(_, world):
    deployments = starts.any_api_server(world).paths_in("/apis/apps/v1/namespaces/karmada-system/deployments")
    if not (any(path.endswith("controller-manager") for path in deployments) and world.karmada.objects):
        yield "Karmada is not whole"


def karmada_is_gone(_, world):
    return (f"{path} is left" for path in starts.any_api_server(world).store.objects if "/karmada-system/" in path)


def floats(address):
    """With None, no master holds one."""

    def goal(_, world):
        held = [machine.holds for machine in world.machines.values() if machine.holds]
        if held != list(filter(None, [address])):
            yield f"the masters hold {held}"
        for host in network.ready_api_servers(world):
            machine = world.machines[host]
            if (layout.API_ADDRESS_UNIT in machine.services) != bool(address) or machine.disk.is_file(
                floating.KUBE_VIP
            ):
                yield f"{host} floats as before"

    return goal


def have_moved(*hosts):
    """Each keeps its Node and its member of etcd."""

    def goal(before, world):
        server = starts.any_api_server(world)
        if server.store.members_ever != max(store.members_ever for store in before.stores.values()):
            yield "a member of etcd was replaced"
        listed = {member.name: member.ip for member in server.store.members.values()}
        listed |= {node["metadata"]["name"]: k8s.node_ips(node)[0] for node in server.items(controllers.NODES)}
        yield from (f"{host} is at {listed[host]}" for host in hosts if listed[host] != second_ip_of(host))
        yield from (f"{name} still redirects" for name, machine in world.machines.items() if machine.redirects)

    return goal


def no_ipvs_rules(_, world):
    return (f"{name} has IPVS rules" for name, machine in world.machines.items() if machine.has_ipvs_rules)
