"""What a host held before Slipway, and what a rollback puts back."""

import errno
import os

import pytest

from plugins.module_utils.host import disk, ledger, mounts, prior_files
from plugins.module_utils.shared import layout


@pytest.fixture
def root(tmp_path, monkeypatch):
    for name in ("KUBELET_DIR", "STATE_DIR", "LEDGER", "ORIGINALS_DIR"):
        monkeypatch.setattr(layout, name, f"{tmp_path}{getattr(layout, name)}")
    for name, value in {"POD_LOGS": (), "CRIO_DATA": (), "OWN_FOLDERS": ()}.items():
        monkeypatch.setattr(prior_files, name, value)
    monkeypatch.setattr(prior_files.networks, "NETWORKS", {})
    monkeypatch.setattr(ledger, "wait_for_other_runs", lambda exclusive: None)
    return tmp_path


def file(path, content="Slipway's", mode=0o644):
    return {"path": str(path), "content": content, "mode": mode, "needs": None}


@pytest.mark.parametrize("count", [2, 1500], ids=["few", "very many"])
def test_files_from_before_outlast_the_deletion_of_their_folder(root, count):
    theirs = [f"{layout.KUBELET_DIR}/seccomp/{number}.json" for number in range(count)]
    os.makedirs(os.path.dirname(theirs[0]))
    for path in theirs:
        os.mknod(path)
    ledger.Host().write([file(f"{layout.KUBELET_DIR}/pods/ours")])
    mounts.delete(layout.KUBELET_DIR, set(ledger.Host().ledger["prior_files"]))
    assert (os.listdir(layout.KUBELET_DIR), all(map(os.path.exists, theirs))) == (["seccomp"], True)


def test_an_overwritten_file_or_link_comes_back_as_it_was(root):
    disk.write(str(root / "policy"), "theirs", 0o640)
    (root / "link").symlink_to("policy")
    for content in ("first", "second"):
        ledger.Host().write([file(root / name, content) for name in ("policy", "link", "new")])
    assert prior_files.originals() == [str(root / "link"), str(root / "policy")]
    for path in prior_files.originals():
        prior_files.put_back(path)
    assert (os.readlink(root / "link"), disk.read(root / "policy"), disk.mode_of(root / "policy")) == (
        "policy",
        "theirs",
        0o640,
    )


def test_a_rollback_brings_back_removed_files_modes_and_the_ledger_or_names_what_it_could_not(root, monkeypatch):
    host, (removed, changed, added) = ledger.Host(), (str(root / name) for name in ("removed", "changed", "added"))
    host.write([file(removed), file(changed)])
    saved = disk.snapshot([removed, changed, added])

    def change():
        host.write([file(changed, mode=0o600), file(added)])
        host.remove([removed])

    change()
    assert ledger.rollback_outcome(host.put_back(saved)) == "The old files are back."
    assert (disk.snapshot(list(saved)), ledger.read_ledger()["files"]) == (saved, [changed, removed])

    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    change()
    monkeypatch.setattr(os, "fsync", full)
    assert f"Not back: {removed} (No space left on device); {changed} (No space" in ledger.rollback_outcome(
        host.put_back(saved)
    )
    assert [name for name in os.listdir(root) if name.startswith(".")] == []
