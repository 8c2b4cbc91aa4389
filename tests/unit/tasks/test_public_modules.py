"""pki, kubeadm_config and cni_manifest, alone in a user's playbook. A run is slow, so the tests share two."""

import base64
import json
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
import yaml

from plugins.module_utils.host import disk
from plugins.module_utils.shared import layout
from plugins.plugin_utils.formats import x509
from plugins.plugin_utils.pki import authorities
from unit import builders
from unit.programs import ansible

TOKEN = "s3cret.q1w2e3r4t5y6u7i8"
CA = authorities.complete({}, builders.settings(**builders.QUICK), datetime.now(UTC))
PIN = x509.pin(x509.load_certificates(CA["pki/ca.crt"])[0])
NODE = {"node_name": "M1", "node_ip": "192.0.2.11"}
PKI = {**NODE, **builders.QUICK, "dest": "{{ out }}/kubernetes", "ca_cert": "{{ ca }}", "ca_key": "{{ key }}"}
INIT = {**NODE, "version": "v1.34.3", "pod_cidr": "10.77.0.0/16"}
JOIN = {**INIT, "role": "node", "cluster_ca": "{{ ca }}", "token": "{{ token }}", "dest": "{{ out }}/join.yaml"}
FIRST = {
    "pki": ("pki", PKI),
    "init": ("kubeadm_config", {**INIT, "dest": "{{ out }}/init.yaml"}),
    "join": ("kubeadm_config", JOIN),
    "cni": ("cni_manifest", {"cni": "routed", "pod_cidr": "10.77.0.0/16", "node_name": "m1", "dest": "{{ out }}/cni"}),
}
LATER = {
    **{f"{name}_again": task for name, task in FIRST.items()},
    "new_san": ("pki", {**PKI, "cert_sans": ["api.example"]}),
    "new_token": ("kubeadm_config", {**JOIN, "token": "{{ token | replace('s3cret', 'second') }}"}),
    "no_cni": ("cni_manifest", {"cni": "none"}),
    "bad_pki": ("pki", {"dest": "{{ out }}/bad", "node_name": "m_1", "cert_san": "a", "ca_key": "{{ key }}"}),
    "bad_config": ("kubeadm_config", {**JOIN, "version": 1.30, "token": "{{ token }}!"}),
    "bad_join": ("kubeadm_config", {**INIT, "role": "master", "dest": "{{ out }}/bad"}),
    "bad_address": ("kubeadm_config", {**INIT, "node_ip": "10.77.0.5,2001:db8::1"}),
    "bad_cni": ("cni_manifest", {"cni": "ruoted"}),
}


def play(folder, tasks, *options):
    steps = [
        {f"slipway.kubernetes.{module}": arguments, "register": name, "ignore_errors": name.startswith("bad")}
        for name, (module, arguments) in tasks.items()
    ]
    results = "{{ {" + ", ".join(f"'{name}': {name}" for name in tasks) + "} | to_json }}"
    keep = {"copy": {"content": results, "dest": str(folder / "results.json")}, "check_mode": False, "diff": False}
    variables = {"out": str(folder / "out"), "ca": CA["pki/ca.crt"], "key": CA["pki/ca.key"], "token": TOKEN}
    head = {"hosts": "localhost", "connection": "local", "gather_facts": False}
    book = [{**head, "vars": variables | {"ansible_pipelining": True}, "tasks": [*steps, keep]}]
    (folder / "play.yml").write_text(yaml.safe_dump(book))
    done = ansible("ansible-playbook", "-i", "localhost,", "play.yml", "-vvv", "--diff", *options, folder=folder)
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr
    results = json.loads((folder / "results.json").read_text())
    return SimpleNamespace(out=folder / "out", printed=done.stdout + done.stderr, results=results)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return play(tmp_path_factory.mktemp("run"), FIRST | LATER)


@pytest.fixture(scope="module")
def check(tmp_path_factory):
    return play(tmp_path_factory.mktemp("check"), FIRST, "--check")


def test_pki_writes_a_masters_files_and_returns_the_ca(run):
    assert len(run.results["pki"]["actions"]) == 27
    assert (run.results["pki"]["ca_cert"], run.results["pki"]["ca_cert_hash"]) == (CA["pki/ca.crt"], PIN)
    modes = {(path.suffix, disk.mode_of(path)) for path in run.out.glob("kubernetes/**/*.*")}
    assert modes == {(".key", 0o600), (".conf", 0o600), (".crt", 0o644), (".pub", 0o644)}


