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
from ..plugin_utils.tasks.results import Result
from ..plugin_utils.tasks.standalone import StandaloneAction
from ..plugin_utils.turns import joining


def _returned(documents: configuration.Documents, *, is_init: bool) -> Result:
    return {
        "documents": {document["kind"]: document for document in (*documents.for_init(), documents.join)},
        "content": to_yaml(*documents.for_init()) if is_init else to_yaml(documents.join),
    }


class ActionModule(StandaloneAction):
    options = options.KUBEADM_CONFIG

    def _hand_on(self, role: str) -> Result:
        """A callback may record every result, and a user's flags may hold secrets. So the roles get none back."""
        if self.plan.joins_as != role:
            return {"skipped": True, "msg": f"The plan does not have {self.host} join as {role}."}
        self.store.put(joining.CONFIGURATION, module_requests.configure(self.context, self.plan), self.host)
        return self.report([])

    def act(self) -> Result:
        if set(self.arguments) == {"role"}:
            return self._hand_on(self.arguments["role"])
        if self.is_step_of_run:
            return self.report([]) | _returned(self.context.documents, is_init=self.context.is_first_master)
        settings, own = self.read_options()
        settings = replace(settings, profile="baseline")
        is_init = own["role"] == "master0"
        ca = x509.load_certificates(own["cluster_ca"] or "")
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
