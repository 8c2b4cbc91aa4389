"""`karmada_remove`: delete what has the instance's labels. Its etcd's volumes stay unless told otherwise."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from ...module_utils.host import disk
from ...module_utils.shared.errors import HostError
from ..base.problems import Finding, some
from ..controller import kubeconfig_file
from ..karmada import members, observed_instance, workloads
from ..model.inventory import Spec
from ..planning import plan_summary
from ..planning.plan import Inputs, Plan
from ..planning.turn import Turn
from ..running.operation import Operation, Reads, Unfinished
from ..settings import usage
from ..settings.topics import karmada as topics_of_karmada
from ..tasks.results import Result
from ..turns.karmada import Karmada, host_cluster, is_elsewhere, names_only, step


def _check_request(spec: Spec) -> Iterable[Finding]:
    if spec.common.confirm != spec.common.karmada_name:
        advice = f"To remove it, add -e slipway_confirm={spec.common.karmada_name}."
        yield Finding(None, f"slipway_confirm must be the instance's name. {advice}")


def make(inputs: Inputs) -> Plan:
    leader, findings = host_cluster(inputs)
    remove = replace(step("Delete what Slipway made", _remove, leader), shows="Show the summary")
    return Plan(findings, turns=[Turn.once("Remove Karmada", [remove])])


def _remove(karmada: Karmada) -> Result:
    instance = karmada.instance
    accesses = karmada.members()
    with suppress(HostError):
        karmada.name_unlisted_members()
    # The keys go last, since they tell a later run whose kubeconfig the controller has.
    store, *running = names_only(observed_instance.everything(instance))
    replies = [karmada.ask_host(delete=running[::-1])]
    for name, access in accesses.items():
        try:
            objects = members.in_member(instance)[::-1]
            replies.append(karmada.ask(access, here=True, place=f" in {name}", delete=objects))
        except HostError as failure:
            karmada.task.warn(
                f"{name}: this member keeps the instance's account. Run this again when it is reachable. {failure}"
            )
    path = kubeconfig_file.path_of(karmada.kubeconfig_file)
    if kubeconfig_file.is_only_slipways(path, karmada.observed.files.get("ca.crt", "")):
        replies.append({"actions": [f"remove {path}"]})
        if not karmada.task.checking:
            disk.remove(str(path))
    data = [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", **claim} for claim in karmada.observed.claims]
    data += [{"apiVersion": "v1", "kind": "PersistentVolume", **volume} for volume in karmada.observed.volumes]
    keeps = bool(data) and not karmada.settings.karmada_delete_data
    unwanted = [] if keeps else names_only([*data, workloads.record(instance)])
    replies.append(karmada.ask_host(delete=[store, *unwanted]))
    return karmada.result(*replies, summary=_summary(karmada, keeps, any(reply["actions"] for reply in replies)))


def _summary(karmada: Karmada, keeps: bool, existed: bool) -> list[str]:
    instance = karmada.instance
    if karmada.task.checking:
        return plan_summary.CHECK_MODE
    place = f"{instance.settings.karmada_name} in {instance.namespace}"
    lines = [f"{place} is removed. Its members keep their workloads." if existed else f"There is no instance {place}."]
    if keeps:
        claims = some(claim["metadata"]["name"] for claim in karmada.observed.claims)
        lines.append(f"Its data stays in {claims}, and karmada.yml takes it up again.")
    elif karmada.observed.volumes:
        folders = some(volume["spec"]["hostPath"]["path"] for volume in karmada.observed.volumes)
        lines.append(f"Delete these directories on the nodes yourself: {folders}")
    return lines


OPERATION = Operation(
    make,
    may_follow=Unfinished.ANY & ~Unfinished.RESTORE,
    check_request=_check_request,
    uses=usage.only(topics_of_karmada.Karmada),
    needs_no_hosts=is_elsewhere,
    reads=Reads.MASTERS,
)
