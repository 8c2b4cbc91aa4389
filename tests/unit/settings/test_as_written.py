"""A value arrives as it was written, or is refused with its cause."""

from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from plugins.plugin_utils.base import yaml_text
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.controller import user_files
from plugins.plugin_utils.settings.containerd_kinds import IMAGES_PLUGIN, RUNTIME_PLUGIN
from unit import builders
from unit.estate import Estate

SSH = [f"ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAI{letter * 43}" for letter in "AB"]
AGE = "age1" + "q" * 58


def values(given):
    return builders.settings(addons=[{"chart": "c", "values": given}]).addons[0].chart.values


def test_keys_and_dates_are_text_again():
    east = timezone(timedelta(hours=2))
    given = {80: [date(2027, 2, 1), datetime(2027, 2, 1, 6, tzinfo=UTC), datetime(2027, 2, 1, 6, tzinfo=east)]}
    assert values({"a": given}) == {"a": {"80": ["2027-02-01", "2027-02-01T06:00:00Z", "2027-02-01T06:00:00+02:00"]}}


@pytest.mark.parametrize("given", [{True: 1}, {None: 1}, {1.10: 1}, {80: 1, "80": 2}, {"at": datetime(2027, 2, 1, 6)}])
def test_what_cannot_be_told_again_is_refused(given):
    assert "quotes" in builders.complaint(addons=[{"chart": "c", "values": given}])


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("\n  a: 1\n  b: 2", "  a: 1\n  b: 2\n"),
        ("  a: 1\n# c\n  b: 2\n", "  a: 1\n# c\n  b: 2\n"),
        (' {"a": 1}', '{"a": 1}\n'),
    ],
)
def test_a_file_keeps_its_indentation(text, wanted):
    assert builders.settings(master_files={"/etc/a": text}).master_files == {"/etc/a": wanted}
    assert builders.settings(addons=[{"name": "a", "manifest": text}]).addons[0].manifest == wanted.rstrip()


@pytest.mark.parametrize("path", ["files/a.yaml", "/srv/Corefile", "~/a b/c", "./x", "C:\\files\\a", "a.conf"])
def test_a_path_is_never_taken_for_a_files_text(path):
    for given in ({"corefile": path}, {"cloud_config": path}, {"master_files": {"/etc/a": path}}):
        assert "looks like a path" in builders.complaint(**given)


@pytest.mark.parametrize("separator", [" ", "\n", ", ", "\t", " ana maria@example.com ", " # ana\n"])
def test_no_key_of_a_backup_is_dropped(separator):
    keys = [*SSH, AGE]
    assert builders.settings(backup_recipients=separator.join(keys)).backup_recipients == tuple(keys)
    assert "not a whole public key" in builders.complaint(backup_recipients=f"{SSH[0]}{separator}ecdsa-sha2-x AAAAE2")


def test_an_ipv6_address_that_may_end_in_a_port_needs_brackets():
    for given in ({"api_endpoint": "2001:db8::40:6443"}, {"etcd_endpoints": "https://2001:db8::1:2379"}):
        assert "in brackets" in builders.complaint(**given)
    for text in ("[2001:db8::40:6443]", "2001:db8::6443", "2001:db8::10:1"):
        assert builders.settings(api_endpoint=text).api_endpoint == (text.strip("[]"), 6443)


@pytest.mark.parametrize("text", ["a:\xa01\nb: 2\n", "a:\n\xa0\xa0b: 2\n", "a:\n  -\xa0b\n", "a:\n  b:\xa0c\n"])
def test_a_no_break_space_is_named_wherever_it_changes_the_meaning(text):
    with pytest.raises(Invalid, match="no-break space"):
        yaml_text.from_yaml(text)
    assert yaml_text.from_yaml("a: 5\xa0km\nb: |\n  c:\xa0d\n") == [{"a": "5\xa0km", "b": "c:\xa0d\n"}]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"data: {a: 'ENC[AES256_GCM,data:x]'}\nsops: {}\n", "SOPS"),
        (b"\0GITCRYPT\0\xff", "git-crypt"),
        (b"-----BEGIN AGE ENCRYPTED FILE-----\n", "with age"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
    ],
)
def test_a_file_that_another_program_has_sealed_is_named(tmp_path, content, words):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(Invalid, match=words):
        user_files.read_text(tmp_path / "a")


