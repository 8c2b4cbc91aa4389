"""etcd on a disk of its own, the tool that restores it, and where a host's programs are looked for."""

import os
import shutil
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from plugins.module_utils.cluster import snapshots
from plugins.module_utils.host import mounts, process
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.steps import joining, observation, recovery
from unit import builders

RESTORES, CANNOT = "--bump-revision uint", "save  Stores an etcd node backend snapshot to a given file"


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)


@pytest.fixture
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "bin"
    monkeypatch.setitem(process.ENVIRONMENT, "PATH", f"{folder}:{process.PATH}")
    return folder


@pytest.fixture
def etcd_disk(tmp_path, monkeypatch):
    folder = tmp_path / "etcd"
    (folder / "lost+found").mkdir(parents=True)
    monkeypatch.setattr(layout, "ETCD_DIR", str(folder))
    monkeypatch.setattr(layout, "MANIFESTS_DIR", str(tmp_path / "manifests"))
    return folder


def preflight_of(estate, host, monkeypatch):
    """The words of kubeadm's first call."""

    def stop(*words):
        raise SystemExit(*words)

    monkeypatch.setattr(joining, "begin", lambda *_: None)
    monkeypatch.setattr(joining.components, "run", stop)
    monkeypatch.setattr(joining, "run", stop)
    monkeypatch.setattr(joining, "_join_config", lambda *_: nullcontext("--config=c"))
    shared = estate.applied().shared
    request = builders.join_request(estate.context(host), estate.plan().hosts[host], shared, "")
    with pytest.raises(SystemExit) as stopped:
        joining.init_cluster(None, request) if host == "m1" else joining._kubeadm_join_master(request)
    assert "preflight" in stopped.value.args
    return [word for word in stopped.value.args if word.startswith("--ignore")]


@pytest.mark.parametrize("host", ["m1", "m2"], ids=["founding", "joining"])
def test_lost_and_found_does_not_stop_kubeadm(blank, etcd_disk, monkeypatch, host):
    check = "DirAvailable-" + str(etcd_disk).replace("/", "-")
    assert preflight_of(blank, host, monkeypatch) == [f"--ignore-preflight-errors={check}"]


def test_no_check_is_named_beside_all(blank, etcd_disk, monkeypatch):
    assert preflight_of(blank.setting(ignore_preflight_errors="All"), "m1", monkeypatch) == []


def test_a_member_s_data_still_stops_kubeadm(blank, etcd_disk, monkeypatch):
    (etcd_disk / "member/wal").mkdir(parents=True)
    assert preflight_of(blank, "m1", monkeypatch) == []


def test_lost_and_found_is_no_trace_of_a_node(etcd_disk, tmp_path, monkeypatch):
    (tmp_path / "manifests/lost+found").mkdir(parents=True)
    (tmp_path / "manifests/other.yaml").touch()
    for name in ("KUBELET_CONF", "PKI_DIR", "KUBERNETES_DIR", "LAST_BACKUP"):
        monkeypatch.setattr(layout, name, str(tmp_path / "absent"))
    monkeypatch.setattr(observation.reach, "listeners", lambda _: {})
    found = observation._with_membership(builders.host(), {"node": None, "components": {}, "files": []})
    assert found.traces == [str(tmp_path / "manifests/other.yaml")]


def test_a_reset_leaves_a_disk_its_lost_and_found(etcd_disk, monkeypatch):
    (etcd_disk / "pods/lost+found").mkdir(parents=True)
    monkeypatch.setattr(os.path, "ismount", lambda path: path == str(etcd_disk))
    mounts.delete(str(etcd_disk))
    mounts.remove_if_empty(str(etcd_disk / "lost+found"))
    assert os.listdir(etcd_disk) == ["lost+found"]


def test_a_restore_puts_its_data_beside_lost_and_found(etcd_disk, tmp_path, monkeypatch):
    for folder in (etcd_disk / "member/old", tmp_path / "workshop/member/new"):
        folder.mkdir(parents=True)
    monkeypatch.setattr(recovery, "_WORK_DIR", str(tmp_path / "workshop"))
    recovery.replace(SimpleNamespace(did=lambda *_: None), str(tmp_path / "aside"))
    assert [sorted(os.listdir(each)) for each in (etcd_disk, etcd_disk / "member", tmp_path / "aside")] == [
        ["lost+found", "member"],
        ["new"],
        ["old"],
    ]


def test_a_restore_that_does_not_fit_on_etcd_s_disk_stops_nothing(tmp_path, monkeypatch):
    (tmp_path / "member").mkdir()
    (tmp_path / "member/db").write_bytes(bytes(2 << 20))
    monkeypatch.setattr(recovery, "_WORK_DIR", str(tmp_path))
    # Another filesystem, which is only looked at.
    monkeypatch.setattr(layout, "ETCD_DIR", "/proc")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1 << 20))
    with pytest.raises(HostError, match="lacks room for 2 MiB of restored data"):
        recovery._check_room()


def member(processes, number, ip, **tools):
    (processes / number).mkdir(parents=True)
    (processes / number / "cmdline").write_text(f"etcd\0--advertise-client-urls=https://{ip}:2379\0")
    for name, words in tools.items():
        script(processes / number / "root/usr/local/bin" / name, f"echo '{words}'")


@pytest.mark.parametrize(
    ("tools", "restores"),
    [({"etcdctl": RESTORES}, True), ({"etcdctl": CANNOT, "etcdutl": RESTORES}, True), ({"etcdctl": CANNOT}, False)],
    ids=["3.5", "3.6", "3.6 without etcdutl"],
)
def test_a_backup_says_when_its_member_s_image_cannot_restore_it(programs, tmp_path, tools, restores):
    script(programs / "chroot", 'exec "$1$2"')
    member(tmp_path / "proc", "1", "192.0.2.111", etcdutl=CANNOT if restores else RESTORES)
    member(tmp_path / "proc", "2", "192.0.2.11", **tools)
    doubt = snapshots.restore_warning("192.0.2.11", str(tmp_path / "proc"))
    assert (bool(doubt), "slipway_etcd_version" in doubt) == (not restores, not restores)


def test_a_backup_claims_nothing_of_a_member_that_it_cannot_find(tmp_path):
    assert "it is not known" in snapshots.restore_warning("192.0.2.11", str(tmp_path))


def test_programs_are_found_whatever_sudo_s_path_is(programs, tmp_path, monkeypatch):
    script(programs / "ctr", 'echo "ours $PATH"')
    script(tmp_path / "login/ctr", "echo theirs")
    monkeypatch.setenv("PATH", str(tmp_path / "login"))
    whose, path = process.run("ctr").split()
    assert (whose, layout.BIN_DIR in path.split(":")) == ("ours", True)


def test_a_restore_leaves_the_old_data_in_place_unless_it_has_the_new(etcd_disk, tmp_path, monkeypatch):
    (etcd_disk / "member/snap").mkdir(parents=True)
    monkeypatch.setattr(recovery, "_WORK_DIR", str(tmp_path / "restore"))
    with pytest.raises(HostError, match="no unpacked snapshot"):
        recovery.replace(None, str(tmp_path / "aside"))
    assert (etcd_disk / "member/snap").is_dir()
