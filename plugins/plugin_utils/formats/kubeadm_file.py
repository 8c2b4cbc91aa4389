"""A user's whole kubeadm file, or a Jinja2 template of one, as the base of the documents."""

import functools
import io
from collections.abc import Iterable, Mapping
from typing import Any

import jinja2
from jinja2.sandbox import SandboxedEnvironment

from ...module_utils.shared import layout
from ..base import yaml_text
from ..base.problems import Invalid
from . import kubeadm_fields, patches, values

# What kubeadm takes where Slipway's documents set nothing.
_IMPLIED = {
    "imageRepository": "registry.k8s.io",
    "certificatesDir": layout.PKI_DIR,
    "staticPodPath": layout.MANIFESTS_DIR,
    "healthzPort": 10248,
}


@functools.cache
def _template(text: str) -> jinja2.Template:
    try:
        return SandboxedEnvironment(undefined=jinja2.StrictUndefined).from_string(text)
    except jinja2.TemplateSyntaxError as error:
        raise Invalid(f"is not a valid Jinja2 template at line {error.lineno}: {error.message}.") from None


def _parse(value: Any) -> str:
    # Only its syntax is checked here. Whether it is right is judged with the real variables.
    _template(values.block(value))
    return values.block(value)


def _within_limit(pieces: Iterable[str]) -> str:
    """A few loops can give gigabytes."""
    text = io.StringIO()
    for piece in pieces:
        if text.tell() + text.write(piece) > yaml_text.MAX_TEXT:
            raise yaml_text.too_large(yaml_text.MAX_TEXT, yaml_text.MAX_VALUES)
    return text.getvalue()


def bodies(text: str, variables: Mapping[str, Any]) -> dict[str, patches.Document]:
    """The bodies of the rendered file's documents, by kind."""
    template = _template(text)
    try:
        rendered = _within_limit(template.generate(variables))
    except Invalid:
        raise
    except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise Invalid(f"cannot be rendered: {error}. Its variables are {', '.join(variables)}.") from None
    by_kind: dict[str, patches.Document] = {}
    for document in map(values.mapping, values.documents(rendered)):
        if str(document.get("apiVersion", "")).startswith("kubeadm.k8s.io/v1beta") and document["apiVersion"][-1] < "4":
            raise Invalid(f"is written in {document['apiVersion']}. Convert it with `kubeadm config migrate`.")
        kind = patches.kind_of(document)
        if kind in by_kind:
            raise Invalid(f"has two documents of kind {kind}. Keep one.")
        by_kind[kind] = patches.body_of(document)
    return by_kind


def _agree(given: Any, wanted: Any) -> bool:
    if isinstance(given, dict):
        return all(_agree(value, kubeadm_fields.at(wanted, key)) for key, value in given.items())

    def plain(value: Any) -> str:
        return str(value).removeprefix("v").replace("/var/run/", "/run/").replace(" ", "").removesuffix("0m0s")

    return given in (None, "", []) or plain(given) == plain(wanted)


def conflicts(body: patches.Document, generated: patches.Document, implied: Mapping[str, Any]) -> Iterable[str]:
    """The file may repeat what a setting gives, but not contradict it."""
    implied = {**_IMPLIED, **implied}
    for path, setting in kubeadm_fields.RESERVED.items():
        given = kubeadm_fields.at(body, path)
        wanted = kubeadm_fields.at(generated, path) or implied.get(path)
        if not _agree(given, wanted):
            # A structure may hold a token.
            shown = "" if isinstance(given, (dict, list)) else f" {given}"
            yield f"{path}{shown} ({f'comes from {setting}' if setting else 'is for Slipway to set'})"


def without_reserved(body: patches.Document, path: str = "") -> patches.Document:
    """Nulls are dropped too: in a whole file they mean "not set", and in a patch "delete"."""
    return {
        key: without_reserved(value, f"{path}{key}.") if isinstance(value, dict) else value
        for key, value in body.items()
        if value is not None and f"{path}{key}" not in kubeadm_fields.RESERVED
    }


FILE = values.Kind("path or text", _parse, in_file=True)
