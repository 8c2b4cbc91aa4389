"""The few functions of the hosts' code that are replaced: those that speak netlink, gRPC, DNS or TLS, or read /proc."""

import ssl

from plugins.module_utils.shared import layout

from ..model import commands, trust

_HOSTS_CONTAINERD = {
    "socket": layout.CONTAINERD_SOCKET,
    "version": "2.1.4",
    "cgroup_driver": "systemd",
    "sandbox_image": "registry.k8s.io/pause:3.10.1",
    "snapshotter": "overlayfs",
    "cni_bin_dirs": [layout.CNI_BIN_DIR],
    "cni_config_dir": layout.CNI_CONFIG_DIR,
    "hosts_dir": "",
    "hosts_files": [],
}


def _tls(ca=None, identity=None, server_name=None, *, verify=False):
    if identity and not trust.has_its_key(identity):
        raise ssl.SSLError("no certificate with its key")
    return trust.Client(ca or "", identity or "", server_name or "")


def stand_ins(seat, load):
    """By their names below module_utils. `load` gives a module there."""

    def has_process_with(variable):
        seat.world.start_processes()
        return any(variable.partition("=")[2] in pod.definition for pod in seat.machine.static_pods.values())

    def pod_ids(_socket, name=""):
        seat.settle()
        pods = [*seat.machine.static_pods, *sorted(seat.machine.workloads)]
        return [pod.encode() for pod in pods if name in ("", f"{pod}-{seat.machine.name}")]

    # A released commit passes no time-out.
    def remove_pod(_socket, pod_id, _timeout=None):
        seat.act()
        commands.end_pods(seat.world, seat.machine, [pod_id.decode()])

    def unpack(_store, reference, folder):
        if reference not in seat.machine.images:
            raise FileNotFoundError(f"there is no image {reference}")
        seat.disk.put(f"{folder}/image", reference)

    def addresses():
        seat.world.start_processes()
        machine = seat.machine
        held = [(ip, 24, "eth0") for ip in machine.ips]
        held += [(machine.holds, 32, "eth0")] if machine.holds else []
        held += [("10.96.0.1", 32, layout.IPVS_DEVICE)] if machine.has_ipvs_rules else []
        return [load("shared.state").Address(*each, 1500) for each in held]

    def holder(address):
        others = (each for each in seat.world.machines.values() if each is not seat.machine)
        near = (each for each in others if seat.world.reaches(seat.machine, each))
        return next((each.name for each in near if address in (*each.ips, each.holds)), "")

    def clean_ipvs_mode(_new_mode):
        seat.act()
        seat.machine.has_ipvs_rules = False

    def command(unit):
        process = seat.machine.services.get(unit)
        flags = [f"--{name}={value}" for name, value in process.flags.items()] if process else []
        return [f"{layout.BIN_DIR}/{unit.removesuffix('.service')}", *flags] if process else [], {}

    return {
        "host.web.tls": _tls,
        "host.systemd.command": command,
        "host.haproxy_reload.reload": lambda unit, _timeout: load("host.process").run("systemctl", "reload", unit),
        "network.netlink.addresses": addresses,
        "network.neighbours.holder": holder,
        "network.net_cleanup.clean_ipvs_mode": clean_ipvs_mode,
        "network.netlink.default_routes": lambda: [{"family": 4, "device": "eth0", "source": None}],
        "network.pod_links.with_old_mtu": lambda _cni: None,
        "network.packets.measure": lambda *_: {},
        "host.mount_points.make": lambda _unit: None,
        "host.old_code.is_running": lambda: False,
        "host.mount_points.allows_programs": lambda _path: True,
        "host.capacity.file_systems": lambda *_: (),
        "host.capacity.gauges": lambda *_: [],
        "host.capacity.time_sync": lambda *_: None,
        "network.net_cleanup.clean": lambda *_: None,
        "network.reach.listeners": lambda ports: {
            port: name for port, name in seat.listeners().items() if port in ports
        },
        "runtime.cri.call": lambda *_, **__: b"",
        "runtime.cri.image_names": lambda _socket: list(seat.machine.images),
        "runtime.cri.remove_image": lambda _socket, reference: seat.machine.images.pop(reference, None),
        "runtime.cri.pod_ids": pod_ids,
        "runtime.cri.remove_pod": remove_pod,
        "runtime.host_runtimes._containerd": lambda: _HOSTS_CONTAINERD,
        "runtime.images.unpack": unpack,
        "cluster.static_pods._has_process_with": has_process_with,
        "cluster.restore_tool._root_of_member": lambda *_: "/" if seat.machine.etcd else None,
        "steps.dns.ask": lambda *_: None,
        "runtime.containerd_trial.require_accepted": lambda: None,
        "steps.kubelet_trial.require_accepted": lambda **_: None,
    }
