import subprocess

import pytest
from scenarios.harness import LAB
from scenarios.recorder import Recorder


def pytest_configure(config):
    config.pluginmanager.register(Recorder())


@pytest.fixture(scope="module", autouse=True)
def _lab_goes_down():
    yield
    subprocess.run([LAB, "down"], check=True)


def pytest_runtest_logreport(report):
    """These runs are long, so a failure is shown when it happens."""
    if report.failed:
        print(f"\nFAILED {report.nodeid}\n{report.longreprtext}", flush=True)
