"""Applying an add-on's objects or its chart, and waiting until they work."""

from __future__ import annotations

import base64
import gzip
import json
import re
import time

from ...cluster import kube, manifests, rollouts
from ...host import binaries
from ...host.ledger import Host
from ...host.process import attempt, last_lines, which
from ...shared import calls, k8s, layout
from ...shared.errors import HostError
from ...shared.k8s import Object
from ...shared.operations import addons
from . import pruning, record, serving_certificate

# The kubelet lists its containers once a second.
_SECOND_LOOK = 2.5
_ENVIRONMENT = {f"HELM_{name}_HOME": f"{layout.RUN_DIR}/helm" for name in ("CACHE", "CONFIG", "DATA")}


def read(request: addons.Named) -> addons.Held:
    api = kube.Api(patience=request["timeout"])
    name = request["part"]
    part = record.parts(api).get(name)
    namespace = request["release"] or (part or {}).get("release", "")
    return {
        "inputs": part["inputs"] if part and not record.edited(api, name, part) else "",
        "release": namespace,
        "manifest": manifest(api, name, namespace) if namespace else "",
        "is_half_removed": bool(namespace and record.half_removed(api, name, namespace)),
    }


def read_data_owners(request: calls.Timed) -> list[Object]:
    return list(pruning.data_owners(kube.Api(patience=request["timeout"])).values())


def _can_run_pods(node: Object) -> bool:
    return k8s.is_ready(node) and all(taint["key"] != layout.UNINITIALISED for taint in node["spec"].get("taints", ()))


def _wait_until_working(api: kube.Api, applier: manifests.Applier, objects: list[Object], timeout: float) -> None:
    """A container with no probe is ready from its start until the kubelet sees it exit, so there is a second look."""
    for item in objects:
        rollouts.wait(api, applier, item, timeout, excuses_crashes=True)
    if workloads := [item for item in objects if item["kind"] in ("Deployment", "DaemonSet", "StatefulSet")]:
        time.sleep(_SECOND_LOOK)
    for item in workloads:
        rollouts.wait(api, applier, item, timeout, excuses_crashes=True)


def settle(host: Host, request: addons.Settle) -> None:
    """The fingerprint is recorded last, so that the next run takes up an add-on that has failed."""
    api = kube.Api(patience=request["timeout"])
    name = request["part"]
    applier = manifests.Applier(api, name)
    objects = request["objects"]
    part: record.Part = {**record.parts(api).get(name, {}), "inputs": "", "content": "whole", "stamps": {}}
    part["release"] = request["release"]
    stored: list[Object] = []
    try:
        for item in () if request["release"] else objects:
            stored += applier.apply([item], request["timeout"])
    except HostError as error:
        paths = [*part.get("objects", ()), *(str(applier.path(item)) for item in stored)]
        record.put(api, name, pruning.with_objects(part, paths))
        raise HostError(f"{error}\nThe objects before that one stay applied.") from None
    part = pruning.with_objects(part, filter(None, map(applier.path, objects)))
    if request["release"]:
        # helm has dealt with the others, and may have kept some on purpose.
        part["leaving"] = pruning.guarded(api, part["leaving"])
    part["has_serving_certificate"] = bool(request["signing"])
    record.put(api, name, part)
    if request["signing"]:
        serving_certificate.converge(api, request["signing"])
    # With no pod network or no cloud controller yet, no pod could ever start.
    if request["waits"] and any(map(_can_run_pods, api.items(kube.NODES))):
        _wait_until_working(api, applier, list(filter(rollouts.has_readiness, objects)), request["timeout"])
    stored = list(filter(None, map(applier.read, objects))) if request["release"] else stored
    stamps = record.stamps(applier, stored, record.manager(name, part))
    record.put(api, name, {**part, "inputs": request["inputs"], "stamps": stamps})


def _latest(api: kube.Api, part: str, namespace: str) -> Object | None:
    """The Secret in which helm keeps the release's last revision."""
    revisions = api.items(
        f"/api/v1/namespaces/{namespace}/secrets", labelSelector=f"owner=helm,name={record.release_name(part)}"
    )
    return max(revisions, key=lambda secret: int(secret["metadata"]["labels"]["version"]), default=None)


