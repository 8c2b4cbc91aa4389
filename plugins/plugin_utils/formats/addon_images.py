"""The images that an add-on's objects name: in containers for certain, and anywhere else as a guess."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from ...module_utils.shared.k8s import Object
from ..base import yaml_text
from ..base.problems import Invalid, prefixed
from . import kinds
from .addons import label

_WORKLOADS = ("Pod", "Deployment", "DaemonSet", "StatefulSet", "ReplicaSet", "Job", "CronJob")
# Istio's webhook replaces it.
_PLACEHOLDER = "auto"
# Their text describes or guards other objects, or is secret.
_NAME_NO_IMAGE = re.compile(r"CustomResourceDefinition|Secret|\w*(Role|RoleBinding|Rule|Policy|WebhookConfiguration)")
_TAGGED = re.compile(r"(?P<name>[a-z0-9][-\w.:/]*?)(?P<tag>:\w[-\w.]*|(:\w[-\w.]*)?@sha256:\w{64})")
# A registry's name, a path, and a tag that could be no port or file.
_UNMISTAKABLE = re.compile(r"[-\w]+(\.[-\w]+)+(:\d+)?(/[-\w.]+)+(:(v?\d+\.\d+[-\w.]*|latest)|.*@sha256:.*)")
_SAYS_IMAGE = re.compile(r"(?i)image|(^|[-_])img$")
_TAG_KEYS = ("tag", "imageTag", "version")


def of_containers(objects: Iterable[Object]) -> list[str]:
    found = []
    for obj in objects:
        for container in _containers(obj.get("spec")):
            image = container.get("image")
            where = f"the container {container['name']} of the {label(obj)}"
            # An operator's own kinds may list a container only to adjust it.
            if not image and obj["kind"] in _WORKLOADS:
                raise Invalid(f"has no image in {where}. If a patch names that container, it matches none.")
            if image and image != _PLACEHOLDER:
                with prefixed(f"has the image {image} in {where}. That"):
                    found.append(kinds.image(image))
    return list(dict.fromkeys(found))


def _containers(value: Any) -> Iterator[Object]:
    for key, entry in value.items() if isinstance(value, dict) else ():
        if key in ("containers", "initContainers") and isinstance(entry, list):
            yield from (each for each in entry if isinstance(each, dict) and "name" in each)
        else:
            yield from _containers(entry)


def guessed(objects: Iterable[Object]) -> dict[str, str]:
    """Each image with the first place that names it. Those of the containers are among them."""
    found: dict[str, str] = {}
    for obj in (obj for obj in objects if not _NAME_NO_IMAGE.fullmatch(obj["kind"])):
        body = {key: entry for key, entry in obj.items() if key not in ("metadata", "status")}
        for text, key in _candidates(body, "", {}):
            with suppress(Invalid):
                found.setdefault(kinds.image(text), f"{key} in the {label(obj)}")
    return found


def _candidates(value: Any, key: str, outer: Object) -> Iterator[tuple[str, str]]:
    """`key` is the name that the value stands under. `outer` has the `hub` and `tag` that a mapping above gives."""
    if isinstance(value, dict):
        outer = value if value.get("hub") and value.get("tag") else outer
        yield from ((text, key) for text in _from_parts(value, key, outer))
        for name, entry in value.items():
            is_variable = name == "value" and isinstance(value.get("name"), str)
            inherited = key if key.lower().endswith("images") else name
            if name not in ("annotations", "description"):
                yield from _candidates(entry, value["name"] if is_variable else inherited, outer)
    elif isinstance(value, list):
        for before, entry in zip([None, *value], value, strict=False):
            is_flags_value = isinstance(before, str) and re.fullmatch(r"--?[-\w.]+", before)
            yield from _candidates(entry, str(before) if is_flags_value else key, outer)
    elif isinstance(value, str):
        yield from _in_text(value.strip(), key)


def _from_parts(fields: Object, key: str, outer: Object) -> Iterator[str]:
    """Charts and operators also give an image as a repository and a tag."""
    name = fields.get("repository") or fields.get("imageName") or fields.get("image") or fields.get("baseImage")
    if not isinstance(name, str) or _TAGGED.fullmatch(name):
        return
    tag = next((fields[each] for each in _TAG_KEYS if isinstance(fields.get(each), (str, int)) and fields[each]), None)
    is_image = "repository" not in fields or "image" in fields or _SAYS_IMAGE.search(key)
    if tag and is_image:
        parts = [fields.get(each) for each in ("registry", "hub", "repository", "imageName", "image", "baseImage")]
        yield "/".join(part for part in parts if part and isinstance(part, str)) + f":{tag}"
    elif outer and key in ("proxy", "proxy_init"):
        # Istio's settings. Its other images are those of containers, or of features that are off.
        variant = f"-{outer['variant']}" if outer.get("variant") else ""
        yield name if "/" in name else f"{outer['hub']}/{name}:{outer['tag']}{variant}"


def _in_text(text: str, key: str) -> Iterator[tuple[str, str]]:
    if text.startswith(("{", "[")) or "\n" in text:
        yield from _in_file(text, key)
        return
    if flag := re.fullmatch(r"(--?[-\w.]+)[= ](.+)", text):
        key, text = flag.groups()
    for word in re.split(r"\s*,\s*", text):
        if _TAGGED.fullmatch(word) and (_is_said_to_be_image(word, key) or _UNMISTAKABLE.fullmatch(word)):
            yield word, key


def _is_said_to_be_image(word: str, key: str) -> bool:
    """A host and its port look like an image and its tag."""
    is_address = re.fullmatch(r"[^/]+:\d+", word) and not key.lower().endswith("image")
    return bool(_SAYS_IMAGE.search(key)) and not is_address


def _in_file(text: str, key: str) -> Iterator[tuple[str, str]]:
    """A ConfigMap's file. In a template, which is no YAML, it cannot be told which lines take effect."""
    if not re.search(r"(?i)image|:v?\d+\.\d", text):
        return
    try:
        documents = yaml_text.from_yaml(text)
    except Invalid:
        documents = []
    if documents and all(isinstance(each, (dict, list)) for each in documents):
        yield from _candidates(documents, key, {})
    elif "{{" not in text:
        for name, word in re.findall(r"""(?m)^[ \t]*(?:export )?([-\w.]+) *[=:] *["']?([^\s"']+)["']?[ \t]*$""", text):
            yield from _in_text(word, name) if not word.startswith(("{", "[")) else ()
