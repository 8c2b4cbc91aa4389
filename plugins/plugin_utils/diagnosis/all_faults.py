"""All faults of a cluster, with the root causes first."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from ...module_utils.shared import convergence
from ..base.problems import Finding
from ..model.observed import Observed, Silence
from ..planning.checks import host_checks, membership
from . import capacity_faults, cluster_faults, host_faults, path_faults
from .examined import Examined
from .faults import Fault, Kind

_ANSIBLES_PREFACE = "Make sure this host can be reached over ssh: "


def of_findings(kind: Kind, findings: Iterable[Finding]) -> Iterable[Fault]:
    """A check of the plan words its cause first, and then its way out."""
    for finding in findings:
        cause, _, fix = finding.text.removesuffix(".").partition(". ")
        yield Fault(kind, finding.host, cause, f"{fix}." if fix else "", is_warning=not finding.fatal)


def has_no_cluster(observed: Observed) -> Fault:
    is_foreign = any(state.foreign_traces for state in observed.states.values())
    fix = "adopt.yml takes over the one that is there." if is_foreign else ""
    return Fault(Kind.MEMBERSHIP, None, "No reachable master has joined a cluster", fix)


def _of_whole(observed: Observed) -> Iterable[Fault]:
    rotation = observed.rotation
    if rotation and not rotation["progress"]["done"]:
        cause = f"The stage {rotation['progress']['stage']} of the rotation was interrupted"
        yield Fault(Kind.UNFINISHED_RUN, None, cause, "Run rotate.yml again.")
    yield from of_findings(Kind.MEMBERSHIP, filter(lambda each: each.fatal, membership.check_one_cluster(observed)))
    yield from of_findings(Kind.CLOCK, host_checks.check_clocks(observed.states))


def _of_hosts(examined: Examined, now: datetime) -> Iterable[Fault]:
    observed = examined.observed
    holder = observed.states.get(observed.ca_holder or "")
    trusted = convergence.certificate_digests(holder.ca) if holder else set()
    for host, state in observed.states.items():
        yield from host_faults.of_certificates(observed, host, now)
        yield from host_faults.of_former_ca(host, state, trusted)
        yield from host_faults.of_earlier_runs(host, state)
        yield from host_faults.of_backups(host, state)
        yield from host_faults.of_agents(host, state)
        yield from host_faults.of_static_pods(host, state, examined.hosts.get(host))
        yield from of_findings(Kind.DISK, host_checks.check_disks(host, state))
    for host, seen in examined.hosts.items():
        yield from host_faults.of_services(observed, host, seen)
        is_blank = host in observed.states and not observed.states[host].owned and not observed.states[host].traces
        yield from capacity_faults.of_gauges(host, seen["gauges"], is_blank=is_blank)
        yield from capacity_faults.of_disk_sync(host, seen["disk_sync"])


def _of_silence(host: str, silence: Silence) -> Fault:
    if silence.is_connected:
        fix = "Correct what that error names, such as sudo, Python or a full disk."
        return Fault(Kind.FAILED_CALL, host, "Ansible connects to it, but cannot examine it", fix, silence.reason)
    fix = "Switch it on, or repair its network, its SSH server or the login."
    evidence = silence.reason.rpartition(_ANSIBLES_PREFACE)[2]
    return Fault(Kind.UNREACHABLE, host, f"{host} is unreachable", fix, evidence)


def faults(examined: Examined, silences: Mapping[str, Silence], now: datetime) -> Iterable[Fault]:
    """`silences` are of the load balancers too, and of the hosts that failed after they had been observed."""
    yield from (_of_silence(host, silence) for host, silence in silences.items())
    yield from _of_whole(examined.observed)
    yield from _of_hosts(examined, now)
    yield from cluster_faults.of_etcd(examined)
    yield from cluster_faults.of_api(examined)
    yield from path_faults.find(examined)
