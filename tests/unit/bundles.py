"""Small bundles, whole and spoilt. A program can be any bytes here, and an image has only its index."""

import io
import json
import tarfile
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

from plugins.plugin_utils.artifacts import bundle
from plugins.plugin_utils.base import problems
from plugins.plugin_utils.controller import bundle_builder, sourcing

from . import builders
from .web import sha256

BUILT = datetime(2027, 1, 1, tzinfo=UTC)


def content_of(artifact):
    text = f"{artifact} for {artifact.arch}\n".encode()
    if not artifact.reference:
        return text
    index = json.dumps({"manifests": [{"digest": f"sha256:{sha256(text)}"}]}).ljust(512).encode()
    return as_tar({"index.json": index})[:1024]


def described(artifacts):
    """With the sizes and sums of `content_of`."""
    files = (replace(each, sha256=sha256(content_of(each)), size=len(content_of(each))) for each in artifacts.files)
    return replace(artifacts, files=tuple(files))


def files(artifacts=None):
    artifacts = described(artifacts or builders.artifacts())
    texts = {name: text.encode() for name, text in bundle.manifest(artifacts).items()}
    return texts | {bundle.path_of(each): content_of(each) for each in artifacts.files}


def with_manifest(held, change):
    """The files with a manifest that `change` has edited, and with its right sum."""
    manifest = json.loads(held["manifest.json"])
    change(manifest)
    text = json.dumps(manifest).encode()
    return held | {"manifest.json": text, "manifest.json.sha256": f"{sha256(text)}  manifest.json\n".encode()}


def as_folder(held, folder):
    for name, content in held.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


def as_tar(held, *, prefix="", more=(), **fields):
    """`more` are members with no content, which come first. `fields` are set on all others."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for member in more:
            tar.addfile(member)
        for name, content in held.items():
            tar.addfile(member_of(prefix + name, size=len(content), **fields), io.BytesIO(content))
    return stream.getvalue()


def member_of(name, **fields):
    member = tarfile.TarInfo(name)
    for key, value in fields.items():
        setattr(member, key, value)
    return member


def contents(artifacts):
    """What a bundle gives, wherever its files lie."""
    held = {replace(each, path="", url=""): Path(each.path).read_bytes() for each in artifacts.files}
    return replace(artifacts, files=()), held


def expected(artifacts=None):
    artifacts = described(artifacts or builders.artifacts())
    return replace(artifacts, files=()), {replace(each, path=""): content_of(each) for each in artifacts.files}


def attempt(settings):
    """Open the bundle and ready all its files, as a run does before it changes a host."""
    artifacts, findings = sourcing.find(settings)
    if artifacts:
        ready, more = sourcing.fetch(artifacts.files, artifacts, settings)
        artifacts, findings = sourcing.with_files(artifacts, ready), findings + more
    return artifacts, problems.sentences(findings, fatal=True)


def opened(settings):
    artifacts, refusals = attempt(settings)
    assert refusals == []
    return contents(artifacts)


def refusal(settings):
    [sentence] = attempt(settings)[1]
    return sentence.removeprefix(f"slipway_bundle {settings.bundle} ")


def local(path, **given):
    return builders.settings(bundle=str(path), cache_dir=str(path.parent / "cache"), **given)


def gather(settings, artifacts):
    held = {bundle.path_of(each): content_of(each) for each in artifacts.files}
    return as_folder(held, bundle_builder.staging_dir(settings))


def build(path, artifacts=None, **given):
    artifacts = artifacts or builders.artifacts()
    gather(local(path), artifacts)
    bundle_builder.finish(artifacts, local(path, **given), BUILT)
    return path
