"""Text that is parsed to its end: PEM bundles, addresses, lists, policies and add-ons' patches."""

import tomllib

import pytest

from plugins.module_utils.shared.version import Version
from plugins.plugin_utils.controller.addons import addon_files
from plugins.plugin_utils.kubeadm import api_server
from plugins.plugin_utils.pki import authorities
from plugins.plugin_utils.settings import reader
from unit import builders

SHARED = authorities.complete({}, builders.settings(**builders.QUICK), builders.NOW)
FIRST, SECOND = SHARED["pki/ca.crt"], SHARED["pki/etcd/ca.crt"]
POD = "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec: {containers: [{name: c, image: c, args: [a]}]}\n"


def test_a_bundle_that_is_cut_anywhere_is_refused():
    for length in range(1, len(SECOND) - 1):
        assert "slipway_trusted_cas" in builders.complaint(trusted_cas=FIRST + SECOND[:length]), length
    for length in range(8, len(SECOND) - 1):
        assert "slipway_oidc_ca" in builders.complaint(oidc_ca=SECOND[:length] + "\n" + FIRST), length
    assert "cut short" in builders.complaint(trusted_cas=FIRST[100:] + SECOND)


def test_a_bundle_may_have_comments_and_any_line_ends():
    saved = f"\ufeff# Ours\n======\n{FIRST}\nsubject=CN = etcd\n-----\n{SECOND}".replace("\n", "\r\n")
    assert builders.settings(trusted_cas=saved).trusted_cas == FIRST + SECOND


@pytest.mark.parametrize("saved", [FIRST.encode("utf-16"), b"0\x82\x01\x00"], ids=["UTF-16", "DER"])
def test_a_certificate_in_another_encoding_is_named(saved):
    assert "is DER, or PEM that was saved as UTF-16" in builders.complaint(
        trusted_cas=saved.decode(errors="surrogateescape")
    )


@pytest.mark.parametrize("name", ["http_proxy", "https_proxy", "mirror", "bundle"])
@pytest.mark.parametrize("password", ["50%off", "100%", "a^b", "a|b", "pässword"])
def test_a_login_that_go_would_not_read_is_refused_and_not_shown(name, password):
    complaint = builders.complaint(**{name: f"http://me:{password}@proxy.example:3128"})
    assert ("%25" in complaint, password in complaint) == (True, False)


def test_a_slash_in_a_proxy_s_password_does_not_make_the_user_its_host():
    assert "%2F" in builders.complaint(http_proxy="http://me:12/ab@proxy.example:3128")
    assert builders.settings(http_proxy="me:50%25off@proxy.example:3128/").http_proxy.endswith("example:3128")


@pytest.mark.parametrize(
    ("name", "each", "between"),
    [
        ("cert_sans", "h{}.a", ","),
        ("no_proxy", "h{}", " "),
        ("node_labels", "k{}=v", ","),
        ("api_server_args", "f{}=v", " "),
    ],
)
def test_text_holds_no_more_values_than_a_list(name, each, between):
    assert "50,000 values" in builders.complaint(**{name: between.join(map(each.format, range(60_000)))})


def test_a_template_cannot_grow_past_the_limit(blank):
    loops = "{% for a in range(9999) %}{% for b in range(9999) %}# padding padding padding\n{% endfor %}{% endfor %}"
    assert "over the limit" in blank.but(masters=("m1",), workers=()).setting(kubeadm_file=loops).problem()


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"oidc_client_id": "\u201ckubernetes\u201d"}, "curly quote"),
        ({"oidc_groups_claim": "gro\u200bups"}, "U+200B"),
        ({"api_server_args": {"a": "one\ntwo"}}, "a line break"),
        ({"api_server_args": {"v=2": ""}}, "no flag's name"),
        ({"api_server_args": {"v": 1, "--v": 2}}, "gives v twice"),
        ({"node_labels": "a=1,a=2"}, "gives a two values"),
    ],
)
def test_what_came_along_unseen_is_named(given, words):
    assert words in builders.complaint(**given)


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ({"level": "metadata"}, "Did you mean Metadata?"),
        ({"users": ["me"]}, "no level in rule 1"),
        ({"level": "None", "user": ["me"]}, "Did you mean users?"),
        ({"level": "None", "verbs": "get"}, "must be a list of text"),
        ({"level": "None", "resources": ["secrets"]}, "not a list of mappings"),
        ({"level": "None", "resources": [{"group": "apps/v1"}]}, "with no version"),
        ({"level": "None", "resources": [{"resourceNames": ["a"]}]}, "with no resources"),
        ({"level": "None", "nonResourceURLs": ["healthz"]}, "Start it with a slash"),
        ({"level": "None", "nonResourceURLs": ["/a"], "namespaces": ["a"]}, "Make it two rules"),
        ({"level": "None", "omitStages": ["Received"]}, "The stages are"),
        ("Metadata", "not a list of mappings"),
    ],
)
def test_an_audit_policy_that_would_stop_the_api_server_or_mislead_it_is_refused(rule, words):
    assert words in builders.complaint(audit_policy={"rules": [rule]})
    assert reader.read(builders.variables(audit_policy=api_server.DEFAULT_AUDIT_POLICY))[1] == {}


def findings(*entries):
    return [each.text for each in addon_files.load(builders.settings(addons=list(entries)), Version(1, 34))[1]]


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        ({"containers": [{"name": "c", "env": [{"name": "DEBUG", "$patch": "delete"}]}]}, "deletes DEBUG"),
        ({"volumes": [{"name": "data", "$patch": "delete"}]}, "deletes data"),
        ({"securityContext": {"$patch": "delete"}}, "has $patch in spec.securityContext"),
        ({"containers": [{"name": "c", "$deleteFromPrimitiveList/args": ["a"]}]}, "$deleteFromPrimitiveList/args"),
    ],
)
def test_no_directive_is_written_into_an_object(spec, words):
    [finding] = findings({"name": "p", "manifest": POD, "patches": [{"kind": "Pod", "spec": spec}]})
    assert words in finding


def test_no_manifest_of_a_folder_is_passed_over(tmp_path):
    (tmp_path / "POD.YAML").write_text(POD)
    assert findings(str(tmp_path)) == []
    (tmp_path / "rbac").mkdir()
    (tmp_path / "rbac/role.yml").write_text(POD)
    assert "manifests in the subdirectories rbac" in findings(str(tmp_path))[0]
    (tmp_path / "rbac/role.yml").write_text(POD + POD)
    assert "role.yml, which has the key apiVersion a second time at line 5" in findings(str(tmp_path / "rbac"))[0]


def test_a_mirror_for_every_registry_shares_its_file_with_the_cas(blank):
    estate = blank.setting(registries={"_default": {"mirrors": ["https://cache.example"]}}, trusted_cas=FIRST)
    config = tomllib.loads(estate.written("w1")["/etc/containerd/certs.d/_default/hosts.toml"])
    assert (list(config), list(config["host"])) == (["ca", "host"], ["https://cache.example"])
    assert "takes only mirrors" in builders.complaint(registries={"_default": {"username": "a", "password": "b"}})
