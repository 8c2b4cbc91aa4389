"""Shared fixtures, and one seeded profile for all property tests."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from .estate import Estate
from .programs import VERSIONS, Kubeadm
from .web import Site

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", params=VERSIONS)
def kubeadm(request, tmp_path_factory):
    return Kubeadm(request.param, tmp_path_factory.mktemp("kubeadm"))


@pytest.fixture
def newest_kubeadm(tmp_path):
    return Kubeadm(VERSIONS[-1], tmp_path)


@pytest.fixture(scope="session")
def blank():
    """Three masters and two workers with nothing on them."""
    return Estate()


@pytest.fixture(scope="session")
def built(blank):
    """The same after one run."""
    return blank.applied()


@pytest.fixture(scope="session")
def upstream():
    """The folder with unchanged copies of upstream's files."""
    if not os.environ.get("SLIPWAY_UPSTREAM_DIR"):
        pytest.skip("SLIPWAY_UPSTREAM_DIR does not name a folder with upstream's manifests and releases.yml")
    return Path(os.environ["SLIPWAY_UPSTREAM_DIR"])


@pytest.fixture
def plain_environment(monkeypatch):
    """A controller with no proxy and no CAs of its own."""
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)
    monkeypatch.setenv("SSL_CERT_DIR", os.devnull)


@pytest.fixture(scope="session")
def _running_site(tmp_path_factory):
    with Site.running(tmp_path_factory.mktemp("site")) as running:
        yield running


@pytest.fixture
def site(_running_site, plain_environment, tmp_path):
    """An empty TLS file server on the loopback address."""
    return _running_site.emptied(cache=tmp_path / "cache")


@pytest.fixture
def sound(built):
    """As `status` observes a healthy cluster."""
    estate = built.with_live(dns=built.live.dns | {"ready": 2})
    for host in built.masters:
        own = {"version": "3.6.5", "size": 5_000_000, "leads": host == "m2", "has_leader": True, "alarms": []}
        estate = estate.having(host, etcd=own | {"members": built.live.members})
    return estate
