"""Registries, mirrors, proxies, CAs, versions and checksums as people type them."""

import pytest

from plugins.plugin_utils.formats.sources import Registry
from plugins.plugin_utils.pki import authorities
from unit import builders

SUM = "ab" * 32
CA = authorities.complete({}, builders.settings(**builders.QUICK), builders.NOW)
HUB_BY_MIRROR = {"docker.io": Registry(mirrors=("m.example:5000/hub",)), "m.example:5000": Registry()}


@pytest.mark.parametrize(
    "typed",
    [
        {"docker.io": {"mirrors": ["m.example:5000/hub"]}},
        {"docker.io": {"mirrors": "https://m.example:5000/hub/"}},
        {"Docker.io": {"mirrors": "HTTPS://M.example:5000/hub"}},
        {"registry-1.docker.io": {"mirrors": "https://m.example:5000/v2/hub"}},
        {"https://index.docker.io/v1/": {"mirrors": [" m.example:5000/hub ", None]}},
        '{"docker.io": {"mirrors": ["m.example:5000/hub"]}}',
        "docker.io:\r\n  mirrors:\r\n  - m.example:5000/hub\r\n",
    ],
)
def test_one_mirror_in_many_spellings(typed):
    assert builders.settings(registries=typed).registries == HUB_BY_MIRROR


@pytest.mark.parametrize("order", [1, -1])
def test_a_mirror_keeps_its_own_options_whatever_the_order(order):
    entries = [
        ("docker.io", {"mirrors": "http://m.example/hub, m.example/other, b.example"}),
        ("m.example", {"username": 1001, "password": " a #b\n", "mirrors": None}),
        ("b.example", {"skip_verify": "Yes"}),
    ]
    assert builders.settings(registries=dict(entries[::order])).registries == {
        "docker.io": Registry(mirrors=("m.example/hub", "m.example/other", "b.example")),
        "m.example": Registry(username="1001", password=" a #b", plain_http=True),
        "b.example": Registry(skip_verify=True),
    }


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        ({"r.example": {"password": "hunter2"}}, "r.example, which needs both a username and a password."),
        ({"r.example": {"username": None, "password": "hunter2"}}, "needs both a username and a password."),
        ({"r.example": {"username": "me", "password": 1234}}, "not read as text. Put it in quotes."),
        ({"r.example": {"pasword": "hunter2"}}, "has the option pasword. Did you mean password?"),
        ({"r.example/team": {}}, "has a path. Name the registry alone."),
        ({"r.example": ["m.example"]}, "r.example, which must be a mapping"),
        ({"me:hunter2@r.example": {}}, "holds r.example, which is not a registry"),
        ({"r.example": {"mirrors": "harbor"}}, "r.example, which has a mirror that is not a registry"),
        ({"r.example": {"mirrors": "https://me:hunter2@m.example"}}, "Give the mirror an entry of its own"),
    ],
)
def test_a_wrong_registry_is_named_without_its_password(typed, reason):
    complaint = builders.complaint(registries=typed)
    assert reason in complaint
    assert "hunter2" not in complaint


@pytest.mark.parametrize(
    ("name", "typed", "wanted"),
    [
        ("http_proxy", "proxy.example:3128", "http://proxy.example:3128"),
        ("https_proxy", " http://me:p%40ss@[2001:db8::1]:3128/ ", "http://me:p%40ss@[2001:db8::1]:3128"),
        ("no_proxy", "a.example, .b.example 10.0.0.0/8,", ("a.example", ".b.example", "10.0.0.0/8")),
        ("no_proxy", ["*.a.example", "::1,b.example:5000"], ("*.a.example", "::1", "b.example:5000")),
        ("bundle", "file:///srv/my bundle.tar", "/srv/my bundle.tar"),
        ("bundle", "https://files.example/k8s.tar?sig=a/", "https://files.example/k8s.tar?sig=a/"),
        ("bundle_architectures", "X86_64,linux/aarch64,amd64", ("amd64", "arm64")),
        ("program_versions", "runc=v1.4.2, crictl=None", {"runc": "1.4.2", "crictl": "none"}),
        ("program_versions", {"crictl": False, "containerd": "2.1.0"}, {"crictl": "none", "containerd": "2.1.0"}),
        ("checksums", f"calico/v3.32.1=sha256:{SUM.upper()}", {"calico/3.32.1": SUM}),
    ],
)
def test_values_as_people_type_them(name, typed, wanted):
    assert getattr(builders.settings(**{name: typed}), name) == wanted


@pytest.mark.parametrize(
    ("name", "typed", "reason"),
    [
        ("mirror", "files.example/hunter2", "is not an address such as"),
        ("mirror", "https://files..example/hunter2", "is not an address such as"),
        ("http_proxy", "http://me:hunter2'@proxy.example", "Write special characters in a password as %XX."),
        ("http_proxy", "http://me:12#hunter2@proxy.example", "Write special characters in a password as %XX."),
        ("http_proxy", "socks5://me:hunter2@proxy.example", "is not an address such as"),
        ("no_proxy", "a.example;b.example", "is not a name, a domain, an address or a CIDR."),
        ("program_versions", {"runc": 1.4}, "Give all three parts of a version"),
        ("program_versions", "contianerd=2.3.4", "Did you mean containerd?"),
        ("program_versions", "containerd=1.7.27", "set slipway_runtime to host-containerd."),
        ("checksums", {"runc/1.4/amd64": SUM}, "Write program/version/architecture"),
        ("checksums", {"runc/1.4.3/amd64": SUM[1:]}, "that is 64 hexadecimal digits."),
        ("trusted_cas", "/etc/ssl/ours.crt", "is not PEM text. To read a file, use"),
        ("trusted_cas", CA["pki/ca.key"], "holds no readable certificate."),
    ],
    ids=lambda value: "a key" if "PRIVATE" in str(value) else None,
)
def test_wrong_values_get_a_reason_and_show_no_secret(name, typed, reason):
    complaint = builders.complaint(**{name: typed})
    assert reason in complaint
    assert "hunter2" not in complaint
    assert "PRIVATE" not in complaint


def test_trusted_cas_keep_every_certificate_and_nothing_else():
    first, second = CA["pki/ca.crt"], CA["pki/etcd/ca.crt"]
    typed = f"\ufeffsubject=ours\n{first}{CA['pki/ca.key']}\n{second}".replace("\n", "\r\n")
    assert builders.settings(trusted_cas=typed).trusted_cas == first + second
