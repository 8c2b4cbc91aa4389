"""What a master signs with no controller: the real kubeadm makes it, and cryptography judges it."""

import ipaddress
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from cryptography import x509 as library
from cryptography.hazmat.primitives import hashes, serialization

from plugins.module_utils.host import der, signing
from plugins.module_utils.shared import layout
from plugins.module_utils.steps.renewal import kubelets, offers
from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.pki import authorities, certificates
from unit import builders, programs

NOW = datetime.now(UTC).replace(microsecond=0)
SETTINGS = builders.settings(**builders.QUICK, cert_lifetime="90d")
SHARED = authorities.complete({}, SETTINGS, NOW)
KUBELET = certificates.kubelet_serving_leaf("w1", ["192.0.2.21", "2001:db8::21"])


def issued(leaf, settings=SETTINGS, now=NOW):
    return certificates.issue([leaf], SHARED, settings, now)[f"{leaf.name}.crt"]


@pytest.fixture
def master(kubeadm, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "KUBEADM", str(programs._binaries(kubeadm.version) / "kubeadm"))
    monkeypatch.setattr(layout, "RUN_DIR", str(tmp_path))
    monkeypatch.setattr(signing, "read_ledger", lambda: {"node": {"name": "m1", "ips": ["192.0.2.11"]}})
    return tmp_path


@pytest.mark.parametrize(
    "leaf", [KUBELET, certificates.member_leaves({}, "e1", "192.0.2.31")[1]], ids=["kubelet", "etcd"]
)
def test_a_playbook_finds_nothing_wrong_with_what_a_timer_renewed(master, leaf):
    authority = {"certificate": SHARED[f"{leaf.issuer}.crt"], "key": SHARED[f"{leaf.issuer}.key"]}
    old = issued(leaf, builders.settings(**builders.QUICK, cert_lifetime="1h"))
    new = signing.renewed(old, authority, certificates.signing(SETTINGS))
    view = {leaf.name: {"certificate": new["certificate"], "has_key": True}}
    assert certificates.due([leaf], view, {leaf.issuer: authority["certificate"]}, SETTINGS, NOW) == {}
    assert "PRIVATE KEY" in new["key"]
    assert list(master.iterdir()) == []


def test_metrics_server_gets_a_certificate_from_a_ca_of_its_own(master):
    pairs = signing.with_own_authority(["metrics-server.kube-system.svc"], certificates.signing(SETTINGS))
    [ca], [leaf] = (x509.load_certificates(pair["certificate"]) for pair in pairs)
    assert x509.is_signed_by(leaf, ca)
    assert "metrics-server.kube-system.svc" in x509.profile_of(leaf).sans
    assert round((x509.validity(leaf)[1] - NOW) / timedelta(days=1)) == 90


def test_dates_are_read_on_both_sides_of_2050():
    lasting = authorities.complete({}, builders.settings(**builders.QUICK, ca_lifetime="100y"), NOW)["pki/ca.crt"]
    for pem in (issued(KUBELET), lasting):
        expected = x509.validity(x509.load_certificates(pem)[0])
        assert der.validity(pem) == tuple(moment.timestamp() for moment in expected)


def test_an_offer_stands_only_for_the_certificate_that_it_was_made_for():
    held, settings = issued(KUBELET), certificates.signing(SETTINGS)
    offer = {"certificate": issued(KUBELET), "key": "", "replaces": offers.digest(held)}
    assert offers.stands(offer, held + SHARED["pki/ca.crt"], settings)
    assert not offers.stands(offer, issued(KUBELET), settings)


@pytest.mark.parametrize(
    ("common_name", "names", "is_approved"),
    [
        ("system:node:w1", ["w1", "192.0.2.21"], True),
        ("system:node:w1", ["w1", "192.0.2.11"], False),
        ("system:node:w1", ["w1", "kubernetes.default.svc"], False),
        ("system:node:w2", ["w1"], False),
    ],
)
def test_a_timer_approves_only_the_names_that_a_kubelet_has(common_name, names, is_approved):
    subject = library.Name.from_rfc4514_string(f"CN={common_name},O=system:nodes")
    listed = [library.IPAddress(ipaddress.ip_address(n)) if n[0].isdigit() else library.DNSName(n) for n in names]
    request = library.CertificateSigningRequestBuilder().subject_name(subject)
    request = request.add_extension(library.SubjectAlternativeName(listed), critical=False)
    pem = request.sign(x509.new_key("ECDSA-P256"), hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode()
    assert kubelets.asks_for_no_more(pem, issued(KUBELET)) == is_approved
    assert not kubelets.asks_for_no_more(pem[:200] + pem[265:], issued(KUBELET))


def test_a_host_takes_no_offer_for_a_certificate_that_it_no_longer_has(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "KUBERNETES_DIR", str(tmp_path))
    monkeypatch.setattr(offers.etcd_service, "share_certificates", lambda *_: None)
    held, written = issued(KUBELET), []
    (tmp_path / "kubelet.crt").write_text(held)
    host = SimpleNamespace(write=written.extend)
    offer = {"certificate": "new", "key": "its key", "replaces": offers.digest(issued(KUBELET))}
    assert offers.take(host, {"kubelet": offer}) == []
    assert offers.take(host, {"kubelet": offer | {"replaces": offers.digest(held)}}) == ["kubelet"]
    assert [(file["content"], file["mode"]) for file in written] == [("its key", 0o600), ("new", 0o644)]


@pytest.mark.parametrize(
    ("nodes", "lifetime", "spacing"), [(5, 365 * 86400, 60), (1000, 365 * 86400, 7.2), (4, 300, 7.5)]
)
def test_kubelets_restart_one_after_the_other(nodes, lifetime, spacing):
    delays = [kubelets.delay(position, nodes, lifetime) for position in range(nodes)]
    assert delays == pytest.approx([position * spacing for position in range(nodes)])
