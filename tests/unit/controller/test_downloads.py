"""The controller's downloads: once, verified, resumed, and through the right proxy."""

import base64
import pickle
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pytest

from plugins.plugin_utils.artifacts import releases
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.controller import downloads, sourcing
from plugins.plugin_utils.controller.downloads import Downloader
from unit import builders
from unit.web import plain_server, sha256

pytestmark = pytest.mark.usefixtures("plain_environment")

CONTENT = random.Random(1).randbytes(4000)
PINNED = releases.artifact("kubeadm", "1.34.3", "amd64", {"kubeadm/1.34.3/amd64": sha256(CONTENT)})
UNPINNED = replace(PINNED, sha256="")
PATH = "/dl.k8s.io/release/v1.34.3/bin/linux/amd64/kubeadm"
with_and_without_a_sum = pytest.mark.parametrize("digest", [sha256(CONTENT), ""], ids=["pinned", "no checksum"])


@pytest.fixture
def site(site):
    site.put(PINNED.url, CONTENT)
    site.put(PINNED.checksum_url, sha256(CONTENT))
    return site


def obtained(settings, artifact=PINNED):
    return Path(Downloader(settings).obtain(artifact).path).read_bytes()


def refusal(settings, artifact=PINNED):
    with pytest.raises(Invalid) as caught:
        Downloader(settings).obtain(artifact)
    return str(caught.value)


def cached(site):
    return [path.name for path in (site.cache / "files").iterdir() if not path.name.endswith(".lock")]


def starts(site):
    return [start for _, _, start, _ in site.take_log()]


def test_a_file_is_downloaded_once_also_by_runs_at_the_same_time(site):
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(obtained, [site.settings()] * 4)) == [CONTENT] * 4
    assert site.take_downloads() == [PATH]


@pytest.mark.parametrize("damaged", [b"", CONTENT[:-1], CONTENT[::-1]], ids=["empty", "short", "same size"])
def test_a_damaged_cache_file_is_fetched_again(site, damaged):
    Path(Downloader(site.settings()).obtain(PINNED).path).write_bytes(damaged)
    assert obtained(site.settings()) == CONTENT
    assert site.take_downloads() == [PATH, PATH]


def test_a_damaged_copy_of_a_published_checksum_is_fetched_again(site):
    obtained(site.settings(), UNPINNED)
    [copy] = (site.cache / "checksums").glob("[!.]*")
    copy.write_bytes(b"\xff\0")
    assert obtained(site.settings(), UNPINNED) == CONTENT
    assert site.take_downloads() == [f"{PATH}.sha256", PATH, f"{PATH}.sha256"]


def test_an_untrusted_server_is_refused_with_the_way_out(site):
    sentence = refusal(site.settings(trusted_cas=None))
    assert sentence.startswith(f"{site.url}{PATH} cannot be downloaded: its certificate is not trusted (")
    assert sentence.endswith("Put its CA in slipway_trusted_cas.")
    assert (site.take_log(), cached(site)) == ([], [])


@with_and_without_a_sum
def test_a_cut_download_resumes(site, tmp_path, digest):
    site.put(f"{PINNED.url}.cut")
    Downloader(site.settings()).fetch(site.url + PATH, tmp_path / "file", digest)
    assert ((tmp_path / "file").read_bytes(), starts(site)) == (CONTENT, [0, 2000])


@with_and_without_a_sum
def test_a_download_that_stays_cut_gets_no_name_and_the_next_run_goes_on(site, tmp_path, digest):
    site.put(f"{PINNED.url}.cut-always")
    with pytest.raises(Invalid, match="cannot be downloaded: the connection ended 250 bytes early"):
        Downloader(site.settings()).fetch(site.url + PATH, tmp_path / "file", digest)
    assert not (tmp_path / "file").exists()
    Path(f"{site.files}{PATH}.cut-always").unlink()
    Downloader(site.settings()).fetch(site.url + PATH, tmp_path / "file", digest)
    assert ((tmp_path / "file").read_bytes(), starts(site)) == (CONTENT, [0, 2000, 3000, 3500, 3750])


@pytest.mark.parametrize("size", [100, 4000, 5000])
def test_the_rest_of_another_file_is_not_built_on(site, tmp_path, size):
    (tmp_path / "file.part").write_bytes(b"x" * size)
    Downloader(site.settings()).fetch(site.url + PATH, tmp_path / "file", sha256(CONTENT))
    assert ((tmp_path / "file").read_bytes(), starts(site)) == (CONTENT, [size, 0])


