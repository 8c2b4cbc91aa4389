"""What a run of `site` says at its end."""

from ....module_utils.shared.calls import Readiness
from ...base.problems import some
from ...node.context import NodeContext
from . import kubelet_requests
from .traffic_check import Outcome

CHECK_MODE = ["This was a check. Nothing was changed."]
_DNS = {"answers": ", and DNS answers", "ready": ", and so is CoreDNS", "waits": ""}


def summary(leader: NodeContext, reply: Readiness, proof: Outcome | None = None) -> list[str]:
    settings, artifacts = leader.settings, leader.cluster.artifacts
    dns = "answers" if proof and proof.dns_answers else reply["dns"]
    ready = f"{reply['nodes'] - len(reply['not_ready'])} of {reply['nodes']} nodes are Ready"
    lines = [f"Cluster {settings.cluster_name} runs Kubernetes {artifacts.version}. {ready}{_DNS[dns]}."]
    lines += proof.lines if proof else []
    lines += [kubelet_requests.of_unreached(reply["unreached"])] if reply["unreached"] else []
    if reply["not_ready"]:
        cause = "until you install a pod network" if artifacts.cni == "none" else "and not part of this run"
        lines.append(f"Not Ready, {cause} - {some(reply['not_ready'], 10)}")
    if reply["uninitialised"]:
        lines.append(
            f"Closed to pods until a cloud controller initialises them - {some(reply['uninitialised'], 10)}."
            + (" Read its log." if settings.cloud_manifest else " Install one, or name it in slipway_cloud_manifest.")
        )
    if not (leader.cluster.is_new_cluster or reply["actions"]):
        return lines
    on_masters = f"kubectl works as root on every master, such as {leader.node.host}."
    if settings.kubeconfig_file:
        return [*lines, f"{on_masters} From here, use kubectl --kubeconfig {settings.kubeconfig_file}"]
    option = f"-e slipway_kubeconfig_file=~/.kube/{settings.cluster_name}.conf"
    return [*lines, f"{on_masters} For a kubeconfig on this machine, run again with {option}"]
