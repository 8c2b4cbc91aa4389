"""A damaged bundle is refused in a sentence, and none writes outside its folder."""

import gzip
import io
import re
import tarfile
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from unit import builders, bundles

TINY = replace(builders.artifacts(), files=builders.artifacts().files[::8])
FILES = bundles.files(TINY)
KUBEADM = "programs/amd64/kubeadm-1.34.3"
TAR = bundles.as_tar(FILES)
# A time with a fraction gives each file an extended header, which has no checksum.
ARCHIVES = {"tar": TAR, "pax": bundles.as_tar(FILES, mtime=1.5), "gzip": gzip.compress(TAR, mtime=0)}
SENTENCE = (
    r"(is truncated or damaged,|has a damaged|lacks|holds) .*\. (Build or copy it again|Do not use this archive)\."
    r"|is not a bundle: it has no manifest\.json\."
)


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """The refusal of some bytes, or None if they give exactly the bundle."""
    path = tmp_path_factory.mktemp("damage") / "k8s.tar"
    chosen, whole, count = bundles.local(path), bundles.expected(TINY), iter(range(10**6))

    def of(content):
        # A name of its own, since the file system's clock is too coarse to tell these files apart.
        own = path.with_stem(str(next(count)))
        own.write_bytes(content)
        artifacts, refusals = bundles.attempt(replace(chosen, bundle=str(own)))
        own.unlink()
        if not refusals:
            assert bundles.contents(artifacts) == whole
            return None
        [sentence] = (each.removeprefix(f"slipway_bundle {own} ") for each in refusals)
        assert re.fullmatch(SENTENCE, sentence, re.DOTALL)
        return sentence

    return of


def meaningful(archive):
    """The places of each file's header and content."""
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {at for each in tar for at in range(each.offset_data - 512, each.offset_data + each.size)}


def end_of(archive):
    return (len(archive.rstrip(b"\0")) + 511) // 512 * 512 + 1024


@pytest.mark.parametrize("form", ARCHIVES)
def test_the_whole_archive_is_read(outcome, form):
    assert outcome(ARCHIVES[form]) is None


def test_every_truncation_of_a_compressed_archive_is_refused(outcome):
    assert [size for size in range(len(ARCHIVES["gzip"])) if not outcome(ARCHIVES["gzip"][:size])] == []


@pytest.mark.parametrize("form", ["tar", "pax"])
def test_a_truncation_at_any_block_is_refused_unless_only_padding_is_lost(outcome, form):
    archive = ARCHIVES[form]
    accepted = [size for size in range(0, len(archive), 512) if not outcome(archive[:size])]
    assert accepted == list(range(end_of(archive), len(archive), 512))


