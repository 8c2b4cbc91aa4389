"""The text of docs/reference/settings.md, from the table of settings."""

from plugins.plugin_utils.settings.table import PREFIX, TOPICS, entries_of
from plugins.plugin_utils.settings.topics.entry import Entry

_HEAD = """\
# Settings

<!-- Made by scripts/reference_pages.py from plugins/plugin_utils/settings/topics. Edit them there. -->

This page lists every Slipway setting, with its type and default. Settings are Ansible variables: set them in the
inventory, in `group_vars`, in the `vars` of an `import_playbook`, or with `-e`.

```yaml
# group_vars/all.yml
slipway_version: 1.36.4
slipway_cert_sans: [api.example.com]
```

- A setting must have the same value on every host, unless the table marks it "per host".
- You can write a list as comma-separated text, and a mapping as YAML or JSON text.
- An empty value selects the default. Only `slipway_karmada_name` and `slipway_karmada_namespace` must not be empty.
- A duration is a number and a unit, such as `10y`, `90d`, `12h`, `30min` or `45s`.
- A relative path on the controller starts from the working directory.
- A variable that starts with `slipway_` and is not on this page is an error, so that a misspelt setting is noticed.
  The exception is `slipway_result`, which a [job runner](../operate/awx.md) passes from one playbook to the next.
- A value is an error if it has a repeated key, a truncated PEM block, a curly quote or an invisible character.
- A playbook refuses a wrong value in a setting that it uses, and only warns about the other settings. A mistake in an
  add-on therefore never blocks a backup, a certificate renewal or a restore. The `site`, `upgrade`, `render` and
  `bundle` playbooks use every setting.
- A setting can hold at most 1 MiB of text and 50,000 values, nested up to 40 levels deep. A manifest can be 32 times
  as large, and its keys count as values.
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
