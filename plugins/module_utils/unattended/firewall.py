"""The service that admits the cluster's hosts to the inner ports, as their Nodes come and go."""

import fcntl
import ipaddress
import json
import time
from collections.abc import Iterator
from contextlib import suppress

from ..cluster import kube
from ..host import disk, process
from ..network import netlink, ruleset
from ..shared import k8s, layout, source_addresses
from ..shared.errors import HostError
from ..shared.jobs import FirewallJob

# The Nodes' addresses as they were last seen, for the time from a boot until the API answers.
_KNOWN = f"{layout.STATE_DIR}/firewall-nodes.v1.json"
_SOURCES = "slipway.kubernetes/source-addresses"
# The kubelet's own, before a cloud has given the Node addresses; and where the pod networks have their tunnels end.
_OTHER_ANNOTATIONS = (
    "alpha.kubernetes.io/provided-node-ip",
    *(f"flannel.alpha.coreos.com/public-{family}" for family in ("ip", "ipv6")),
    *(f"projectcalico.org/{family}Address" for family in ("IPv4", "IPv6")),
)
_MOST_SOURCES = 32
# After this time a watch ends, and a table that was flushed is put back.
_WATCH_SECONDS = 30


def _published(node: k8s.Object) -> str:
    return str(node["metadata"].get("annotations", {}).get(_SOURCES, ""))


def sources_of(node: k8s.Object) -> list[str]:
    """A kubelet writes all these addresses itself, so none may stand for more than one link."""
    annotations = node["metadata"].get("annotations", {})
    words = [entry["address"] for entry in node.get("status", {}).get("addresses", ())]
    words += [word.partition("/")[0] for name in _OTHER_ANNOTATIONS for word in annotations.get(name, "").split(",")]
    sources = set()
    for word in [*words, *_published(node).split(",")][:_MOST_SOURCES]:
        with suppress(ValueError):
            network = ipaddress.ip_network(word)
            if network.prefixlen >= (32 if network.version == 4 else 64) and "%" not in word:
                sources.add(str(network))
    return sorted(sources)


def _load(job: FirewallJob) -> None:
    """A node drops nothing before it has seen the other Nodes once."""
    # A reload runs beside the service, and neither may put an older table over a newer.
    with open(layout.FIREWALL_CONFIG, "rb") as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        known = disk.read(_KNOWN)
        peers = json.loads(disk.read(layout.FIREWALL_PEERS) or "{}")
        hosts = [*json.loads(known or "[]"), *(source for sources in peers.values() for source in sources)]
        only_check = ["--check"] if job["node"] and known is None else []
        process.run("nft", *only_check, "--file", "-", stdin=ruleset.text(job, hosts))


def _keep_loaded(job: FirewallJob) -> None:
    if process.attempt("nft", "list", "chain", *layout.FIREWALL_TABLE.split(), "admit").returncode:
        _load(job)


def _admit(job: FirewallJob, nodes: dict[str, list[str]]) -> None:
    known = json.dumps(sorted({source for sources in nodes.values() for source in sources}))
    if known != disk.read(_KNOWN):
        disk.write(_KNOWN, known, 0o644)
        _load(job)


def _publish(job: FirewallJob, api: kube.Api) -> None:
    sources = source_addresses.of_host(job["ips"], netlink.addresses(), netlink.default_routes())
    wanted = ",".join(source for source in sources if source not in job["ips"])
    path = f"{kube.NODES}/{job['node']}"
    if _published(api.once("GET", path)) != wanted:
        api.merge(path, {"metadata": {"annotations": {_SOURCES: wanted or None}}})


def _nodes_as_they_change(job: FirewallJob) -> Iterator[dict[str, list[str]]]:
    api = kube.Api(layout.KUBELET_CONF, patience=0)
    _publish(job, api)
    listed = api.once("GET", kube.NODES)
    nodes = {node["metadata"]["name"]: sources_of(node) for node in listed["items"]}
    version = listed["metadata"]["resourceVersion"]
    del listed
    yield nodes
    while True:
        for event in api.watch(kube.NODES, version, _WATCH_SECONDS):
            metadata = event["object"]["metadata"]
            version = metadata["resourceVersion"]
            if event["type"] == "DELETED":
                nodes.pop(metadata["name"], None)
                yield nodes
            elif event["type"] != "BOOKMARK" and nodes.get(metadata["name"]) != sources_of(event["object"]):
                nodes[metadata["name"]] = sources_of(event["object"])
                yield nodes
        _keep_loaded(job)
        # The kubelet renews its certificate.
        api = kube.Api(layout.KUBELET_CONF, patience=0)
        _publish(job, api)


def _follow(job: FirewallJob) -> None:
    if not job["node"]:
        time.sleep(_WATCH_SECONDS)
        return
    for nodes in _nodes_as_they_change(job):
        _admit(job, nodes)


def main(verb: str) -> None:
    job: FirewallJob = json.loads(disk.read(layout.FIREWALL_CONFIG) or "")
    if verb == "load":
        _load(job)
        return
    last_complaint = ""
    while True:
        try:
            _follow(job)
        except HostError as error:
            if str(error) != last_complaint:
                last_complaint = str(error)
                print(f"Waiting: {error}", flush=True)
            time.sleep(1)
        if not job["node"] or disk.read(_KNOWN):
            _keep_loaded(job)
