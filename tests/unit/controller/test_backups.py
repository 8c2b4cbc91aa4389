"""The backup's file, and the plan of a restore."""

import hashlib
import json
import random
import subprocess
from datetime import timedelta
from pathlib import Path

import pyrage
import pytest

from plugins.module_utils.cluster import snapshots
from plugins.module_utils.shared import convergence, layout
from plugins.plugin_utils.base.problems import Invalid
from plugins.plugin_utils.controller.backups import backup_file
from plugins.plugin_utils.planning.plan import Backup
from plugins.plugin_utils.turns import backing_up
from unit import builders
from unit.estate import Estate, wiped

CONTENT = random.Random(1).randbytes(30_000)
SNAPSHOT = CONTENT + hashlib.sha256(CONTENT).digest()


def given(passphrase=None, **more):
    return builders.settings(backup_passphrase=passphrase, **{f"backup_{name}": value for name, value in more.items()})


@pytest.fixture
def write(built, tmp_path):
    def to(name, passphrase=None, content=SNAPSHOT, recipients=None, **more):
        (tmp_path / "db").write_bytes(content)
        sums = {name: convergence.digest(text) for name, text in built.shared.items()}
        facts = {"format": 1, "created": 1, "sha256": sums | {snapshots.DATABASE: hashlib.sha256(content).hexdigest()}}
        backup_file.write(
            tmp_path / name, facts | more, built.shared, tmp_path / "db", given(passphrase, recipients=recipients)
        )
        return tmp_path / name

    return to


def test_an_encrypted_backup_opens_with_its_passphrase_alone(write, built, tmp_path):
    path = write("sealed", "pass word")
    assert backup_file.verify(path, given("pass word"), tmp_path / "out")[1] == built.shared
    assert (tmp_path / "out").read_bytes().startswith(CONTENT)
    for passphrase, words in ((None, "is encrypted"), ("password", "passphrase is wrong")):
        with pytest.raises(Invalid, match=words):
            backup_file.verify(path, given(passphrase), tmp_path / "out")


def test_what_the_first_release_encrypted_still_opens(tmp_path):
    path = Path(__file__).with_name("released.backup")
    assert backup_file.verify(path, given("pass word"), tmp_path / "out")[1]["pki/sa.key"] == "the text of pki/sa.key"
    with pytest.raises(Invalid, match="passphrase is wrong"):
        backup_file.verify(path, given("password"), tmp_path / "out")


def test_each_recipient_opens_a_backup_by_its_key_or_its_file(write, built, tmp_path):
    own, stranger = pyrage.x25519.Identity.generate(), pyrage.x25519.Identity.generate()
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-C", "me at home", "-f", tmp_path / "ssh"], check=True)
    (tmp_path / "age").write_text(f"# public key: {own.to_public()}\r\n{own}\r\n")
    path = write("sealed", recipients=f"# Mine\r\n{(tmp_path / 'ssh.pub').read_text()}{own.to_public()}\n")
    for identity in (str(own), str(tmp_path / "age"), str(tmp_path / "ssh")):
        assert backup_file.verify(path, given(identity=identity), tmp_path / "out")[1] == built.shared
    for identity, words in ((None, "Give its identity"), (str(stranger), "identity is wrong"), ("/no/file", "neither")):
        with pytest.raises(Invalid, match=words):
            backup_file.verify(path, given(identity=identity), tmp_path / "out")


def test_a_recipient_that_would_fail_the_timers_is_refused_and_a_private_key_is_not_shown():
    own = pyrage.x25519.Identity.generate()
    public = str(own.to_public())
    assert str(own) not in builders.complaint(backup_recipients=[str(own)])
    assert "not a whole public key" in builders.complaint(backup_recipients=public[:-1])
    mistyped = given(recipients=public[:-1] + ("q" if public[-1] != "q" else "p"))
    assert "mistyped" in next(iter(backup_file.check_encryption(mistyped, "recipients"))).text


@pytest.mark.parametrize(
    ("typed", "words"),
    [
        ("ship --to 'a b'", ["ship", "--to", "a b", "{}"]),
        (["cp", "{}", "/mnt/$HOME;"], ["cp", "{}", "/mnt/$HOME;"]),
        ("sh -c 'gzip <$0 | ship'", ["sh", "-c", "gzip <$0 | ship", "{}"]),
    ],
)
def test_the_timers_command_is_words_in_a_private_file(built, typed, words):
    job = built.setting(backup_recipients="none", backup_command=typed).files("m1")[
        f"{layout.LIBRARY_DIR}/slipway-backup/job.json"
    ]
    assert (json.loads(job.content)["command"], job.mode) == (words, 0o600)


@pytest.mark.parametrize("typed", ["gzip {} | ship", "ship $1", "ship >/tmp/log", "a && b"])
def test_a_command_that_expects_a_shell_is_refused(typed):
    assert "runs with no shell" in builders.complaint(backup_command=typed)


