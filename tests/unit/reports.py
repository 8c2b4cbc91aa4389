"""The reports of `status` and `doctor` on an estate, with what each host's examination shows."""

from plugins.plugin_utils.diagnosis import all_faults, faults, status_report
from plugins.plugin_utils.diagnosis.examined import Examined
from plugins.plugin_utils.model.observed import Silence

SOUND = {"services": [], "static_pods": {}, "endpoint_error": "", "gauges": [], "old_mtu": None, "paths": {}}
SOUND |= {"listening": [2379, 2380, 6443, 10250], "unconnected": {}, "dns": None, "disk_sync": None}


def examined(estate, cluster=None, **seen):
    observed = estate.observed().everyone
    return Examined(observed, {host: SOUND | seen.get(host, {}) for host in observed.states}, cluster)


def found(estate, **seen):
    known = examined(estate, **seen)
    silences = {host: Silence(why) for host, why in known.observed.unreachable.items()}
    return list(all_faults.faults(known, silences, estate.now))


def roots(estate, **seen):
    return faults.folded(found(estate, **seen))


def status(estate, has_drift=True, **seen):
    drift = estate.attempt() if has_drift else None
    return status_report.report(estate.observed(), found(estate, **seen), drift, [], estate.now)
