# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from dataclasses import replace

from ..module_utils.host import disk
from ..module_utils.shared import calls, layout
from ..plugin_utils.base.changes import Change
from ..plugin_utils.controller import kubeconfig_file
from ..plugin_utils.formats.x509 import Profile
from ..plugin_utils.model.stages import Stage
from ..plugin_utils.operations import table
from ..plugin_utils.pki import authorities, certificates
from ..plugin_utils.settings import endpoint
from ..plugin_utils.settings.table import Settings
from ..plugin_utils.tasks.adapter import Action, Result, report


def _file_name(settings: Settings) -> str:
    return settings.user_file or f"{str(settings.user).replace('/', '-')}.kubeconfig"


class ActionModule(Action):
    def act(self) -> Result:
        inputs = self.inputs()
        observed, settings = inputs.observed, inputs.spec.common
        if self.arguments["step"] == "choose":
            plan = table.KUBECONFIG.plan(inputs)
            for host in plan.stages[Stage.CA_HOLDER] if settings.user else ():
                ca, former = observed.states[host].ca, observed.states[host].cas()
                plan.findings.extend(
                    kubeconfig_file.check(_file_name(settings), ca, "slipway_user_file", str(settings.user), former)
                )
            self.judge(plan.findings)
            self.store.add_stages(plan.stages)
            return {}
        path, ip = kubeconfig_file.path_of(_file_name(settings)), observed.nodes[self.host].ip
        if not self.checking:
            server = endpoint.for_clients(settings, ip)
            profile = Profile(str(settings.user), frozenset(settings.user_groups), frozenset(["client"]))
            leaf = certificates.Leaf("user", authorities.CLUSTER, profile, server=server)
            shared = self.call(calls.READ_CREDENTIALS, layout.KUBERNETES_DIR)["authorities"]
            user_settings = replace(settings, cert_lifetime=settings.user_lifetime)
            issued = certificates.issue([leaf], shared, user_settings, self.now)
            if file := kubeconfig_file.updated(str(path), issued[leaf.name]):
                disk.write(file.path, file.content, file.mode)
        until = f"{self.now + settings.user_lifetime:%Y-%m-%d %H:%M} UTC"
        summary = [f"{path} {'would log' if self.checking else 'logs'} {settings.user} in until {until}."]
        return report([Change("write", str(path))], self.diffing) | {"summary": summary}
