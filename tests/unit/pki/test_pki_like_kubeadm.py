"""Our certificates and kubeconfigs against those that each supported kubeadm makes from the same documents."""

from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import yaml
from cryptography import x509 as crypto

from plugins.module_utils.host import credentials, disk
from plugins.plugin_utils.base.yaml_text import to_yaml
from plugins.plugin_utils.formats import kinds, x509
from plugins.plugin_utils.pki import authorities, certificates
from unit import builders
from unit.programs import BALANCER_PORT, LONG_LIFETIME

ETCD_NAMES = {"serverCertSANs": ["etcd.example"], "peerCertSANs": ["192.0.2.99"]}
CASES = {
    "default names": builders.QUICK,
    "other range, domain and names": {
        **builders.QUICK,
        "service_cidr": "172.30.8.0/22",
        "dns_domain": "k8s.example",
        "cluster_name": "prod",
        "cert_sans": ["", "192.0.2.9", None, "API.example", "*.api.example", "2001:DB8:0::9", "m1"],
        "kubeadm_patches": [{"kind": "ClusterConfiguration", "etcd": {"local": ETCD_NAMES}}],
    },
    "IPv6 first for 100 years": {
        **builders.QUICK,
        **builders.DUAL_STACK_IPV6_FIRST,
        "ca_lifetime": "100y",
        "cert_lifetime": "100y",
    },
}


def pins_kubelet_to_own_master(kubeadm):
    """From 1.33 on kubeadm does. Ours goes through the balancer, and so outlives that API server."""
    return kinds.release(kubeadm.version).minor >= 33


def make_with_kubeadm(kubeadm, made, folder, allowed=()):
    config = to_yaml(made.init, made.cluster | {"certificatesDir": str(folder / "pki")})
    certs = kubeadm.run("init", "phase", "certs", "all", config=config, allowed=[LONG_LIFETIME])
    return certs + kubeadm.run(
        "init",
        "phase",
        "kubeconfig",
        "all",
        f"--kubeconfig-dir={folder}",
        config=config,
        allowed=[LONG_LIFETIME, BALANCER_PORT, *allowed],
    )


def make_both(kubeadm, given, ours, theirs):
    settings, now = builders.settings(**given), datetime.now(UTC)
    node = builders.node(ips=builders.ips_for(settings))
    made = builders.documents(version=kubeadm.version, for_node=node, kubeadm_issues=True, **given)
    leaves = [
        *certificates.leaves(made.cluster, node.name, node.ip, settings),
        certificates.kubelet_leaf(made.cluster, node.name),
    ]
    shared = authorities.complete({}, settings, now)
    for file in certificates.as_files(shared | certificates.issue(leaves, shared, settings, now), str(ours)):
        disk.write(file.path, file.content, file.mode)
    make_with_kubeadm(kubeadm, made, theirs)
    return SimpleNamespace(ours=ours, theirs=theirs, made=made, leaves=leaves, settings=settings)


@pytest.fixture(scope="module", params=CASES)
def both(request, kubeadm, tmp_path_factory):
    return make_both(kubeadm, CASES[request.param], tmp_path_factory.mktemp("ours"), tmp_path_factory.mktemp("theirs"))


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def traits(folder):
    def of(pem):
        [certificate] = x509.load_certificates(pem)
        found = {type(each.value): each for each in certificate.extensions}

        def members(kind):
            return set(found[kind].value) if kind in found else set()

        return {
            "subject": certificate.subject.rfc4514_string(),
            "issuer": certificate.issuer.rfc4514_string(),
            "key": x509.algorithm_of(certificate),
            "usage": found[crypto.KeyUsage],
            "constraints": found[crypto.BasicConstraints],
            "extended usage": members(crypto.ExtendedKeyUsage),
            "names": members(crypto.SubjectAlternativeName),
            "days": round((certificate.not_valid_after_utc - certificate.not_valid_before_utc).total_seconds() / 86400),
        }

    return {name: of(held["certificate"]) for name, held in credentials.public_view(str(folder)).items()}


def test_the_files_are_the_same(both):
    assert sorted(contents(both.ours)) == sorted(contents(both.theirs))
    assert len(contents(both.ours)) == 27


def test_keys_are_as_private_as_kubeadms(both):
    secret = [name for name in contents(both.ours) if name.endswith((".key", ".conf"))]
    assert {disk.mode_of(folder / name) for name in secret for folder in (both.ours, both.theirs)} == {0o600}


def test_subjects_usages_names_and_lifetimes_are_the_same(both):
    assert traits(both.ours) == traits(both.theirs)


def test_so_are_those_with_the_default_rsa_keys(newest_kubeadm, tmp_path):
    both = make_both(newest_kubeadm, {}, tmp_path / "ours", tmp_path / "theirs")
    assert traits(both.ours) == traits(both.theirs)
    assert traits(both.ours)["pki/apiserver"]["key"] == "RSA-2048"


def test_kubeconfigs_name_the_same_servers_and_users(both, kubeadm):
    def outline(folder):
        configs = {path.name: yaml.safe_load(path.read_text()) for path in folder.glob("*.conf")}
        return {
            name: (each["clusters"][0]["cluster"]["server"], each["contexts"], each["current-context"])
            for name, each in configs.items()
        }

    expected = outline(both.theirs)
    if pins_kubelet_to_own_master(kubeadm):
        assert expected["kubelet.conf"][0] == expected["scheduler.conf"][0]
        expected["kubelet.conf"] = (expected["admin.conf"][0], *expected["kubelet.conf"][1:])
    assert outline(both.ours) == expected


def test_we_keep_what_kubeadm_made(both, kubeadm):
    now, held = datetime.now(UTC), credentials.authorities(str(both.theirs))
    assert authorities.complete(held, both.settings, now) == held
    issuers = {name: held[f"{name}.crt"] for name in authorities.COMMON_NAMES}
    due = certificates.due(both.leaves, credentials.public_view(str(both.theirs)), issuers, both.settings, now)
    assert [leaf.name for leaf in due] == ["kubelet.conf"] * pins_kubelet_to_own_master(kubeadm)


def test_kubeadm_keeps_what_we_made(both, kubeadm):
    before = contents(both.ours)
    other_server = ['kubelet.conf" exists already but has an unexpected API Server URL']
    said = make_with_kubeadm(kubeadm, both.made, both.ours, other_server * pins_kubelet_to_own_master(kubeadm))
    assert "Generating" not in said
    assert contents(both.ours) == before
