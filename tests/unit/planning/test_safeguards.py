"""No new cluster is weaker than its kubespray inventory says."""

from dataclasses import replace

import pytest

from plugins.plugin_utils import operations
from plugins.plugin_utils.planning.checks import safeguards

CIPHER = "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256"


def for_every_server(flag, value, field, of_kubelet):
    sections = {section: {"extraArgs": {flag: value}} for section in ("apiServer", "controllerManager", "scheduler")}
    return {"kubeadm_patches": {"kind": "ClusterConfiguration", **sections}, "kubelet_config": {field: of_kubelet}}


def findings(estate, variables):
    inputs = estate.inputs()
    spec = replace(inputs.spec, safeguards=dict.fromkeys(estate.states, variables))
    found = operations.named("site").plan(replace(inputs, spec=spec)).findings
    return {(finding.text.split()[1], finding.fatal) for finding in found if finding.text.startswith("kubespray's")}


# Each with the settings that give the same, where there are any.
STRONGER = [
    ("kube_api_anonymous_auth", False, None),
    ("remove_anonymous_access", "yes", None),
    (
        "authorization_modes",
        ["Node", "RBAC", "Webhook"],
        {"api_server_args": {"authorization-mode": "Node,RBAC,Webhook"}},
    ),
    (
        "tls_min_version",
        "VersionTLS13",
        for_every_server("tls-min-version", "VersionTLS13", "tlsMinVersion", "VersionTLS13"),
    ),
    ("tls_cipher_suites", [CIPHER], for_every_server("tls-cipher-suites", CIPHER, "tlsCipherSuites", [CIPHER])),
    ("kube_pod_security_default_enforce", "restricted", {"pod_security": "restricted"}),
    ("kube_pod_security_use_default", True, {"pod_security": "baseline"}),
    (
        "kube_encryption_algorithm",
        "kms",
        {"encrypt_secrets": False, "api_server_args": {"encryption-provider-config": "/etc/kubernetes/pki/kms.yaml"}},
    ),
    (
        "kubernetes_audit_webhook",
        True,
        {"api_server_args": {"audit-webhook-config-file": "/etc/kubernetes/pki/a.yaml"}},
    ),
    ("audit_log_maxage", 90, {"api_server_args": {"audit-log-maxage": 90}}),
    ("kube_apiserver_enable_admission_plugins", ["PodSecurity", "EventRateLimit"], {"profile": "cis"}),
    (
        "kube_kubeadm_apiserver_extra_args",
        {"v": 9, "tls-min-version": "X"},
        {"api_server_args": {"tls-min-version": "X"}},
    ),
    ("kube_cert_validity_period", "2160h", {"cert_lifetime": "90d"}),
    ("kubelet_seccomp_default", True, {"profile": "cis"}),
    ("kubelet_pod_pids_limit", 4096, {"profile": "cis"}),
    ("calico_wireguard_enabled", True, None),
]


@pytest.mark.parametrize(("name", "value", "same"), STRONGER, ids=[name for name, _, _ in STRONGER])
def test_a_new_cluster_is_refused_until_it_has_the_same(blank, built, name, value, same):
    assert findings(blank, {name: value}) == {(name, True)}
    assert findings(built, {name: value}) == {(name, False)}
    if same:
        assert findings(blank.setting(**same), {name: value}) == set()


def test_kubesprays_own_defaults_ask_for_nothing_more(blank):
    defaults = {
        **dict.fromkeys(("kube_api_anonymous_auth", "kubelet_rotate_server_certificates"), True),
        **dict.fromkeys(("remove_anonymous_access", "kube_pod_security_use_default", "kube_profiling"), False),
        "kube_pod_security_default_enforce": "baseline",
        "authorization_modes": ["Node", "RBAC"],
        "tls_min_version": "VersionTLS12",
        "kubernetes_audit": True,
        "audit_log_maxage": 30,
        "kube_encryption_resources": ["secrets"],
        "kube_encryption_algorithm": "secretbox",
        "kube_proxy_nodeport_addresses": "[]",
        "kube_cert_validity_period": "8760h",
    }
    assert findings(blank, defaults) == set()


@pytest.mark.parametrize("value", [{"a": [1]}, [[]], 1.5, "nonsense"])
def test_a_value_of_any_shape_is_judged(blank, value):
    assert ("kube_api_anonymous_auth", True) in findings(blank, dict.fromkeys(safeguards.TABLE, value))
