"""No key reaches a change, a message, the stored plan or a worker."""

import json
import pickle

import pytest

from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.model import inventory
from plugins.plugin_utils.pki import authorities
from plugins.plugin_utils.planning import plan_summary
from plugins.plugin_utils.settings import table
from unit import builders

CA = authorities.complete({}, builders.settings(**builders.QUICK), builders.NOW)
CERTIFICATE, KEY = CA["pki/ca.crt"], CA["pki/ca.key"]
KEY_LINE = KEY.splitlines()[1]


def holds_a_key(thing):
    stored = pickle.dumps(thing)
    return b"PRIVATE KEY" in stored or KEY_LINE.encode() in stored


@pytest.fixture(scope="module")
def with_ca(blank):
    return blank.setting(ca_cert=CERTIFICATE, ca_key=KEY)


def test_the_plan_and_its_summary_hold_no_key(with_ca):
    made = with_ca.plan()
    assert not holds_a_key((made, plan_summary.changes(made)))


def test_changes_to_credentials_carry_no_text(with_ca):
    written = with_ca.written("m1")
    secret = [path for path in written if path.startswith("/etc/kubernetes/") and path.endswith((".key", ".conf"))]
    assert {written[path] for path in secret} == {None}
    assert len(secret) == 16


@pytest.mark.parametrize("certificate", [CERTIFICATE, KEY + CERTIFICATE], ids=["apart", "in one file"])
def test_the_stored_spec_holds_no_key_and_still_serves(with_ca, certificate):
    spec = with_ca.setting(ca_cert=certificate).spec()
    stored = inventory.without_secrets(spec, [])
    assert holds_a_key(spec)
    assert not holds_a_key(stored)
    restored = table.with_secrets_of(stored.common, spec.common)
    assert x509.certificate_pem(authorities.user_ca(restored, "", builders.NOW).certificate) == CERTIFICATE


def test_settings_do_not_print_the_key(with_ca):
    assert KEY_LINE not in repr(with_ca.spec())


@pytest.mark.parametrize(
    "value", [KEY_LINE, [KEY], KEY.replace(KEY_LINE, KEY_LINE[::-1])], ids=["bare", "list", "other"]
)
def test_a_wrong_or_disagreeing_key_is_named_but_not_shown(with_ca, value):
    problem = "\n".join(with_ca.setting("w1", ca_key=value).problems())
    assert "slipway_ca_key" in problem
    assert KEY_LINE not in problem
    assert KEY_LINE[::-1] not in problem


def test_a_key_under_a_misspelt_name_is_not_shown():
    assert builders.complaint(ca_kye=KEY) == "slipway_ca_kye is not a setting. Did you mean slipway_ca_key?"


def test_a_worker_is_sent_the_cas_pin_and_no_credential(with_ca):
    made, settings = with_ca.plan(), with_ca.spec().common
    context = builders.context(settings=settings, node=made.nodes["w1"], cluster=made.cluster)
    request = builders.join_request(context, made.hosts["w1"], CA, CERTIFICATE)
    assert [file["path"] for file in request["files"] if holds_a_key(file)] == ["/etc/kubernetes/pki/kubelet.key"]
    assert not holds_a_key(request | {"files": []})
    assert "client-key-data" not in json.dumps(request)
    assert request["join"]["discovery"]["bootstrapToken"]["caCertHashes"] == [
        x509.pin(x509.load_certificates(CERTIFICATE)[0])
    ]


def test_a_worker_is_not_told_the_api_servers_flags(blank):
    estate = blank.setting(api_server_args={"oidc-client-id": "for-masters"})
    assert [host for host in ("m1", "w1") if "for-masters" in str(estate.written(host))] == ["m1"]
