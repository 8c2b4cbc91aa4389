import subprocess

import pytest
from scenarios.harness import LAB


@pytest.fixture(scope="module", autouse=True)
def _lab_goes_down():
    yield
    subprocess.run([LAB, "down"], check=True)
