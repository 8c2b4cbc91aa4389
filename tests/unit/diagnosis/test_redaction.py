"""No secret reaches a report or the support bundle, and the rest stays readable."""

import base64
import json

import pytest

from plugins.module_utils.shared.state import Unit
from plugins.module_utils.steps.examining import collecting, services
from plugins.plugin_utils.controller import support_bundle
from plugins.plugin_utils.diagnosis import redaction
from plugins.plugin_utils.settings.table import TABLE, Settings
from unit import builders, reports

WORD = "hunter2-Xq"
KEY = base64.b64encode(bytes(range(100, 132))).decode()


@pytest.mark.parametrize(
    "text",
    [
        f"password = '{WORD}'",
        f'"password":"{WORD}","user":"me"',
        f'msg="auth {{\\"password\\":\\"{WORD}\\"}}"',
        f"    - --oidc-client-secret={WORD}",
        f"  password: two words {WORD}",
        f"E0101 login failed with token={WORD} for me",
        f"client-key-data: {WORD}",
        f"    - name: DB_PASSWORD\n      value: {WORD}",
        f"    - --password\n    - {WORD}",
        f'line 3 of config.toml is: password = "an unclosed {WORD}',
        f"HTTPS_PROXY=http://me:{WORD}@proxy:3128",
        f"Authorization: Bearer {WORD}",
        f"container &Container{{Name:db,Image:x,Args:[-p {WORD}],Env:[]}} start failed",
        f"-----BEGIN EC PRIVATE KEY-----\n{WORD}\n-----END EC PRIVATE KEY-----",
        f"-----BEGIN PRIVATE KEY-----\n{WORD}",
        f"eyJhbGciOiJSUzI1NiJ9.eyJzdWIiOiIxIn0.{WORD}",
    ],
)
def test_what_looks_like_a_secret_is_hidden(text):
    assert WORD not in redaction.Redactor([]).text(text)


def test_a_key_and_a_bootstrap_token_need_no_name():
    assert redaction.Redactor([]).text(f"got {KEY} and abcdef.0123456789abcdef") == "got (hidden) and abcdef.(hidden)"


@pytest.mark.parametrize(
    "text",
    [
        "    - --client-cert-auth=true",
        "--authorization-mode=Node,RBAC --token-auth-file=/etc/kubernetes/pki/tokens.csv",
        "failed to create shim task 9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        "pull registry.k8s.io/pause@sha256:9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08",
        'Get "https://127.0.0.1:7443/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/w1": EOF',
    ],
)
def test_the_rest_stays(text):
    assert redaction.Redactor([]).text(text) == text


@pytest.mark.parametrize(
    "given",
    [
        {"registries": {"r.example.com": {"username": "me", "password": WORD}}},
        {"https_proxy": f"http://me:{WORD}@proxy.example.com:3128"},
        {"mirror": f"https://me:{WORD}@files.example.com"},
        {"backup_passphrase": WORD},
        {"backup_command": f"rclone copy --s3-secret-access-key {WORD}"},
        {"cloud_provider": "openstack", "cloud_config": f"[Global]\napplication-credential = {WORD}\n"},
        {"api_server_args": {"some-secret": WORD}},
        {"containerd_config": {"plugins": {"io.containerd.cri.v1.images": {"auth": {"identity": WORD}}}}},
        {"addons": [{"name": "shop", "chart": "./shop", "values": {"db": {"password": WORD}}}]},
        {
            "static_pod_patches": [
                {
                    "target": "etcd",
                    "patch": {"spec": {"containers": [{"name": "etcd", "env": [{"name": "A_TOKEN", "value": WORD}]}]}},
                }
            ]
        },
    ],
    ids=lambda given: list(given)[-1],
)
def test_a_secret_of_the_settings_is_hidden_wherever_it_stands(given):
    settings = builders.settings(**given)
    redactor = redaction.Redactor(redaction.secrets_in(settings, TABLE))
    assert (
        redactor.text(f"saw {WORD} and {base64.b64encode(WORD.encode()).decode()}").rstrip("=")
        == "saw (hidden) and (hidden)"
    )
    shown = redaction.shown_settings(settings, Settings(), redaction.Redactor([]))
    assert (WORD in json.dumps(shown), f"slipway_{list(given)[-1]}" in shown) == (False, True)


