"""Files that one host serves to the others, on the loopback address."""

import fcntl
import hashlib
import os
import socket
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from plugins.module_utils.host import binaries
from plugins.module_utils.network import sharing
from plugins.module_utils.shared import layout
from plugins.module_utils.shared.errors import HostError
from plugins.module_utils.steps import preparing

CONTENT = bytes(range(256)) * 5000
SUM = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture
def serve(tmp_path, monkeypatch):
    monkeypatch.setattr(sharing, "_LEASE", str(tmp_path / "lease"))
    for name in ("RUN_DIR", "BIN_DIR"):
        monkeypatch.setattr(layout, name, str(tmp_path))

    def started(content=CONTENT, source=None):
        (tmp_path / "sent").write_bytes(content)
        file = {"name": "kubelet", "sha256": SUM, "source": source or str(tmp_path / "sent")}
        return file | {"source": f"{sharing.share({'ip': '127.0.0.1', 'files': [file]})}/{SUM}"}

    yield started
    sharing.keep_sharing(False)


def test_a_file_is_handed_on_and_nothing_is_left_listening(serve, tmp_path):
    first = serve()
    # As the host installs it.
    (tmp_path / "sent").unlink()
    relayed = serve(source=first["source"])
    sharing.fetch(relayed, str(tmp_path / "got"))
    assert (tmp_path / "got").read_bytes() == CONTENT
    sharing.keep_sharing(False)
    for file in (first, relayed):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(("127.0.0.1", urlsplit(file["source"]).port))


def test_without_the_runs_token_there_is_no_file(serve, tmp_path):
    file = serve()
    with pytest.raises(HostError):
        sharing.fetch(file | {"source": f"http://{urlsplit(file['source']).netloc}/{SUM}"}, str(tmp_path / "got"))
    assert (tmp_path / "got").read_bytes() == b""


def test_a_damaged_copy_changes_nothing_and_is_not_kept(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(binaries, "install", pytest.fail)
    step = {"kind": "binaries", "upgrading": "", "binaries": [serve(CONTENT[:-1])]}
    reply = preparing.take_steps(SimpleNamespace(actions=[], ledger={"programs": {}}), [step])
    assert reply["unfetched"].endswith("gave a damaged kubelet")
    assert sorted(os.listdir(tmp_path)) == ["lease", "sent"]


def test_a_sent_file_that_is_gone_is_asked_for_again(serve, tmp_path, monkeypatch):
    monkeypatch.setattr(binaries, "install", pytest.fail)
    file = {"name": "kubelet", "sha256": SUM, "source": str(tmp_path / "sent")}
    step = {"kind": "binaries", "upgrading": "", "binaries": [file]}
    reply = preparing.take_steps(SimpleNamespace(actions=[], ledger={"programs": {}}), [step])
    assert reply["unfetched"] == f"kubelet was sent, and is gone from {tmp_path}/sent"


def test_the_server_of_a_killed_run_ends_by_itself(serve, tmp_path):
    file = serve()
    os.utime(tmp_path / "lease", (0, 0))
    with (tmp_path / "lease").open() as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
    with pytest.raises(HostError, match="refused"):
        sharing.fetch(file, str(tmp_path / "got"))
