"""From Ansible's variables to Settings, with a sentence for each that is wrong."""

from collections.abc import Collection, Mapping
from typing import Any

from ..base import yaml_text
from ..base.problems import Invalid, did_you_mean
from ..formats import addons, sources, values
from .table import PREFIX, RESULT_VARIABLE, TABLE, Settings

HOST_SETTINGS = f"{PREFIX}host_settings"
# Before a host's entry is known, or by the plays themselves.
_READ_EARLIER = ("_group", "host_settings", "pipelining")


def limits(name: str) -> tuple[int, int]:
    """The most text and values that a setting may hold."""
    scale = addons.SCALE if name in ("addons", "cloud_manifest") else 1
    return yaml_text.MAX_TEXT * scale, yaml_text.MAX_VALUES * scale


def is_setting(variable: str) -> bool:
    """Whether a variable is, or tries to be, a setting."""
    if variable == RESULT_VARIABLE:
        return False
    lowered = variable.lower().replace("-", "_")
    if lowered.startswith(PREFIX):
        return True
    head, _, tail = lowered.partition("_")
    return tail in TABLE and head[:1] == "s" and bool(did_you_mean(head, ["slipway"], cutoff=0.8))


def with_own_entry(given: Mapping[str, Any], host: str) -> tuple[dict[str, Any], dict[str, str]]:
    """A host's variables with its entry of slipway_host_settings in place of that, and what is wrong with the entry."""
    variables = {name: value for name, value in given.items() if name != HOST_SETTINGS}
    try:
        entry = values.mapping(values.mapping(given.get(HOST_SETTINGS) or {}).get(host) or {})
    except Invalid:
        return variables, {HOST_SETTINGS: f"{HOST_SETTINGS} must give a mapping of settings for each inventory name."}
    allowed = [PREFIX + name for name in TABLE if TABLE[name].per_host and not name.endswith(_READ_EARLIER)]
    for name in entry:
        if name not in allowed:
            text = f"{HOST_SETTINGS} has {name}, which is not a setting that it can give.{did_you_mean(name, allowed)}"
            return variables, {HOST_SETTINGS: text}
    return variables | entry, {}


def read(
    given: Mapping[str, Any], prefix: str = PREFIX, names: Collection[str] = TABLE
) -> tuple[Settings, dict[str, str]]:
    """The settings, and a sentence for each wrong variable. Its setting then has the default."""
    parsed = {}
    complaints = {}
    for variable, value in given.items():
        name = variable.removeprefix(prefix) if variable.startswith(prefix) else ""
        blank = value is None or (isinstance(value, str) and not value.strip())
        if name not in names:
            word = variable.lower().replace("-", "_").split("_", 1)[-1] if prefix else variable
            hint = did_you_mean(word, names).replace("mean ", f"mean {prefix}")
            complaints[variable] = (
                f"{variable} is not a setting.{hint or ' See docs/reference/settings.md for the list.'}"
            )
        elif blank and not TABLE[name].kind.may_be_blank:
            complaints[variable] = f"{variable} is empty. Give a value, or remove it to get {TABLE[name].default}."
        elif not blank:
            try:
                values.check_size(value, *limits(name))
                parsed[name] = TABLE[name].kind.parse(values.as_written(value, is_setting=True))
            except Invalid as error:
                complaints[variable] = f"{variable}{shown(name, value)} {error}"
    settings = Settings(**parsed)
    cert = f"{prefix}ca_cert"
    key = f"{prefix}ca_key"
    if bool(settings.ca_cert) != bool(settings.ca_key) and not {cert, key} & set(complaints):
        complaints[key] = f"{cert} and {key} go together. Set both, or neither."
    return settings, complaints


def shown(name: str, value: Any) -> str:
    """A value for a message, after a space; nothing for a secret, a structure or a long text."""
    is_pem = TABLE[name].kind in (values.PEM, sources.CERTIFICATES)
    if TABLE[name].secret or is_pem or "patches" in name or isinstance(value, dict):
        return ""
    is_list = isinstance(value, (list, tuple)) and not hasattr(value, "_fields")
    text = ",".join(map(str, value)) if is_list else str(value)
    return "" if len(text) > 120 or "\n" in text.strip() else f" {text.strip() or 'none'}"
