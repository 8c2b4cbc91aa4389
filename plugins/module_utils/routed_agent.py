"""The `routed` network on one node: follows the cluster's Node objects with routes, a CNI file and masquerading.

Slipway installs this file as a service. It stands alone, and needs only Python, ip and iptables.
Routes and rules stay in the kernel while it is stopped.
"""

from __future__ import annotations

import http.client
import json
import os
import ssl
import subprocess
import sys
import time
from contextlib import closing
from typing import Any

# Marks our routes among the host's.
ROUTE_PROTOCOL = "83"
CHAINS = (("nat", "POSTROUTING", "SLIPWAY-MASQUERADE"), ("filter", "FORWARD", "SLIPWAY-FORWARD"))
CNI_FILE = "10-slipway-routed.conflist"
# A watch ends after this time, and what a firewall or network manager flushed is then put back.
RESYNC_SECONDS = 30

Config = dict[str, Any]
# For each node's name, its pod ranges and its addresses.
Nodes = dict[str, tuple[list[str], list[str]]]


def of_family(values: list[str], family: int) -> list[str]:
    return [value for value in values if (":" in value) == (family == 6)]


def cni_config(ranges: list[str], mtu: int) -> dict[str, Any]:
    ipam = {
        "type": "host-local",
        # In /run, so that the addresses of pods lost in a power cut are free again.
        "dataDir": "/run/slipway-ipam",
        "ranges": [[{"subnet": subnet}] for subnet in ranges],
        "routes": [{"dst": "::/0" if ":" in subnet else "0.0.0.0/0"} for subnet in ranges],
    }
    plugins = [{"type": "ptp", "mtu": mtu, "ipam": ipam}, {"type": "portmap", "capabilities": {"portMappings": True}}]
    return {"cniVersion": "1.0.0", "name": "routed", "plugins": plugins}


def wanted_routes(nodes: Nodes, own: str, family: int) -> dict[str, str | None]:
    """The gateway for each pod range. Our own has none: unused addresses in it must not leave the host."""
    routes: dict[str, str | None] = {}
    for name, (ranges, addresses) in nodes.items():
        for subnet, gateway in zip(of_family(ranges, family), of_family(addresses, family)):
            routes[subnet] = None if name == own else gateway
    return routes


def firewall_rules(pod_range: str, node_addresses: list[str]) -> str:
    masquerade, forward = (chain for _, _, chain in CHAINS)
    inside = [f"-A {masquerade} -d {target} -j RETURN" for target in (pod_range, *node_addresses)]
    nat = [f"-A {masquerade} ! -s {pod_range} -j RETURN", *inside, f"-A {masquerade} -j MASQUERADE --random-fully"]
    accept = [f"-A {forward} {side} {pod_range} -j ACCEPT" for side in ("-s", "-d")]
    return "\n".join(["*nat", f":{masquerade} -", *nat, "COMMIT", "*filter", f":{forward} -", *accept, "COMMIT", ""])


def run(*command: str, stdin: str = "") -> str:
    return subprocess.run(command, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def sync_routes(wanted: dict[str, str | None], family: int) -> None:
    listed = json.loads(run("ip", f"-{family}", "-json", "route", "show", "proto", ROUTE_PROTOCOL) or "[]")
    held = {route["dst"]: route.get("gateway") for route in listed}
    lines = [f"route del {subnet} proto {ROUTE_PROTOCOL}" for subnet in held.keys() - wanted.keys()]
    for subnet, gateway in wanted.items() - held.items():
        route = f"{subnet} via {gateway}" if gateway else f"unreachable {subnet}"
        lines.append(f"route replace {route} proto {ROUTE_PROTOCOL}")
    if lines:
        print("\n".join(lines), flush=True)
        # One node that is off the segment must not cost the others their routes.
        subprocess.run(
            ["ip", f"-{family}", "-force", "-batch", "-"], input="\n".join(lines) + "\n", text=True, check=False
        )


def sync_firewall(rules: str, family: int) -> None:
    iptables = "ip6tables" if family == 6 else "iptables"
    run(f"{iptables}-restore", "--wait", "--noflush", stdin=rules)
    for table, hook, chain in CHAINS:
        command = [iptables, "--wait", "-t", table]
        if subprocess.run([*command, "-C", hook, "-j", chain], capture_output=True, check=False).returncode:
            run(*command, "-A", hook, "-j", chain)


def sync_cni_file(folder: str, content: str) -> None:
    path = os.path.join(folder, CNI_FILE)
    if os.path.exists(path):
        with open(path, encoding="utf-8") as held:
            if held.read() == content:
                return
    os.makedirs(folder, exist_ok=True)
    with open(f"{path}.draft", "w", encoding="utf-8") as draft:
        draft.write(content)
    os.replace(f"{path}.draft", path)


def sync(config: Config, nodes: Nodes) -> None:
    addresses = sorted(address for _, each in nodes.values() for address in each)
    for pod_range in config["pod_ranges"]:
        family = 6 if ":" in pod_range else 4
        sync_routes(wanted_routes(nodes, config["node"], family), family)
        sync_firewall(firewall_rules(pod_range, of_family(addresses, family)), family)
    # Last, because this file makes the node Ready.
    if own_ranges := nodes.get(config["node"], ([], []))[0]:
        sync_cni_file(config["cni_folder"], json.dumps(cni_config(own_ranges, config["mtu"]), indent=1))


def summary(node: dict[str, Any]) -> tuple[list[str], list[str]]:
    addresses = [each["address"] for each in node["status"].get("addresses", []) if each["type"] == "InternalIP"]
    return node["spec"].get("podCIDRs", []), addresses


def follow(config: Config) -> None:
    """List the nodes once, then watch them for good, with the kubelet's own certificate."""
    nodes: Nodes = {}
    version = None
    while True:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        context.verify_flags |= 0x80000  # An intermediate CA may be the trust anchor.
        context.load_verify_locations(config["ca"])
        context.load_cert_chain(config["identity"])
        query = (
            f"watch=1&allowWatchBookmarks=1&timeoutSeconds={RESYNC_SECONDS}&resourceVersion={version}"
            if version
            else ""
        )
        with closing(
            http.client.HTTPSConnection(config["server"], context=context, timeout=RESYNC_SECONDS + 10)
        ) as api:
            api.request("GET", f"/api/v1/nodes?{query}")
            response = api.getresponse()
            if response.status != 200:
                raise ValueError(f"the API answered {response.status} {response.reason}")
            if version is None:
                listed = json.load(response)
                nodes = {node["metadata"]["name"]: summary(node) for node in listed["items"]}
                version = listed["metadata"]["resourceVersion"]
            for event in map(json.loads, response):
                if event["type"] == "ERROR":
                    return
                node, before = event["object"], dict(nodes)
                version = node["metadata"]["resourceVersion"]
                if event["type"] == "DELETED":
                    nodes.pop(node["metadata"]["name"], None)
                elif event["type"] != "BOOKMARK":
                    nodes[node["metadata"]["name"]] = summary(node)
                if nodes != before:
                    sync(config, nodes)
        sync(config, nodes)


def main(config_path: str) -> None:
    with open(config_path, encoding="utf-8") as stream:
        config = json.load(stream)
    last_complaint = ""
    while True:
        try:
            follow(config)
        except (OSError, ValueError, http.client.HTTPException, subprocess.CalledProcessError) as error:
            if str(error) != last_complaint:
                last_complaint = str(error)
                print(f"Waiting: {error}", flush=True)
        time.sleep(1)


if __name__ == "__main__":
    main(sys.argv[1])
