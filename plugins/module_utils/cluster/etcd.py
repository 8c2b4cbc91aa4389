"""etcd's membership and health, through its JSON gateway."""

from __future__ import annotations

import base64
import json
import os
import re
import ssl
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ..host import disk, process, web
from ..host.ledger import Ledger
from ..shared import calls, etcd_members, layout
from ..shared.errors import HostError, NotYet
from ..shared.etcd_members import Member, client_url, label, member_at, peer_url, quorum_without
from ..shared.k8s import Object
from . import static_pods


def client_tls(files: Sequence[str] = ()) -> ssl.SSLContext:
    """`files` are a CA, a certificate and its key. With someone else's etcd, the API server's are all there is."""
    own = f"{layout.PKI_DIR}/etcd/healthcheck-client"
    stem = own if os.path.exists(f"{own}.crt") else f"{layout.KUBERNETES_DIR}/{layout.ETCD_CLIENT}"
    ca, *identity = files or (f"{layout.PKI_DIR}/etcd/ca.crt", f"{stem}.crt", f"{stem}.key")
    try:
        return web.tls(disk.read(ca), "\n".join(disk.read(path) or "" for path in identity))
    except ssl.SSLError as error:
        folder = os.path.dirname(ca)
        raise HostError(f"The etcd client certificate in {folder} is missing or damaged ({error}).") from None


def api_endpoints() -> list[str]:
    return list(filter(None, static_pods.flag(layout.API_SERVER, "etcd-servers", "").split(",")))


def own_member(ledger: Ledger) -> calls.NodeRecord | None:
    node: calls.NodeRecord | None = ledger["node"]
    is_stacked = node and node["master"] and etcd_members.kind(node["fixed"]) == etcd_members.STACKED
    return node if is_stacked else ledger.get("member")


def nearest(ledger: Ledger) -> Etcd:
    """A client of the host's own member and, where etcd is apart, then of the API server's endpoints."""
    own = own_member(ledger)
    ips = own["ips"][:1] if own else ()
    is_stacked = own and etcd_members.kind(own["fixed"]) == etcd_members.STACKED
    return Etcd(ips if is_stacked else [*ips, *api_endpoints()])


def encoded(text: str) -> str:
    """The gateway takes keys and values in base64."""
    return base64.b64encode(text.encode()).decode()


def _range(folder: str) -> dict[str, str]:
    """`0` is the character after the slash."""
    path = f"/{folder.strip('/')}"
    return {"key": encoded(f"{path}/"), "range_end": encoded(f"{path}0")}


