"""The floating address: on one master whose API server is ready, where it stays for as long as it can."""

from plugins.module_utils.shared import layout

from . import network

ADDRESS = "192.0.2.250"
KUBE_VIP = f"{layout.MANIFESTS_DIR}/kube-vip.yaml"


def _offer(world, machine):
    """The address that it would hold."""
    service = machine.services.get(layout.API_ADDRESS_UNIT)
    if not (service and network.api_server(world, machine)):
        return ""
    command = next(line for line in service.definition.splitlines() if line.startswith("ExecStart="))
    return command.split()[-1]


def elect(world):
    offers = {name: _offer(world, machine) for name, machine in world.machines.items()}
    for name, machine in world.machines.items():
        if machine.holds != offers[name]:
            machine.holds = ""
    for name, machine in world.machines.items():
        rivals = (other for other in world.machines.values() if other is not machine and world.reaches(machine, other))
        if offers[name]:
            machine.holds = "" if any(other.holds == offers[name] for other in rivals) else offers[name]