def test_a_server_without_ranges_starts_the_file_anew(tmp_path):
    (tmp_path / "file.part").write_bytes(CONTENT[:100])
    with plain_server(lambda _: (200, {}, CONTENT)) as (url, _):
        Downloader(builders.settings()).fetch(url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == CONTENT


@pytest.mark.parametrize("artifact", [PINNED, UNPINNED], ids=["pinned", "published"])
def test_a_wrong_checksum_leaves_nothing_in_the_cache(site, artifact):
    site.put(PINNED.url, b"something else")
    assert refusal(site.settings(), artifact) == (
        f"{site.url}{PATH} does not have the SHA-256 {sha256(CONTENT)}. If it is a build of your own, put its sum in"
        " slipway_checksums."
    )
    assert cached(site) == []


def test_a_missing_file_is_asked_for_once(site):
    assert refusal(site.settings(mirror=f"{site.url}/typo")) == (
        f"{site.url}/typo{PATH} cannot be downloaded: the server answered 404 Not Found. Check the version and the"
        " address."
    )
    assert len(site.take_log()) == 1


def test_a_limit_on_downloads_is_waited_out_or_named(tmp_path, monkeypatch):
    pauses = []
    monkeypatch.setattr(time, "sleep", pauses.append)
    statuses = iter([429, 200, *[429] * 4])
    with plain_server(lambda _: (next(statuses), {}, CONTENT)) as (url, _):
        Downloader(builders.settings()).fetch(url, tmp_path / "file")
        assert pauses == [10]
        with pytest.raises(Invalid, match=r"429 Too Many Requests\. It limits downloads from this address"):
            Downloader(builders.settings()).fetch(url, tmp_path / "other")


def test_a_page_in_place_of_a_checksum_is_not_kept(site):
    site.put(PINNED.checksum_url, "<html>Sign in</html>")
    assert refusal(site.settings(), UNPINNED).endswith("no SHA-256 for kubeadm 1.34.3. Put it in slipway_checksums.")
    site.put(PINNED.checksum_url, sha256(CONTENT))
    assert obtained(site.settings(), UNPINNED) == CONTENT


def test_credentials_in_the_address_are_sent_and_never_shown(site):
    mirror = site.url.replace("//", "//me:hunter%402@")
    settings = site.settings(mirror=f"{mirror}?sig=hunter3")
    ready = Downloader(settings).obtain(UNPINNED)
    assert [login for *_, login in site.take_log()] == [f"Basic {base64.b64encode(b'me:hunter@2').decode()}"] * 2
    sentence = refusal(settings, replace(PINNED, sha256="0" * 64))
    assert sentence.startswith(f"{site.url}{PATH} does not have")
    assert "hunter" not in f"{sentence} {settings} {pickle.dumps(ready)} {list(site.cache.rglob('*'))}"


def test_credentials_do_not_follow_a_redirect(site):
    with plain_server(lambda request: (302, {"Location": site.url + request.path}, b"")) as (url, _):
        assert obtained(site.settings(mirror=url.replace("//", "//me:secret@"))) == CONTENT
    assert site.take_log() == [("GET", PATH, 0, "-")]


@pytest.mark.parametrize("folder", ["büro", "b%C3%BCro"])
def test_an_address_may_have_letters_beyond_ascii(site, folder):
    site.put(f"büro{PATH}", CONTENT)
    assert obtained(site.settings(mirror=f"{site.url}/{folder}")) == CONTENT


def test_a_cache_that_cannot_be_written_is_named(site):
    site.cache.touch()
    ready, [finding] = sourcing.fetch([PINNED], builders.artifacts(offline=False), site.settings())
    assert ready == []
    assert (
        finding.text == f"slipway_cache_dir {site.cache} cannot be written: Not a directory. Choose another directory."
    )


@pytest.mark.parametrize(("artifact", "refusals"), [(PINNED, 0), (UNPINNED, 1)])
def test_no_checksum_is_taken_from_a_mirror_without_tls(site, artifact, refusals):
    def answer(request):
        return 200, {}, sha256(CONTENT).encode() if request.path.endswith(".sha256") else CONTENT

    with plain_server(answer) as (url, _):
        _, findings = sourcing.fetch([artifact], builders.artifacts(offline=False), site.settings(mirror=url))
    assert [(each.fatal, each.text[:25]) for each in findings] == [(True, "slipway_mirror has no TLS")] * refusals


def test_the_controller_takes_the_settings_proxy_only_if_it_has_none(monkeypatch):
    settings = builders.settings(http_proxy="proxy.example:3128", no_proxy=".corp.example")
    assert downloads.proxies(builders.settings()) == {}
    assert downloads.proxies(settings) == {
        "http": "http://proxy.example:3128",
        "https": "http://proxy.example:3128",
        "no": "localhost,127.0.0.1,.corp.example",
    }
    monkeypatch.setenv("HTTPS_PROXY", "http://office.example:8080")
    assert downloads.proxies(settings) == {"https": "http://office.example:8080"}


@pytest.mark.parametrize(
    ("address", "listed", "direct"),
    [
        ("files.corp.example:8443", "a.example, .corp.example", True),
        ("files.corp.example", "*.corp.example", True),
        ("files.notcorp.example", "corp.example", False),
        ("192.0.2.7:8443", "localhost,192.0.2.0/24", True),
        ("192.0.2.70", "192.0.2.7,192.0.2.0/26,2001:db8::/32", False),
        ("[2001:db8::7]:8443", "2001:db8::/32", True),
        ("files.example", "localhost,*", True),
        ("files.example", "", False),
    ],
)
def test_the_controller_reads_the_bypass_list_as_the_hosts_do(address, listed, direct):
    assert downloads.bypasses(address, listed) is direct


@pytest.mark.parametrize(("listed", "content"), [("a.example", b"by proxy"), ("127.0.0.0/8", b"direct")])
def test_a_download_goes_through_the_proxy_unless_it_is_listed(tmp_path, monkeypatch, listed, content):
    with (
        plain_server(lambda _: (200, {}, b"by proxy")) as (proxy, _),
        plain_server(lambda _: (200, {}, b"direct")) as (url, _),
    ):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", listed)
        Downloader(builders.settings()).fetch(url, tmp_path / "file")
    assert (tmp_path / "file").read_bytes() == content


def test_a_redirect_out_of_the_bypass_list_goes_through_the_proxy(tmp_path, monkeypatch):
    with (
        plain_server(lambda _: (200, {}, b"by proxy")) as (proxy, seen),
        plain_server(lambda _: (200, {}, b"direct")) as (far, _),
        plain_server(lambda _: (302, {"Location": f"{far}/file"}, b"")) as (near, _),
    ):
        monkeypatch.setenv("http_proxy", proxy)
        monkeypatch.setenv("no_proxy", near.removeprefix("http://"))
        Downloader(builders.settings()).fetch(near, tmp_path / "file")
    assert ((tmp_path / "file").read_bytes(), seen) == (b"by proxy", [f"GET {far}/file"])
