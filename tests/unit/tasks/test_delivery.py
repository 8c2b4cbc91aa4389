"""Which hosts serve a file to the others."""

from types import SimpleNamespace

import pytest

from plugins.plugin_utils.artifacts.bundle import label
from plugins.plugin_utils.tasks import lock_keeper
from plugins.plugin_utils.tasks.run_store import RunStore
from plugins.plugin_utils.turns import delivery
from unit import builders

KUBELET = builders.artifacts().binary("kubelet", "amd64")


@pytest.mark.parametrize(("hosts", "seeds"), [(2, 1), (25, 1), (26, 2), (200, 8), (201, 8), (1000, 8)])
def test_one_host_in_25_serves_a_file_and_at_most_eight_do(tmp_path, monkeypatch, hosts, seeds):
    store = RunStore(tmp_path)
    store.put(lock_keeper.LOCK, ({}, []))
    store.put(delivery.DEMAND, {label(KUBELET): hosts})
    serving, sent = [], []
    monkeypatch.setattr(delivery, "_share", lambda task, _: serving.append(task.host) or f"http://{task.host}")
    blank = SimpleNamespace(state=builders.host("192.0.2.1"))

    def send(path, _):
        sent.append(path)
        return "/sent"

    tasks = (SimpleNamespace(host=f"w{number}", store=store, plan=blank, send=send) for number in range(hosts))
    first, *others = (delivery.deliver(task, [KUBELET])[KUBELET] for task in tasks)

    assert first == "/sent", "the first host installs the copy that it serves"
    assert {source.split("/")[2] for source in others} <= set(serving)
    assert len(serving) == seeds
    assert len(sent) == 1
