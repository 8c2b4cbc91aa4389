"""The EncryptionConfiguration. Of each entry, the first provider's first key writes, and all read."""

import base64
import re
import secrets
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ...module_utils.shared.k8s import Object
from ..base.files import to_json
from ..base.problems import Refusal
from ..formats import values

# The providers whose keys are in the file.
KEYED = ("secretbox", "aescbc", "aesgcm")
_IDENTITY: Object = {"identity": {}}
# How an API server with no configuration stores Secrets.
IN_THE_CLEAR = to_json({"resources": [{"resources": ["secrets"], "providers": [_IDENTITY]}]})


class _Key(NamedTuple):
    name: str
    kind: str
    secret: str


def _new_key(name: str) -> Object:
    return {"name": name, "secret": base64.b64encode(secrets.token_bytes(32)).decode()}


def new() -> str:
    """A new configuration with secretbox: AES-CBC is not authenticated, and AES-GCM needs a key per 200,000 writes."""
    return to_json(
        {
            "apiVersion": "apiserver.config.k8s.io/v1",
            "kind": "EncryptionConfiguration",
            "resources": [
                {"resources": ["secrets"], "providers": [{"secretbox": {"keys": [_new_key("key1")]}}, _IDENTITY]}
            ],
        }
    )


def _kind(provider: Object) -> str:
    return next(iter(provider))


def _edited(text: str, edit: Callable[[list[Object]], list[Object]]) -> str:
    config = values.mapping(text)
    return to_json(
        config | {"resources": [entry | {"providers": edit(entry["providers"])} for entry in config["resources"]]}
    )


def ordered(text: str, *, writes: bool) -> str:
    """The configuration with its providers so ordered that the keys only read, or write too."""

    def edit(providers: list[Object]) -> list[Object]:
        others = [provider for provider in providers if _kind(provider) != "identity"]
        return [*others, _IDENTITY] if writes else [_IDENTITY, *others]

    return _edited(text, edit)


def with_new_key(text: str, name: str) -> tuple[str, str, str]:
    """The configuration at three stages: the new key reads; it writes; it is the only one."""
    key = _new_key(name)

    def stage(keys: Callable[[list[Object]], list[Object]], *, is_alone: bool = False) -> str:
        def edit(providers: list[Object]) -> list[Object]:
            first, *rest = providers
            if (kind := _kind(first)) not in KEYED:
                return providers
            kept = [provider for provider in rest if not (is_alone and _kind(provider) in KEYED)]
            return [{kind: {"keys": keys(first[kind]["keys"])}}, *kept]

        return _edited(text, edit)

    return stage(lambda old: [*old, key]), stage(lambda old: [key, *old]), stage(lambda _: [key], is_alone=True)


def merged(texts: Sequence[str]) -> str:
    """One configuration that reads all that any of these reads. Of the keys that write, the newest goes on writing."""
    configs = [values.mapping(text) for text in texts]
    covered = [[entry["resources"] for entry in config["resources"]] for config in configs]
    if any(listed != covered[0] for listed in covered):
        raise Refusal(
            "The masters' encryption configurations list different resources, so their keys cannot be merged. Give all"
            " the same list, and delete no key."
        )
    entries = [
        same[0] | {"providers": _merged_providers([entry["providers"] for entry in same])}
        for same in zip(*(config["resources"] for config in configs), strict=True)
    ]
    return to_json(configs[0] | {"resources": entries})


def _keys(provider: Object) -> list[_Key]:
    kind = _kind(provider)
    return [_Key(key["name"], kind, key["secret"]) for key in provider[kind]["keys"]] if kind in KEYED else []


def _merged_providers(copies: Sequence[list[Object]]) -> list[Object]:
    """The result does not depend on the order of the copies, nor on how many of them are merged already."""
    writers = [key for providers in copies for key in _keys(providers[0])[:1]]
    if not writers:
        return copies[0]
    # A rotation names its key by the time.
    writer = max(writers, key=lambda key: (bool(re.fullmatch(r"key\d{14}", key.name)), key))
    readers = {key for providers in copies for provider in providers for key in _keys(provider)} - {writer}
    by_kind: dict[str, list[Object]] = {}
    for key in (writer, *sorted(readers)):
        by_kind.setdefault(key.kind, []).append({"name": key.name, "secret": key.secret})
    result = [{kind: {"keys": keys}} for kind, keys in by_kind.items()]
    reads_plain_text = any(_kind(provider) == "identity" for providers in copies for provider in providers)
    return [*result, _IDENTITY] if reads_plain_text else result


def resources(text: str) -> list[str]:
    return [name for entry in values.mapping(text)["resources"] for name in entry["resources"]]


def start_of_secrets(text: str) -> str:
    """A pattern for what etcd holds of a Secret that was written under this configuration."""
    entries = (
        entry for entry in values.mapping(text)["resources"] if {"secrets", "*.", "*.*"} & set(entry["resources"])
    )
    first = next((entry["providers"][0] for entry in entries), _IDENTITY)
    if (kind := _kind(first)) in KEYED:
        return re.escape(f"k8s:enc:{kind}:v1:{first[kind]['keys'][0]['name']}:")
    return "(?!k8s:enc:)" if kind == "identity" else f"k8s:enc:{kind}:"