def test_containerd_gets_its_own_types_from_a_mapping_or_from_toml():
    wanted = {
        "oom_score": -9,
        "plugins": {IMAGES_PLUGIN: {"max_concurrent_downloads": 8, "discard_unpacked_layers": True}},
    }
    quoted = {
        "oom_score": "-9",
        "plugins": {IMAGES_PLUGIN: {"max_concurrent_downloads": "8", "discard_unpacked_layers": "True"}},
    }
    texts = [
        "version = 3\noom_score = -9\n",
        f'[plugins."{IMAGES_PLUGIN}"]\nmax_concurrent_downloads = 8\ndiscard_unpacked_layers = true',
    ]
    for given in (quoted, texts, "".join(texts)):
        assert builders.settings(containerd_config=given).containerd_config == wanted
    handler = {"name": "a", "privileged_without_host_devices": "yes", "pod_annotations": "a.*"}
    assert builders.settings(runtime_classes=[handler]).runtime_classes == {
        "a": {"privileged_without_host_devices": True, "pod_annotations": ["a.*"]}
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"containerd_config": {"oom_score": "low"}}, "'low' for oom_score"),
        ({"containerd_config": {"timeouts": {"io.containerd.timeout.shim.load": 5}}}, "a duration"),
        ({"containerd_config": {"debug": {"level": "loud"}}}, "debug.level loud"),
        ({"containerd_config": {"disabled_plugins": RUNTIME_PLUGIN}}, "needs the CRI"),
        ({"runtime_classes": [{"name": "a", "overhead": {"memory": "1GB"}}]}, "'1GB' for the overhead memory"),
        ({"kubelet_config": {"containerLogMaxSize": "10MB"}}, "a quantity"),
        ({"kubelet_config": {"evictionHard": {"memory.available": "110%"}}}, "or a share"),
        ({"kubelet_config": {"evictionSoftGracePeriod": {"memory.available": 90}}}, "a duration"),
        ({"kubelet_config": {"maxPods": -1}}, "not negative"),
        (
            {
                "static_pod_patches": [
                    {"target": "etcd", "patch": {"spec": {"resources": {"limits": {"memory": "2GB"}}}}}
                ]
            },
            "'2GB' for limits.memory",
        ),
        ({"backup_recipients": "age1pq1" + "q" * 1950}, "post-quantum"),
        ({"karmada_address": "2001:db8::40:5443"}, "in brackets"),
        ({"kubelet_config": {"maxPods": 1.5}}, "a whole number"),
        ({"kubeadm_patches": [{"kind": "KubeletConfiguration", "systemReserved": {"cpu": "-1"}}]}, "a quantity"),
        ({"static_pod_patches": [{"target": "kubeletconfiguration", "patch": {"a": 1}}]}, "slipway_kubelet_config"),
        ({"addons": [{"name": "metallb", "addresses": "192.0.2.9, 2001:db8::/120, 192.0.2.0/28"}]}, "overlap"),
    ],
)
def test_a_wrong_type_is_refused(given, words):
    assert words in builders.complaint(**given)


def said(*, fatal=True, **given):
    return " ".join(each.text for each in Estate().setting(**given).attempt().findings if each.fatal == fatal)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"kubelet_config": {"kubeReserved": {"mem": "1Gi"}}}, "Did you mean memory?"),
        ({"kubelet_config": {"evictionSoft": {"memory.available": "1Gi"}}}, "needs a grace period"),
        ({"kubelet_config": {"imageGCHighThresholdPercent": 70}}, "imageGCLowThresholdPercent is 80"),
        ({"kubelet_config": {"shutdownGracePeriodCriticalPods": "1h30m"}}, "Give it less"),
        ({"kubelet_config": {"cpuManagerPolicy": "static"}}, "needs a CPU to be reserved"),
        ({"kubelet_config": {"topologyManagerPolicy": "Best-Effort"}}, "Choose from"),
        ({"containerd_config": {"plugins": {IMAGES_PLUGIN: {"snapshotter": "stargz"}}}}, "proxy_plugins"),
        (
            {"containerd_config": {"plugins": {RUNTIME_PLUGIN: {"containerd": {"default_runtime_name": "a"}}}}},
            "no runtime",
        ),
        *(
            ({"master_files": {path: "a: 1"}}, "Slipway writes")
            for path in ("/etc/containerd/config.toml", "/etc/kubernetes/audit", "/usr/local/bin/kubeadm", "/etc/hosts")
        ),
        ({"master_files": {"/etc/a": "a: 1", "/etc/a/b": "a: 1"}}, "cannot be a directory"),
    ],
)
def test_the_plan_refuses_what_would_stop_a_program_or_never_settle(given, words):
    assert words in said(**given)


def test_one_hard_threshold_is_said_to_turn_the_others_off():
    given = {"evictionHard": {"memory.available": "1Gi"}}
    assert "nodefs.available: 10%" in said(fatal=False, kubelet_config=given)
    assert "evictionHard" not in said(fatal=False, kubelet_config=given | {"mergeDefaultEvictionSettings": True})
