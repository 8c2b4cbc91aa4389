"""Values as people type them, in INI and in YAML."""

from datetime import timedelta
from ipaddress import ip_network

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.formats.kinds import Taint
from plugins.plugin_utils.settings import options, reader, table
from unit import builders

TWO_RANGES = (ip_network("10.77.0.0/16"), ip_network("fd00:10::/56"))
DB = Taint("tier", "db", "NoSchedule")
TEXT_FIELDS = {"reservedSystemCPUs": "0", "kubeReserved": {"cpu": "1"}, "cpuManagerPolicyOptions": {"a": "true"}}
DIGEST = "@sha256:" + "a" * 64

# A setting, what it means, and the ways to write that.
SPELLINGS = [
    ("version", (1, 32, 2), ["1.32.2", "v1.32.2", "V1.32.2", " 1.32.2\r\n"]),
    ("pod_cidr", TWO_RANGES, ["10.77.0.0/16,fd00:10::/56", "10.77.0.0/16, FD00:10:0::/56,"]),
    ("pod_cidr", TWO_RANGES, [["10.77.0.0/16", "fd00:10::/56"], "['10.77.0.0/16', \"fd00:10::/56\"]"]),
    ("pod_cidr", (ip_network("10.244.0.0/16"),), [None, "", "  "]),
    ("cert_sans", ("a.example", "192.0.2.9"), ["A.example. 192.0.2.9", ["", "a.example", None, "192.0.2.9"] * 2]),
    ("cert_sans", ("2001:db8::1", "2001:db8::2"), ["[2001:db8::1],[2001:DB8:0::2]"]),
    ("cluster_name", "2024", [2024, "2024"]),
    ("node_name", "master-a.example", ["Master-A.example."]),
    ("node_prefix", 25, [25, "25", " 25 "]),
    ("key_algorithm", "ECDSA-P256", ["ecdsa-p256"]),
    ("cert_lifetime", timedelta(days=730), ["2y", "2 years", "730d", "17520h0m0s", "1Y 365D"]),
    ("timeout", 300, [300, "300", "300s", "5m", "5min", "5 minutes"]),
    ("pipelining", False, [False, "false", "No", "OFF", 0]),
    ("batch", "50%", ["50%", "50 %"]),
    ("node_labels", {"a": "1", "b": "true"}, [{"a": 1, "b": True}, "a=1,b=true", ["a=1", {"b": True}]]),
    ("node_labels", {"a": "1", "b": "true"}, ['{"a": "1", "b": true}', "a: 1\nb: true\n"]),
    ("node_labels", {"role": ""}, [{"role": None}, "role="]),
    ("node_taints", (DB,), ["tier=db:NoSchedule", ["tier=db:noschedule"], DB.as_object(), [DB.as_object()]]),
    ("node_taints", (DB,), ['[{"key": "tier", "value": "db", "effect": "NoSchedule"}]']),
    ("api_server_args", {"a": "x,y", "b": "false"}, [{"a": "x,y", "--b": False}, "--a=x,y b=false"]),
    ("api_server_args", {"a": "x,y", "b": "false"}, [["a=x,y", "--b=false"], '{"a": "x,y", "b": false}']),
    ("kubelet_config", {"maxPods": 60}, [{"maxPods": 60}, "maxPods: 60", '{"maxPods": 60}']),
    ("kubelet_config", {"maxPods": 60, "failCgroupV1": False}, [{"maxPods": "60", "failCgroupV1": "False"}]),
    ("kubelet_config", {"featureGates": {"A": True}}, [{"featureGates": {"A": "true"}}]),
    ("kubelet_config", TEXT_FIELDS, [TEXT_FIELDS]),
    ("image_repository", "r.example:5000/k8s", ["r.example:5000/k8s", "https://r.example:5000/k8s/"]),
    ("haproxy_image", "docker.io/library/haproxy:latest", ["haproxy", "docker.io/haproxy", "library/haproxy:latest"]),
    ("haproxy_image", f"r.example/haproxy{DIGEST}", [f"r.example/haproxy:3{DIGEST}"]),
    ("etcd_version", "3.5.24-0", ["3.5.24", "v3.5.24", "3.5.24-0"]),
    ("audit_policy", False, [False, "no"]),
    ("corefile", ".:53 {\n}\n", ["\ufeff.:53 {\r\n}\r\n\r\n", ".:53 {\n}"]),
]


@pytest.mark.parametrize(
    ("name", "spelt", "meant"), [(name, spelt, meant) for name, meant, ways in SPELLINGS for spelt in ways]
)
def test_spellings(name, spelt, meant):
    assert getattr(builders.settings(**{name: spelt}), name) == meant


