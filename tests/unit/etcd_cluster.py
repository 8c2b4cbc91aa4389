"""Three real members of etcd on loopback addresses, which the hosts' code takes for the masters'."""

import json
import subprocess
from datetime import UTC, datetime, timedelta

import pytest
from slipway_lab import bundle, debian

from plugins.module_utils.cluster import etcd
from plugins.module_utils.host.process import wait_for
from plugins.module_utils.shared import etcd_members, layout
from plugins.module_utils.shared.errors import NotYet
from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.pki import authorities

from . import builders
from .api_server import free_ports

IPS = ("127.0.0.1", "127.0.0.2", "127.0.0.3")
QUOTA = 8 << 20


class Members:
    def __init__(self, folder):
        self.folder, self.processes = folder, {}
        # conda-forge's etcd is 3.4.16, older than any that Slipway runs.
        self.program = debian.unpack("forky", bundle.TESTING).find("etcd")
        now, pki = datetime.now(UTC), folder / "pki/etcd"
        shared = authorities.complete({}, builders.settings(**builders.QUICK), now)
        key, profile = (
            x509.new_key("ECDSA-P256"),
            x509.Profile("etcd", frozenset(), frozenset(["client", "server"]), frozenset(IPS)),
        )
        certificate = x509.issue(profile, key, authorities.signer(shared, "pki/etcd/ca", now), now, timedelta(days=1))
        pki.mkdir(parents=True)
        (pki / "ca.crt").write_text(shared["pki/etcd/ca.crt"])
        (pki / "healthcheck-client.crt").write_text(x509.certificate_pem(certificate))
        (pki / "healthcheck-client.key").write_text(x509.key_pem(key))
        (folder / "etcd.yaml").write_text(f"- --quota-backend-bytes={QUOTA}\n")
        self.client = etcd.Etcd(IPS)

    def start(self, ip, peers=IPS, state="new", **more):
        pki = self.folder / "pki/etcd"
        files = {"cert": "healthcheck-client.crt", "key": "healthcheck-client.key", "trusted-ca": "ca.crt"}
        flags = {
            "name": ip,
            "data-dir": self.folder / ip,
            **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), etcd_members.client_url(ip)),
            **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), etcd_members.peer_url(ip)),
            "initial-cluster": ",".join(f"{peer}={etcd_members.peer_url(peer)}" for peer in peers),
            "initial-cluster-state": state,
            "quota-backend-bytes": QUOTA,
            "logger": "zap",
            **{f"{side}{kind}-file": pki / name for kind, name in files.items() for side in ("", "peer-")},
            **more,
        }
        command = [self.program, *(f"--{name}={value}" for name, value in flags.items())]
        with (self.folder / f"{ip}.log").open("w") as log:
            self.processes[ip] = subprocess.Popen(command, env={}, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def kill(self, ip):
        self.processes[ip].kill()
        self.processes[ip].wait()

    def log(self, ip):
        return (self.folder / f"{ip}.log").read_text().splitlines()

    def health(self, ask=IPS):
        return {etcd_members.address(member): member["healthy"] for member in etcd.Etcd(ask).members()}

    def wait_until(self, check):
        def once():
            if not check():
                raise NotYet("it is not so")

        wait_for("etcd", once, 60)

    def wait_until_healthy(self):
        self.wait_until(lambda: self.health() == dict.fromkeys(IPS, True))

    def become(self, ip):
        """From here on, the hosts' code runs on this master."""
        layout.RUN_DIR = layout.CLUSTER_LOCK = str(self.folder / f"run-{ip}")
        layout.ETCD_DIR = str(self.folder / ip)
        (self.folder / "ledger").write_text(
            json.dumps({"node": {"master": True, "joined": True, "ips": [ip], "fixed": {}}})
        )


@pytest.fixture
def members(tmp_path, monkeypatch):
    ports = dict(zip(("ETCD_CLIENT_PORT", "ETCD_PEER_PORT", "API_PORT"), free_ports(3), strict=True))
    paths = {"PKI_DIR": "pki", "LEDGER": "ledger", "MANIFESTS_DIR": ""}
    paths |= dict.fromkeys(("RUN_DIR", "CLUSTER_LOCK", "ETCD_DIR"), "unset")
    for name, value in (ports | {name: str(tmp_path / path) for name, path in paths.items()}).items():
        monkeypatch.setattr(layout, name, value)
    made = Members(tmp_path)
    try:
        for ip in IPS:
            made.start(ip)
        made.wait_until_healthy()
        yield made
    finally:
        for ip in made.processes:
            made.kill(ip)
