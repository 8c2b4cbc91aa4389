"""The steps run in order on one cluster, and the first that fails ends the run. See docs/develop/lab.md."""

import subprocess
import time

import pytest
from life.cluster import Cluster
from scenarios.harness import LAB, LAST_OUTPUT

_EARLIER = pytest.StashKey()


def step_of(test_name):
    return test_name.rpartition("::")[2].removeprefix("test_").replace("_", "-")


def pytest_addoption(parser):
    parser.addoption("--from-step", default="", help="begin at this step of the cluster's life")


def pytest_collection_modifyitems(config, items):
    steps = [step_of(item.name) for item in items]
    first = config.getoption("--from-step", "")
    if first and first not in steps:
        raise pytest.UsageError(f"There is no step {first}. The steps are: {', '.join(steps)}.")
    count = steps.index(first) if first else 0
    config.stash[_EARLIER] = steps[:count]
    del items[:count]


@pytest.fixture(scope="session")
def cluster(request):
    yield Cluster(request.config.stash[_EARLIER])
    if not request.session.testsfailed:
        subprocess.run([LAB, "down"], check=True)


@pytest.fixture
def lab(cluster):
    return cluster.lab


@pytest.fixture(autouse=True)
def _announced(request):
    step, began = step_of(request.node.name), time.monotonic()
    print(f"\n=== {step}")
    yield
    print(f"\n=== {step} took {time.monotonic() - began:.0f} s")


def pytest_terminal_summary(terminalreporter):
    for report in (*terminalreporter.getreports("failed"), *terminalreporter.getreports("error")):
        step = step_of(report.nodeid)
        terminalreporter.section(f"The step {step} failed")
        terminalreporter.line(f"The last playbook's output is in {LAST_OUTPUT}.")
        terminalreporter.line(f"To resume at this step: make test-life FROM={step}")
