"""The hosts in `load_balancers`: HAProxy in front of the masters, and an address that floats between them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ....module_utils.shared import layout
from ....module_utils.shared.state import HostState
from ...base import changes
from ...base.files import NOTICE, File, Service, retired, unit_file
from ...base.problems import Finding, Invalid, some, warning
from ...formats import kinds
from ...model.inventory import Spec
from ...settings import endpoint
from ...settings.table import Settings
from .. import system
from . import balancer, ipvs, keepalived, vrrp

# Apart from the list of masters, which other playbooks rewrite under whatever unit the host has.
_USER_CONFIG = f"{layout.CONFIG_DIR}/load-balancer-user.cfg"
# systemd keeps this folder below /run for just as long as HAProxy runs.
_RUNNING = layout.LOAD_BALANCER_UNIT.removesuffix(".service")


@dataclass(frozen=True)
class LoadBalancer:
    """What one of these hosts should have."""

    system: system.System
    services: Mapping[str, Service]
    # The address that it would float, if none of this cluster's load balancers can have it now.
    unclaimed_address: str | None = None

    def differences(self, state: HostState) -> dict[str, list[changes.Change]]:
        of_services = {name: changes.of_service(service, state) for name, service in self.services.items()}
        return {"system": system.differences(self.system, state), **of_services}


def _haproxy_file(backends: Sequence[str], settings: Settings, *, may_hang: bool = True) -> File:
    port = endpoint.of(settings).port
    ipv6 = any(":" in host for host in (*backends, endpoint.of(settings).host, settings.floating_address or ""))
    content = balancer.config(backends, f":::{port} v4v6" if ipv6 else f":{port}", may_hang=may_hang)
    return File(layout.LOAD_BALANCER_CONFIG, content, needs="reload")


def backend_configs(backends: Sequence[str], settings: Settings) -> list[Service]:
    """Each file that lists the masters, of which a host has any or none."""
    return [
        Service(layout.BALANCER_UNIT, (balancer.config_file(backends, settings),)),
        Service(layout.IPVS_UNIT, (ipvs.config_file(backends, settings),)),
        Service(layout.LOAD_BALANCER_UNIT, (_haproxy_file(backends, settings),)),
    ]


def _haproxy(backends: Sequence[str], settings: Settings, state: HostState) -> Service:
    """HAProxy as the distributions run it: it starts as root, and its worker becomes the package's user.

    DynamicUser would imply NoNewPrivileges, under which SELinux does not let it enter HAProxy's domain.
    """
    service = {
        "RuntimeDirectory": _RUNNING,
        "LimitNOFILE": "65536",
        "ExecStart": f"/usr/sbin/haproxy -W -db -f {_USER_CONFIG} -f {layout.LOAD_BALANCER_CONFIG}",
        "ExecReload": f"systemctl kill --kill-who=main --signal=USR2 {layout.LOAD_BALANCER_UNIT}",
    }
    unit = unit_file(
        layout.LOAD_BALANCER_UNIT, "The load balancer of the Kubernetes API", service, After="network.target"
    )
    user = File(_USER_CONFIG, f"{NOTICE}global\n  user haproxy\n  group haproxy\n", needs="restart")
    files = (unit, _haproxy_file(backends, settings, may_hang=not state.has_old_haproxy), user)
    return Service(layout.LOAD_BALANCER_UNIT, files, f"tcp://127.0.0.1:{endpoint.of(settings).port}")


def _floating(address: str, device: str, settings: Settings) -> Service:
    blocks = {
        "global_defs": keepalived.RUNS_SCRIPTS,
        "vrrp_script serving": {
            # SELinux does not let keepalived run systemctl.
            "script": f'"/usr/bin/test -d /run/{_RUNNING}"',
            "interval": 1,
            "timeout": 5,
            "fall": 2,
        },
        "vrrp_instance api": {**vrrp.instance(address, device, settings), "track_script": {"serving": None}},
    }
    unit = keepalived.unit(layout.FLOATING_UNIT, "The API's floating address", "vrrp", layout.FLOATING_CONFIG)
    return Service(layout.FLOATING_UNIT, (unit, keepalived.config_file(layout.FLOATING_CONFIG, blocks)))


def address_to_float(settings: Settings) -> str | None:
    return settings.floating_address or kinds.as_ip(endpoint.of(settings).host)


def load_balancer(
    spec: Spec, host: str, state: HostState, backends: Sequence[str], *, unclaimed: bool = False
) -> LoadBalancer:
    settings = spec.settings[host]
    address = address_to_float(spec.common)
    needed = len(spec.roster.load_balancers) > 1 or bool(settings.floating_address)
    device = vrrp.device_for(address, state.addresses, needed=needed)
    ports = [f"{endpoint.of(settings).port}/tcp"]
    groups: list[str] = []
    services = {"haproxy": _haproxy(backends, settings, state)}
    if address and device:
        services["floating"] = _floating(address, device, settings)
        of_zone, groups = vrrp.openings(address, state)
        ports += of_zone
    elif old := retired(layout.FLOATING_UNIT, state.owned, layout.FLOATING_CONFIG):
        services["floating"] = old
    inbound = device or next((route["device"] for route in state.default_routes), "")
    shut = system.closed(state, inbound, ports, groups) if settings.firewall == "open" else ()
    wanted = system.System(state.firewall, shut, ("haproxy", *(["keepalived"] if device else [])))
    if host not in spec.roster.hosts_and_etcd:
        wanted = system.with_own_sysctls(wanted, settings, state)
    return LoadBalancer(wanted, services, address if device and unclaimed else None)


def check_inventory(spec: Spec) -> Iterable[Finding]:
    settings = spec.common
    hosts = spec.roster.load_balancers
    if settings.api_balancer != "external" or spec.invalid & {"api_endpoint", "floating_address"}:
        return
    if settings.api_endpoint is None:
        what = "a free address for the load balancers to share" if len(hosts) > 1 else "your balancer's host[:port]"
        yield Finding(None, f"slipway_api_balancer is external, and slipway_api_endpoint is not set. Give {what}.")
    elif len(hosts) > 1 and not address_to_float(settings):
        yield Finding(
            None,
            f"slipway_api_endpoint {settings.api_endpoint} is a name, and {some(hosts)} need an address to share. Give"
            " it in slipway_floating_address.",
        )
    elif settings.floating_address and not hosts:
        yield Finding(None, "slipway_floating_address has no effect with no hosts in load_balancers. Add them.")
    for host in (host for host in hosts if host in spec.roster.masters):
        if endpoint.of(settings).port in layout.MASTER_LISTENS:
            yield Finding(
                host,
                f"it is a master too, which needs the port of slipway_api_endpoint {settings.api_endpoint}. Choose"
                " another, such as 8443.",
            )


def _check_host(host: str, state: HostState, settings: Settings) -> Iterable[Finding]:
    port = str(endpoint.of(settings).port)
    if not state.has_systemd:
        yield Finding(host, "it does not run systemd, which a load balancer needs.")
    if "haproxy_connect_any" in state.selinux_off and layout.LOAD_BALANCER_CONFIG not in state.owned:
        yield warning(host, "SELinux may keep HAProxy from its ports. Run `setsebool -P haproxy_connect_any 1`.")
    if port in state.listeners and layout.LOAD_BALANCER_CONFIG not in state.owned:
        yield Finding(
            host,
            f"port {port} is in use by {state.listeners[port]}. Stop that program; or, if it is your own balancer, set"
            " slipway_load_balancers_group to none.",
        )


def plan(
    spec: Spec,
    states: Mapping[str, HostState],
    unreachable: Mapping[str, str],
    backends: Sequence[str],
    *,
    is_new_cluster: bool,
) -> tuple[dict[str, LoadBalancer], list[Finding]]:
    hosts = spec.roster.load_balancers
    balancers = {}
    findings = []
    if not spec.common.api_endpoint or (len(hosts) > 1 and not address_to_float(spec.common)):
        return {}, []
    floating = address_to_float(spec.common)
    for host, state in states.items():
        if hosts and floating and host not in hosts and state.address(floating):
            findings.append(Finding(host, f"the floating address {floating} is its own. Choose a free one."))
    seen = [states[host] for host in hosts if host in states]
    held = floating and any(state.address(floating) for state in seen)
    # In a live cluster, one that was not observed may well have it.
    unclaimed = not held and (is_new_cluster or len(seen) == len(hosts))
    for host in (host for host in hosts if host in spec.in_play):
        if host not in states:
            text = f"this load balancer is unreachable ({unreachable.get(host)}). Run site.yml again when it is back."
            findings.append(Finding(host, text) if is_new_cluster else warning(host, text))
            continue
        findings += _check_host(host, states[host], spec.common)
        if host not in spec.roster.hosts_and_etcd:
            findings += (
                Finding(host, text) for text in system.sysctl_complaints(spec.settings[host], states[host], {}, ())
            )
        try:
            balancers[host] = load_balancer(spec, host, states[host], backends, unclaimed=unclaimed)
        except Invalid as error:
            findings.append(Finding(host, str(error)))
    if is_new_cluster and hosts and not spec.in_play & set(hosts):
        findings.append(Finding(None, f"There is no cluster yet, and --limit leaves out {some(hosts)}. Include them."))
    return balancers, findings