@pytest.mark.parametrize("typed", ["ship\u00a0{}", "ship \u201ca b\u201d", ["ship", "a\u00a0b"]])
def test_a_command_pasted_from_a_page_is_refused(typed):
    assert "Retype the command" in builders.complaint(backup_command=typed)


@pytest.mark.parametrize(("passphrase", "tries"), [(None, 60), ("x", 2)])
def test_any_damage_is_found(write, built, tmp_path, passphrase, tries):
    path, chance = write("whole", passphrase), random.Random(2)
    whole = path.read_bytes()
    # gzip's header has a time and a system, which mean nothing.
    for place in (len(whole) - 1, *(chance.randrange(10, len(whole)) for _ in range(tries))):
        for content in (whole[:place], whole[:place] + bytes([whole[place] ^ 16]) + whole[place + 1 :]):
            path.write_bytes(content)
            try:
                keys = backup_file.verify(path, given(passphrase), tmp_path / "out")[1]
            except Invalid:
                continue
            # A changed bit can point to another of many equal runs of zeros.
            assert (passphrase, len(content), keys, (tmp_path / "out").read_bytes()) == (
                None,
                len(whole),
                built.shared,
                SNAPSHOT,
            )


def test_a_cut_snapshot_or_a_newer_format_never_becomes_a_backup(write, tmp_path):
    with pytest.raises(Invalid, match="damaged"):
        write("cut", content=CONTENT)
    with pytest.raises(Invalid, match="has format 2"):
        write("newer", format=2)
    assert [each.name for each in tmp_path.iterdir()] == ["db"]


def test_nothing_is_overwritten(write, tmp_path):
    first = write("same", created=5).read_bytes()
    backup_file.check_destination(tmp_path / "same")
    write("same")
    assert [each.read_bytes() for each in tmp_path.glob("same.*")] == [first]
    with pytest.raises(Invalid, match="is not a backup"):
        backup_file.check_destination(tmp_path / "db")


def test_the_leader_gives_the_backup_and_a_lone_member_will_do(built):
    def view(leads=False, has_leader=True):
        return {"version": "3.6.5", "leads": leads, "has_leader": has_leader}

    silent = built.having("m1", etcd={}).having("m2", etcd={}).having("m3", etcd={})
    assert backing_up.sources(silent.having("m1", etcd=view()).having("m3", etcd=view(True)).observed()) == (
        ["m3", "m1"],
        [],
    )
    sources, [finding] = backing_up.sources(silent.having("m2", etcd=view(has_leader=False)).observed())
    assert (sources, finding.fatal) == (["m2"], False)
    assert backing_up.sources(silent.observed())[0] == []


def backup_of(estate, began=builders.NOW, revision=500):
    facts = {"settings": estate.states["m1"].record.fixed, "etcd": {"revision": revision, "version": "3.6.5"}}
    return Backup(facts, estate.shared["pki/ca.crt"], began)


@pytest.fixture
def restored(built):
    return built.but(operation="restore", backup=backup_of(built)).setting(confirm="kubernetes")


def test_new_masters_get_the_keys_and_the_workers_are_turned_to_them(restored):
    estate = restored.having("m4", builders.host("192.0.2.14")).but(masters=("m4",))
    assert "/etc/kubernetes/pki/encryption.json" in estate.written("m4")
    assert estate.restarts()["w1"] == ["kubelet"]
    assert "server 192.0.2.11" not in estate.written("w1")["/etc/slipway/haproxy/haproxy.cfg"]


def test_what_would_leave_two_clusters_is_refused(restored):
    assert "m3: this master is unreachable" in restored.but(unreachable=["m3"]).problem()
    assert "m2, m3: --limit leaves this master out" in restored.but(limit=["m1", "w1", "w2"]).problem()
    running = restored.having("m1", etcd={"members": restored.live.members}).but(masters=("m1", "m2"))
    assert "etcd also runs on m3" in running.problem()
    assert "w1: it belongs to another cluster" in restored.having("w1", Estate().applied().states["w1"]).problem()


def test_the_settings_must_be_those_of_the_backup(restored):
    blank = wiped(restored, *restored.states).setting(pod_cidr="10.9.0.0/16")
    assert "slipway_pod_cidr is 10.9.0.0/16, but the backup was made with 10.244.0.0/16" in blank.problem()


def test_the_revision_never_goes_back_however_often_one_restores(built):
    first = backup_of(built)
    reached = 500 + first.bump + 60 * 5000
    later = builders.NOW + timedelta(minutes=1)
    assert 500 + backup_of(built, later).bump > reached
    assert backup_of(built, later, reached).bump > 0


def test_an_older_etcd_is_not_given_the_snapshot(restored):
    assert (
        "etcd 3.6.5 wrote the backup, and 3.5.24 cannot read it"
        in restored.setting(etcd_version="3.5.24").problems()[-1]
    )
