# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from dataclasses import replace

from ..plugin_utils import cidrs, kubeadm, options, x509
from ..plugin_utils.controller.adapter import Result
from ..plugin_utils.controller.standalone import StandaloneAction
from ..plugin_utils.files import File, to_yaml
from ..plugin_utils.identity import Node
from ..plugin_utils.kinds import Version
from ..plugin_utils.problems import Invalid


class ActionModule(StandaloneAction):
    options = options.KUBEADM_CONFIG

    def act(self) -> Result:
        settings, own = self.read_options()
        founds, ca = own["role"] == "master0", x509.load_certificates(own["cluster_ca"] or "")
        complaints = [*cidrs.complaints(settings, 1, prefix=""), *cidrs.address_complaints(settings)]
        if own["cluster_ca"] and not ca:
            complaints.append("cluster_ca holds no readable certificate.")
        elif own["dest"] and not founds and not (ca and own["token"]):
            complaints.append("cluster_ca and token are required to write the configuration of a join.")
        self.refuse(complaints)

        node = Node(
            self.host, str(settings.node_name), settings.node_ip or (), own["role"] != "node", own["runs_workloads"]
        )
        around = kubeadm.Surroundings(
            Version(*settings.version or ()),
            str(own["endpoint"]),
            patches_dir=None,
            kubeadm_issues=True,
            audit_policy_file=own["audit_policy_file"],
        )
        around = replace(around, ca_pin=x509.pin(ca[0])) if ca else around

        def for_role(made: kubeadm.Documents) -> str:
            return to_yaml(*made.for_init()) if founds else to_yaml(made.join)

        try:
            public, real = (
                kubeadm.with_own_patches(kubeadm.documents(node, settings, each), node, settings)
                for each in (around, replace(around, token=own["token"] or around.token))
            )
        except Invalid as error:
            self.refuse([str(error).replace("slipway_", "")])
        result = self.write([File(own["dest"], for_role(real), 0o644 if founds else 0o600)] if own["dest"] else [])
        return result | {
            "documents": {each["kind"]: each for each in (*public.for_init(), public.join)},
            "content": for_role(public),
        }
