"""Print docs/settings.md from the settings table: python -m scripts.settings_page > docs/settings.md"""

from plugins.plugin_utils.settings import PREFIX, TABLE, Entry

_HEAD = """\
# Settings

<!-- Made by scripts/settings_page.py from plugins/plugin_utils/settings.py. Edit the table there. -->

Set these in the inventory, in `group_vars`, in the `vars` of an `import_playbook`, or with `-e`.

- A list may also be text with commas. A mapping may also be YAML or JSON text.
- An empty value means the default. Only Karmada's name and namespace may not be empty.
- A duration is a number and a unit: `10y`, `90d`, `12h`, `30min`, `45s`.
- A relative path on the controller starts from the working directory.
- Any other variable that starts with `slipway_` is an error, so a misspelling cannot pass unseen.
- A setting holds at most 1 MiB of text and 50,000 values, nested 40 levels deep. A manifest may be 32 times as large.
"""


def _row(name: str, entry: Entry) -> str:
    empty = entry.default in (None, [], {}) and entry.default is not False
    spelt = str(entry.default).lower() if isinstance(entry.default, bool) else entry.default
    default = entry.otherwise or ("none" if empty else f"`{spelt}`")
    return f"| `{PREFIX}{name}` | {entry.kind.name} | {default} | {entry.about} |\n"


def page() -> str:
    parts = [_HEAD]
    for title, per_host in (("The same on every host", False), ("For each host or group", True)):
        rows = "".join(_row(name, entry) for name, entry in TABLE.items() if entry.per_host == per_host)
        parts.append(f"## {title}\n\n| Variable | Type | Default | Meaning |\n|---|---|---|---|\n{rows}")
    return "\n".join(parts)


if __name__ == "__main__":
    print(page(), end="")
