"""Masters with different encryption keys, as a rotation that lost one of them has left them."""

import itertools
import json

import pytest

from plugins.module_utils.shared import layout
from plugins.plugin_utils.base.problems import Refusal
from plugins.plugin_utils.pki import encryption
from unit.estate import CONTROL_PLANE, MASTERS, gated, order, shares

OLD = encryption.new()
TRUST, SIGN, NEW = encryption.with_new_key(OLD, "key20310101000000")
RECORD = f"{layout.KUBERNETES_DIR}/{layout.ROTATION}"


def keys(text):
    [entry] = json.loads(text)["resources"]
    return [
        key["secret"] for provider in entry["providers"] for body in provider.values() for key in body.get("keys", ())
    ]


def holding(estate, host, digest, **fields):
    authorities = estate.states[host].authorities | {layout.ENCRYPTION: digest}
    return estate.having(host, authorities=authorities, encryption_providers=["secretbox", "identity"], **fields)


def record(kinds=("encryption-key",)):
    digests = {
        stage: {layout.ENCRYPTION: name} for stage, name in (("trust", "both"), ("sign", "s"), ("finish", "new"))
    }
    progress = {"serial": 1, "stage": "trust", "done": False, "trusted": 0, "signed": 0}
    return {"kinds": list(kinds), "progress": progress, "digests": digests, "is_recovery": False, "is_bridged": True}


@pytest.fixture
def split(built):
    estate = holding(holding(holding(built, "m1", "new"), "m2", "new"), "m3", "old")
    return estate.setting(confirm="kubernetes", rotate="encryption-key")


@pytest.mark.parametrize("stages", list(itertools.combinations_with_replacement(range(4), 3)))
def test_masters_that_merge_in_turn_end_with_one_file_and_never_lose_a_key(stages):
    copies = [(OLD, TRUST, SIGN, NEW)[stage] for stage in stages]
    everything = {key for text in copies for key in keys(text)}
    for merging in itertools.permutations(range(3)):
        held = list(copies)
        for master in merging:
            held[master] = encryption.merged(held)
            assert set(keys(held[master])) == everything
        assert len(set(held)) == 1


def test_the_newest_key_goes_on_writing_and_other_providers_still_read():
    adopted = OLD.replace("secretbox", "aescbc").replace("key1", "zeta")
    [entry] = json.loads(encryption.merged([adopted, NEW]))["resources"]
    assert [next(iter(provider)) for provider in entry["providers"]] == ["secretbox", "aescbc", "identity"]
    assert keys(encryption.merged([adopted, NEW])) == keys(NEW) + keys(OLD)


def test_files_that_cover_different_resources_are_not_merged():
    with pytest.raises(Refusal, match="delete no key"):
        encryption.merged([NEW, OLD.replace('"secrets"', '"configmaps"')])


@pytest.mark.parametrize("operation", ["site", "rotate"])
def test_each_api_server_restarts_with_all_keys_and_the_one_that_was_left_behind_first(split, operation):
    plan = split.but(operation=operation).plan()
    assert order(plan)["merging_keys"] == ["m3", "m1", "m2"]
    for part in (shares(plan, "merging_keys")[host] for host in MASTERS):
        assert (part.work.authority_files, part.restarts) == ([layout.ENCRYPTION], CONTROL_PLANE)
    assert gated(plan)[:3] == [("merging_keys", host) for host in ("m3", "m1", "m2")]


@pytest.mark.parametrize("operation", ["site", "rotate"])
def test_an_api_server_that_the_split_keeps_down_goes_first(split, operation):
    assert order(split.having("m2", cluster=None).but(operation=operation).plan())["merging_keys"][0] == "m2"


@pytest.mark.parametrize("operation", ["site", "rotate"])
def test_the_record_of_the_rotation_that_went_on_without_it_is_removed(split, operation):
    plan = holding(split, "m3", "both", rotation=record()).but(operation=operation).plan()
    assert [shares(plan, "merging_keys")[host].work.obsolete for host in MASTERS] == [[], [], [RECORD]]


def test_a_rotation_that_is_only_interrupted_is_no_split(split):
    estate = holding(holding(split, "m1", "both", rotation=record()), "m2", "old")
    assert "Run rotate.yml again" in estate.problem()


def test_it_takes_every_master(split):
    assert "--limit leaves out m3" in split.but(limit=("m1", "m2")).problem()


@pytest.mark.parametrize("operation", ["backup", "upgrade", "renew_certs", "defrag"])
def test_other_playbooks_send_the_user_to_site_and_to_no_deletion(split, operation):
    assert any("Delete none. Run site.yml" in text for text in split.but(operation=operation).problems())


def test_the_last_copy_of_a_key_is_not_wiped(split):
    removal = split.but(operation="remove_node")
    assert "holds an encryption key that the other masters lack" in removal.setting(remove="m3").problem()
    assert removal.setting(remove="m2").problems() == []