def test_pki_reissues_one_certificate_for_a_new_name(run):
    stem = run.out / "kubernetes/pki/apiserver"
    assert sorted(run.results["new_san"]["actions"]) == [f"write {stem}.crt", f"write {stem}.key"]
    [certificate] = x509.load_certificates(stem.with_suffix(".crt").read_text())
    assert {"api.example", "m1", "192.0.2.11", "10.96.0.1"} < x509.profile_of(certificate).sans


def test_kubeadm_config_writes_what_it_returns_and_kubeadm_takes_it(run, newest_kubeadm):
    result, written = run.results["init"], (run.out / "init.yaml").read_text()
    assert written == result["content"]
    assert result["documents"]["ClusterConfiguration"]["networking"]["podSubnet"] == "10.77.0.0/16"
    for config in (written, (run.out / "join.yaml").read_text()):
        assert newest_kubeadm.run("config", "validate", config=config) == "ok\n"


def test_only_the_join_file_has_the_token(run):
    discovery = yaml.safe_load((run.out / "join.yaml").read_text())["discovery"]["bootstrapToken"]
    assert (discovery["token"], discovery["caCertHashes"]) == (TOKEN.replace("s3cret", "second"), [PIN])
    assert disk.mode_of(run.out / "join.yaml") == 0o600
    assert (
        yaml.safe_load(run.results["join"]["content"])["discovery"]["bootstrapToken"]["token"]
        == layout.TOKEN_PLACEHOLDER
    )


def test_cni_manifest_writes_the_objects_and_returns_the_nodes_files(run):
    result = run.results["cni"]
    assert list(yaml.safe_load_all((run.out / "cni").read_text())) == result["objects"]
    assert [each["kind"] for each in result["objects"]] == ["ClusterRole", "ClusterRoleBinding"]
    [config] = [json.loads(file["content"]) for file in result["files"] if file["path"].endswith(".json")]
    assert (config["node"], config["pod_ranges"]) == ("m1", ["10.77.0.0/16"])
    assert (run.results["no_cni"]["objects"], run.results["no_cni"]["changed"]) == ([], False)


@pytest.mark.parametrize("name", FIRST)
def test_only_the_first_call_changes_anything(run, name):
    assert (run.results[name]["changed"], run.results[f"{name}_again"]["changed"]) == (True, False)


@pytest.mark.parametrize("name", FIRST)
def test_check_mode_foretells_the_writes_and_makes_none(run, check, name):
    foretold = [action.replace(str(check.out), str(run.out)) for action in check.results[name]["actions"]]
    assert foretold == run.results[name]["actions"]
    assert not check.out.exists()


def test_no_key_or_token_is_printed_or_returned(run, check):
    printed = "".join(each.printed + json.dumps(each.results) for each in (run, check))
    assert "+kind: ClusterConfiguration" in printed, "--diff is not on"
    encoded_key = base64.b64encode(b"-----BEGIN EC PRIVATE").decode()
    secrets = ["PRIVATE KEY", "client-key-data", encoded_key, CA["pki/ca.key"].splitlines()[1], TOKEN.split(".")[1]]
    assert [secret for secret in secrets if secret in printed] == []


@pytest.mark.parametrize(
    ("name", "starts"),
    [
        (
            "bad_pki",
            [
                "node_name m_1 is not a DNS name",
                "ca_cert and ca_key go together",
                "cert_san is not an option. Did you mean cert_sans?",
                "node_ip is required",
            ],
        ),
        ("bad_config", ["version 1.3 was read as a number", "token is not a bootstrap token"]),
        ("bad_join", ["cluster_ca and token are required"]),
        ("bad_address", ["node_ip 10.77.0.5 lies inside pod_cidr 10.77.0.0/16", "node_ip 2001:db8::1 is IPv6"]),
        ("bad_cni", ["cni ruoted is not a choice. Did you mean routed?"]),
    ],
)
def test_all_bad_options_are_named_and_nothing_is_written(run, name, starts):
    assert run.results[name]["failed"]
    problems = re.findall(r"^- localhost: (.*)", run.results[name]["msg"], re.MULTILINE)
    assert [problem[: len(start)] for problem, start in zip(problems, starts, strict=True)] == starts
    assert not (run.out / "bad").exists()
