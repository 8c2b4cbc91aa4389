"""What users copy from examples/ and from the page for kubespray's users."""

import re

import pytest
import yaml

from plugins.plugin_utils.settings import reader, setting_checks, table
from unit import pages
from unit.programs import ROOT

FILES = [path.read_text() for path in ROOT.glob("examples/*/group_vars/all.yml")]
BLOCKS = [
    text
    for page in ("migrate/kubespray.md", "configure/nodes.md", "configure/addons.md", "operate/maintain.md")
    for text in pages.examples(page, "yaml")
]


@pytest.mark.parametrize(
    "text", [*FILES, *(text for text in BLOCKS if text.startswith("slipway_") and "vaulted" not in text)]
)
def test_the_settings_are_taken(text):
    settings, complaints = reader.read(yaml.safe_load(text.replace("{{ inventory_dir }}", ".")))
    assert (complaints, list(setting_checks.check(settings, ()))) == ({}, [])


def test_every_setting_that_is_offered_to_kubesprays_users_exists():
    named = re.findall(r"`slipway_(\w+)", (ROOT / "docs/migrate/kubespray.md").read_text())
    assert len(named) > 30
    assert set(named) - set(table.TABLE) == set()
