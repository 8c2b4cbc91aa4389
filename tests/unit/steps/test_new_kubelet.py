"""The static pods that a kubelet of another version starts anew."""

from types import SimpleNamespace

import pytest

from plugins.module_utils.cluster import static_pods
from plugins.module_utils.host.process import wait_for
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.steps import new_kubelet

LEDGER = {"node": {"name": "m1"}}


@pytest.fixture
def etcd(tmp_path, monkeypatch):
    """Its new pod has crashed twice. `runs` says whether the old or the new one has a process."""
    old, new = (tmp_path / f"etcd_{uid}/etcd" for uid in ("old", "new"))
    new.mkdir(parents=True)
    (new / "1.log").write_text("bind: address already in use")
    (tmp_path / "etcd.yaml").write_text("- name: SLIPWAY_REVISION\n  value: r1\n")
    pod = SimpleNamespace(runs=False, recovers=True, removed=[], log=new / "1.log", old_folder=tmp_path / "pods/old")

    def remove_pod(_socket, pod_id, _timeout):
        pod.removed.append(pod_id)
        pod.runs = pod.recovers

    pod.wait = lambda: new_kubelet.wait_for_control_plane(LEDGER, {"etcd": {str(old)}}, "192.0.2.1", 0.5)
    monkeypatch.setattr(new_kubelet, "wait_for", lambda what, check, _timeout: wait_for(what, check, 0.5))
    monkeypatch.setattr(layout, "KUBELET_DIR", str(tmp_path))
    monkeypatch.setattr(layout, "MANIFESTS_DIR", str(tmp_path))
    monkeypatch.setattr(static_pods, "log_folders", lambda _: {str(old), str(new)})
    monkeypatch.setattr(static_pods, "_has_process_with", lambda _: pod.runs)
    monkeypatch.setattr(static_pods.web, "check_health", lambda _: None)
    monkeypatch.setattr(new_kubelet.cri, "pod_ids", lambda _socket, name: [name])
    monkeypatch.setattr(new_kubelet.cri, "remove_pod", remove_pod)
    return pod


def test_a_pod_in_back_off_is_started_at_once(etcd):
    etcd.wait()
    assert etcd.removed == ["etcd-m1"]


def test_the_old_pod_is_neither_stopped_nor_taken_for_the_new(etcd):
    etcd.runs = True
    etcd.old_folder.mkdir(parents=True)
    with pytest.raises(HostError, match="it has not stayed healthy"):
        etcd.wait()
    assert etcd.removed == []


def test_a_pod_that_keeps_crashing_keeps_its_back_off(etcd):
    etcd.recovers = False
    with pytest.raises(HostError, match="its process is not running"):
        etcd.wait()
    assert etcd.removed == ["etcd-m1"]


def test_a_pod_that_is_just_starting_is_left_alone(etcd):
    etcd.log.write_text("")
    with pytest.raises(HostError, match="its process is not running"):
        etcd.wait()
    assert etcd.removed == []
