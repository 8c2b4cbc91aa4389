"""Finishing and verifying a bundle, in memory that does not grow with it."""

import os
import shutil
import tracemalloc
from dataclasses import replace

import pytest

from plugins.plugin_utils.artifacts import bundle
from plugins.plugin_utils.artifacts.catalog import Image
from plugins.plugin_utils.base.problems import Refusal
from plugins.plugin_utils.controller import bundle_builder
from unit import builders, bundles
from unit.bundles import BUILT, build, gather

SUPPLY = builders.artifacts()
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: web, image: 'nginx:1'}]}\n"


def reasons(settings):
    with pytest.raises(Refusal) as caught:
        bundle_builder.verify(builders.alone(settings))
    _, *found, way_out = caught.value.reasons
    assert way_out == "To build it anew, run again with -e slipway_bundle_mode=build."
    return [each.removeprefix(f"- slipway_bundle {settings.bundle} ") for each in found]


@pytest.mark.parametrize("name", ["k8s", "k8s.tar", "k8s.tar.gz", "k8s.tgz"])
def test_a_finished_bundle_verifies_and_leaves_no_workshop(tmp_path, name):
    settings = bundles.local(tmp_path / name)
    assert bundle_builder.should_build(settings)
    build(tmp_path / name)
    assert os.listdir(tmp_path) == [name]
    assert not bundle_builder.should_build(settings)
    assert bundles.contents(bundle_builder.verify(builders.alone(settings))) == bundles.expected()


@pytest.mark.parametrize(("name", "start"), [("k8s.tar", b"manifest.json\0"), ("k8s.tar.gz", b"\x1f\x8b")])
def test_the_same_files_give_the_same_archive(tmp_path, name, start):
    first, second = (build(tmp_path / folder / name).read_bytes() for folder in "ab")
    assert first == second
    assert first.startswith(start)


def test_building_over_a_folder_drops_its_old_files_and_keeps_the_users(tmp_path):
    newer = builders.artifacts(version="1.34.4")
    (build(tmp_path / "k8s") / "NOTES").write_text("mine")
    folder = build(tmp_path / "k8s", newer)
    held = {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
    assert (set(held), held["NOTES"]) == ({*bundles.files(newer), "NOTES", "sbom.spdx.json"}, b"mine")


def test_an_archive_that_fails_its_proof_does_not_replace_the_old_one(tmp_path, monkeypatch):
    old = build(tmp_path / "k8s.tar").read_bytes()
    monkeypatch.setattr(bundle_builder, "_pack", lambda _, __, archive, compress: archive.write_bytes(old[:2000]))
    with pytest.raises(Refusal, match="The new archive is truncated or damaged"):
        build(tmp_path / "k8s.tar")
    assert (tmp_path / "k8s.tar").read_bytes() == old
    assert (tmp_path / "k8s.tar.partial/programs/amd64/kubeadm-1.34.3").exists()


@pytest.mark.parametrize(
    ("given", "gap"),
    [
        ({"extra_images": "nginx:1.27"}, "lacks docker.io/library/nginx:1.27 for amd64."),
        ({"embedded_registry": True}, "lacks docker.io/library/registry:2.8.3 for amd64."),
        ({"etcd_version": "3.6.6"}, "lacks registry.k8s.io/etcd:3.6.6-0 for amd64."),
        ({"bundle_architectures": "x86_64, linux/arm64"}, "is for amd64, not for arm64."),
        ({"addons": [{"name": "web", "manifest": POD}]}, "lacks docker.io/library/nginx:1 for amd64."),
    ],
)
def test_verifying_names_what_the_inventory_would_ask_for_in_vain(tmp_path, given, gap):
    assert reasons(bundles.local(build(tmp_path / "k8s"), **given)) == [gap]


def test_a_bundle_with_nothing_in_it_does_not_verify(tmp_path):
    folder = bundles.as_folder(bundles.files(replace(SUPPLY, files=())), tmp_path / "k8s")
    assert reasons(bundles.local(folder)) == ["holds no binaries."]


def test_verifying_reads_the_files_of_every_architecture(tmp_path):
    folder = build(tmp_path / "k8s", builders.artifacts(arches=("amd64", "arm64")))
    (folder / "programs/arm64/runc-1.34.3").write_bytes(b"RUNC 1.34.3 for arm64\n")
    assert reasons(bundles.local(folder)) == [
        "has a damaged runc 1.34.3: its SHA-256 is wrong. Build or copy it again."
    ]


def test_an_image_is_copied_from_the_mirrors_first():
    settings = builders.settings(registries={"docker.io": {"mirrors": "a.example/hub, b.example"}})
    nginx = "docker.io/library/nginx:1"
    assert bundle.image_sources(Image("extra", nginx, nginx), settings) == [
        *("a.example/hub/library/nginx:1", "b.example/library/nginx:1", nginx)
    ]


def peaks(site, megabytes):
    """The most memory that each step takes for a bundle with one large file."""
    artifacts, found = replace(SUPPLY, files=SUPPLY.files[:1]), {}

    def measure(step, work, *arguments):
        tracemalloc.start()
        try:
            result = work(*arguments)
            found[step] = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        return result

    for name in ("k8s.tar.gz", "k8s"):
        settings = site.settings(bundle=str(site.files / name))
        os.truncate(gather(settings, artifacts) / bundle.path_of(artifacts.files[0]), megabytes << 20)
        measure(f"packing and proving {name}", bundle_builder.finish, artifacts, settings, BUILT)
    for step, location in {"opening": str(site.files / "k8s.tar.gz"), "downloading": f"{site.url}/k8s"}.items():
        opened, refusals = measure(step, bundles.attempt, site.settings(bundle=location))
        assert (refusals, os.path.getsize(opened.files[0].path)) == ([], megabytes << 20)
        shutil.rmtree(site.cache)
    site.emptied(cache=site.cache)
    return found


def test_memory_does_not_grow_with_the_bundle(site):
    small, large = peaks(site, 2), peaks(site, 100)
    # Files move in blocks of 1 MB, of which a small bundle may not fill as many at once.
    assert {step: (small[step], peak) for step, peak in large.items() if peak > small[step] + (2 << 20)} == {}
