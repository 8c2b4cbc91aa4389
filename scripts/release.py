"""Build the collection's tarball, and have Galaxy's importer and ansible-test judge it.

Galaxy wants the address of the repository, which galaxy.yml does not have: python -m scripts.release URL
With --check in its place, the tarball is made with a stand-in address, and is deleted again.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlsplit

import yaml

from .build_ignore import GALAXY, SHIPPED

ROOT = GALAXY.parent
_STAND_IN = "https://repository.invalid/"
# For these, ansible-test downloads a script from Ansible's own server, or needs a program that is not Python's.
_NEED_MORE = (
    *("ansible-doc", "changelog", "import", "pep8", "pslint", "pylint"),
    *("runtime-metadata", "shellcheck", "validate-modules", "yamllint"),
)


def _run(*words: str | Path, cwd: Path, scratch: Path) -> str:
    """Away from the clone's ansible.cfg, and from the collections of whoever runs this."""
    own = {"HOME": str(scratch), "ANSIBLE_COLLECTIONS_PATH": str(scratch / "installed")}
    done = subprocess.run(
        words,
        cwd=cwd,
        env=os.environ | own,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    if done.returncode:
        sys.exit(done.stdout)
    return done.stdout


def _build(repository: str, scratch: Path) -> Path:
    source = scratch / "source"
    source.mkdir()
    for name in SHIPPED:
        copy = shutil.copytree if name.endswith("/") else shutil.copy
        copy(ROOT / name, source / name)
    metadata = yaml.safe_load(GALAXY.read_text())
    (source / GALAXY.name).write_text(yaml.safe_dump(metadata | {"repository": repository}))
    _run("ansible-galaxy", "collection", "build", source, cwd=scratch, scratch=scratch)
    [tarball] = scratch.glob("*.tar.gz")
    return tarball


def _import(tarball: Path, scratch: Path) -> None:
    said = _run(sys.executable, "-m", "galaxy_importer.main", tarball, cwd=scratch, scratch=scratch)
    # Galaxy takes a collection in spite of these, and shows them on its page.
    if complaints := [line for line in said.splitlines() if line.startswith(("WARNING", "ERROR"))]:
        sys.exit("\n".join(complaints))
    print(f"galaxy-importer accepts {tarball.name} with no warning.")


def _test_sanity(tarball: Path, scratch: Path) -> None:
    _run("ansible-galaxy", "collection", "install", tarball, cwd=scratch, scratch=scratch)
    installed = scratch / "installed/ansible_collections/slipway/kubernetes"
    python = f"--python={sys.version_info.major}.{sys.version_info.minor}"
    skipped = [f"--skip-test={name}" for name in _NEED_MORE]
    said = _run("ansible-test", "sanity", "--local", python, *skipped, cwd=installed, scratch=scratch)
    print(f"{said.count('Running sanity test')} tests of ansible-test sanity pass.")


def main(argument: str) -> None:
    is_check = argument == "--check"
    repository = _STAND_IN if is_check else argument
    address = urlsplit(repository)
    if address.scheme not in ("http", "https") or not address.netloc:
        sys.exit("Galaxy needs the web address of the repository. Give it: make release REPOSITORY=https://HOST/PATH")
    with tempfile.TemporaryDirectory() as directory:
        scratch = Path(directory)
        tarball = _build(repository, scratch)
        _import(tarball, scratch)
        _test_sanity(tarball, scratch)
        if not is_check:
            print(f"Built {shutil.copy(tarball, ROOT)}")


if __name__ == "__main__":
    main(sys.argv[1])
