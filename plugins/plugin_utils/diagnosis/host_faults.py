"""The faults that one host shows of itself: its services, its certificates, and what an earlier run left."""

import difflib
from collections.abc import Iterable
from datetime import datetime, timedelta, timezone

from ...module_utils.shared import convergence, layout
from ...module_utils.shared.operations.examination import Examination, ServiceTrouble
from ...module_utils.shared.state import HostState
from ..base.problems import some
from ..model.observed import Observed
from ..pki import certificates
from ..planning.checks import membership
from . import redaction
from .faults import Fault, Kind

_SOON = timedelta(days=convergence.CRITICAL_DAYS)
_KINDS = {
    layout.CONTAINERD_UNIT: Kind.RUNTIME,
    layout.CRIO_UNIT: Kind.RUNTIME,
    layout.KUBELET_UNIT: Kind.KUBELET,
    layout.ETCD_UNIT: Kind.ETCD,
    layout.REGISTRY_UNIT: Kind.SERVICE,
}


def expiries(state: HostState) -> dict[str, datetime]:
    ends = {name: certificates.expiry(pem) for name, pem in state.credentials.items()}
    return {name: end for name, end in ends.items() if end}


def of_certificates(observed: Observed, host: str, now: datetime) -> Iterable[Fault]:
    state = observed.states[host]
    # Only the first few are named, and a CA needs another way out.
    ends = dict(sorted(expiries(state).items(), key=lambda entry: not entry[0].endswith("ca")))
    way_out = "site.yml renews all but a CA, which takes rotate.yml."
    if expired := [name for name, end in ends.items() if end <= now]:
        when = f"the first on {min(ends.values()):%Y-%m-%d at %H:%M} UTC"
        yield Fault(Kind.EXPIRED_CERTIFICATE, host, f"the certificates {some(expired)} have expired", way_out, when)
    if soon := [name for name, end in ends.items() if now < end < now + _SOON]:
        is_short = observed.spec.common.cert_lifetime <= 2 * _SOON
        advice = f"Raise slipway_cert_lifetime above {2 * _SOON.days} days." if is_short else way_out
        when = f"the first on {min(ends[name] for name in soon):%Y-%m-%d at %H:%M} UTC"
        yield Fault(
            Kind.CERTIFICATE, host, f"the certificates {some(soon)} expire within {_SOON.days} days", advice, when
        )


def of_former_ca(host: str, state: HostState, trusted: set[str]) -> Iterable[Fault]:
    if trusted and state.joined and state.ca and not convergence.certificate_digests(state.ca) & trusted:
        cause = "it has a CA that the cluster no longer trusts"
        yield Fault(Kind.EXPIRED_CERTIFICATE, host, cause, "site.yml gives it the new one.")


def of_earlier_runs(host: str, state: HostState) -> Iterable[Fault]:
    if state.restoring or state.resetting:
        cause = f"its {'restore' if state.restoring else 'reset'} was interrupted"
        yield Fault(Kind.UNFINISHED_RUN, host, cause, "Run that playbook again.")
    if state.changing:
        cause = "a change of the endpoint or of encryption was interrupted"
        yield Fault(Kind.UNFINISHED_RUN, host, cause, "site.yml finishes it.")
    if state.moving:
        yield Fault(Kind.UNFINISHED_RUN, host, "its move to a new address was interrupted", "site.yml finishes it.")
    record = state.record or state.member
    if record and (lost := [ip for ip in record.ips if not state.address(ip)]):
        fix = "Give it back, or run site.yml to move the host to its new address."
        yield Fault(Kind.LOST_ADDRESS, host, f"it no longer has the address {lost[0]}, with which it joined", fix)
    if state.has_lost_ledger:
        cause, _, fix = membership.LOST_LEDGER.partition(". ")
        yield Fault(Kind.MEMBERSHIP, host, cause, fix)


def of_backups(host: str, state: HostState) -> Iterable[Fault]:
    if state.backup_failure and state.unit(layout.BACKUP_TIMER).enabled:
        evidence = state.backup_failure.removesuffix(".")
        yield Fault(Kind.BACKUP, host, "its timer's last backup failed", "See journalctl -u slipway-backup.", evidence)
    elif state.missed_backup:
        due = datetime.fromtimestamp(state.missed_backup, timezone.utc)
        fix = f"See `systemctl status {layout.BACKUP_TIMER}`. site.yml starts that timer."
        yield Fault(Kind.BACKUP, host, f"its backup of {due:%Y-%m-%d %H:%M} UTC is overdue", fix)


