"""Telling a crash loop from a slow start."""

import os
import shutil
import time

import pytest

from plugins.module_utils.cluster import static_pods
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError, NotYet
from plugins.module_utils.steps import components


@pytest.mark.parametrize("earlier", [0, 3])
def test_only_crashes_since_the_pod_s_own_wait_began_make_a_loop(tmp_path, monkeypatch, earlier):
    old, new = tmp_path / "old", tmp_path / "new"
    for folder in (old, new):
        folder.mkdir()
    monkeypatch.setattr(static_pods, "log_folders", lambda _: {str(old), str(new)})
    (new / f"{earlier}.log").touch()
    watch = static_pods.crash_watch("kube-controller-manager", {str(old)})
    (old / "9.log").touch()
    (new / f"{earlier + 1}.log").touch()
    watch()
    (new / f"{earlier + 2}.log").touch()
    with pytest.raises(HostError, match="kube-controller-manager keeps exiting"):
        watch()


SLOW = 'F hooks.go:204] PostStartHook "start-service-ip-repair-controllers" failed: unable to perform initial IP check'
PORT = "failed to listen on 0.0.0.0:6443: listen tcp 0.0.0.0:6443: bind: address already in use"
BAD_FLAG = "Error: unknown flag: --oops"


@pytest.fixture
def start_api_server(tmp_path, monkeypatch):
    """Start one that exits with each of these words in turn, and is then healthy. Old logs go as the kubelet's do."""

    def start(exits, **options):
        starts = iter(range(len(exits)))

        def check_health(_):
            number = next(starts, None)
            if number is not None:
                (tmp_path / f"{number - 1}.log").unlink(missing_ok=True)
                (tmp_path / f"{number}.log").write_text(f"now stderr F {exits[number]}")
                (tmp_path / f"{number + 1}.log").touch()
                raise NotYet("connection refused")

        folders = set()
        monkeypatch.setattr(static_pods, "log_folders", lambda _: set(folders))
        monkeypatch.setattr(components, "launch", lambda _: folders.add(str(tmp_path)))
        monkeypatch.setattr(static_pods.web, "check_health", check_health)
        components.start(["kube-apiserver"], "192.0.2.1", 30, **options)
        return not list(starts)

    return start


def test_a_new_api_server_may_miss_its_own_start_up_limit_again_and_again(start_api_server):
    assert start_api_server([SLOW] * 5)


def test_a_new_api_server_may_find_the_old_one_still_on_its_port(start_api_server):
    assert start_api_server([PORT] * 2, can_roll_back=True)


@pytest.mark.parametrize(
    ("exits", "options"),
    [
        ([PORT] * 4, {}),
        ([BAD_FLAG] * 2, {}),
        ([SLOW, SLOW, BAD_FLAG, BAD_FLAG], {}),
        ([SLOW] * 2, {"can_roll_back": True}),
    ],
)
def test_other_exits_end_the_wait_and_so_do_slow_ones_with_a_way_back(start_api_server, exits, options):
    with pytest.raises(HostError, match="kube-apiserver keeps exiting") as failure:
        start_api_server(exits, **options)
    assert exits[-1] in str(failure.value)


@pytest.mark.parametrize(
    ("happening", "launches"),
    [("the old pod ends", 2), ("the new pod starts", 1), ("the old pod ends late", 1), ("no old pod runs", 1)],
)
def test_a_manifest_is_written_again_only_while_the_kubelet_puts_its_pod_off(
    tmp_path, monkeypatch, happening, launches
):
    manifest, old_pod = tmp_path / "etcd.yaml", tmp_path / "pods/old"
    folders, launched = {"/var/log/pods/kube-system_etcd-m1_old/etcd"}, []
    if happening != "no old pod runs":
        old_pod.mkdir(parents=True)

    def launch(names):
        launched.extend(names)
        manifest.touch()
        shutil.rmtree(old_pod, ignore_errors=True)
        if happening == "the new pod starts":
            folders.add("/var/log/pods/kube-system_etcd-m1_new/etcd")
        if happening == "the old pod ends late":
            os.utime(manifest, (time.time() - 9,) * 2)

    monkeypatch.setattr(layout, "KUBELET_DIR", str(tmp_path))
    monkeypatch.setattr(layout, "manifest_path", lambda _: str(manifest))
    monkeypatch.setattr(static_pods, "log_folders", lambda _: set(folders))
    monkeypatch.setattr(components, "launch", launch)
    monkeypatch.setattr(components, "wait_until_healthy", lambda *_, **__: None)
    components.start(["etcd"], "192.0.2.1", 30)
    assert launched == ["etcd"] * launches
