"""A master's own certificates. Its API server restarts for them, since only that renews the one it makes for itself."""

import os
import re
import tempfile

from ...cluster import gate, kube
from ...host import credentials, der, disk, process, systemd, units
from ...host.ledger import Host, Ledger, settled_ledger
from ...shared import etcd_members, k8s, layout
from ...shared.errors import HostError
from ...shared.jobs import RenewalJob
from .. import components
from . import offers, turns

# The master before this one gave up its turn only when it was healthy.
_GATE_SECONDS = 20
_OF_KUBERNETES = (
    *("pki/apiserver", "pki/apiserver-kubelet-client", "pki/front-proxy-client"),
    *("admin.conf", "super-admin.conf", "controller-manager.conf", "scheduler.conf"),
)


def _of_etcd(ledger: Ledger) -> tuple[str, ...]:
    """The etcd certificates that the master renews. A member that is a service sees to its own."""
    kind = etcd_members.kind(ledger["node"]["fixed"])
    if kind == etcd_members.STACKED:
        return (layout.ETCD_CLIENT, *layout.MEMBER_CERTIFICATES)
    if kind == etcd_members.EXTERNAL:
        return ()
    return (layout.ETCD_CLIENT,) if ledger.get("member") else (layout.ETCD_CLIENT, layout.ETCD_HEALTH_CLIENT)


def _is_due(ledger: Ledger, job: RenewalJob) -> bool:
    view = credentials.public_view(layout.KUBERNETES_DIR)
    held = [view[name]["certificate"] for name in (*_OF_KUBERNETES, *_of_etcd(ledger)) if name in view]
    return bool(ledger.get("renewing")) or any(der.is_due(pem, job["signing"]["lifetime"]) for pem in held if pem)


def renew(ledger: Ledger, job: RenewalJob) -> None:
    if not _is_due(ledger, job):
        return
    with turns.taken(ledger["node"], 6 * job["timeout"]), Host() as host:
        # A playbook may have run while this waited.
        if _is_due(settled_ledger("upgrading"), job):
            _renew(host, job)
            print("Renewed the control plane's certificates.")


def _masters() -> list[str]:
    nodes = kube.Api().items(kube.NODES, labelSelector=layout.CONTROL_PLANE_ROLE)
    return [ips[0] for ips in map(k8s.node_ips, nodes) if ips]


def _renew(host: Host, job: RenewalJob) -> None:
    ledger = host.ledger
    timeout = job["timeout"]
    ip = ledger["node"]["ips"][0]
    pods = list(components.own_pods(ledger))
    if not set(pods) <= set(ledger["components"]):
        raise HostError("A run of site.yml was interrupted here. Run it again: it also renews.")
    is_stacked = "etcd" in pods
    try:
        gate.wait_until_safe(
            ip, [ip], min(timeout, _GATE_SECONDS), masters=None if is_stacked else _masters(), stops_etcd=is_stacked
        )
    except HostError as error:
        # A master may stay down for longer than the certificates last. The API server and etcd load theirs as they run.
        print(f"The API server and etcd are not restarted. {error}")
        pods = [layout.CONTROLLER_MANAGER, layout.SCHEDULER]
    ledger["renewing"] = True
    host.save()
    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as config:
        # The host's own file says at most kubeadm's defaults.
        lifetimes = r"(?m)^(caCertificateValidityPeriod|certificateValidityPeriod): .*"
        config.write(re.sub(lifetimes, rf"\1: {job['signing']['lifetime']}s", disk.read(layout.KUBEADM_CONFIG) or ""))
        config.flush()
        process.run(layout.KUBEADM, "certs", "renew", "all", f"--config={config.name}")
    if not is_stacked:
        # kubeadm leaves these to whoever runs an external etcd.
        held = {name: pem for name in _of_etcd(ledger) if (pem := offers.held(name))}
        offers.take(host, {name: offers.make(pem, layout.ETCD_CA, job["signing"]) for name, pem in held.items()})
    components.start(pods, ip, timeout)
    del ledger["renewing"]
    components.record(host, {pod: ledger["components"][pod]["inputs"] for pod in pods}, "restart")


def renew_registry(job: RenewalJob) -> None:
    """The nodes' balancers go to the other masters while the registry restarts."""
    held = offers.held(layout.REGISTRY_SERVING)
    if not (held and os.path.exists(f"{layout.UNIT_DIR}/{layout.REGISTRY_UNIT}")):
        return
    with Host() as host:
        if der.is_due(held, job["signing"]["lifetime"]):
            systemd.owe(layout.REGISTRY_UNIT, "restart")
            offers.take(host, {layout.REGISTRY_SERVING: offers.make(held, layout.CA, job["signing"])})
        if systemd.owed(layout.REGISTRY_UNIT):
            address = layout.host_port(host.ledger["node"]["ips"][0], layout.REGISTRY_PORT)
            units.restart(host, layout.REGISTRY_UNIT, f"https://{address}/", job["timeout"])
