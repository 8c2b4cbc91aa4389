# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from contextlib import suppress

from ..module_utils.host import disk
from ..module_utils.shared.errors import HostError
from ..plugin_utils.base.problems import some
from ..plugin_utils.controller import kubeconfig_file
from ..plugin_utils.karmada import members, observed_instance, workloads
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.karmada_action import KarmadaAction, names_only


class ActionModule(KarmadaAction):
    def act(self) -> Result:
        instance, observed, accesses = self.instance, self.observed, self.members()
        with suppress(HostError):
            self.name_unlisted_members()
        # The keys go last, since they tell a later run whose kubeconfig the controller has.
        store, *running = names_only(observed_instance.everything(instance))
        replies = [self.ask_host(delete=running[::-1])]
        for name, access in accesses.items():
            try:
                objects = members.in_member(instance)[::-1]
                replies.append(self.ask(access, here=True, place=f" in {name}", delete=objects))
            except HostError as failure:
                self.warn(
                    f"{name}: this member keeps the instance's account. Run this again when it is reachable. {failure}"
                )
        path = kubeconfig_file.path_of(self.kubeconfig_file)
        if kubeconfig_file.is_only_slipways(path, observed.files.get("ca.crt", "")):
            replies.append({"actions": [f"remove {path}"]})
            if not self.checking:
                disk.remove(str(path))
        data = [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", **claim} for claim in observed.claims]
        data += [{"apiVersion": "v1", "kind": "PersistentVolume", **volume} for volume in observed.volumes]
        keeps = bool(data) and not self.settings.karmada_delete_data
        unwanted = [] if keeps else names_only([*data, workloads.record(instance)])
        replies.append(self.ask_host(delete=[store, *unwanted]))
        return self.result(*replies, summary=self._summary(keeps, any(reply["actions"] for reply in replies)))

    def _summary(self, keeps: bool, existed: bool) -> list[str]:
        instance, observed = self.instance, self.observed
        if self.checking:
            return ["This was a check. Nothing was changed."]
        place = f"{instance.settings.karmada_name} in {instance.namespace}"
        lines = [
            f"{place} is removed. Its members keep their workloads." if existed else f"There is no instance {place}."
        ]
        if keeps:
            claims = some(claim["metadata"]["name"] for claim in observed.claims)
            lines.append(f"Its data stays in {claims}, and karmada.yml takes it up again.")
        elif observed.volumes:
            folders = some(volume["spec"]["hostPath"]["path"] for volume in observed.volumes)
            lines.append(f"Delete these folders on the nodes yourself: {folders}")
        return lines
