"""The timer that keeps certificates valid."""

import json
import os
from collections.abc import Callable, Iterator
from functools import partial

from ..cluster import kube
from ..host import disk
from ..host.ledger import Ledger, settled_ledger
from ..shared import etcd_members, jobs, layout
from ..shared.errors import HostError
from ..steps.addons import record, serving_certificate
from ..steps.renewal import control_plane, kubelets, members, offers


def _renew_addons(job: jobs.RenewalJob) -> None:
    api = kube.Api(patience=job["timeout"])
    if any(part.get("has_serving_certificate") for part in record.parts(api).values()):
        serving_certificate.converge(api, job["signing"])


def _tasks(ledger: Ledger, job: jobs.RenewalJob) -> Iterator[Callable[[], None]]:
    """The two long waits come last. A kubelet that has just started would stop a static pod without grace."""
    node = ledger["node"]
    is_master = bool(node and node["master"])
    if ledger.get("member"):
        yield partial(members.collect, ledger)
    if is_master and etcd_members.kind(node["fixed"]) == etcd_members.SERVICE:
        yield partial(members.sign, ledger, job)
    if is_master:
        yield partial(kubelets.sign, job)
        yield partial(_renew_addons, job)
        yield partial(control_plane.renew_registry, job)
        yield partial(control_plane.renew, ledger, job)
    if node and offers.held(layout.KUBELET_SERVING):
        yield partial(kubelets.collect, node["name"], job)


def main(job_file: str) -> None:
    job: jobs.RenewalJob = json.loads(disk.read(job_file) or "")
    ledger = settled_ledger("upgrading")
    if os.path.exists(f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"):
        raise HostError("kubeadm cannot renew while keys are rotated. Finish with rotate.yml, or run renew_certs.yml.")
    failures = []
    for task in _tasks(ledger, job):
        try:
            task()
        except (HostError, OSError, ValueError) as error:
            failures.append(str(error))
    if failures:
        raise HostError("\n".join(failures))
