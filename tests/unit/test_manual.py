"""The manual's links and generated pages, and the commands with which it installs the collection."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from markdown.extensions.toc import slugify

from plugins.plugin_utils import operations
from scripts import reference_pages

from . import pages, programs
from .programs import ROOT

DOCS = ROOT / "docs"
PAGES = sorted(str(page.relative_to(DOCS)) for page in DOCS.rglob("*.md"))
TARBALL = f"slipway-kubernetes-{yaml.safe_load((ROOT / 'galaxy.yml').read_text())['version']}.tar.gz"


def tracked(*suffixes):
    return [ROOT / name for name in programs.source_files() if name.endswith(suffixes) and (ROOT / name).is_file()]


@pytest.mark.parametrize("path", reference_pages.PAGES, ids=lambda path: path.name)
def test_a_generated_page_is_current(path):
    assert path.read_text() == reference_pages.PAGES[path](), "Run: python -m scripts.reference_pages"


def test_the_site_and_the_index_list_every_page():
    navigation = json.dumps(tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"])
    assert sorted(re.findall(r'"([^"]+\.md)"', navigation)) == PAGES
    assert {*re.findall(r"\]\(([^)#]+\.md)\)", (DOCS / "index.md").read_text()), "index.md"} == set(PAGES)


def test_every_playbook_has_its_reference():
    headings = re.findall(r"(?m)^## `?(\w+)`?$", (DOCS / "reference/playbooks.md").read_text())
    assert set(operations.names()) - set(headings) == set()


def test_playbooks_are_shown_by_the_name_that_an_installed_collection_has():
    texts = {path.name: path.read_text() for path in tracked(".md")}
    assert [name for name, text in texts.items() if re.search(r"ansible-playbook (\S+ )*playbooks/", text)] == []
    shown = {
        name for text in texts.values() for name in re.findall(r"ansible-playbook slipway\.kubernetes\.([a-z_]+)", text)
    }
    assert shown - set(operations.names()) == set()


def test_the_links_that_the_site_does_not_check_lead_somewhere():
    """Those of the pages outside docs/, those to images, and the pages that messages and comments name."""
    links = [
        (path.parent / file if file else path, anchor)
        for path in tracked(".md")
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text())
    ]
    links += [
        (ROOT / file, "")
        for path in tracked(".md", ".py", ".yml", "Makefile")
        for file in re.findall(r"\bdocs/[\w/-]+\.md", path.read_text())
    ]
    assert len(links) > 100

    def anchors(page):
        return {slugify(heading, "-") for heading in re.findall(r"(?m)^#+ (.*)", page.read_text())}

    assert [
        (page, anchor) for page, anchor in links if not page.exists() or (anchor and anchor not in anchors(page))
    ] == []


def test_the_version_is_the_same_everywhere():
    assert {name for path in tracked(".md") for name in re.findall(r"slipway-kubernetes-[\w.]+", path.read_text())} == {
        TARBALL
    }
    newest = re.search(r"(?m)^## (.*)\n\n(?:[^#].*\n|\n)*### (.*)", (ROOT / "CHANGELOG.md").read_text())
    assert (f"slipway-kubernetes-{newest[1]}.tar.gz", newest[2]) == (TARBALL, "Upgrade steps")


def typed(script, directory, home):
    own = {"HOME": str(home), "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    env = {name: value for name, value in os.environ.items() if not name.startswith("ANSIBLE_")} | own
    done = subprocess.run(
        ["bash", "-ec", script], cwd=directory, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Of a user who has typed the README's commands that install the collection."""
    made = tmp_path_factory.mktemp("home")
    [commands] = pages.sections("../README.md", "sh")["Use it from your own playbooks"]
    [of_manual] = pages.sections("start/install.md", "sh")["Install it for your own playbooks"]
    assert of_manual.startswith(commands)
    typed(commands, programs.copy_of_clone(made / "clone"), made)
    return made


def test_the_installed_collection_runs_away_from_the_clone(home):
    (home / "inventory").write_text(pages.examples("../README.md", "ini")[0])
    options = "-e slipway_cni=routed -e slipway_render_dir=review"
    assert "files for 13 hosts" in typed(
        f"ansible-playbook slipway.kubernetes.render -i inventory {options}", home, home
    )


def test_ansible_builder_finds_what_the_collection_needs(home):
    needs = yaml.safe_load(typed("ansible-builder introspect .ansible/collections", home, home))
    assert {"cryptography", "tomli-w", "pyrage"} <= {re.match(r"[\w-]+", line)[0] for line in needs["python"]}
    assert {"openssh-clients", "skopeo"} <= {line.split()[0] for line in needs["system"]}


def test_ansible_builder_takes_the_manual_s_execution_environment(home):
    [definition] = pages.sections("operate/awx.md", "yaml")["Build an execution environment"]
    (home / "clone/execution-environment.yml").write_text(definition)
    typed("ansible-builder create", home / "clone", home)
    # As the image's build does it.
    typed(
        "ansible-galaxy collection install -r requirements.yml -p built", home / "clone/context/_build", home / "clone"
    )
    assert (home / "clone/context/_build/built/ansible_collections/slipway/kubernetes/bindep.txt").exists()
