"""A bundle's signature, pins and bill of materials, judged by the real ssh-keygen and SPDX's own tools."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from plugins.plugin_utils.artifacts import bundle, catalog
from plugins.plugin_utils.base.problems import Refusal
from plugins.plugin_utils.controller import bundle_builder, karmada_crds, sourcing
from unit import builders, bundles
from unit.web import plain_server, sha256

KUBEADM = "programs/amd64/kubeadm-1.34.3"


def new_key(path, kind="ed25519", passphrase=""):
    subprocess.run(["ssh-keygen", "-q", "-t", kind, "-N", passphrase, "-C", "a b@c", "-f", path], check=True)
    return str(path), Path(f"{path}.pub").read_text()


@pytest.fixture
def key(tmp_path, monkeypatch):
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    return new_key(tmp_path / "key")


@pytest.fixture
def signed(tmp_path, key):
    folder = bundles.build(tmp_path / "k8s", bundle_signing_key=key[0])
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forged(held, name=KUBEADM, content=b"other"):
    """With one file changed, and all checksums corrected."""

    def correct(manifest):
        [entry] = (each for each in manifest["files"] if each["path"] == name)
        entry.update(sha256=sha256(content), size=len(content))

    return bundles.with_manifest(held | {name: content}, correct)


def placed(form, held, site, **given):
    shutil.rmtree(site.cache, ignore_errors=True)
    site.emptied(cache=site.cache)
    bundles.as_folder(held, site.files / "k8s")
    site.put("k8s.tar", bundles.as_tar(held))
    return site.settings(bundle=form.format(files=site.files, url=site.url), **given)


@pytest.mark.parametrize("form", ["{files}/k8s", "{files}/k8s.tar", "{url}/k8s", "{url}/k8s.tar"])
def test_only_what_a_signer_has_signed_is_used(site, signed, key, tmp_path, form):
    _, other = new_key(tmp_path / "other")
    assert bundles.opened(placed(form, signed, site, bundle_signers=[other, key[1]])) == bundles.expected()
    assert bundles.attempt(placed(form, forged(signed), site))[1] == []
    assert "no valid signature" in bundles.refusal(placed(form, forged(signed), site, bundle_signers=key[1]))
    assert "no valid signature" in bundles.refusal(placed(form, signed, site, bundle_signers=other))
    assert "SHA-256" in bundles.attempt(placed(form, signed | {KUBEADM: b"x" * 25}, site, bundle_signers=key[1]))[1][0]
    del signed[bundle.SIGNATURE]
    artifacts, [refusal] = bundles.attempt(placed(form, signed, site, bundle_signers=key[1]))
    assert (artifacts, "is not signed" in refusal or "manifest.json.sig" in refusal) == (None, True)


def test_an_archive_that_the_cache_holds_is_checked_again(site, signed, key):
    settings = placed("{files}/k8s.tar", forged(signed), site)
    assert bundles.attempt(settings)[1] == []
    assert "no valid signature" in bundles.refusal(site.settings(bundle=settings.bundle, bundle_signers=key[1]))


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_ssh_keygen_verifies_it_as_the_manual_says(tmp_path, kind):
    private, public = new_key(tmp_path / "key", kind)
    folder = bundles.build(tmp_path / "k8s", bundle_signing_key=private, bundle_signers=public)
    (folder / "allowed_signers").write_text(f"release {public}")
    command = "ssh-keygen -Y verify -f allowed_signers -I release -n slipway-bundle -s manifest.json.sig <manifest.json"
    assert command in (Path(__file__).parents[3] / "docs/configure/offline.md").read_text()
    assert subprocess.run(command, shell=True, cwd=folder, capture_output=True).stdout.startswith(b"Good")


def test_a_key_that_cannot_sign_is_refused_before_the_build(tmp_path, key):
    locked, other = new_key(tmp_path / "locked", passphrase="a long one")
    for given, words in (
        ({"bundle_signing_key": locked}, "cannot sign"),
        ({"bundle_signing_key": str(tmp_path / "absent")}, "cannot sign"),
        ({"bundle_signing_key": key[0], "bundle_signers": other}, "the key of none of"),
        ({"bundle_signers": other}, "would refuse the new bundle"),
    ):
        with pytest.raises(Refusal, match=words):
            bundle_builder.contents(builders.alone(bundles.local(tmp_path / "k8s", **given)))
    with pytest.raises(Refusal, match="is not signed, and only a build"):
        bundle_builder.verify(builders.alone(bundles.local(bundles.build(tmp_path / "k8s"), bundle_signing_key=key[0])))


def test_a_signing_key_alone_does_not_ask_a_remote_folder_for_a_signature(site, signed, key):
    settings = site.settings(bundle=f"{site.url}/k8s", bundle_signing_key=key[0])
    for name in signed.keys() - {bundle.SIGNATURE}:
        site.put(f"k8s/{name}", signed[name])
    assert bundles.opened(settings) == bundles.expected()
    assert not sourcing.find(settings)[0].is_signed
    assert bundles.attempt(site.settings(bundle=f"{site.url}/k8s", bundle_signers=key[1]))[0] is None
    site.put(f"k8s/{bundle.SIGNATURE}", signed[bundle.SIGNATURE])
    assert sourcing.find(settings)[0].is_signed


def test_signers_may_be_pasted_in_any_way_and_no_slip_turns_the_check_off(tmp_path, key):
    texts = [key[1], new_key(tmp_path / "other", "ecdsa")[1]]
    wanted = tuple(" ".join(text.split()[:2]) for text in texts)
    folded = " ".join(text.strip() for text in texts)
    for given in (texts, "".join(texts), folded, ",".join(texts), "# ours\r\n" + "".join(texts), json.dumps(texts)):
        assert builders.settings(bundle_signers=given).bundle_signers == wanted
    for given in ([], "", None, [None], "~/.ssh/id.pub", key[1][:40], Path(key[0]).read_text(), f"# {folded}"):
        assert "PRIVATE KEY" not in builders.complaint(bundle_signers=given)
    assert sourcing.find(bundles.local(bundles.build(tmp_path / "k8s")), {"bundle_signers"}) == (None, [])


def test_a_file_that_claims_to_be_upstreams_is_held_against_the_pins(tmp_path):
    supply = builders.artifacts()
    files = [
        replace(file, url="https://dl.k8s.io/kubeadm") if file.name == "kubeadm" else file for file in supply.files
    ]
    supply = replace(supply, files=tuple(files))
    own = {"kubeadm/1.34.3/amd64": sha256(bundles.content_of(files[0]))}
    claiming = bundles.build(tmp_path / "claiming", supply)
    assert bundles.refusal(bundles.local(claiming)).startswith("claims to hold upstream's kubeadm 1.34.3 amd64")
    assert bundles.attempt(bundles.local(claiming, checksums=own))[1] == []
    assert bundles.attempt(bundles.local(bundles.build(tmp_path / "own", supply, checksums=own)))[1] == []


def test_nothing_is_taken_over_plain_http_without_a_checksum_or_a_signature(site, signed, key):
    with plain_server(lambda request: (200, {}, served[request.path.removeprefix("/k8s/")])) as (url, _):
        served = signed
        assert "would come without TLS" in bundles.refusal(site.settings(bundle=f"{url}/k8s"))
        for proof in ({"bundle_signers": key[1]}, {"bundle_checksum": sha256(signed["manifest.json"])}):
            served = signed
            assert bundles.opened(site.settings(bundle=f"{url}/k8s", **proof)) == bundles.expected()
            served = forged(signed)
            assert bundles.attempt(site.settings(bundle=f"{url}/k8s", **proof))[0] is None
        with pytest.raises(Refusal, match="would come without TLS"):
            karmada_crds.load(site.settings(karmada_crds=f"{url}/crds.tar.gz", karmada_version="1.19.0"), None)


def test_spdx_s_tools_accept_the_list_and_it_has_every_file(tmp_path):
    supply = builders.artifacts(arches=("amd64", "arm64"), more_images=["r.example.com:5000/a/b_c:1.0"])
    chart = catalog.Artifact("chart", "shop-0123abcd", "", "", "", 0, "1.2.3+x")
    folder = bundles.build(tmp_path / "k8s", replace(supply, files=(*supply.files, chart)))
    command = [Path(sys.executable).with_name("pyspdxtools"), "-i", folder / bundle.SBOM]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    packages = json.loads((folder / bundle.SBOM).read_text())["packages"]
    assert {each["packageFileName"]: each["checksums"][0]["checksumValue"] for each in packages} == {
        str(path.relative_to(folder)): sha256(path.read_bytes()) for path in folder.glob("*/**/*") if path.is_file()
    }
    digest = sha256(b"r.example.com:5000/a/b_c:1.0 for arm64\n")
    assert packages[-2]["externalRefs"][0]["referenceLocator"].startswith(f"pkg:oci/b_c@sha256%3A{digest}?arch=arm64")
    assert (packages[-1]["name"], packages[-1]["versionInfo"]) == ("shop", "1.2.3+x")
    (folder / bundle.SBOM).write_text("{}")
    assert "damaged sbom.spdx.json" in bundles.refusal(bundles.local(folder))


@pytest.mark.parametrize(
    ("name", "reference", "given", "is_private"),
    [
        ("extra", "r.example.com/shop:1", {}, True),
        ("extra", "docker.io/acme/shop:1", {}, True),
        ("extra", "docker.io/library/shop:1", {}, True),
        ("haproxy", "docker.io/library/ours:3", {"haproxy_image": "ours:3"}, True),
        ("network", "r.example.com/calico/node:1", {}, True),
        ("haproxy", "r.example.com/haproxy:3", {"haproxy_image": "r.example.com/haproxy:3"}, True),
        ("haproxy", catalog.HAPROXY_IMAGE, {}, False),
        ("etcd", "registry.k8s.io/etcd:3.6.5-0", {}, False),
    ],
)
def test_a_users_own_image_is_private(name, reference, given, is_private):
    file = catalog.Artifact("image", name, "amd64", "", "", 0, reference=reference)
    assert catalog.is_private(file, builders.settings(**given)) == is_private
