"""When a certificate is kept, and when it is issued again."""

import base64
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.serialization import Encoding
from hypothesis import given, settings
from hypothesis import strategies as st

from plugins.module_utils.host import credentials, disk
from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.pki import authorities, certificates
from unit import builders
from unit.builders import NOW, QUICK
from unit.estate import view_of

DAY = timedelta(days=1)


def leaves(name="m1", **given):
    cluster = builders.documents(**QUICK | given).cluster
    return certificates.leaves(cluster, name, "192.0.2.11", builders.settings(**QUICK | given))


def issued(**given):
    chosen = builders.settings(**QUICK | given)
    shared = authorities.complete({}, chosen, NOW)
    return shared | certificates.issue(leaves(**given), shared, chosen, NOW)


def due(files, now=NOW, view=None, **given):
    issuers = {name: files[f"{name}.crt"] for name in authorities.COMMON_NAMES}
    found = certificates.due(leaves(**given), view or view_of(files), issuers, builders.settings(**QUICK | given), now)
    return {leaf.name: reason for leaf, reason in found.items()}


def certificate(files, name="pki/apiserver"):
    return x509.load_certificates(files[f"{name}.crt"])[0]


def all_because(reason):
    return {leaf.name: reason for leaf in leaves()}


@pytest.fixture(scope="module")
def files():
    return issued()


@pytest.mark.parametrize("days", [0, 100, 291])
def test_valid_certificates_are_kept(files, days):
    assert due(files, NOW + days * DAY) == {}


@pytest.mark.parametrize("days", [293, 400])
def test_all_are_renewed_in_their_last_fifth_and_after_expiry(files, days):
    assert due(files, NOW + days * DAY) == all_because("it expires on 2031-06-01")


def test_renewal_keeps_the_ca(files):
    later = NOW + 400 * DAY
    renewed = files | certificates.issue(leaves(), files, builders.settings(**QUICK), later)
    assert due(renewed, later) == {}
    certificate(renewed).verify_directly_issued_by(certificate(files, "pki/ca"))


def test_a_new_name_and_address_reissue_only_the_api_servers(files):
    assert due(files, cert_sans="api.example,192.0.2.9") == {
        "pki/apiserver": "its names change: +192.0.2.9 +api.example"
    }


def test_a_dropped_name_is_taken_out():
    assert due(issued(cert_sans="api.example")) == {"pki/apiserver": "its names change: -api.example"}


def test_another_spelling_of_the_same_names_changes_nothing():
    assert due(issued(cert_sans="api.example,2001:db8::9"), cert_sans=["2001:DB8:0::9", "", "API.example."]) == {}


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"key_algorithm": "RSA-2048"}, "its key is not RSA-2048"),
        ({"cert_lifetime": "90d"}, "its lifetime is longer than the setting"),
        ({"cert_lifetime": "2y"}, "its lifetime is shorter than the setting"),
    ],
)
def test_a_changed_setting_reissues_all(files, given, reason):
    assert due(files, **given) == all_because(reason)


def test_certificates_from_a_clock_far_ahead_are_reissued(files):
    assert due(files, NOW - DAY) == all_because("it is not valid yet")


def test_damage_on_disk_reissues_only_what_is_damaged(files, tmp_path):
    other = issued()
    damaged = files | {
        "pki/apiserver.crt": files["pki/apiserver.crt"][:300],
        "pki/etcd/peer.key": files["pki/etcd/server.key"],
        "pki/front-proxy-client.key": "",
        "scheduler.conf": "\0\0\0",
        "admin.conf": files["admin.conf"].replace("127.0.0.1:7443", "192.0.2.99:6443"),
        "super-admin.conf": other["super-admin.conf"],
        "controller-manager.conf": files["scheduler.conf"],
    }
    del damaged["pki/etcd/server.crt"]
    for file in certificates.as_files(damaged, str(tmp_path)):
        disk.write(file.path, file.content, file.mode)
    view = credentials.public_view(str(tmp_path))
    broken = ("pki/apiserver", "pki/etcd/peer", "pki/front-proxy-client", "scheduler.conf")
    assert due(files, view=view) == dict.fromkeys(broken, "it is damaged, or lacks its key") | {
        "pki/etcd/server": "it is missing",
        "admin.conf": "it must name https://127.0.0.1:7443 and the cluster's CA",
        "super-admin.conf": "another CA signed it",
        "controller-manager.conf": "its subject or usage is wrong",
    }
    assert "PRIVATE KEY" not in repr(view)


