"""`karmada`: install Karmada on the inventory's cluster, or on that of slipway_karmada_host_kubeconfig.

Each step reads what the clusters hold, applies what differs, and waits until it works.
"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from urllib.parse import urlsplit

from ...module_utils.host import disk
from ...module_utils.shared import calls
from ...module_utils.shared.errors import HostError
from ...module_utils.shared.k8s import Object
from ..base.files import fingerprint
from ..base.invariants import present
from ..base.problems import Finding, refuse_if_any, warning
from ..base.yaml_text import from_yaml, to_yaml
from ..controller import karmada_crds, kubeconfig_file, sourcing
from ..formats import kinds
from ..formats.karmada_components import API, ETCD, TABLE
from ..karmada import credentials, inside, members, observed_instance, workloads
from ..karmada import instance as instances
from ..model.inventory import Spec
from ..model.scope import Scope
from ..planning import node_plans, plan_summary
from ..planning.checks import membership
from ..planning.plan import Inputs, Plan
from ..planning.turn import Turn
from ..running.operation import Operation
from ..settings import usage
from ..settings.topics import upkeep
from ..tasks import run_store
from ..tasks.results import Result
from ..turns import preparing
from ..turns.karmada import Karmada, host_cluster, is_elsewhere, names_only, step

_SYSTEM_NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}
_CRDS = run_store.Key[list[Object]]("karmada crds")


def _check_request(spec: Spec) -> Iterable[Finding]:
    return () if spec.invalid else instances.check(instances.Instance(spec.common, {}))


def make(inputs: Inputs) -> Plan:
    leader, findings = host_cluster(inputs)
    plan = Plan(findings)
    if inputs.artifacts and not plan.is_refused:
        plan = _with_images(inputs).with_findings(findings)
    steps = [
        step("Get the CRDs, and check for problems", _check, leader),
        step("Make the namespace and the certificates", _certificates, leader),
        step("Run etcd", partial(_start, ETCD), leader),
        step("Run the API server", partial(_start, "apiserver"), leader),
        step("Run the aggregated API server", partial(_start, "aggregated-apiserver"), leader),
        step("Apply the CRDs, webhooks and roles", _resources, leader),
        step("Run the controllers, the scheduler and the webhook", partial(_start, "controllers"), leader),
        step("Register the members", _members, leader),
        replace(step("Write the admin kubeconfig", _kubeconfig, leader), shows="Show the summary"),
    ]
    images = Turn("Add Karmada's images from the bundle", plan.changing_hosts, [preparing.IMAGES], plan.hosts)
    return replace(plan, turns=[images, Turn.once("Install Karmada", steps)])


def _with_images(inputs: Inputs) -> Plan:
    """The plan of the nodes, with only the images that a bundle must bring them."""
    spec = membership.joined_only(inputs.spec, inputs.states)[0].with_settings(karmada=True)
    plan = node_plans.make(replace(inputs, spec=spec)).plan
    hosts = {}
    for host, own in plan.hosts.items():
        if own.node.is_node:
            images = own.changes["images"] if present(inputs.artifacts).offline else []
            hosts[host] = replace(own, verb="update" if images else "keep", changes={"images": images})
    cluster = plan.cluster and replace(plan.cluster, completed={**plan.cluster.completed, "karmada": True})
    return Plan(plan.findings, cluster=cluster, nodes=plan.nodes, hosts=hosts)


def _check(karmada: Karmada) -> Result:
    settings = karmada.settings
    cluster = karmada.task.store.get(run_store.CLUSTER)
    artifacts = cluster.artifacts if cluster else None
    if artifacts is None and settings.bundle:
        artifacts, problems = sourcing.find(settings)
        refuse_if_any(problems)
    karmada.task.store.put(_CRDS, karmada_crds.load(settings, artifacts))
    findings = list(observed_instance.check(karmada.observed, karmada.files))
    findings += kubeconfig_file.check(
        karmada.kubeconfig_file, karmada.files["ca.crt"], "slipway_karmada_kubeconfig_file"
    )
    if settings.karmada_service_type == "ClusterIP" and not settings.karmada_address:
        text = "With a ClusterIP and no slipway_karmada_address, the kubeconfig works only on the nodes."
        findings.append(warning(None, text))
    by_uid: dict[str, str] = {}
    for name, access in karmada.members().items():
        host = urlsplit(settings.karmada_members[name].endpoint or access["server"]).hostname or ""
        if host == "localhost" or (kinds.as_ip(host) and not kinds.is_node_address(host)):
            text = f"Karmada's pods cannot reach this member at {host}. Give it an endpoint."
            findings.append(Finding(name, text))
        try:
            uid = karmada.ask(access, here=True, read=[_SYSTEM_NAMESPACE], patience=0)["read"][0]["metadata"]["uid"]
        except HostError as failure:
            findings.append(Finding(name, f"this member's kubeconfig does not work from the controller. {failure}"))
            continue
        if by_uid.setdefault(uid, name) != name:
            findings.append(Finding(name, f"this member is the same cluster as {by_uid[uid]}. Keep one."))
    karmada.task.judge(findings)
    return {}


def _certificates(karmada: Karmada) -> Result:
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": karmada.instance.namespace}}
    objects = [namespace, workloads.record(karmada.instance), workloads.store(karmada.instance, karmada.files)]
    return karmada.result(karmada.ask_host(apply=objects))


def _start(step: str, karmada: Karmada) -> Result:
    instance = karmada.instance
    files = credentials.with_users_etcd(karmada.instance, karmada.files)
    wanted = []
    unwanted = []
    if step == ETCD:
        ca_id = fingerprint(files["ca.crt"])[:8]
        wanted += workloads.host_volumes(instance, karmada.observed.schedulable, karmada.observed.volumes, ca_id)
        wanted += [workloads.budget(instance)] if karmada.observed.needs_budget else []
    for name in (name for name, component in TABLE.items() if component.step == step):
        if instance.replicas(name):
            wanted += workloads.of_component(instance, name, files)
        else:
            unwanted += names_only(reversed(workloads.of_component(instance, name, {})))
    waits = [obj for obj in wanted if obj["kind"] in ("Deployment", "StatefulSet", "Service")]
    return karmada.result(karmada.ask_host(apply=wanted, delete=unwanted, wait=waits))


def _resources(karmada: Karmada) -> Result:
    wanted, unwanted = inside.objects(karmada.instance, karmada.task.stored(_CRDS), karmada.files["ca.crt"])
    waits = names_only(obj for obj in wanted if obj["kind"] in ("CustomResourceDefinition", "APIService"))
    return karmada.result(karmada.ask_inside(apply=wanted, delete=names_only(reversed(unwanted)), wait=waits))


def _members(karmada: Karmada) -> Result:
    instance = karmada.instance
    replies = []
    for name, access in karmada.members().items():
        tokens = members.tokens(instance)
        stale = members.stale(karmada.ask(access, here=True, read=tokens)["read"])
        replies += [karmada.ask(access, here=True, place=f" in {name}", delete=names_only(stale))] if stale else []
        objects = [*members.shared(), *members.in_member(instance)]
        read = [_SYSTEM_NAMESPACE, *tokens]
        reply = karmada.ask(access, here=True, place=f" in {name}", apply=objects, wait=tokens, read=read)
        spec = {
            "id": reply["read"][0]["metadata"]["uid"],
            "apiEndpoint": karmada.settings.karmada_members[name].endpoint or access["server"],
            **({"insecureSkipTLSVerification": True} if access["insecure"] else {}),
        }
        registration = members.in_karmada(instance, name, spec, access["ca"], reply["read"][1:])
        replies += [reply, karmada.ask_inside(apply=registration, wait=registration[-1:])]
    karmada.name_unlisted_members()
    return karmada.result(*replies)


def _kubeconfig(karmada: Karmada) -> Result:
    config = from_yaml(karmada.files[credentials.ADMIN])[0]
    address = karmada.observed.outside_address()
    # Only an address that the user gave is in the certificate. Any other may change.
    named = {} if karmada.settings.karmada_address else {"tls-server-name": karmada.instance.host(API)}
    config["clusters"][0]["cluster"] |= {"server": f"https://{address}", **named}
    path = kubeconfig_file.path_of(karmada.kubeconfig_file)
    file = kubeconfig_file.updated(str(path), to_yaml(config, sort_keys=True))
    if file and not karmada.task.checking:
        disk.write(file.path, file.content, file.mode)
    running = [name for name in TABLE if karmada.instance.replicas(name)]
    summary = [
        f"Karmada {karmada.settings.karmada_version} runs in {karmada.instance.namespace} with {', '.join(running)}.",
        f"Use it with kubectl --kubeconfig {path}",
    ]
    written: calls.Done = {"actions": [f"write {path}"] if file else []}
    return karmada.result(written, summary=plan_summary.CHECK_MODE if karmada.task.checking else summary)


OPERATION = Operation(
    make,
    # It only adds images, but refuses what `site` would.
    Scope.CERTIFICATES | Scope.SETTINGS,
    check_request=_check_request,
    uses=usage.all_but("addons", upkeep.Upgrades, upkeep.Backups, upkeep.Rotation, upkeep.Users, upkeep.Reports),
    needs_artifacts=True,
    needs_no_hosts=is_elsewhere,
)
