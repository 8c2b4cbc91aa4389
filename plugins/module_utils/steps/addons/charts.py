"""Installing and uninstalling a chart with helm, which must not delete what holds data."""

from __future__ import annotations

import base64
import gzip
import json
import re

from ...cluster import kube, manifests, rollouts
from ...host import binaries
from ...host.ledger import Host
from ...host.process import attempt, last_lines, which
from ...shared import k8s, layout
from ...shared.errors import HostError
from ...shared.k8s import Object
from ...shared.operations import addons
from . import data_owners, record

_ENVIRONMENT = {f"HELM_{name}_HOME": f"{layout.RUN_DIR}/helm" for name in ("CACHE", "CONFIG", "DATA")}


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


def install(host: Host, request: addons.Install) -> None:
    api, name, namespace = kube.Api(patience=request["timeout"]), request["part"], request["release"]
    binaries.verify(request["chart"])
    part, last = record.parts(api).get(name, {}), _latest(api, name, namespace)
    # A helm that was cut off leaves a revision that blocks every later one.
    if last and last["metadata"]["labels"]["status"].startswith("pending") and part.get("inputs") == "":
        api.delete(_path(last))
    objects = part.get("objects", [])
    record.put(
        api,
        name,
        {
            **part,
            "inputs": "",
            "release": namespace,
            "objects": objects,
            "stamps": {},
            "leaving": part.get("leaving", []),
        },
    )
    former = filter(None, map(manifests.Applier(api, name).path, request["former"]))
    for path in data_owners.guarded(api, {*objects, *former}):
        api.merge(path, {"metadata": {"annotations": {"helm.sh/resource-policy": "keep"}}})
    options = ["--install", "--create-namespace", "--reset-values", "--values=-"]
    # From 4 on it applies on the server, and stops at a field that was edited.
    options += [] if attempt("helm", "version", "--short").stdout.startswith("v3") else ["--force-conflicts"]
    _helm(api, request, "upgrade", request["chart"]["source"], *options, stdin=request["values"])


def uninstall(host: Host, request: addons.Uninstall) -> None:
    """Here helm heeds only its own record, and no annotation of a live object. So what must stay leaves that first."""
    api = kube.Api(patience=request["timeout"])
    if secret := _latest(api, request["part"], request["release"]):
        packed = gzip.compress(json.dumps({**_decoded(secret), "manifest": request["manifest"]}).encode())
        api.merge(_path(secret), {"data": {"release": base64.b64encode(base64.b64encode(packed)).decode()}})
        _helm(api, request, "uninstall", "--wait")
