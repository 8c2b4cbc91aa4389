"""Who answers at an address, as seen from one host."""

import re
from contextlib import suppress
from urllib.parse import urlsplit

from plugins.module_utils.shared import layout

from . import api, etcd, trust
from .machine import API, CA, ETCD_CA

# A balancer of the user's own, which knows every master.
USERS_BALANCER = "192.0.2.100"
# Of every Service. Only Karmada's API server is ever asked there.
SERVICE_IP = "10.96.0.99"
_KARMADA_API = "/apis/apps/v1/namespaces/karmada-system/deployments/karmada-apiserver"
_POD_PORTS = {
    6443: API,
    2379: "etcd",
    2380: "etcd",
    2381: "etcd",
    10257: "kube-controller-manager",
    10259: "kube-scheduler",
}


def runs_kubelet(machine):
    """Without its configuration it keeps exiting."""
    kubelet = machine.services.get(layout.KUBELET_UNIT)
    return bool(kubelet and kubelet.files[layout.KUBELET_CONF] and kubelet.files[layout.KUBELET_CONFIG])


def listeners(world, machine):
    """The program at each port."""
    running = {*machine.static_pods} - {"etcd"} | ({"etcd"} if etcd.store_of(world, machine) else set())
    ports = {port: name for port, name in _POD_PORTS.items() if name in running}
    ports |= dict.fromkeys(layout.NODE_LISTENS, "kubelet") if runs_kubelet(machine) else {}
    return ports | ({layout.BALANCER_PORT: "haproxy"} if layout.BALANCER_UNIT in machine.services else {})


def api_server(world, machine):
    """None unless it is ready, which takes a member of etcd that serves it."""
    if not (process := machine.static_pods.get(API)):
        return None
    client = trust.Client(
        process.files[ETCD_CA], machine.disk.text(f"{layout.KUBERNETES_DIR}/{layout.ETCD_CLIENT}.crt")
    )
    for url in process.flags["etcd-servers"].split(","):
        with suppress(OSError):
            other = connect(world, machine, urlsplit(url).hostname, layout.ETCD_CLIENT_PORT)
            if etcd.serves(world, other) and etcd.shakes_hands(other, client):
                return api.Server(etcd.store_of(world, other), process)
    return None


def ready_api_servers(world):
    return {name: server for name, machine in world.machines.items() if (server := api_server(world, machine))}


def _host_at(world, origin, address):
    machine = origin if address in ("127.0.0.1", "localhost") else world.at(address)
    if not (machine and world.reaches(origin, machine)):
        raise TimeoutError("timed out")
    return machine


def connect(world, origin, address, port):
    """The machine that takes the connection. A balancer passes it to its first backend that is ready."""
    if address == USERS_BALANCER:
        return _first_ready(world, origin, world.machines.values())
    machine = _host_at(world, origin, address)
    is_elsewhere = port in layout.ETCD_LISTENS and machine.etcd and address not in ("127.0.0.1", machine.etcd_ip)
    if is_elsewhere or port not in listeners(world, machine):
        raise ConnectionRefusedError("Connection refused")
    return machine


def _first_ready(world, origin, backends):
    for machine in backends:
        if machine and world.reaches(origin, machine) and api_server(world, machine):
            return machine
    raise ConnectionResetError("no backend is ready")


def master_at(world, origin, url, client):
    parts = urlsplit(url)
    master = connect(world, origin, parts.hostname, parts.port)
    if parts.port == layout.BALANCER_PORT:
        config = origin.services[layout.BALANCER_UNIT].files[layout.BALANCER_CONFIG]
        master = _first_ready(world, origin, map(world.at, re.findall(rf"([\d.]+):{layout.API_PORT}", config)))
    if not client.accepts(master.disk.text(f"{layout.PKI_DIR}/apiserver.crt"), parts.hostname):
        raise ConnectionError("certificate verify failed")
    return master


def log_in(world, origin, url, client):
    master = master_at(world, origin, url, client)
    if not trust.vouches(master.disk.text(CA), client.identity):
        raise PermissionError("Unauthorized")
    if not (server := api_server(world, master)):
        raise TimeoutError("etcd does not answer")
    return server


def store_of_kubelet(world, machine):
    """None unless it is in touch with an API server."""
    if runs_kubelet(machine):
        files = machine.services[layout.KUBELET_UNIT].files
        with suppress(OSError):
            access = trust.from_kubeconfig(files[layout.KUBELET_CONF], lambda path: files.get(path, ""))
            return log_in(world, machine, *access).store
    return None


def request(world, origin, url, client, method, body, content_type):
    """The status and the text of the answer. Raises OSError where there is none."""
    parts = urlsplit(url)
    target = url.partition(parts.netloc)[2]
    if parts.hostname == SERVICE_IP:
        return _karmada(world).answer(method, target, body, content_type)
    if parts.port in (layout.API_PORT, layout.BALANCER_PORT):
        if parts.path not in ("/readyz", "/livez", "/healthz"):
            return log_in(world, origin, url, client).answer(method, target, body, content_type)
        return (200, "ok") if api_server(world, master_at(world, origin, url, client)) else (500, "[-]etcd failed")
    machine = connect(world, origin, parts.hostname, parts.port)
    if parts.port == layout.ETCD_CLIENT_PORT and not etcd.shakes_hands(machine, client):
        raise ConnectionError("tls: bad certificate")
    return etcd.Gateway(world, machine).answer(parts.path, body) if parts.port in layout.ETCD_LISTENS else (200, "ok")


def _karmada(world):
    if not any(server.read(_KARMADA_API) for server in ready_api_servers(world).values()):
        raise ConnectionRefusedError("Connection refused")
    return api.Server(world.karmada)
