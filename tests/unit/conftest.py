"""Shared fixtures, and one seeded profile for all property tests."""

import pytest
from hypothesis import HealthCheck, settings

from .estate import Estate
from .programs import VERSIONS, Kubeadm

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
