"""Our TLS clients take the CAs that curl and Go take, under any Python."""

import ssl
import subprocess
from contextlib import contextmanager

import file_server
import pytest

from plugins.module_utils.host import web
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.controller.downloads import Downloader
from unit import builders
from unit.web import serving

pytestmark = pytest.mark.usefixtures("plain_environment")


@pytest.fixture(autouse=True)
def _strict_by_default(monkeypatch):
    """As from Python 3.13 on."""
    usual = ssl.create_default_context

    def strict(*arguments, **options):
        context = usual(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


@contextmanager
def served(folder):
    (folder / "files").mkdir()
    (folder / "files/a").write_text("content")
    with serving(file_server.make_server(folder, "127.0.0.1", 0)) as address:
        yield f"https://{address}/a"


def download(url, folder, **given):
    Downloader(builders.settings(**given)).fetch(url, folder / "copy")
    return (folder / "copy").read_text()


def test_a_strict_client_refuses_the_tests_ca(site):
    with pytest.raises(web.NotYet, match="CA cert does not include key usage"):
        web.request(site.url, ssl.create_default_context(cadata=site.ca))


@pytest.mark.parametrize("anchor", ["root", "intermediate"])
def test_a_plain_ca_is_trusted_when_given_and_when_the_system_has_it(tmp_path, monkeypatch, anchor):
    ca = file_server.make_certificate(tmp_path, "127.0.0.1")
    if anchor == "intermediate":
        (tmp_path / "root").mkdir()
        file_server.make_certificate(tmp_path / "root", "127.0.0.1")
        root = "-new -subj /CN=root -key root/ca.key -out root/ca.crt"
        below = "-new -subj /CN=test-ca -key ca.key -out ca.crt -CA root/ca.crt -CAkey root/ca.key"
        for options in (root, below):
            subprocess.run(f"openssl req -x509 {options}".split(), cwd=tmp_path, check=True, capture_output=True)
        ca = (tmp_path / "ca.crt").read_text()
    with served(tmp_path) as url:
        assert [download(url, tmp_path, trusted_cas=ca), web.request(url, web.tls(ca))] == ["content"] * 2
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.crt"))
        assert [download(url, tmp_path), web.request(url, web.tls(verify=True))] == ["content"] * 2


def test_a_certificate_for_another_name_is_refused_without_blaming_its_ca(tmp_path):
    ca = file_server.make_certificate(tmp_path, "192.0.2.1")
    with served(tmp_path) as url, pytest.raises(Invalid, match=r"mismatch.*Use a name that the certificate has"):
        download(url, tmp_path, trusted_cas=ca)
