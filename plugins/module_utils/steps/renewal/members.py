"""The certificates of etcd's members apart from the masters. They have no way to the API, so these go through etcd."""

import json
from typing import Any

from ...cluster import etcd
from ...host import der
from ...host.ledger import Host, Ledger
from ...shared import jobs, layout
from . import offers

# Below each, a key for every member: the certificates that it has, and those that a master has signed for it.
_HELD = "/slipway/certificates/v1/held/"
_OFFERED = "/slipway/certificates/v1/offered/"


def _read(client: etcd.Etcd, prefix: str) -> dict[str, Any]:
    """The values below `prefix`, by member."""
    return {key.removeprefix(prefix): json.loads(value) for key, value in client.values_in(prefix).items()}


def sign(ledger: Ledger, job: jobs.RenewalJob) -> None:
    """On a master, offer each member the certificates that are due."""
    client = etcd.nearest(ledger)
    settings = job["signing"]
    listed = {url.removeprefix("https://") for url in client.peer_urls()}
    offered = _read(client, _OFFERED)
    for member, held in _read(client, _HELD).items():
        if member not in listed:
            client.delete(_HELD + member)
            client.delete(_OFFERED + member)
            continue
        due = {name: pem for name, pem in held.items() if der.is_due(pem, settings["lifetime"])}
        if not all(offers.stands(offered.get(member, {}).get(name), pem, settings) for name, pem in due.items()):
            signed = {name: offers.make(pem, layout.ETCD_CA, settings) for name, pem in due.items()}
            client.put(_OFFERED + member, json.dumps(signed))
            print(f"Signed certificates for the member of etcd at {member}.")


def collect(ledger: Ledger) -> None:
    """On a host with a member, take the offers. etcd reads the files anew for each connection."""
    ip = ledger["member"]["ips"][0]
    client = etcd.Etcd([ip])
    member = layout.host_port(ip, layout.ETCD_PEER_PORT)
    if offered := _read(client, _OFFERED).get(member):
        with Host() as host:
            offers.take(host, {name: offered[name] for name in layout.MEMBER_CERTIFICATES if name in offered})
        client.delete(_OFFERED + member)
    held = {name: offers.held(name) for name in layout.MEMBER_CERTIFICATES}
    if held != _read(client, _HELD).get(member):
        client.put(_HELD + member, json.dumps(held))
