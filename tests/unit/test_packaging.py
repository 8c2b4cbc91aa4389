"""The documentation that Ansible shows, and what may run on a host."""

import ast
import json
import subprocess
import sys
import tarfile

import pytest

from scripts import build_ignore

from .programs import ROOT, ansible

HOST_FILES = sorted(
    path for folder in ("module_utils", "modules") for path in (ROOT / "plugins" / folder).rglob("*.py")
)
NEWER_THAN_PYTHON_39 = {"tomllib", "annotationlib", "compression"}


def names(pattern):
    return sorted(f"slipway.kubernetes.{path.stem}" for path in ROOT.glob(pattern) if not path.stem.startswith("_"))


@pytest.mark.parametrize(
    ("kind", "pattern"), [("module", "plugins/modules/*.py"), ("lookup", "plugins/lookup/*.py"), ("role", "roles/*")]
)
def test_ansible_doc_shows_everything(tmp_path, kind, pattern):
    done = ansible("ansible-doc", "--json", "--type", kind, *names(pattern), folder=tmp_path)
    assert done.returncode == 0, done.stderr
    # Python's own warnings about Ansible's code have no bracket.
    assert [line for line in done.stderr.splitlines() if line.startswith(("[", "ERROR"))] == []
    pages = {
        name: page["entry_points"]["main"] if kind == "role" else page["doc"]
        for name, page in json.loads(done.stdout).items()
    }
    assert sorted(name for name, page in pages.items() if page["short_description"]) == names(pattern)


def test_every_action_has_a_module_to_document_it():
    assert set(names("plugins/action/*.py")) - set(names("plugins/modules/*.py")) == set()


def imports(path):
    """Full names, with the collection's own below `plugins`."""
    package = path.relative_to(ROOT).parts
    for node in ast.walk(ast.parse(path.read_text(), feature_version=(3, 9))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [*package[: -node.level], *filter(None, [node.module])] if node.level else [node.module]
            yield from (".".join([*base, alias.name]) for alias in node.names)


@pytest.mark.parametrize("path", HOST_FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_host_code_needs_only_python_39(path):
    standard = sys.stdlib_module_names - NEWER_THAN_PYTHON_39
    ours = "plugins.module_utils."
    assert [name for name in imports(path) if name.split(".")[0] not in standard and not name.startswith(ours)] == []


def test_the_list_of_what_a_build_leaves_out_is_current():
    assert (ROOT / "galaxy.yml").read_text() == build_ignore.text(), "Run: python -m scripts.build_ignore"


def test_nothing_that_a_playbook_writes_into_a_clone_reaches_git_or_the_tarball(tmp_path):
    def git(*words):
        return subprocess.check_output(["git", "-c", "safe.directory=*", *words], cwd=clone, text=True).splitlines()

    clone = tmp_path / "clone"
    shipped = ["galaxy.yml", ".gitignore", *build_ignore.SHIPPED]
    clone.mkdir()
    subprocess.run(["cp", "--recursive", *shipped, clone], cwd=ROOT, check=True)
    git("init", "--quiet")
    own = set(git("ls-files", "--others", "--exclude-standard"))
    written = [
        *("backups/kubernetes-20300101-000000.backup", "adopted.yml", "oncall.kubeconfig", "karmada.conf"),
        *(
            "status.json",
            "cluster.tar",
            "review/cni.yaml",
            "inventory/group_vars/all.yml",
            "prod",
            "doc",
            "metallb.yaml",
        ),
        *("examples/smallest/kubeconfig", "examples/production/backups/a.backup", "playbooks/adopted.yml"),
    ]
    for name in written:
        (clone / name).parent.mkdir(parents=True, exist_ok=True)
        (clone / name).write_text("a key")
    assert set(git("ls-files", "--others", "--exclude-standard")) == own
    done = ansible("ansible-galaxy", "collection", "build", str(clone), folder=tmp_path)
    assert done.returncode == 0, done.stderr
    with tarfile.open(next(tmp_path.glob("*.tar.gz"))) as tarball:
        packed = {member.name for member in tarball if member.isfile()}
    assert packed - {"MANIFEST.json", "FILES.json"} == own - {"galaxy.yml", ".gitignore"}
