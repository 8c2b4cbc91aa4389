"""The EncryptionConfiguration. Of each entry, the first provider's first key writes, and all read."""

import base64
import re
import secrets
from collections.abc import Callable

from ...module_utils.shared.k8s import Object
from ..base.files import to_json
from ..formats import values

# Those whose keys are in the file.
KEYED = ("secretbox", "aescbc", "aesgcm")
_IDENTITY: Object = {"identity": {}}


def _new_key(name: str) -> Object:
    return {"name": name, "secret": base64.b64encode(secrets.token_bytes(32)).decode()}


def new() -> str:
    """secretbox, because AES-CBC is not authenticated, and an AES-GCM key must change every 200,000 writes."""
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
    """So that the keys only read, or write too."""

    def edit(providers: list[Object]) -> list[Object]:
        others = [provider for provider in providers if _kind(provider) != "identity"]
        return [*others, _IDENTITY] if writes else [_IDENTITY, *others]

    return _edited(text, edit)


def with_new_key(text: str, name: str) -> tuple[str, str, str]:
    """The new key reads; it writes; it is the only one."""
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
