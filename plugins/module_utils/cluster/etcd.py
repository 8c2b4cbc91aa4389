"""etcd's membership and health, through its JSON gateway."""

from __future__ import annotations

import json
import ssl
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from ..host import disk, web
from ..host.process import wait_for
from ..shared import layout
from ..shared.errors import HostError, NotYet
from ..shared.etcd_members import Member, client_url, label, member_at, quorum_without
from ..shared.k8s import Object


class Etcd:
    def __init__(self, ips: Sequence[str]) -> None:
        folder = f"{layout.PKI_DIR}/etcd"
        identity = "\n".join(disk.read(f"{folder}/healthcheck-client.{part}") or "" for part in ("crt", "key"))
        try:
            self._tls = web.tls(disk.read(f"{folder}/ca.crt"), identity)
        except ssl.SSLError as error:
            raise HostError(f"The etcd client certificate in {folder} is missing or damaged ({error}).") from None
        self._urls = [client_url(ip) for ip in ips]

    def call(self, path: str, body: Any, urls: list[str] | None = None, timeout: float = 8) -> dict[str, Any]:
        reasons = []
        for url in urls or self._urls:
            try:
                reply: Object = json.loads(web.request(f"{url}/v3/{path}", self._tls, "POST", body, timeout=timeout))
                return reply
            except NotYet as reason:
                reasons.append(str(reason))
        raise NotYet("; ".join(reasons) or "no etcd address is known")

    def stream(self, path: str) -> Iterator[dict[str, Any]]:
        for line in web.lines(f"{self._urls[0]}/v3/{path}", self._tls):
            message = json.loads(line)
            if "result" not in message:
                raise HostError(f"etcd broke off: {message.get('error')}")
            yield message["result"]

    def members(self) -> list[Member]:
        listed = self.call("cluster/member/list", {}, timeout=3)["members"]
        with ThreadPoolExecutor(len(listed)) as pool:
            return list(pool.map(self._examine, listed))

    def remove(self, ip: str) -> None:
        """Take the member at `ip` out, if there is one and the others keep quorum. Leadership moves off it first."""
        members = self.members()
        leaving = member_at(members, ip)
        if leaving is None:
            return
        if not quorum_without(members, [leaving]):
            raise NotYet(f"without {label(leaving)}, the other members would have no quorum")
        voters = [member for member in members if member is not leaving and member["healthy"] and not member["learner"]]
        urls = leaving["clients"]
        if leaving["healthy"] and self.call("maintenance/status", {}, urls).get("leader") == leaving["id"]:
            self.call("maintenance/transfer-leadership", {"targetID": voters[0]["id"]}, urls)
        self.call("cluster/member/remove", {"ID": leaving["id"]}, voters[0]["clients"])

    def remove_all(self, ips: Sequence[str], timeout: float) -> None:
        """etcd refuses a change for some seconds after the last one."""
        for ip in ips:
            wait_for(f"etcd to drop the member at {ip}", partial(self.remove, ip), timeout, interval=1)

    def _examine(self, listed: Object) -> Member:
        trouble, clients = "it has not started", listed.get("clientURLs", [])
        if clients:
            try:
                # /health makes a read through consensus, and fails while there is an alarm.
                web.request(f"{clients[0]}/health", self._tls, timeout=3)
                trouble = ""
            except NotYet as reason:
                trouble = str(reason)
        return {
            "id": listed["ID"],
            "name": listed.get("name", ""),
            "peers": listed.get("peerURLs", []),
            "clients": clients,
            "learner": listed.get("isLearner", False),
            "healthy": not trouble,
            "trouble": trouble,
        }
