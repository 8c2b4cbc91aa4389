"""A bundle in each of its forms, its manifest, and how it fits an inventory."""

import gzip
import tarfile
from dataclasses import replace

import pytest

from plugins.plugin_utils.artifacts import bundle
from plugins.plugin_utils.artifacts.catalog import Artifact, Artifacts
from plugins.plugin_utils.controller import bundle_files, sourcing
from plugins.plugin_utils.controller.downloads import Downloader
from unit import builders, bundles
from unit.web import plain_server

FILES = bundles.files()
TAR = bundles.as_tar(FILES)
NEWER = builders.artifacts(version="1.34.4")
ARCHIVES = {
    "plain.tar": TAR,
    "packed.tar.gz": gzip.compress(TAR),
    "packed-but-misnamed.tar": gzip.compress(TAR),
    "unpacked-by-a-browser.tgz": TAR,
    "dot.tar": bundles.as_tar(FILES, prefix="./", more=[bundles.member_of(".", type=tarfile.DIRTYPE)]),
    "wrapped.tar": bundles.as_tar(FILES, prefix="my bundle/"),
    "wrapped-on-macos.tar": bundles.as_tar(FILES, prefix="k8s/", more=[bundles.member_of("._k8s")]),
}
# Bundles cross air gaps and stay there for years. Never edit this text: add another for a new format.
FORMAT_1 = b"""{
 "format": 1,
 "kubernetes": "1.34.3",
 "cni": "flannel",
 "kubeadm_images": ["registry.k8s.io/pause:3.10.1"],
 "files": [
  {"kind": "program", "name": "runc", "version": "1.4.3", "arch": "arm64", "path": "programs/arm64/runc-1.4.3",
   "size": 11, "sha256": "1111111111111111111111111111111111111111111111111111111111111111"},
  {"kind": "image", "name": "pause", "reference": "registry.k8s.io/pause:3.10.1", "arch": "arm64",
   "path": "images/arm64/pause-3.10.1-0a1b2c3d.tar",
   "size": 22, "sha256": "2222222222222222222222222222222222222222222222222222222222222222"},
  {"kind": "manifest", "name": "flannel", "version": "0.28.9", "arch": "", "path": "manifests/flannel-0.28.9.yaml",
   "size": 33, "sha256": "3333333333333333333333333333333333333333333333333333333333333333"}
 ]
}
"""


def test_format_1_is_still_read():
    pause = "registry.k8s.io/pause:3.10.1"
    files = (
        Artifact("program", "runc", "arm64", "/b/programs/arm64/runc-1.4.3", "1" * 64, 11, version="1.4.3"),
        Artifact("image", "pause", "arm64", "/b/images/arm64/pause-3.10.1-0a1b2c3d.tar", "2" * 64, 22, reference=pause),
        Artifact("manifest", "flannel", "", "/b/manifests/flannel-0.28.9.yaml", "3" * 64, 33, version="0.28.9"),
    )
    assert bundle.parse(FORMAT_1, "/b") == Artifacts((1, 34, 3), "flannel", files, (pause,), offline=True)


def test_a_manifest_reads_back_as_it_was_written_with_a_path_for_each_file():
    alike = ("a.example/app:1", "b.example/app:1", "a.example/team/app:1")
    artifacts = bundles.described(builders.artifacts(arches=("amd64", "arm64"), more_images=alike))
    written = bundle.manifest(artifacts)
    read = bundle.parse(written["manifest.json"].encode(), "/b", written["manifest.json.sha256"])
    placed = tuple(replace(each, path=f"/b/{bundle.path_of(each)}") for each in artifacts.files)
    assert read == replace(artifacts, files=placed)
    assert len({each.path for each in read.files}) == 38


def test_a_folder_is_used_where_it_lies(tmp_path):
    assert bundles.opened(bundles.local(bundles.as_folder(FILES, tmp_path / "k8s"))) == bundles.expected()
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_is_unpacked_once(tmp_path, monkeypatch, name):
    (tmp_path / name).write_bytes(ARCHIVES[name])
    assert bundles.opened(bundles.local(tmp_path / name)) == bundles.expected()
    monkeypatch.delattr(bundle_files, "verify_archive")
    assert bundles.opened(bundles.local(tmp_path / name)) == bundles.expected()


def test_an_archive_that_was_replaced_is_unpacked_again(tmp_path):
    path = tmp_path / "k8s.tar"
    path.write_bytes(TAR)
    bundles.opened(bundles.local(path))
    path.write_bytes(gzip.compress(bundles.as_tar(bundles.files(NEWER))))
    assert bundles.opened(bundles.local(path)) == bundles.expected(NEWER)
    assert list((tmp_path / "cache").rglob("kubeadm-1.34.3")) == []


def test_an_archive_at_an_address_is_downloaded_until_whole_and_again_only_when_it_changes(site):
    site.put("k8s.tar.gz", gzip.compress(TAR))
    site.put("k8s.tar.gz.cut")
    for signature, downloads in (("a", 2), ("b", 0)):
        assert bundles.opened(site.settings(bundle=f"{site.url}/k8s.tar.gz?sig={signature}")) == bundles.expected()
        assert site.take_downloads() == ["/k8s.tar.gz"] * downloads
    site.put("k8s.tar.gz", bundles.as_tar(bundles.files(NEWER)))
    assert bundles.opened(site.settings(bundle=f"{site.url}/k8s.tar.gz")) == bundles.expected(NEWER)


