"""Print docs/settings.md from the settings table: python -m scripts.settings_page > docs/settings.md"""

from plugins.plugin_utils.settings.table import PREFIX, TABLE, Entry

_HEAD = """\
# Settings

<!-- Made by scripts/settings_page.py from plugins/plugin_utils/settings/table.py. Edit the table there. -->

Set these in the inventory, in `group_vars`, in the `vars` of an `import_playbook`, or with `-e`.

- A setting is the same on every host, unless it is marked "per host". Those may differ between hosts and groups.
- A list may also be text with commas. A mapping may also be YAML or JSON text.
- An empty value means the default. Only Karmada's name and namespace may not be empty.
- A duration is a number and a unit: `10y`, `90d`, `12h`, `30min`, `45s`.
- A relative path on the controller starts from the working directory.
- Any other variable that starts with `slipway_` is an error, so a misspelling cannot pass unseen.
- A repeated key, a PEM block that is cut short, a curly quote and an invisible character are errors.
- Where release 0.1.0 took a value that is now an error, only `site`, `upgrade`, `render` and `bundle` refuse it. The
  other playbooks go on with it, so that such a cluster can always be backed up, restored, renewed and reset.
- A setting holds at most 1 MiB of text and 50,000 values, nested 40 levels deep. A manifest may be 32 times as large,
  with its keys counted as values.
"""
# Each topic begins at this setting of the table.
_TOPICS = {
    "version": "The cluster and its inventory",
    "pod_cidr": "Addresses and DNS",
    "cni": "The pod network",
    "api_balancer": "The API's endpoint",
    "etcd_group": "Where etcd runs",
    "cert_sans": "Certificates",
    "profile": "Hardening, auditing, encryption, Pod Security and OIDC",
    "cloud_provider": "Clouds and add-ons",
    "kubeadm_file": "kubeadm's configuration",
    "mirror": "Downloads, registries and proxies",
    "bundle_architectures": "Bundles and images",
    "node_name": "Nodes",
    "upgrade_before_node": "Upgrades",
    "backup_file": "Backups and timers",
    "rotate": "Replacing keys",
    "user": "Users' kubeconfigs",
    "status_file": "Reports",
    "karmada": "Karmada",
    "remove": "Removals and drains",
    "timeout": "The run",
}


def _row(name: str, entry: Entry) -> str:
    empty = entry.default in (None, [], {}) and entry.default is not False
    spelt = str(entry.default).lower() if isinstance(entry.default, bool) else entry.default
    default = entry.otherwise or ("none" if empty else f"`{spelt}`")
    return f"| `{PREFIX}{name}`{' (per host)' * entry.per_host} | {entry.kind.name} | {default} | {entry.about} |\n"


def page() -> str:
    heading = "\n## {}\n\n| Variable | Type | Default | Meaning |\n|---|---|---|---|\n"
    rows = (
        (heading.format(_TOPICS[name]) if name in _TOPICS else "") + _row(name, entry) for name, entry in TABLE.items()
    )
    return _HEAD + "".join(rows)


if __name__ == "__main__":
    print(page(), end="")