def _path(secret: Object) -> str:
    return f"/api/v1/namespaces/{secret['metadata']['namespace']}/secrets/{secret['metadata']['name']}"


def _decoded(secret: Object) -> Object:
    release: Object = json.loads(gzip.decompress(base64.b64decode(base64.b64decode(secret["data"]["release"]))))
    return release


def manifest(api: kube.Api, part: str, namespace: str) -> str:
    secret = _latest(api, part, namespace)
    return str(_decoded(secret).get("manifest", "")) if secret else ""


def _helm(api: kube.Api, request: addons.Named, verb: str, *arguments: str, stdin: str = "") -> None:
    if not which("helm"):
        raise HostError("This master has no helm. Run again with it in --limit, or install helm there.")
    common = (
        f"--kubeconfig={layout.ADMIN_CONF}",
        f"--namespace={request['release']}",
        f"--timeout={request['timeout']}s",
    )
    result = attempt(
        "helm", verb, record.release_name(request["part"]), *arguments, *common, stdin=stdin, env=_ENVIRONMENT
    )
    if result.returncode:
        # The API server quotes what it refuses.
        said = re.sub(r'(kind Secret|Secret "[^"]*"|Secret in version)\W.*', r"\1 (the rest is hidden)", result.stderr)
        raise HostError(f"helm {verb} failed:\n{last_lines(said)}{_failed_hook(api, request['release'])}")


def _failed_hook(api: kube.Api, namespace: str) -> str:
    def is_hook(item: Object) -> bool:
        return "helm.sh/hook" in item["metadata"].get("annotations", {})

    jobs = {job["metadata"]["name"] for job in api.items(f"/apis/batch/v1/namespaces/{namespace}/jobs") if is_hook(job)}
    for pod in api.items(f"/api/v1/namespaces/{namespace}/pods"):
        is_of_hook = is_hook(pod) or pod["metadata"].get("labels", {}).get("job-name") in jobs
        if is_of_hook and pod["status"]["phase"] != "Succeeded":
            return f"\nIts hook's pod {pod['metadata']['name']}: {k8s.why_not_ready(pod)}{rollouts.log_tail(api, pod)}"
    return ""


def upgrade_options(version: str) -> list[str]:
    """helm 4 stops at a field that was edited. It forces one only on the server, which after helm 3 it must be told."""
    options = ["--install", "--create-namespace", "--reset-values", "--values=-"]
    return options if version.startswith("v3") else [*options, "--server-side=true", "--force-conflicts"]


def install(host: Host, request: addons.Install) -> None:
    api = kube.Api(patience=request["timeout"])
    name = request["part"]
    binaries.verify(request["chart"])
    part = record.parts(api).get(name, {})
    last = _latest(api, name, request["release"])
    # A helm that was cut off leaves a revision that blocks every later one.
    if last and last["metadata"]["labels"]["status"].startswith("pending") and part.get("inputs") == "":
        api.delete(_path(last))
    objects = part.get("objects", [])
    changing: record.Part = {**part, "inputs": "", "release": request["release"], "objects": objects, "stamps": {}}
    changing.setdefault("leaving", [])
    record.put(api, name, changing)
    former = filter(None, map(manifests.Applier(api, name).path, request["former"]))
    for path in pruning.guarded(api, {*objects, *former}):
        api.merge(path, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    options = upgrade_options(attempt("helm", "version", "--short").stdout)
    _helm(api, request, "upgrade", request["chart"]["source"], *options, stdin=request["values"])


def uninstall(host: Host, request: addons.Uninstall) -> None:
    """Here helm heeds only its own record, and no annotation of a live object. So what must stay leaves that first."""
    api = kube.Api(patience=request["timeout"])
    if secret := _latest(api, request["part"], request["release"]):
        packed = gzip.compress(json.dumps({**_decoded(secret), "manifest": request["manifest"]}).encode())
        api.merge(_path(secret), {"data": {"release": base64.b64encode(base64.b64encode(packed)).decode()}})
        _helm(api, request, "uninstall", "--wait")
