"""The collection that is swept, and the memory of which cases have passed on it."""

import hashlib
import io
import subprocess
import tarfile
from importlib.metadata import version
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
_PARTS = ("ansible.cfg", "galaxy.yml", "meta", "playbooks", "plugins", "roles")


def of_commit(commit, folder):
    command = ["git", "-C", ROOT, "archive", commit, "collections", *_PARTS]
    archive = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        tar.extractall(folder, filter="tar")
    return folder


def _digest(checkout):
    digest = hashlib.sha256(version("ansible-core").encode())
    for top in (*(checkout / part for part in _PARTS), Path(__file__).parent):
        for path in sorted([top, *top.rglob("*")]):
            if path.is_file() and path.suffix != ".pyc":
                digest.update(f"{path.relative_to(top)}\0".encode() + path.read_bytes())
    return digest.hexdigest()[:16]


class Memory:
    """It holds for as long as the collection, the sweep and Ansible stay as they are."""

    def __init__(self, checkout):
        self.path = ROOT / ".lab" / "sweep" / _digest(checkout)
        self.passed = set(self.path.read_text().split()) if self.path.exists() else set()

    def note(self, case):
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            print(case, file=file)
