# Copyright the Slipway contributors
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)

from ..plugin_utils.base.files import File
from ..plugin_utils.base.yaml_text import to_yaml
from ..plugin_utils.controller import sourcing
from ..plugin_utils.node import routed
from ..plugin_utils.planning import cluster_wide
from ..plugin_utils.settings import endpoint, options
from ..plugin_utils.tasks.results import Result
from ..plugin_utils.tasks.standalone import StandaloneAction
from ..plugin_utils.turns import storing


class ActionModule(StandaloneAction):
    options = options.CNI_MANIFEST

    def act(self) -> Result:
        if self.is_step_of_run:
            objects = cluster_wide.network_objects(self.cluster.artifacts.cni, self.cluster.artifacts.network)
            self.store.put(storing.NETWORK_OBJECTS, objects)
            return self.report([])
        settings, own = self.read_options()
        needs_endpoint = settings.cni == "routed" or settings.kube_proxy_mode == "none"
        api = own["endpoint"] or (endpoint.of(settings) if needs_endpoint else None)
        objects = cluster_wide.network_objects(str(settings.cni), sourcing.standalone_network(settings, api))
        content = to_yaml(*objects)
        result = self.write([File(own["dest"], content)] if own["dest"] else [])
        result |= {"objects": objects, "content": content}
        if settings.cni == "routed" and settings.node_name:
            service = routed.service_of(settings, settings.node_name, 1500, own["python"], str(api))
            result["files"] = [
                {"path": file.path, "content": file.content, "mode": f"{file.mode:04o}"} for file in service.files
            ]
        return result