def test_free_text_of_the_settings_is_never_shown_and_plain_values_are():
    given = {
        "master_files": {"/etc/kubernetes/pki/t.csv": WORD},
        "kubelet_config": {"maxPods": 50},
        "pod_cidr": "10.8.0.0/16",
    }
    shown = redaction.shown_settings(builders.settings(**given), Settings(), redaction.Redactor([]))
    assert [shown[f"slipway_{name}"] for name in given] == [
        {"/etc/kubernetes/pki/t.csv": "(hidden)"},
        {"maxPods": 50},
        ["10.8.0.0/16"],
    ]


@pytest.mark.parametrize(
    "variable",
    ["- name: DSN\n      value: {}", "- value: {}\n      name: DSN", "- name: DSN\n      value: |\n        {}"],
)
def test_no_variable_of_a_static_pod_is_quoted_from_an_edit_or_put_in_the_bundle(sound, variable):
    path = "/etc/kubernetes/manifests/kube-scheduler.yaml"
    good, edited = (f"    env:\n    {variable.format(word)}\n    image: scheduler\n" for word in ("old", WORD))
    shown = redaction.Redactor([]).file(f"hosts/m1{path}", edited)
    assert (WORD in shown, "name: DSN" in shown, "image: scheduler" in shown) == (False, True, True)
    components = {"kube-scheduler": {"inputs": "", "edits": {path: [edited, good]}}}
    [fault] = reports.roots(sound.having("m1", components=components, unhealthy_pods={"kube-scheduler": "refused"}))
    assert fault.evidence == f"refused; {path} was edited"


def test_what_a_program_has_said_is_evidence_and_so_is_redacted(sound):
    units = sound.states["m1"].units | {"slipway-backup.timer": Unit(exists=True, active=True, enabled=True)}
    estate = sound.having("m1", backup_failure=WORD, units=units).with_live(network_errors=[f"on w1, {WORD}"])
    assert [(WORD in fault.cause, WORD in fault.evidence) for fault in reports.found(estate)] == [(False, True)] * 2


@pytest.mark.parametrize("count", [1, 5, 40, 1000, 5000])
def test_the_bundle_is_bounded_and_a_host_at_fault_gets_a_full_share(count):
    hosts = [f"w{number}" for number in range(count)]
    shares = support_bundle.shares(hosts, ["gone", hosts[-1]])
    assert (set(shares), sum(shares.values()) <= 32 << 20, shares[hosts[-1]]) == (set(hosts), True, 1 << 20)


def test_a_host_keeps_to_its_share_with_the_whole_last_lines_of_its_logs(monkeypatch):
    log = "".join(f"line {number} é\n" for number in range(5000))
    texts = {"etc/os-release": "a: 1\n", "var/lib/kubelet/config.yaml": log, "logs/one.log": log, "logs/other.log": log}
    monkeypatch.setattr(collecting, "_texts", lambda _: texts.items())
    kept = collecting.collect({"most_bytes": 3000, "has_api": False})
    assert 2900 < sum(len(text.encode()) for text in kept.values()) <= 3000
    assert (kept["etc/os-release"], "var/lib/kubelet/config.yaml" in kept) == ("a: 1\n", False)
    assert log.endswith("\n" + kept["logs/one.log"])


def test_the_telling_line_is_the_first_that_ends_a_start():
    ended = [
        "I0101 starting",
        "E0101 a passing error",
        "[ALERT] parsing [/x.cfg:2] : unknown keyword",
        "[ALERT] Fatal errors",
    ]
    assert services.telling_line([["I0101 starting"], ended]) == ended[2]
    assert services.telling_line([ended[:2]]) == ended[1]
    assert services.telling_line([]) == ""