@pytest.mark.parametrize(
    ("name", "spelt", "words"),
    [
        ("version", 1.30, "turns 1.30 into 1.3. Quote it"),
        ("version", "1.34", "Give all three parts"),
        ("version", "1.34.3  # checked", "ends in a comment"),
        ("resolv_conf", "/etc/pods.conf ; for pods", "ends in a comment"),
        ("ignore_preflight_errors", "NumCPU # on all hosts", "ends in a comment"),
        ("cluster_name", "Févé", "letters, digits, hyphens"),
        ("version", "latest", "is not a version"),
        ("version", "1.30.9", "Choose Kubernetes 1.31 or later"),
        ("pod_cidr", "10.77.0.1/16", "Did you mean 10.77.0.0/16?"),
        ("pod_cidr", "10.77.0.0", "is not a CIDR"),
        ("pod_cidr", "10.1.0.0/16,10.2.0.0/16", "one for IPv4 and one for IPv6"),
        ("node_ip", "192.0.2.11:2222", "no name, port or prefix length"),
        ("node_ip", "bastion-alias", "is not an IP address"),
        ("node_ip", "127.0.0.1", "cannot be reached from other hosts"),
        ("node_ip", "2001:db8::1%eth0", "is not an IP address"),
        ("cert_sans", "fe80::1%eth0", "is not a valid address or name"),
        ("cert_sans", "https://api.example", "no scheme, port or prefix length"),
        ("cert_sans", "192.0.2.300", "is not a valid address or name"),
        ("cert_sans", "a.example;b.example", "is not a DNS name"),
        ("node_name", "n" * 64, "longer than the 63 characters"),
        ("cluster_name", False, "Put it in quotes"),
        ("node_prefix", 31, "a whole number from 8 to 30"),
        ("cert_lifetime", "6m", "could mean minutes or months"),
        ("cert_lifetime", 365, "Give a number and a unit"),
        ("ca_lifetime", "101y", "at most 100 years"),
        ("timeout", 0, "must be more than zero"),
        ("swap", "disabled", "Did you mean disable?"),
        ("pipelining", "maybe", "must be true or false"),
        ("node_labels", {"release": 1.10}, "Put it in quotes"),
        ("node_labels", {"a b": "c"}, "has the key 'a b'"),
        ("node_labels", "gpu", "is not name=value"),
        ("node_taints", "tier=db", "is not key=value:Effect"),
        ("node_taints", "a=1:NoSchedule,a=2:NoSchedule", "Keep one"),
        ("node_taints", [{"key": "release", "value": 1.10, "effect": "NoSchedule"}], "Put it in quotes"),
        ("api_server_args", ["tls-sni-cert-key=a", "--tls-sni-cert-key=b"], "gives tls-sni-cert-key twice"),
        ("api_server_args", {"a": ["x", "y"]}, "where one piece of text belongs"),
        ("kubelet_config", "a: [1", "is not valid YAML at line 1"),
        ("kubelet_config", "since: [2024", "is not valid YAML"),
        ("image_repository", "mirror/k8s", "is not a registry"),
        ("audit_policy", {"kind": "Policy"}, "an audit Policy with rules"),
        ("ca_cert", "files/ca.crt", "lookup('file', 'PATH')"),
    ],
)
def test_a_wrong_value_is_named_with_the_way_out(name, spelt, words):
    complaint = builders.complaint(**{name: spelt})
    assert complaint.startswith(f"slipway_{name} ")
    assert words in complaint


_WORDS = st.sampled_from(["kind", "ClusterConfiguration", "apiServer", "extraArgs", "extraVolumes", "name", "key"])
_TEXT = _WORDS | st.text("a1 .,:=/-[]{}'\"\n@%*&!", max_size=10)
_ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | _TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_TEXT, inner, max_size=3),
    max_leaves=6,
)


@given(_ANYTHING)
def test_any_value_is_either_read_or_complained_of_by_name(value):
    _, complaints = reader.read(builders.variables(**dict.fromkeys(table.TABLE, value)))
    assert [variable for variable, sentence in complaints.items() if variable not in sentence] == []


@given(st.integers(0, 99), st.integers(0, 364), st.integers(1, 23))
def test_the_parts_of_a_duration_add_up(years, days, hours):
    spelt = f"{years}y {days}d {hours}h"
    assert builders.settings(ca_lifetime=spelt).ca_lifetime == timedelta(days=365 * years + days, hours=hours)


@pytest.mark.parametrize(
    ("spelt", "meant"),
    [
        ("API.example", "api.example:6443"),
        ("https://api.example:443/", "api.example:443"),
        ("2001:db8::1", "[2001:db8::1]:6443"),
        ("[2001:db8::1]:8443", "[2001:db8::1]:8443"),
    ],
)
def test_endpoints(spelt, meant):
    assert str(options.PKI.own["endpoint"].kind.parse(spelt)) == meant


@pytest.mark.parametrize("spelt", ["api.example:0", "api.example:65536", "api.example:https", "192.0.2.300", "*.a"])
def test_wrong_endpoints(spelt):
    with pytest.raises(Invalid):
        options.PKI.own["endpoint"].kind.parse(spelt)
