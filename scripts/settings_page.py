"""Print docs/reference/settings.md from the settings table: python -m scripts.settings_page > docs/reference/settings.md"""

from plugins.plugin_utils.settings.table import PREFIX, TOPICS, entries_of
from plugins.plugin_utils.settings.topics.entry import Entry

_HEAD = """\
# Settings

<!-- Made by scripts/settings_page.py from plugins/plugin_utils/settings/topics. Edit them there. -->

Set these in the inventory, in `group_vars`, in the `vars` of an `import_playbook`, or with `-e`.

- A setting is the same on every host, unless it is marked "per host". Those may differ between hosts and groups.
- A list may also be text with commas. A mapping may also be YAML or JSON text.
- An empty value means the default. Only Karmada's name and namespace may not be empty.
- A duration is a number and a unit: `10y`, `90d`, `12h`, `30min`, `45s`.
- A relative path on the controller starts from the working directory.
- Any other variable that starts with `slipway_` is an error, so a misspelling cannot pass unseen.
- A repeated key, a PEM block that is cut short, a curly quote and an invisible character are errors.
- A playbook refuses a wrong value only of a setting that it uses, and warns of the others. So a mistake in an add-on
  never holds up a backup, a renewal or a restore. `site`, `upgrade`, `render` and `bundle` use every setting.
- A setting holds at most 1 MiB of text and 50,000 values, nested 40 levels deep. A manifest may be 32 times as large,
  with its keys counted as values.
"""


def _row(name: str, entry: Entry) -> str:
    empty = entry.default in (None, [], {}) and entry.default is not False
    spelt = str(entry.default).lower() if isinstance(entry.default, bool) else entry.default
    default = entry.otherwise or ("none" if empty else f"`{spelt}`")
    return f"| `{PREFIX}{name}`{' (per host)' * entry.per_host} | {entry.kind.name} | {default} | {entry.about} |\n"


def page() -> str:
    heading = "\n## {}\n\n| Variable | Type | Default | Meaning |\n|---|---|---|---|\n"
    parts = [_HEAD]
    for topic in TOPICS:
        parts.append(heading.format(topic.__doc__))
        parts += (_row(name, entry) for name, entry in entries_of(topic).items())
    return "".join(parts)


if __name__ == "__main__":
    print(page(), end="")