@given(st.sampled_from(["tar", "pax"]), st.integers(0, len(TAR) // 512 - 1), st.integers(1, 511))
@settings(max_examples=100)
def test_a_truncation_inside_a_block_is_refused(outcome, form, blocks, rest):
    assert outcome(ARCHIVES[form][: blocks * 512 + rest])


@pytest.mark.parametrize("form", ARCHIVES)
@given(chance=st.randoms(use_true_random=True))
@settings(max_examples=150)
def test_a_flipped_byte_is_refused_unless_it_carries_nothing(outcome, form, chance):
    archive = bytearray(ARCHIVES[form])
    at = chance.randrange(len(archive) if form == "gzip" else end_of(archive))
    archive[at] ^= chance.randrange(1, 256)
    if outcome(bytes(archive)):
        return
    if form == "gzip":
        assert gzip.decompress(archive) == TAR
    elif at in meaningful(ARCHIVES[form]):
        # What is left: the two bytes that end a header's checksum, and the name after the manifest's sum.
        name = ARCHIVES[form].index(b"  manifest.json\n")
        assert at % 512 in (154, 155) or name <= at < name + 16


def test_a_spoilt_or_missing_file_in_an_archive_is_named(outcome):
    assert outcome(bundles.as_tar(FILES | {KUBEADM: b"other"})) == (
        "has a damaged kubeadm 1.34.3: its SHA-256 is wrong. Build or copy it again."
    )
    assert outcome(bundles.as_tar({name: each for name, each in FILES.items() if name != KUBEADM})) == (
        "lacks kubeadm-1.34.3, the file of kubeadm 1.34.3. Build or copy it again."
    )


@pytest.mark.parametrize(
    ("name", "content", "start"),
    [
        (KUBEADM, None, "lacks kubeadm-1.34.3, the file of kubeadm 1.34.3."),
        (KUBEADM, b"kube", "has 4 of the 25 bytes of kubeadm 1.34.3."),
        (KUBEADM, FILES[KUBEADM].upper(), "has a damaged kubeadm 1.34.3: its SHA-256 is wrong."),
        ("manifest.json", FILES["manifest.json"].replace(b"1.34.3", b"1.34.4"), "has a damaged manifest.json"),
    ],
    ids=["missing", "short", "changed", "manifest"],
)
def test_damage_in_a_folder_is_named(tmp_path, name, content, start):
    held = {key: each for key, each in (FILES | {name: content}).items() if each is not None}
    assert bundles.refusal(bundles.local(bundles.as_folder(held, tmp_path / "k8s"))).startswith(start)


def written_below(folder):
    return sorted(path.name for path in folder.rglob("*") if not path.is_dir() and path.suffix != ".lock")


@pytest.mark.parametrize(
    ("name", "kind", "link"),
    [
        ("../escaped", tarfile.REGTYPE, ""),
        ("programs/../../../../escaped", tarfile.REGTYPE, ""),
        ("{tmp}/escaped", tarfile.REGTYPE, ""),
        ("../escaped", tarfile.DIRTYPE, ""),
        ("programs", tarfile.SYMTYPE, "{tmp}"),
        (KUBEADM, tarfile.SYMTYPE, "{tmp}/mine"),
        (KUBEADM, tarfile.LNKTYPE, "{tmp}/mine"),
        ("pipe", tarfile.FIFOTYPE, ""),
    ],
)
def test_an_archive_with_a_link_or_a_path_that_leaves_it_writes_nothing(tmp_path, name, kind, link):
    member = bundles.member_of(name.format(tmp=tmp_path), type=kind, linkname=link.format(tmp=tmp_path))
    (tmp_path / "mine").write_text("mine")
    (tmp_path / "k8s.tar").write_bytes(bundles.as_tar(FILES, more=[member]))
    assert bundles.refusal(bundles.local(tmp_path / "k8s.tar")) == (
        f"holds {member.name}, which is a link or lies outside it. Do not use this archive."
    )
    assert (written_below(tmp_path), (tmp_path / "mine").read_text()) == (["k8s.tar", "mine"], "mine")
    assert list(tmp_path.rglob("escaped")) == []


@pytest.mark.parametrize("form", ["k8s", "k8s.tar", "address"])
@pytest.mark.parametrize("path", ["../mine", "programs/../../mine", "{tmp}/mine"])
def test_a_manifest_with_a_path_that_leaves_the_bundle_is_refused(site, tmp_path, form, path):
    path = path.format(tmp=tmp_path)
    held = bundles.with_manifest(FILES, lambda manifest: manifest["files"][0].update(path=path))
    (tmp_path / "mine").write_bytes(FILES[KUBEADM])
    (tmp_path / "k8s.tar").write_bytes(bundles.as_tar(held))
    bundles.as_folder(held, site.files if form == "address" else tmp_path / "k8s")
    assert bundles.refusal(site.settings(bundle=site.url if form == "address" else str(tmp_path / form))) == (
        f"names the file {path}, which lies outside it. Do not use this bundle."
    )
    assert set(written_below(site.cache)) <= {"manifest.json", "manifest.json.sha256"}


def test_a_link_in_a_folder_gives_nothing_but_the_bytes_that_the_manifest_names(tmp_path):
    folder = bundles.as_folder(FILES, tmp_path / "k8s")
    (folder / KUBEADM).rename(tmp_path / "mine")
    (folder / KUBEADM).symlink_to(tmp_path / "mine")
    assert bundles.opened(bundles.local(folder)) == bundles.expected(TINY)
    (tmp_path / "mine").write_bytes(FILES[KUBEADM].upper())
    assert bundles.refusal(bundles.local(folder)).startswith("has a damaged kubeadm 1.34.3")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    held = bundles.with_manifest(FILES, lambda manifest: manifest.update(format=2, files="elsewhere"))
    assert bundles.refusal(bundles.local(bundles.as_folder(held, tmp_path / "k8s"))) == (
        "has format 2, and this release reads format 1. Upgrade the collection."
    )


@pytest.mark.parametrize(
    "entry",
    [{"size": float("inf")}, {"size": "big"}, {"arch": ["amd64"]}, {"name": None}, {"sha256": "1"}, {"path": 1}],
)
def test_a_manifest_with_a_wrong_value_is_damaged(outcome, entry):
    held = bundles.with_manifest(FILES, lambda manifest: manifest["files"][0].update(entry))
    assert outcome(bundles.as_tar(held)).startswith("has a damaged manifest.json (")


def test_a_manifest_may_spell_its_paths_as_find_does(outcome):
    held = bundles.with_manifest(FILES, lambda manifest: manifest["files"][0].update(path=f"./{KUBEADM}"))
    assert outcome(bundles.as_tar(held)) is None
