"""What a change of the endpoint, or of encryption at rest, asks of a host."""

import base64
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

from ..cluster import etcd, kube, network_health, static_pods
from ..host import disk, process, web
from ..host.ledger import Host
from ..shared import calls, k8s, layout, networks
from ..shared.errors import HostError


def reach_endpoint(request: calls.Reach) -> None:
    ca = disk.read(f"{layout.KUBERNETES_DIR}/{layout.CA}") if request["masters"] else None
    context = web.tls(ca, server_name=request["endpoint"].rpartition(":")[0].strip("[]"))

    def check() -> None:
        for url in (*map(kube.ready_url, request["masters"]), f"https://{request['endpoint']}/readyz"):
            web.request(url, context, timeout=4)

    process.wait_for(f"the API at {request['endpoint']}", check, request["timeout"], interval=0.5)


def wait_for_network(request: calls.Nodes) -> None:
    api = kube.Api(patience=request["timeout"])
    # A node that is down stalls a rollout.
    is_whole = all(map(k8s.is_ready, api.items(kube.NODES)))
    agent = networks.NETWORKS[request["cni"]].agent
    network_health.wait_for_daemons(api, agent, request["names"], request["timeout"], current=is_whole)


def _collections(api: kube.Api, names: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The root and the name of each resource. `*.` is the core group, and `*.*` every one."""
    groups = {group["name"]: group for group in (api.get("/apis") or {})["groups"]}
    # What an aggregated API server stores is under keys of its own.
    services = api.items("/apis/apiregistration.k8s.io/v1/apiservices")
    aggregated = {service["spec"]["group"] for service in services if service["spec"].get("service")}
    roots = {name: f"/apis/{group['preferredVersion']['groupVersion']}" for name, group in groups.items()}
    wanted = [name.partition(".")[::2] for name in names]
    for group, root in {"": "/api/v1", **roots}.items():
        patterns = {resource for resource, of in wanted if of in (group, "*")}
        for resource in (api.get(root) or {}).get("resources", ()) if patterns and group not in aggregated else ():
            if patterns & {"*", resource["name"]} and {"list", "patch"} <= set(resource["verbs"]):
                yield root, resource["name"]


def rewrite(host: Host, request: calls.Rewrite) -> None:
    """An empty patch changes no field. The server writes an object all the same if another key had stored it."""
    api = kube.Api(patience=request["timeout"])

    def touch(path: str) -> None:
        # A conflict means that someone else has just written it.
        with suppress(kube.Conflict):
            api.merge(path, {})

    def path_of(root: str, resource: str, metadata: k8s.Object) -> str:
        place = f"/namespaces/{metadata['namespace']}" if "namespace" in metadata else ""
        return f"{root}{place}/{resource}/{quote(metadata['name'])}"

    with ThreadPoolExecutor(4) as pool:
        for root, resource in _collections(api, request["resources"]):
            paths = [path_of(root, resource, item["metadata"]) for item in api.pages(f"{root}/{resource}")]
            list(pool.map(touch, paths))
    if request["stored_as"] and (others := list(_stored_otherwise(host, request))):
        raise HostError(
            f"etcd still holds {', '.join(others[:5])} as before, so every key stays. Run this again. If that does not"
            " help, look for an admission webhook or a policy that keeps them from being written."
        )
    host.did("rewrite", "the Secrets")


def ensure_rewritten(host: Host, request: calls.Rewrite) -> None:
    """Make it safe to drop a key. Where etcd cannot show that nothing is under it, all is written once more."""
    can_tell = request["stored_as"] and list(request["resources"]) == ["secrets"]
    if not can_tell or any(_stored_otherwise(host, request)):
        rewrite(host, request)


def _stored_otherwise(host: Host, request: calls.Rewrite) -> Iterator[str]:
    """etcd itself is asked, for a key that is dropped too soon takes its Secrets with it."""
    client = etcd.nearest(host.ledger)
    pattern = re.compile(request["stored_as"].encode())
    folder = f"/{static_pods.flag('kube-apiserver', 'etcd-prefix', '/registry').strip('/')}/secrets".encode()
    start = folder + b"/"
    page: k8s.Object = {"more": True}

    def read() -> None:
        keys = {name: base64.b64encode(key).decode() for name, key in (("key", start), ("range_end", folder + b"0"))}
        page.update({"more": False, "kvs": [], **client.call("kv/range", {**keys, "limit": 100}, timeout=60)})

    while page["more"]:
        process.wait_for("etcd", read, request["timeout"])
        for entry in page["kvs"]:
            key = base64.b64decode(entry["key"])
            start = key + b"\0"
            if not pattern.match(base64.b64decode(entry["value"])):
                yield key.decode()
