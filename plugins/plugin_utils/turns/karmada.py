"""What Karmada's two playbooks share: the ways to the host cluster and into the instance."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, cast

from ...module_utils.cluster import manifests, rollouts
from ...module_utils.host import credentials as files
from ...module_utils.shared.calls import Done, RolledOut, Rollout
from ...module_utils.shared.k8s import Object
from ..artifacts import catalog
from ..base.problems import Finding, Invalid, refuse_if_any
from ..controller import kubeconfig_file
from ..formats import karmada_components
from ..karmada import credentials, instance, members, observed_instance, workloads
from ..karmada.instance import Instance
from ..planning.checks import membership
from ..planning.plan import Inputs
from ..planning.turn import CONTROLLER, Step
from ..settings.table import Settings
from ..tasks import results, run_store
from ..tasks.task import Task

Access = dict[str, Any]


def is_elsewhere(settings: Settings) -> bool:
    return bool(settings.karmada_host_kubeconfig)


def host_cluster(inputs: Inputs) -> tuple[str, list[Finding]]:
    """Return the host that the steps are taken on. For a cluster elsewhere, it only gives its variables."""
    if is_elsewhere(inputs.spec.common):
        return inputs.spec.roster.hosts[0], []
    spec, findings = membership.joined_only(inputs.spec, inputs.states)
    observed = replace(inputs, spec=spec).observed
    if observed.joined_masters and observed.live is None:
        findings.append(Finding(None, "No reachable master has a ready API server. Repair the cluster with site.yml."))
    return next(iter(observed.joined_masters), CONTROLLER), findings


def step(title: str, function: Callable[["Karmada"], results.Result], host: str) -> Step:
    return Step(title, partial(_take, function), on=host, runs_in_check=True)


def _take(function: Callable[["Karmada"], results.Result], task: Task) -> results.Result:
    return function(Karmada(task))


class Karmada:
    """On Slipway's own cluster the requests go out from a master, and otherwise from the controller."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.settings = task.settings

    @property
    def instance(self) -> Instance:
        return self.observed.karmada

    @cached_property
    def _as_set(self) -> Instance:
        cluster = self.task.store.get(run_store.CLUSTER)
        if cluster is None or self.settings.karmada_host_kubeconfig:
            return Instance(self.settings, instance.STOCK_IMAGES)
        images = catalog.images(self.settings, cluster.artifacts, cluster.artifacts.kubeadm_images, master=True)
        stock = {image.name: image.upstream for image in images if image.name in instance.STOCK_IMAGES}
        return Instance(self.settings, stock)

    def access(self, label: str, path: str, context: str = "") -> Access:
        try:
            return kubeconfig_file.access(path, context)
        except Invalid as error:
            refuse_if_any([Finding(None, f"{label} {path} {error}")])
            raise

    @cached_property
    def _host_access(self) -> Access | None:
        path = self.settings.karmada_host_kubeconfig
        return self.access("slipway_karmada_host_kubeconfig", path) if path else None

    def ask(self, access: Access | None, *, here: bool = False, place: str = "", **work: Any) -> RolledOut:
        """`work` is for `rollouts.handle`. `place` is added to the actions of any but the host cluster."""
        timeout = self.settings.timeout
        request = {"access": access, "check": self.task.checking, "timeout": timeout, "patience": min(timeout, 20)}
        rollout = cast("Rollout", request | {"owner": self._as_set.labels, **work})
        reply = rollouts.handle(rollout) if here or self._host_access else self.task.call(rollouts.handle, rollout)
        return {**reply, "actions": [f"{action}{place}" for action in reply["actions"]]}

    def ask_host(self, **work: Any) -> RolledOut:
        return self.ask(self._host_access, **work)

    def ask_inside(self, **work: Any) -> RolledOut:
        observed = self.observed
        address = observed.outside_address() if self._host_access else observed.cluster_address()
        api = observed.get("Deployment", karmada_components.API) or {}
        if self.task.checking and not (address and api.get("status", {}).get("readyReplicas")):
            actions = [f"apply {manifests.label(obj)} in Karmada" for obj in work.get("apply", ())]
            return {"actions": actions, "read": []}
        admin = files.parse_kubeconfig(observed.files[credentials.ADMIN])
        access = admin | {"server": f"https://{address}", "server_name": self.instance.host(karmada_components.API)}
        return self.ask(access, place=" in Karmada", **work)

    @cached_property
    def observed(self) -> observed_instance.ObservedInstance:
        names = [*observed_instance.everything(self._as_set), workloads.record(self._as_set)]
        lists = {"nodes": "/api/v1/nodes", **observed_instance.claims_of(self._as_set)}
        reply = self.ask_host(read=names, list=lists)
        objects = {(obj["kind"], obj["metadata"]["name"]): obj for obj in reply["read"] if obj}
        return observed_instance.ObservedInstance(self._as_set, objects, **reply["listed"]).with_storage_settled()

    @cached_property
    def files(self) -> dict[str, str]:
        """In a real run nothing is due once the certificates are stored. A check makes them up each time."""
        return credentials.complete(self.instance, self.observed.files, self.task.now)

    def name_unlisted_members(self) -> None:
        """Their kubeconfigs have left the settings, so their accounts can only be named."""
        api = self.observed.get("Deployment", karmada_components.API) or {}
        if api.get("status", {}).get("readyReplicas") and credentials.ADMIN in self.observed.files:
            secrets = self.ask_inside(list={"secrets": members.tokens_in_karmada(self.instance)})["listed"]["secrets"]
            for text in members.of_unlisted(self.instance, secrets):
                self.task.warn(text)

    def result(self, *replies: Done, summary: Iterable[str] = ()) -> results.Result:
        actions = [action for reply in replies for action in reply["actions"]]
        return results.of_actions(actions, self.task.diffing) | {"summary": list(summary)}

    @property
    def kubeconfig_file(self) -> str:
        settings = self.settings
        return settings.karmada_kubeconfig_file or f"~/.kube/{settings.karmada_namespace}-{settings.karmada_name}.conf"

    def members(self) -> dict[str, Access]:
        return {
            name: self.access(f"slipway_karmada_members holds {name}, whose kubeconfig", spec.kubeconfig, spec.context)
            for name, spec in self.settings.karmada_members.items()
        }


def names_only(objects: Iterable[Object]) -> list[Object]:
    """Enough to find each again, and small."""
    return [{key: obj[key] for key in ("apiVersion", "kind", "metadata")} for obj in objects]
