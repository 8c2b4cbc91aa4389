"""Writes to the real API server, before and after its etcd has reached the quota. The tests run in order."""

import pytest

from plugins.module_utils.cluster import kube
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.steps import components
from plugins.plugin_utils.controller import kubeconfig_file
from unit import api_server

KUBEADM_SAID = """error: error execution phase upload-config/kubeadm: could not bootstrap the admin user in file \
admin.conf: unable to create ClusterRoleBinding: client rate limiter Wait returned an error: context deadline exceeded
To see the stack trace of this error execute with --v=5 or higher"""


@pytest.fixture(scope="module")
def api(tmp_path_factory):
    with api_server.running(tmp_path_factory.mktemp("full"), quota=16 << 20) as kubeconfig:
        yield kube.Api(access=kubeconfig_file.access(str(kubeconfig)), patience=20)


@pytest.fixture
def tries(api, monkeypatch):
    """Of a phase of kubeadm that always fails."""
    made = []

    def fail(*phase, config):
        made.append(phase)
        raise HostError(KUBEADM_SAID)

    monkeypatch.setattr(components, "init_phase", fail)
    monkeypatch.setattr(kube, "Api", lambda patience: api)
    return made


def test_with_room_a_phase_is_repeated_and_ends_with_kubeadms_own_reason(api, tries):
    before = api.get("/api/v1/namespaces/kube-system")
    with pytest.raises(HostError, match=r"Waited 1 s for .* context deadline exceeded$"):
        components.api_phase("upload-config", timeout=1)
    assert len(tries) == 2
    assert api.get("/api/v1/namespaces/kube-system") == before


def test_a_write_to_a_full_etcd_is_not_waited_for(api):
    with pytest.raises(kube.EtcdFull, match=r"database space exceeded.*defrag\.yml"):
        for number in range(100):
            api.put_config_map(f"filler-{number}", {"text": "x" * 900_000})


def test_a_phase_that_meets_a_full_etcd_names_that_cause_at_once(tries):
    with pytest.raises(kube.EtcdFull):
        components.api_phase("upload-config", timeout=5)
    assert len(tries) == 1
