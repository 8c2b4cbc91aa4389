# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from functools import cached_property
from urllib.parse import urlsplit

from ..module_utils.host import disk
from ..module_utils.shared.errors import HostError
from ..plugin_utils.base.files import fingerprint
from ..plugin_utils.base.problems import Finding, refuse_if_any, warning
from ..plugin_utils.base.yaml_text import from_yaml, to_yaml
from ..plugin_utils.controller import karmada_crds, kubeconfig_file, sourcing
from ..plugin_utils.formats import kinds
from ..plugin_utils.formats.karmada_components import API, ETCD, TABLE
from ..plugin_utils.karmada import credentials, inside, members, observed_instance, workloads
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.karmada_action import KarmadaAction, names_only

_SYSTEM_NAMESPACE = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "kube-system"}}


class ActionModule(KarmadaAction):
    def act(self) -> Result:
        step = self.arguments["step"]
        is_start = step in {component.step for component in TABLE.values()}
        return self._start(step) if is_start else dict(getattr(self, f"_{step}")())

    @cached_property
    def _files(self) -> dict[str, str]:
        """In a real run nothing is due once the certificates are stored. A check makes them up each time."""
        return credentials.complete(self.instance, self.observed.files, self.now)

    def _check(self) -> Result:
        settings, cluster = self.settings, self.store.get(run_store.CLUSTER)
        artifacts = cluster.artifacts if cluster else None
        if artifacts is None and settings.bundle:
            artifacts, problems = sourcing.find(settings)
            refuse_if_any(problems)
        self.store.put(run_store.KARMADA_CRDS, karmada_crds.load(settings, artifacts))
        findings = list(observed_instance.check(self.observed, self._files))
        findings += kubeconfig_file.check(
            self.kubeconfig_file, self._files["ca.crt"], "slipway_karmada_kubeconfig_file"
        )
        if settings.karmada_service_type == "ClusterIP" and not settings.karmada_address:
            text = "With a ClusterIP and no slipway_karmada_address, the kubeconfig works only on the nodes."
            findings.append(warning(None, text))
        by_uid: dict[str, str] = {}
        for name, access in self.members().items():
            host = urlsplit(settings.karmada_members[name].endpoint or access["server"]).hostname or ""
            if host == "localhost" or (kinds.as_ip(host) and not kinds.is_node_address(host)):
                text = f"Karmada's pods cannot reach this member at {host}. Give it an endpoint."
                findings.append(Finding(name, text))
            try:
                uid = self.ask(access, here=True, read=[_SYSTEM_NAMESPACE], patience=0)["read"][0]["metadata"]["uid"]
            except HostError as failure:
                findings.append(Finding(name, f"this member's kubeconfig does not work from the controller. {failure}"))
                continue
            if by_uid.setdefault(uid, name) != name:
                findings.append(Finding(name, f"this member is the same cluster as {by_uid[uid]}. Keep one."))
        self.judge(findings)
        return {}

    def _certificates(self) -> Result:
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.instance.namespace}}
        objects = [namespace, workloads.record(self.instance), workloads.store(self.instance, self._files)]
        return self.result(self.ask_host(apply=objects))

    def _start(self, step: str) -> Result:
        instance, files = self.instance, credentials.with_users_etcd(self.instance, self._files)
        wanted, unwanted = [], []
        if step == ETCD:
            ca_id = fingerprint(files["ca.crt"])[:8]
            wanted += workloads.host_volumes(instance, self.observed.schedulable, self.observed.volumes, ca_id)
            wanted += [workloads.budget(instance)] if self.observed.needs_budget else []
        for name in (name for name, component in TABLE.items() if component.step == step):
            if instance.replicas(name):
                wanted += workloads.of_component(instance, name, files)
            else:
                unwanted += names_only(reversed(workloads.of_component(instance, name, {})))
        waits = [obj for obj in wanted if obj["kind"] in ("Deployment", "StatefulSet", "Service")]
        return self.result(self.ask_host(apply=wanted, delete=unwanted, wait=waits))

    def _resources(self) -> Result:
        wanted, unwanted = inside.objects(self.instance, self.stored(run_store.KARMADA_CRDS), self._files["ca.crt"])
        waits = names_only(obj for obj in wanted if obj["kind"] in ("CustomResourceDefinition", "APIService"))
        return self.result(self.ask_inside(apply=wanted, delete=names_only(reversed(unwanted)), wait=waits))

    def _members(self) -> Result:
        instance, replies = self.instance, []
        for name, access in self.members().items():
            tokens = members.tokens(instance)
            stale = members.stale(self.ask(access, here=True, read=tokens)["read"])
            replies += [self.ask(access, here=True, place=f" in {name}", delete=names_only(stale))] if stale else []
            objects, read = [*members.shared(), *members.in_member(instance)], [_SYSTEM_NAMESPACE, *tokens]
            reply = self.ask(access, here=True, place=f" in {name}", apply=objects, wait=tokens, read=read)
            spec = {
                "id": reply["read"][0]["metadata"]["uid"],
                "apiEndpoint": self.settings.karmada_members[name].endpoint or access["server"],
                **({"insecureSkipTLSVerification": True} if access["insecure"] else {}),
            }
            registration = members.in_karmada(instance, name, spec, access["ca"], reply["read"][1:])
            replies += [reply, self.ask_inside(apply=registration, wait=registration[-1:])]
        self.name_unlisted_members()
        return self.result(*replies)

    def _kubeconfig(self) -> Result:
        config, address = from_yaml(self._files[credentials.ADMIN])[0], self.observed.outside_address()
        # Only an address that the user gave is in the certificate. Any other may change.
        named = {} if self.settings.karmada_address else {"tls-server-name": self.instance.host(API)}
        config["clusters"][0]["cluster"] |= {"server": f"https://{address}", **named}
        path = kubeconfig_file.path_of(self.kubeconfig_file)
        file = kubeconfig_file.updated(str(path), to_yaml(config, sort_keys=True))
        if file and not self.checking:
            disk.write(file.path, file.content, file.mode)
        running = [name for name in TABLE if self.instance.replicas(name)]
        summary = [
            f"Karmada {self.settings.karmada_version} runs in {self.instance.namespace} with {', '.join(running)}.",
            f"Use it with kubectl --kubeconfig {path}",
        ]
        checked = ["This was a check. Nothing was changed."]
        return self.result({"actions": [f"write {path}"] * bool(file)}, summary=checked if self.checking else summary)
