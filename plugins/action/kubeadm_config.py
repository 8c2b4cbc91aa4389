# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from dataclasses import replace

from ..module_utils.shared.version import Version
from ..plugin_utils.base.files import File
from ..plugin_utils.base.problems import Invalid
from ..plugin_utils.base.yaml_text import to_yaml
from ..plugin_utils.formats import x509
from ..plugin_utils.kubeadm import configuration
from ..plugin_utils.model import cidrs
from ..plugin_utils.model.identity import Node
from ..plugin_utils.planning import module_requests
from ..plugin_utils.settings import options
from ..plugin_utils.tasks import run_store
from ..plugin_utils.tasks.adapter import Result, report
from ..plugin_utils.tasks.standalone import StandaloneAction


def _returned(documents: configuration.Documents, *, is_init: bool) -> Result:
    return {
        "documents": {document["kind"]: document for document in (*documents.for_init(), documents.join)},
        "content": to_yaml(*documents.for_init()) if is_init else to_yaml(documents.join),
    }


class ActionModule(StandaloneAction):
    options = options.KUBEADM_CONFIG

    def _follow_plan(self) -> Result:
        if self.plan.joins_as != self.arguments.get("role", self.plan.joins_as):
            return {"skipped": True, "msg": f"The plan does not have {self.host} join as {self.arguments['role']}."}
        self.store.put(run_store.CONFIGURATION, module_requests.configure(self.context, self.plan), self.host)
        # A callback may record every result, and a user's flags may hold secrets. So the roles get none back.
        documents = {} if self.arguments else _returned(self.context.documents, is_init=self.context.is_first_master)
        return report([], self.diffing) | documents

    def act(self) -> Result:
        if set(self.arguments) == {"role"} or (not self.arguments and self.store.get(run_store.CLUSTER) is not None):
            return self._follow_plan()
        settings, own = self.read_options()
        is_init, ca = own["role"] == "master0", x509.load_certificates(own["cluster_ca"] or "")
        complaints = [*cidrs.complaints(settings, 1, prefix=""), *cidrs.address_complaints(settings)]
        if own["cluster_ca"] and not ca:
            complaints.append("cluster_ca holds no readable certificate.")
        elif own["dest"] and not is_init and not (ca and own["token"]):
            complaints.append("cluster_ca and token are required to write the configuration of a join.")
        self.refuse(complaints)

        node = Node(
            self.host, str(settings.node_name), settings.node_ip or (), own["role"] != "node", own["runs_workloads"]
        )
        environment = configuration.Environment(
            Version.of(str(settings.version)),
            str(own["endpoint"]),
            patches_dir=None,
            kubeadm_issues=True,
            audit_policy_file=own["audit_policy_file"],
        )
        environment = replace(environment, ca_pin=x509.pin(ca[0])) if ca else environment

        try:
            public, real = (
                configuration.with_own_patches(configuration.documents(node, settings, env), node, settings)
                for env in (environment, replace(environment, token=own["token"] or environment.token))
            )
        except Invalid as error:
            self.refuse([str(error).replace("slipway_", "")])
        content = _returned(real, is_init=is_init)["content"]
        result = self.write([File(own["dest"], content, 0o644 if is_init else 0o600)] if own["dest"] else [])
        return result | _returned(public, is_init=is_init)
