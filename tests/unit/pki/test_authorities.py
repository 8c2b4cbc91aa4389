"""The CAs: made once, never replaced, and the user's own where one is given."""

import hashlib
from datetime import timedelta

import pytest
from cryptography import x509 as crypto
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ed25519

from plugins.module_utils.shared import layout
from plugins.plugin_utils.base.problems import Refusal
from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.pki import authorities, certificates
from unit import builders
from unit.builders import NOW, QUICK


def authority(name, issuer=None, *, is_ca=True, days=1000):
    key, subject = x509.new_key("ECDSA-P256"), crypto.Name.from_rfc4514_string(f"CN={name},O=Example")
    certificate = (
        crypto.CertificateBuilder(issuer.certificate.subject if issuer else subject, subject, key.public_key(), 7)
        .not_valid_before(NOW - timedelta(days=100))
        .not_valid_after(NOW + timedelta(days=days))
        .add_extension(crypto.BasicConstraints(is_ca, None), critical=True)
        .sign(issuer.key if issuer else key, hashes.SHA256())
    )
    return x509.Authority(certificate, key)


def own(ca):
    return {"ca_cert": x509.certificate_pem(ca.certificate), "ca_key": x509.key_pem(ca.key)}


def pkcs8(key, encryption):
    return key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, encryption).decode()


def complete(held=None, now=NOW, **given):
    return authorities.complete(held or {}, builders.settings(**QUICK | given), now)


def api_certificate(shared):
    settings = builders.settings(**QUICK)
    leaf = certificates.leaves(builders.documents().cluster, "m1", "192.0.2.11", settings)[0]
    return x509.load_certificates(certificates.issue([leaf], shared, settings, NOW)["pki/apiserver.crt"])[0]


ROOT = authority("root")
INTERMEDIATE = authority("intermediate", ROOT)


@pytest.fixture(scope="module")
def shared():
    return complete()


def test_there_are_three_cas_and_a_service_account_pair_each_with_its_own_key(shared):
    assert sorted(shared) == sorted(layout.AUTHORITY_FILES)
    assert len(set(shared.values())) == 8
    assert shared["pki/sa.pub"] == x509.public_pem(x509.load_key(shared["pki/sa.key"]))


@pytest.mark.parametrize("given", [{}, {"key_algorithm": "RSA-4096"}, {"ca_lifetime": "100y"}])
def test_no_setting_replaces_a_ca(shared, given):
    assert complete(shared, **given) == shared


def test_an_expired_ca_is_kept_and_refused(shared):
    later = NOW + timedelta(days=4000)
    assert complete(shared, later) == shared
    with pytest.raises(Refusal, match=r"pki/ca.crt is valid only from 2030-06-01 11:55 to 2040-05-29 12:00 UTC"):
        authorities.signer(shared, authorities.CLUSTER, later)


def test_a_damaged_ca_is_kept_and_refused(shared):
    damaged = shared | {"pki/ca.crt": ""}
    assert complete(damaged) == damaged
    with pytest.raises(Refusal, match=r"pki/ca.crt holds no readable certificate"):
        api_certificate(damaged)


@pytest.mark.parametrize("lost", ["pki/ca.key", "pki/etcd/ca.key", "pki/front-proxy-ca.key", "pki/sa.key"])
def test_a_lost_key_is_never_made_anew(shared, lost):
    with pytest.raises(Refusal, match=f"exists without {lost}"):
        complete({name: content for name, content in shared.items() if name != lost})


def test_a_lost_public_key_is_derived_again(shared):
    assert complete({name: content for name, content in shared.items() if name != "pki/sa.pub"}) == shared


def test_the_users_root_signs_for_the_cluster_only():
    shared = complete(**own(ROOT))
    api_certificate(shared).verify_directly_issued_by(ROOT.certificate)
    assert [name for name, content in shared.items() if content in own(ROOT).values()] == ["pki/ca.key", "pki/ca.crt"]
    assert complete(shared, **own(ROOT)) == shared


@pytest.mark.parametrize("chain", [(INTERMEDIATE,), (INTERMEDIATE, ROOT), (ROOT, INTERMEDIATE)])
def test_of_a_chain_only_the_intermediate_is_trusted(chain):
    shared = complete(ca_cert="".join(own(each)["ca_cert"] for each in chain), ca_key=own(INTERMEDIATE)["ca_key"])
    assert shared["pki/ca.crt"] == own(INTERMEDIATE)["ca_cert"]
    api_certificate(shared).verify_directly_issued_by(INTERMEDIATE.certificate)


def test_files_as_windows_saves_them_are_read():
    given = {"ca_cert": own(ROOT)["ca_cert"], "ca_key": pkcs8(ROOT.key, serialization.NoEncryption())}
    shared = complete(**{name: "\ufeff" + pem.replace("\n", "\r\n") for name, pem in given.items()})
    assert (shared["pki/ca.crt"], shared["pki/ca.key"]) == tuple(own(ROOT).values())


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"ca_key": own(INTERMEDIATE)["ca_key"]}, "slipway_ca_cert does not belong to slipway_ca_key"),
        ({"ca_key": pkcs8(ROOT.key, serialization.BestAvailableEncryption(b"word"))}, "slipway_ca_key is encrypted"),
        ({"ca_key": own(ROOT)["ca_cert"]}, "slipway_ca_key is not a private key"),
        ({"ca_key": pkcs8(ed25519.Ed25519PrivateKey.generate(), serialization.NoEncryption())}, "neither an RSA nor"),
        ({"ca_cert": own(ROOT)["ca_key"]}, "slipway_ca_cert holds no readable certificate"),
        (own(authority("leaf", ROOT, is_ca=False)), "slipway_ca_cert is not a CA"),
        (own(authority("old", days=-1)), "slipway_ca_cert is valid only from"),
    ],
    ids=["mismatched", "encrypted", "no key", "Ed25519", "no certificate", "leaf", "expired"],
)
def test_an_unfit_ca_is_refused_in_the_plan(blank, given, message):
    problem = blank.setting(**own(ROOT) | given).problem()
    assert message in problem
    assert "BEGIN" not in problem


def test_a_clusters_ca_cannot_be_exchanged(built):
    assert built.setting(**own(ROOT)).problem().startswith("slipway_ca_cert is not the CA that the cluster has")


def test_a_cluster_on_the_users_ca_converges_with_and_without_the_setting(blank):
    built = blank.setting(**own(INTERMEDIATE)).applied()
    assert built.plays() == built.setting(ca_cert=None, ca_key=None).plays() == {}


def test_the_pin_is_the_hash_of_the_public_key():
    key = ROOT.key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    assert x509.pin(ROOT.certificate) == f"sha256:{hashlib.sha256(key).hexdigest()}"