def of_agents(host: str, state: HostState) -> Iterable[Fault]:
    def is_stopped(unit: str) -> bool:
        return state.unit(unit).exists and not state.unit(unit).active

    if state.joined and is_stopped(layout.ROUTED_UNIT):
        cause = f"{layout.ROUTED_UNIT} is stopped, so its routes are not kept"
        yield Fault(Kind.SERVICE, host, cause, "site.yml starts it.")
    if is_stopped(layout.FIREWALL_UNIT):
        cause = f"{layout.FIREWALL_UNIT} is stopped, so internal ports are open to all"
        yield Fault(Kind.FIREWALL, host, cause, "site.yml starts it.")


def _edits(state: HostState | None, component: str) -> str:
    """The first line that differs from the files with which the component last worked."""
    edits = state.components[component]["edits"] if state and component in state.components else {}
    for path, (present, good) in edits.items():
        if present is None:
            continue
        # Only the lines around a value may show that it is a secret.
        before, after = (redaction.Redactor(()).file(path, text or "").splitlines() for text in (good, present))
        compared = difflib.unified_diff(before, after, n=0, lineterm="")
        added = [line[1:].strip() for line in compared if line[0] == "+" and not line.startswith("+++")]
        return f"{path} was edited, and has the new line `{added[0]}`" if added else f"{path} was edited"
    return ""


def _joined(*parts: str) -> str:
    return "; ".join(filter(None, parts))


def _of_unit(host: str, state: HostState | None, trouble: ServiceTrouble) -> Fault:
    unit = trouble["unit"]
    if trouble["state"] == "is stopped":
        fix = f"Run `systemctl start {unit}` there, or run site.yml."
    elif trouble["state"] == "keeps exiting":
        fix = f"Correct what that line names; site.yml puts Slipway's own files back. `journalctl -u {unit}` has more."
    else:
        fix = f"Read `journalctl -u {unit}` there, and run `systemctl restart {unit}`."
    evidence = _joined(trouble["evidence"], _edits(state, unit.removesuffix(".service")))
    return Fault(_KINDS.get(unit, Kind.LOAD_BALANCER), host, f"{unit} {trouble['state']}", fix, evidence)


def of_services(observed: Observed, host: str, seen: Examination) -> Iterable[Fault]:
    state = observed.states.get(host)
    yield from (_of_unit(host, state, trouble) for trouble in seen["services"])
    if seen["endpoint_error"]:
        fix = "Check the load balancer at that address, and that it passes TCP to port 6443 of the masters."
        # With no API server ready, the masters are why.
        masters = () if observed.live else tuple(observed.spec.roster.masters)
        yield Fault(Kind.API_ENDPOINT, host, "its kubelet cannot reach the API", fix, seen["endpoint_error"], masters)
    if old := seen["old_mtu"]:
        cause = f"{old['pods']} of its pods keep the MTU {old['old']}, and new pods get {old['new']}"
        yield Fault(Kind.OLD_MTU, host, cause, "Restart those pods.", is_warning=True)


def of_static_pods(host: str, state: HostState, seen: Examination | None) -> Iterable[Fault]:
    """The examination is the later look, and has the logs. Without it, what was observed must do."""
    troubles = {pod: [reason, ""] for pod, reason in state.unhealthy_pods.items()}
    if state.record and state.record.master and state.joined and not state.cluster:
        troubles[layout.API_SERVER] = [state.member_damage or state.api_error, ""]
    for pod, (reason, said) in (troubles | (seen["static_pods"] if seen else {})).items():
        # One that runs and says that it is not healthy waits for something else, and its log would mislead.
        is_running = " answered " in reason
        if pod == "etcd" and (is_running or state.needs_member):
            continue
        is_hanging = "timed out" in reason
        evidence = _joined(reason, "" if is_running or is_hanging else said, _edits(state, pod))
        fix = f"site.yml undoes any edit of its manifest. Its logs are in /var/log/pods/kube-system_{pod}-*."
        if pod == layout.API_SERVER:
            yield Fault(Kind.API_SERVER, host, "its API server is not ready", fix, evidence)
        else:
            yield Fault(Kind.ETCD if pod == "etcd" else Kind.CONTROLLER, host, f"{pod} is down", fix, evidence)