def test_a_proven_archive_serves_while_its_server_is_away(site, monkeypatch):
    def away(*_, **__):
        raise ConnectionRefusedError

    site.put("k8s.tar", TAR)
    bundles.opened(site.settings(bundle=f"{site.url}/k8s.tar"))
    monkeypatch.setattr(Downloader, "stamp", away)
    assert bundles.opened(site.settings(bundle=f"{site.url}/k8s.tar")) == bundles.expected()


def test_a_new_archive_is_noticed_at_an_address_that_is_signed_for_get_alone(site):
    def answer(request):
        body = gzip.compress(bundles.as_tar(bundles.files(artifacts)))
        return (200, {"ETag": artifacts.version.patch}, body) if request.command == "GET" else (403, {}, b"")

    with plain_server(answer) as (url, _):
        for artifacts in (builders.artifacts(), NEWER):
            checksum = bundles.files(artifacts)["manifest.json.sha256"].decode()
            settings = site.settings(bundle=f"{url}/k8s.tar.gz?sig=a", bundle_checksum=checksum)
            assert bundles.opened(settings) == bundles.expected(artifacts)


def test_a_folder_at_an_address_gives_each_file_once_and_only_when_it_is_needed(site):
    bundles.as_folder(FILES, site.files / "k8s")
    settings = site.settings(bundle=f"{site.url}/k8s/?sig=a")
    manifest = ["/k8s/manifest.json", "/k8s/manifest.json.sha256"]
    sourcing.find(settings)
    assert site.take_downloads() == manifest
    for downloads in (sorted(f"/k8s/{name}" for name in FILES), manifest):
        assert bundles.opened(settings) == bundles.expected()
        assert sorted(site.take_downloads()) == downloads


def test_a_missing_bundle_is_named_without_its_password(site):
    assert bundles.refusal(site.settings(bundle=site.url.replace("//", "//me:secret@") + "/k8s.tar?sig=secret")) == (
        f"slipway_bundle {site.url}/k8s.tar cannot be downloaded: the server answered 404 Not Found. Check the version"
        " and the address."
    )


def test_a_path_that_is_no_bundle_is_refused(tmp_path):
    assert bundles.refusal(bundles.local(tmp_path / "k8s")).startswith("does not exist on the controller.")
    (tmp_path / "k8s").mkdir()
    assert bundles.refusal(bundles.local(tmp_path / "k8s")) == "is not a bundle: it has no manifest.json."


@pytest.mark.parametrize(
    ("given", "sentence"),
    [
        (
            {"version": "v1.34.4"},
            "holds 1.34.3, but slipway_version is 1.34.4. Remove slipway_version, or use a bundle of that version.",
        ),
        (
            {"program_versions": "runc=1.4.2"},
            "does not hold runc 1.4.2, which slipway_program_versions asks for. Build it again.",
        ),
        (
            {"program_versions": "crictl=1.30.9"},
            "does not hold crictl 1.30.9, which slipway_program_versions asks for. Build it again.",
        ),
        ({"cni": "calico"}, "has no manifest of calico. Build it again with this slipway_cni."),
    ],
)
def test_settings_that_disagree_with_the_bundle_are_refused(tmp_path, given, sentence):
    assert bundles.refusal(bundles.local(bundles.as_folder(FILES, tmp_path / "k8s"), **given)) == sentence


@pytest.mark.parametrize("pin", ["helm=4.2.0", "cri-o=1.34.1"])
def test_a_bundle_need_not_hold_a_pinned_program_that_nothing_uses(tmp_path, pin):
    whole = builders.artifacts()
    held = bundles.files(replace(whole, files=tuple(each for each in whole.files if each.name != "cri-o")))
    folder = bundles.as_folder(held, tmp_path / "k8s")
    assert bundles.opened(bundles.local(folder, program_versions=pin)) == bundles.opened(bundles.local(folder))


def test_a_bundle_for_a_network_that_this_release_lacks_needs_another(tmp_path):
    folder = bundles.as_folder(bundles.files(builders.artifacts(cni="weave")), tmp_path / "k8s")
    assert bundles.refusal(bundles.local(folder)).startswith("is for the network weave, which ")
    assert bundles.opened(bundles.local(folder, cni="routed", version="1.34.3")) == bundles.expected()


def test_a_missing_image_stops_the_hosts_that_need_it(blank):
    whole = builders.artifacts()
    estate = blank.but(artifacts=replace(whole, files=tuple(each for each in whole.files if each.name != "etcd")))
    assert estate.problem() == (
        "m1, m2, m3: slipway_bundle lacks registry.k8s.io/etcd:3.6.5-0 for amd64. Build it again with this inventory's"
        " settings."
    )
    assert estate.attempt().hosts == {}


def test_a_host_of_another_architecture_stops_the_run(blank):
    assert blank.having("w2", machine="aarch64").problem() == (
        "w2: it is arm64, and slipway_bundle is for amd64. Build the bundle with arm64 in slipway_bundle_architectures."
    )
