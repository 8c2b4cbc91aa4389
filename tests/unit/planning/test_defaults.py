"""What a cluster gets, and is spared, with no setting changed."""

from dataclasses import replace

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.diagnosis import status_report
from plugins.plugin_utils.planning.checks import restore_checks
from unit import builders
from unit.estate import arguments, gated, wiped

VERIFIES = "kubelet-certificate-authority"
RECIPIENT = "age1" + "q" * 58


def test_a_member_that_could_start_an_empty_cluster_restarts_behind_the_gate(built):
    estate = built.having("m1", could_found_etcd=True)
    assert (estate.restarts(), gated(estate.plan())) == ({"m1": ["etcd"]}, [("changing_masters", "m1")])


@pytest.mark.parametrize("masters", [("m1",), ("m1", "m2")])
def test_it_does_not_where_that_would_take_the_api_away(blank, masters):
    estate = blank.but(masters=masters).applied().having("m1", could_found_etcd=True)
    assert estate.restarts() == {}


@pytest.mark.parametrize("given", [{"backup_passphrase": "correct horse"}, {"backup_command": "rclone copy {} vault:"}])
def test_the_timers_backups_are_encrypted_or_the_user_has_said_no(built, given):
    estate = built.setting(**given)
    assert "Give public keys in slipway_backup_recipients" in estate.problem()
    assert estate.setting(backup_recipients=[]).problems()
    for recipients in (RECIPIENT, "none", "None"):
        assert estate.setting(backup_recipients=recipients).problems() == []
    assert estate.but(operation="renew_certs").problems() == []


def test_a_passphrase_with_no_timer_needs_nothing_more(built):
    assert built.setting(backup_passphrase="correct horse", backup_schedule="never").problems() == []


def test_a_new_cluster_verifies_its_kubelets_and_keeps_doing_so(blank, built):
    assert VERIFIES in blank.written("m1")[layout.KUBEADM_CONFIG]
    assert VERIFIES in wiped(built, "m1").written("m1")[layout.KUBEADM_CONFIG]


@pytest.mark.parametrize(
    "given",
    [
        {"cloud_provider": "external"},
        {"kubelet_serving_certs": False},
        {
            "kubeadm_patches": {
                "kind": "KubeletConfiguration",
                "tlsCertFile": "/own.crt",
                "tlsPrivateKeyFile": "/own.key",
            }
        },
    ],
)
def test_kubelets_whose_certificates_are_not_slipways_are_not_verified(blank, given):
    assert VERIFIES not in blank.setting(**given).written("m1")[layout.KUBEADM_CONFIG]


@pytest.mark.parametrize(
    ("operation", "given"),
    [("remove_node", {"remove": "w1"}), ("reset", {}), ("upgrade", {})],
)
def test_a_drain_deletes_no_pod_that_the_plan_has_not_named(built, operation, given):
    pods = {"without_controller": ["shop/by-hand"], "with_empty_dir": ["shop/cache"]}
    estate = built.with_live(fragile_pods={"w1": pods}).setting(confirm="kubernetes", **given).but(operation=operation)
    estate = estate.but(limit=["w1"]) if operation == "reset" else estate
    if operation == "upgrade":
        estate = estate.having("w1", binaries=estate.states["w1"].binaries | {"kubelet": "1.34.0"})

    def said(estate, *, fatal):
        return " ".join(finding.text for finding in estate.attempt().findings if finding.fatal == fatal)

    assert "no controller would bring back shop/by-hand" in said(estate, fatal=True)
    assert "what shop/cache keeps in an emptyDir" in said(estate, fatal=False)
    forced = estate.setting(force_drain=True)
    assert ("shop/by-hand" in said(forced, fatal=True), "shop/by-hand" in said(forced, fatal=False)) == (False, True)


def test_the_pods_of_a_dead_node_are_named_and_stop_nothing(built):
    nodes = built.live.nodes | {"w1": replace(built.live.nodes["w1"], ready=False)}
    estate = built.with_live(nodes=nodes, fragile_pods={"w1": {"without_controller": ["a/b"], "with_empty_dir": []}})
    estate = estate.setting(confirm="kubernetes", remove="w1").but(operation="remove_node")
    assert estate.warnings() == ["w1: no controller would bring back a/b, which its drain deletes."]


@pytest.fixture
def keeping(built):
    def kept(*times):
        return [
            {"controller": "", "path": f"{layout.BACKUP_DIR}/{time}.backup", "time": time, "size": 1} for time in times
        ]

    return built.having("m1", backups=kept(1, 9)).having("m2", backups=kept(2, 8)).having("m3", backups=kept(3))


def chosen(estate, given):
    inputs = estate.setting(backup_file=given).inputs()
    kept = restore_checks.choose_kept(inputs.spec, inputs.states, inputs.unreachable)
    return kept and (kept.host, kept.path.rpartition("/")[2])


def test_latest_is_the_newest_on_any_master_that_answers(keeping):
    assert chosen(keeping, "latest") == ("m1", "9.backup")
    assert chosen(keeping.but(unreachable=["m1"]), "Latest") == ("m2", "8.backup")
    assert chosen(keeping, "m2:2.backup") == chosen(keeping, f"m2:{layout.BACKUP_DIR}/2.backup") == ("m2", "2.backup")
    assert chosen(keeping, "./latest") is chosen(keeping, "backups/12:30.backup") is None
    with pytest.raises(Invalid, match=r"m2:/etc/shadow matches no backup .* The masters have m1:"):
        chosen(keeping, "m2:/etc/shadow")


def test_a_removal_names_the_backups_that_it_deletes_and_a_reset_those_that_it_keeps(keeping):
    confirmed = keeping.setting(confirm="kubernetes")
    removal = confirmed.setting(remove="m3").but(operation="remove_node").plan()
    assert "delete its backups in /var/backups/slipway" in removal.summary[0]
    reset = confirmed.but(operation="reset").plan()
    deletes_backups = [arguments(plan, "Remove what Slipway installed")[0][1] for plan in (removal, reset)]
    assert deletes_backups == [True, False]
    assert "m3 keeps its backups, which hold all keys, in /var/backups/slipway/before-reset: 3.backup." in reset.summary


def test_one_from_before_a_reset_can_be_restored_but_is_no_backup_of_the_present_cluster(keeping):
    path = f"{layout.BACKUP_DIR}/{layout.BEFORE_RESET}/10.backup"
    estate = keeping.having("m3", backups_before_reset=[{"controller": "", "path": path, "time": 10, "size": 1}])
    assert chosen(estate, "latest") == chosen(estate, "m3:10.backup") == ("m3", "10.backup")
    reported = [file["path"] for file in status_report._backups(estate.inputs().observed)]
    assert (len(reported), path in reported) == (5, False)


def test_a_mirror_for_every_registry_is_refused_under_crio(blank):
    estate = blank.setting(runtime="crio", registries={"_default": {"mirrors": ["mirror.example"]}})
    assert "CRI-O has no entry for every registry" in " ".join(estate.problems())


def test_the_word_none_is_no_recipient():
    assert (builders.settings().backup_recipients, builders.settings(backup_recipients="none").backup_recipients) == (
        None,
        (),
    )


def test_a_kubelet_that_asks_for_its_certificate_gets_none_and_is_verified_all_the_same(blank):
    estate = blank.setting("w1", node_kubelet_config={"serverTLSBootstrap": True})
    assert ["tlsCertFile" in estate.written(host)[layout.KUBELET_PATCH] for host in ("w1", "w2")] == [False, True]
    assert VERIFIES in estate.written("m1")[layout.KUBEADM_CONFIG]