def test_one_wrong_byte_anywhere_in_a_certificate_reissues_it(files):
    whole, leaf, chosen = certificate(files).public_bytes(Encoding.DER), leaves()[0], builders.settings(**QUICK)
    kept = []
    for place in range(len(whole)):
        flipped = whole[:place] + bytes([whole[place] ^ 0x14]) + whole[place + 1 :]
        pem = f"-----BEGIN CERTIFICATE-----\n{base64.encodebytes(flipped).decode()}-----END CERTIFICATE-----\n"
        view = {leaf.name: {"certificate": pem, "has_key": True}}
        if not certificates.due([leaf], view, {leaf.issuer: files["pki/ca.crt"]}, chosen, NOW):
            kept.append(place)
    assert kept == []


def test_everything_is_backdated_for_hosts_whose_clocks_are_behind(files):
    starts = {x509.validity(x509.load_certificates(each["certificate"])[0])[0] for each in view_of(files).values()}
    assert starts == {NOW - timedelta(minutes=5)}


def test_the_default_lifetimes_are_ten_years_and_one(files):
    assert x509.validity(certificate(files, "pki/ca"))[1] == NOW + 3650 * DAY
    assert x509.validity(certificate(files))[1] == NOW + 365 * DAY


def test_lifetimes_of_a_hundred_years():
    century = {"ca_lifetime": "100y", "cert_lifetime": "100y"}
    files = issued(**century)
    assert {x509.validity(certificate(files, name))[1] for name in ("pki/ca", "pki/apiserver")} == {NOW + 36500 * DAY}
    assert due(files, NOW + 30000 * DAY, **century) == {}


def test_no_certificate_outlives_its_ca_and_that_causes_no_reissue():
    files = issued(ca_lifetime="2y", cert_lifetime="100y")
    assert x509.validity(certificate(files))[1] == NOW + 730 * DAY
    assert due(files, NOW + 729 * DAY, cert_lifetime="100y") == {}


@settings(max_examples=20)
@given(st.integers(60, 36500 * 86400))
def test_a_new_certificate_is_never_due_whatever_its_lifetime(seconds):
    assert due(issued(cert_lifetime=f"{seconds}s"), cert_lifetime=f"{seconds}s") == {}


@pytest.mark.filterwarnings("error")
def test_the_longest_node_name_is_kept_whole(files):
    name, chosen = "n" * 63, builders.settings(**QUICK)
    wanted = [*leaves(name), certificates.kubelet_leaf(builders.documents().cluster, name)]
    view = view_of(certificates.issue(wanted, files, chosen, NOW))
    [kubelet] = x509.load_certificates(view["kubelet.conf"]["certificate"])
    assert x509.profile_of(kubelet).common_name == f"system:node:{name}"
    issuers = {each: files[f"{each}.crt"] for each in authorities.COMMON_NAMES}
    assert certificates.due(wanted, view, issuers, chosen, NOW) == {}


def test_a_masters_kubelet_starts_from_the_file_that_it_rotates(files):
    leaf = certificates.kubelet_leaf(builders.documents().cluster, "m1")
    start = certificates.kubelet_start(leaf, files, builders.settings(**QUICK), NOW)
    assert "client-key: /var/lib/kubelet/pki/kubelet-client-current.pem" in start["kubeconfig"]
    assert x509.public_pem(x509.load_certificates(start["identity"])[0]) == x509.public_pem(
        x509.load_key(start["identity"])
    )
