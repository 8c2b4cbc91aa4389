# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from __future__ import annotations

from ..module_utils.host import disk
from ..module_utils.shared.errors import HostError
from ..plugin_utils.base.problems import some
from ..plugin_utils.controller import kubeconfig_file
from ..plugin_utils.karmada import members, observed_instance, workloads
from ..plugin_utils.tasks.adapter import Result
from ..plugin_utils.tasks.karmada_action import KarmadaAction, names_only


class ActionModule(KarmadaAction):
    def act(self) -> Result:
        made, seen, accesses = self.made, self.seen, self.members()
        # The keys go last, since they tell a later run whose kubeconfig the controller has.
        store, *running = names_only(observed_instance.everything(made))
        replies = [self.ask_host(delete=running[::-1])]
        for name, access in accesses.items():
            try:
                replies.append(self.ask(access, here=True, place=f" in {name}", delete=members.in_member(made)[::-1]))
            except HostError as failure:
                self.warn(
                    f"{name}: this member keeps the instance's account. Run this again when it is reachable. {failure}"
                )
        path = kubeconfig_file.path_of(self.kubeconfig_file)
        if (
            path.is_file()
            and path.stat().st_size
            and not any(kubeconfig_file.check(str(path), seen.files.get("ca.crt", "")))
        ):
            replies.append({"actions": [f"remove {path}"]})
            if not self.checking:
                disk.remove(str(path))
        data = [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", **each} for each in seen.claims]
        data += [{"apiVersion": "v1", "kind": "PersistentVolume", **each} for each in seen.volumes]
        keeps = bool(data) and not self.settings.karmada_delete_data
        replies.append(self.ask_host(delete=[store, *([] if keeps else names_only([*data, workloads.record(made)]))]))
        return self.result(*replies, summary=self._summary(keeps, any(reply["actions"] for reply in replies)))

    def _summary(self, keeps: bool, found: bool) -> list[str]:
        made, seen = self.made, self.seen
        if self.checking:
            return ["This was a check. Nothing was changed."]
        place = f"{made.settings.karmada_name} in {made.namespace}"
        lines = [
            f"{place} is removed. Its members keep their workloads." if found else f"There is no instance {place}."
        ]
        if keeps:
            claims = some(each["metadata"]["name"] for each in seen.claims)
            lines.append(f"Its data stays in {claims}, and karmada.yml takes it up again.")
        elif seen.volumes:
            lines.append(
                "Delete these folders on the nodes yourself:"
                f" {some(each['spec']['hostPath']['path'] for each in seen.volumes)}"
            )
        return lines