class Etcd:
    def __init__(self, addresses: Sequence[str], tls: ssl.SSLContext | None = None) -> None:
        """Each address is a member's IP, or a whole URL."""
        self._tls = tls or client_tls()
        self._urls = [address if "://" in address else client_url(address) for address in addresses]

    def call(self, path: str, body: Any, urls: list[str] | None = None, timeout: float = 8) -> dict[str, Any]:
        reasons = []
        for url in urls or self._urls:
            try:
                reply: Object = json.loads(web.request(f"{url}/v3/{path}", self._tls, "POST", body, timeout=timeout))
                # The next call does not wait for those before it again.
                if not urls:
                    self._urls = [url, *(other for other in self._urls if other != url)]
                return reply
            except NotYet as reason:
                reasons.append(str(reason))
        raise NotYet("; ".join(reasons) or "no etcd address is known")

    def stream(self, path: str) -> Iterator[dict[str, Any]]:
        for line in web.lines(f"{self._urls[0]}/v3/{path}", self._tls, "POST", "{}"):
            message = json.loads(line)
            if "result" not in message:
                raise HostError(f"etcd broke off: {message.get('error')}")
            yield message["result"]

    def members(self) -> list[Member]:
        listed = self.call("cluster/member/list", {}, timeout=3)["members"]
        with ThreadPoolExecutor(len(listed)) as pool:
            examined = list(pool.map(self._examine, listed))
        statuses = [status for _, status in examined if "leader" in status]
        return [_beside(statuses, member, status) for member, status in examined]

    def peer_urls(self) -> set[str]:
        """The members' peer URLs as the quorum has them, where `members` may be one member's older view."""
        listed = self.call("cluster/member/list", {"linearizable": True})["members"]
        return {url for member in listed for url in member.get("peerURLs", ())}

    def check_health(self, url: str) -> None:
        web.request(url + etcd_members.HEALTH_PATH, self._tls, timeout=3)

    def troubles(self) -> dict[str, str]:
        """The trouble of each address, empty for a healthy one. This needs no right, and no gateway."""

        def of(url: str) -> str:
            try:
                self.check_health(url)
            except NotYet as reason:
                return str(reason)
            return ""

        with ThreadPoolExecutor(len(self._urls) or 1) as pool:
            return dict(zip(self._urls, pool.map(of, self._urls)))

    def has_keys(self, folder: str) -> bool:
        return "count" in self.call("kv/range", {**_range(folder), "count_only": True})

    def values_in(self, folder: str) -> dict[str, str]:
        """The values below a folder, by their whole keys."""
        entries = self.call("kv/range", _range(folder)).get("kvs", ())
        return {base64.b64decode(each["key"]).decode(): base64.b64decode(each["value"]).decode() for each in entries}

    def put(self, key: str, value: str) -> None:
        self.call("kv/put", {"key": encoded(key), "value": encoded(value)})

    def delete(self, key: str) -> None:
        self.call("kv/deleterange", {"key": encoded(key)})

    def alarms(self, kind: str) -> list[Object]:
        listed = self.call("maintenance/alarm", {"action": "GET"}).get("alarms", ())
        return [alarm for alarm in listed if alarm["alarm"] == kind]

    def disarm(self, alarm: Object) -> None:
        self.call("maintenance/alarm", {"action": "DEACTIVATE", **alarm})

    def hand_over(self, member: Member, members: list[Member]) -> None:
        """If the member leads, another takes over now, and not after an election."""
        others = [other for other in members if other is not member and other["healthy"] and not other["learner"]]
        urls = member["clients"]
        if others and member["healthy"] and self.call("maintenance/status", {}, urls).get("leader") == member["id"]:
            self.call("maintenance/transfer-leadership", {"targetID": others[0]["id"]}, urls)

    def remove(self, ip: str) -> None:
        """Take the member at `ip` out, if there is one and the others keep quorum. Leadership moves off it first."""
        members = self.members()
        leaving = member_at(members, ip)
        if leaving is None:
            return
        if not quorum_without(members, [leaving]):
            raise NotYet(f"without {label(leaving)}, the other members would have no quorum")
        voters = [member for member in members if member is not leaving and member["healthy"] and not member["learner"]]
        self.hand_over(leaving, members)
        self.call("cluster/member/remove", {"ID": leaving["id"]}, voters[0]["clients"])

    def remove_all(self, ips: Sequence[str], timeout: float) -> None:
        """etcd refuses a change for some seconds after the last one."""
        for ip in ips:
            process.wait_for(f"etcd to drop the member at {ip}", partial(self.remove, ip), timeout, interval=1)

    def add_learner(self, ip: str) -> None:
        """A learner that never starts costs no quorum. The alarm of a member that has gone would block all writes."""
        members = self.members()
        for alarm in self.alarms("CORRUPT"):
            if alarm.get("memberID", "0") not in ("0", *(member["id"] for member in members)):
                self.disarm(alarm)
        if member_at(members, ip) is None:
            self.call("cluster/member/add", {"peerURLs": [peer_url(ip)], "isLearner": True})

    def move(self, moves: Mapping[str, str]) -> None:
        """Give each member that is listed at one of the keys its new address. It keeps its ID and its data."""
        for member in self.call("cluster/member/list", {"linearizable": True})["members"]:
            for old in (old for old in moves if peer_url(old) in member.get("peerURLs", ())):
                self.call("cluster/member/update", {"ID": member["ID"], "peerURLs": [peer_url(moves[old])]})

    def promote(self, ip: str) -> None:
        """etcd refuses until the learner has caught up."""
        member = member_at(self.members(), ip)
        if member and member["learner"]:
            self.call("cluster/member/promote", {"ID": member["id"]})

    def _examine(self, listed: Object) -> tuple[Member, Object]:
        trouble = "it has not started"
        clients = listed.get("clientURLs", [])
        status: Object = {}
        if clients:
            try:
                status = self.call("maintenance/status", {}, clients[:1], timeout=3)
                # This is a read through consensus. One corrupt member makes all refuse it, so a leader must do then.
                if not ("leader" in status and _corrupt_members(status) - {"0"}):
                    self.check_health(clients[0])
                trouble = ""
            except NotYet as reason:
                trouble = str(reason)
        member: Member = {
            "id": listed["ID"],
            "name": listed.get("name", ""),
            "peers": listed.get("peerURLs", []),
            "clients": clients,
            "learner": listed.get("isLearner", False),
            "healthy": not trouble,
            "trouble": trouble,
            "damage": "",
        }
        return member, status


def _corrupt_members(status: Object) -> set[str]:
    return set(re.findall(r"memberID:\s*(\d+)\s+alarm:\s*CORRUPT", " ".join(status.get("errors", ()))))


def _beside(statuses: list[Object], member: Member, status: Object) -> Member:
    """The member with the damage that only the others show, though it calls itself healthy."""
    if any(member["id"] in _corrupt_members(other) for other in statuses):
        corrupt = "etcd has raised the alarm CORRUPT for it"
        return {**member, "healthy": False, "trouble": corrupt, "damage": corrupt}
    # The first master's member starts afresh if it loses its data, under the same IDs.
    leader, count = next(iter(Counter(other["leader"] for other in statuses).most_common()), ("", 0))
    if count > 1 and status.get("leader", leader) != leader and status["leader"] == status["header"]["member_id"]:
        alone = "it leads a cluster of its own"
        newest = max(_revision(other) for other in statuses if other["leader"] == leader)
        return {**member, "healthy": False, "trouble": alone, "damage": alone if _revision(status) < newest else ""}
    return member


def _revision(status: Object) -> int:
    return int(status["header"].get("revision", 0))
