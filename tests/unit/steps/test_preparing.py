"""Putting programs and images in place, as a host does it."""

import os
import tempfile
import threading
from pathlib import Path

import pytest

from plugins.module_utils.host import disk
from plugins.module_utils.runtime import images
from plugins.module_utils.shared.errors import HostError


@pytest.mark.parametrize("sent_to", [None, "/dev/shm"], ids=["one file system", "two"])
def test_a_sent_program_replaces_the_old_one_which_stays_whole_for_those_that_run_it(tmp_path, sent_to):
    path = tmp_path / "bin/kubelet"
    disk.write(str(path), "old", 0o755)
    with tempfile.TemporaryDirectory(dir=sent_to or tmp_path) as folder, path.open() as running:
        Path(folder, "sent").write_text("new")
        if os.geteuid() == 0:
            os.chown(f"{folder}/sent", 1234, 1234)
        disk.move_in(f"{folder}/sent", str(path), 0o755)
        assert running.read() == "old"
    assert (path.read_text(), disk.mode_of(path), path.stat().st_uid) == ("new", 0o755, os.geteuid())
    assert os.listdir(path.parent) == ["kubelet"]


def test_images_are_added_together_and_a_failure_hides_none_that_was_added(monkeypatch):
    together, tried = threading.Barrier(3, timeout=10), []

    def add(store, image, archive, timeout):
        tried.append(image["name"])
        together.wait()
        if image["name"] == "absent":
            raise HostError("no such image")

    monkeypatch.setattr(images, "_add", add)
    wanted, added = (
        [{"name": name, "reference": name, "archive": None} for name in ("sandbox", "pause", "absent", "etcd")],
        [],
    )
    with pytest.raises(HostError, match="no such image"):
        added.extend(images.add_all(None, wanted, {}, 1))
    assert added == ["pause", "etcd"]
    assert "sandbox" not in tried


def test_an_archive_is_removed_before_the_next_image_unless_another_needs_it(tmp_path, monkeypatch):
    held = {}
    monkeypatch.setattr(images, "_AT_ONCE", 1)
    monkeypatch.setattr(images, "_add", lambda _, image, *__: held.update({image["name"]: os.listdir(tmp_path)}))
    archives = {name: {"source": str(tmp_path / name)} for name in ("own", "common")}
    for name in archives:
        (tmp_path / name).touch()
    uses = {"etcd": "own", "pause": "common", "mirrored pause": "common"}
    wanted = [{"name": name, "reference": name, "archive": archive} for name, archive in uses.items()]
    assert list(images.add_all(None, wanted, archives, 1)) == list(uses)
    assert (held["pause"], held["mirrored pause"]) == (["common"], ["common"])
