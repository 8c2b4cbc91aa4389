"""A pod is removed just after its kubelet was stopped, while the runtime may still be at work on it."""

import pytest

from plugins.module_utils.runtime import cri
from plugins.module_utils.shared.errors import HostError

STOP, REMOVE = "RuntimeService/StopPodSandbox", "RuntimeService/RemovePodSandbox"


def runtime_that_declines(monkeypatch, declined):
    done = []

    def call(path, method, _request, _timeout):
        if method in declined:
            declined.remove(method)
            raise cri.Declined(f"{path} declined {method}")
        done.append(method)

    monkeypatch.setattr(cri, "call", call)
    return done


@pytest.mark.parametrize("method", [STOP, REMOVE])
def test_it_is_asked_again_after_it_declined(monkeypatch, method):
    done = runtime_that_declines(monkeypatch, [method, method])
    cri.remove_pod("socket", b"id", 60)
    assert done[-2:] == [STOP, REMOVE]


def test_one_that_goes_on_declining_is_a_failure_that_names_the_call(monkeypatch):
    done = runtime_that_declines(monkeypatch, [STOP])
    with pytest.raises(HostError, match=f"socket declined {STOP}. The runtime's journal"):
        cri.remove_pod("socket", b"id", 0)
    assert done == []


def test_a_runtime_that_is_down_is_not_waited_for(tmp_path):
    with pytest.raises(HostError, match=r"^\S+ does not answer"):
        cri.remove_pod(str(tmp_path / "socket"), b"id", 60)
