"""Winning back the space of etcd's old revisions."""

import os
import shutil

from ..cluster import etcd, static_pods
from ..host import process, systemd
from ..host.ledger import Host
from ..shared import calls, etcd_members, k8s, layout
from ..shared.errors import HostError, NotYet

_QUOTA = "quota-backend-bytes"
_DEFAULT_QUOTA = 2 << 30


def quota() -> int:
    """The member's quota in bytes. To etcd, 0 means the default and less means none. Only 3.6 and later report it."""
    of_service = "0" if os.path.exists(layout.manifest_path("etcd")) else service_flags().get(_QUOTA, "0")
    return max(0, int(static_pods.flag("etcd", _QUOTA, of_service), 0) or _DEFAULT_QUOTA)


def service_flags() -> dict[str, str]:
    """The flags of the running etcd service, which may also take them from its environment."""
    words, variables = systemd.command(layout.ETCD_UNIT)
    flags = {name[5:].lower().replace("_", "-"): value for name, value in variables.items() if name.startswith("ETCD_")}
    return flags | dict(k8s.flags_in(words[1:]))


def compact(host: Host, request: calls.OwnMember) -> None:
    compact_through(host, etcd.Etcd([request["ip"]]), request["timeout"])


def compact_through(host: Host, client: etcd.Etcd, timeout: float) -> None:
    revision = client.call("maintenance/status", {})["header"]["revision"]
    try:
        client.call("kv/compaction", {"revision": revision, "physical": True}, timeout=timeout)
    except NotYet as error:
        # A full cluster takes no writes, so a second run finds the same revision.
        if "has been compacted" not in str(error):
            raise
    host.did("compact", "etcd")


def defragment(host: Host, request: calls.OwnMember) -> None:
    ip = request["ip"]
    timeout = request["timeout"]
    client = etcd.Etcd([ip])
    sizes = [0]

    def has_compacted() -> None:
        sizes.append(int(client.call("maintenance/status", {})["dbSizeInUse"]))
        if len(sizes) < 3 or sizes[-1] < sizes[-2]:
            raise NotYet("its data still shrinks")

    process.wait_for("this member to finish compacting", has_compacted, timeout, interval=0.5)
    # Defragmenting writes a copy, and older releases crash if that fails.
    if shutil.disk_usage(layout.ETCD_DIR).free < sizes[-1] * 1.1:
        raise HostError(f"{layout.ETCD_DIR} lacks room for a copy of etcd's {sizes[-1] >> 20} MiB. Free some.")
    members = client.members()
    if own := etcd_members.member_at(members, ip):
        client.hand_over(own, members)
    client.call("maintenance/defragment", {}, timeout=timeout)
    process.wait_for("etcd", lambda: client.check_health(etcd_members.client_url(ip)), timeout)
    host.did("defragment", "etcd")


def disarm(host: Host, request: calls.OwnMember) -> None:
    client = etcd.Etcd([request["ip"]])
    limit = quota()
    if not client.alarms("NOSPACE"):
        return
    for member in (member for member in client.members() if member["healthy"]):
        size = int(client.call("maintenance/status", {}, member["clients"])["dbSize"])
        # The first write would raise the alarm again.
        if limit and size > limit * 0.95:
            raise HostError(
                f"etcd member {member['name']} still holds {size >> 20} MiB of its quota of {limit >> 20} MiB, so the"
                " alarm NOSPACE stays. Raise quota-backend-bytes with site.yml, or delete what is no longer needed."
                " Then run this again, with every master."
            )
    for alarm in client.alarms("NOSPACE"):
        client.disarm(alarm)
    host.did("clear", "the alarm NOSPACE")
