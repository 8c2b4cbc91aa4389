"""The real etcd and kube-apiserver on the loopback address, with no nodes and no controllers.

The fixture `api_server` is the path of an admin kubeconfig. A test module takes it under a name of its own:
`kubeconfig = api_server.api_server`.
"""

import json
import secrets
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from slipway_lab import conda

from .programs import VERSIONS


def kubectl(kubeconfig, *words, stdin=""):
    command = [conda.kubernetes(VERSIONS[-1]) / "kubectl", f"--kubeconfig={kubeconfig}", *words]
    environment = {"HOME": str(kubeconfig.parent)}
    return subprocess.run(command, input=stdin, env=environment, capture_output=True, text=True, timeout=120)


def apply(kubeconfig, objects, *flags):
    """As a master does, and with unknown or repeated fields refused."""
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": list(objects)})
    return kubectl(kubeconfig, "apply", "--server-side", "--validate=strict", "--filename=-", *flags, stdin=listed)


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def _process(log, program, flags):
    with log.open("a") as output:
        words = [f"--{name}={value}" for name, value in flags.items()]
        process = subprocess.Popen([program, *words], env={}, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _write_credentials(folder, port):
    key = ec.generate_private_key(ec.SECP256R1()).private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.TraditionalOpenSSL, serialization.NoEncryption()
    )
    (folder / "sa.key").write_bytes(key)
    token = secrets.token_hex()
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    cluster = {"server": f"https://127.0.0.1:{port}", "certificate-authority": str(folder / "apiserver.crt")}
    config = {
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (folder / "admin.conf").write_text(json.dumps({"apiVersion": "v1", "kind": "Config", **config}))
    return folder / "admin.conf"


@contextmanager
def running(folder, version=VERSIONS[-1], quota=2**31):
    """Yields the path of an admin kubeconfig."""
    etcd, server = conda.programs("etcd", ["etcd"]) / "etcd", conda.kubernetes(version) / "kube-apiserver"
    *etcd_ports, port = free_ports(3)
    clients, peers = (f"http://127.0.0.1:{each}" for each in etcd_ports)
    kubeconfig, log = _write_credentials(folder, port), folder / "log"
    etcd_flags = {
        "data-dir": folder / "etcd",
        "quota-backend-bytes": quota,
        **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), clients),
        **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), peers),
        "initial-cluster": f"default={peers}",
    }
    server_flags = {
        "etcd-servers": clients,
        **dict.fromkeys(("bind-address", "advertise-address"), "127.0.0.1"),
        # An Endpoints object may not hold a loopback address.
        "endpoint-reconciler-type": "none",
        "secure-port": port,
        "cert-dir": folder,
        "token-auth-file": folder / "tokens.csv",
        "authorization-mode": "RBAC",
        "allow-privileged": "true",
        "service-cluster-ip-range": "10.96.0.0/24",
        "service-account-issuer": "https://kubernetes.default.svc",
        **dict.fromkeys(("service-account-key-file", "service-account-signing-key-file"), folder / "sa.key"),
    }
    with _process(log, etcd, etcd_flags) as store, _process(log, server, server_flags) as api:
        deadline = time.monotonic() + 90
        while not (folder / "apiserver.crt").exists() or kubectl(kubeconfig, "get", "--raw=/readyz").returncode:
            assert store.poll() is None and api.poll() is None and time.monotonic() < deadline, log.read_text()[-3000:]
            time.sleep(0.3)
        yield kubeconfig


@pytest.fixture(scope="module")
def api_server(tmp_path_factory):
    with running(tmp_path_factory.mktemp("api-server")) as kubeconfig:
        yield kubeconfig
