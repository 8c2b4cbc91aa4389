"""The backups on a master's own disk."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from plugins.module_utils.host import backup_folder
from plugins.module_utils.shared import layout
from plugins.module_utils.steps import teardown

GB = 10**9


def sized(*sizes):
    return [{"path": str(index), "size": size} for index, size in enumerate(sizes)]


@pytest.mark.parametrize(
    ("sizes", "needed", "free", "going"),
    [
        ([GB] * 7, 2 * GB, 60 * GB, 0),
        ([2 * GB] * 7, 4 * GB, 21 * GB, 2),
        # The disk is full of other things, and these backups change nothing about that.
        ([GB // 100] * 7, GB // 50, 5 * GB, 0),
        ([4 * GB] * 2, 8 * GB, 10 * GB, None),
        ([], 8 * GB, 10 * GB, None),
    ],
)
def test_old_ones_go_before_a_disk_of_100_gb_fills(sizes, needed, free, going):
    backups = sized(*sizes)
    assert backup_folder.must_go(backups, needed, free, 100 * GB) == (None if going is None else backups[:going])


@given(st.lists(st.integers(1, 10), max_size=6), st.integers(1, 20), st.integers(0, 40))
def test_the_newest_never_goes_and_a_backup_never_takes_the_last_room(sizes, needed, free):
    backups = sized(*sizes)
    going = backup_folder.must_go(backups, needed, free, 100)
    if going is not None:
        room = free + sum(backup["size"] for backup in going)
        assert not backups or backups[-1] not in going
        assert room - needed >= min(20, 0.9 * room)


def test_the_timer_and_the_playbooks_keep_their_own_and_leave_the_users(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "BACKUP_DIR", str(tmp_path))
    old = ["20200101-000000-upgrade.backup", "20200102-000000.backup", "20200103-000000.backup", "mine.backup"]
    for name in (*old, ".draft"):
        (tmp_path / name).write_text("a backup")
    new = backup_folder.add(str(tmp_path / ".draft"), "", 2).rpartition("/")[2]
    assert sorted(path.name for path in tmp_path.iterdir()) == [old[0], old[2], new, old[3]]


def test_a_new_cluster_deletes_none_that_a_reset_kept_and_a_removal_deletes_all(tmp_path, monkeypatch):
    def tear_down(deletes_backups):
        for _, _, work in list(teardown._backup_steps(deletes_backups)):
            work()

    monkeypatch.setattr(layout, "BACKUP_DIR", str(tmp_path))
    old = "20200102-000000.backup"
    for name in (old, ".draft", "mine.backup"):
        (tmp_path / name).write_text("a backup")
    tear_down(deletes_backups=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == [layout.BEFORE_RESET, "mine.backup"]
    (tmp_path / ".draft").write_text("of the new cluster")
    new = backup_folder.add(str(tmp_path / ".draft"), "", 1)
    assert [backup["path"] for backup in backup_folder.listed()] == [new]
    assert [backup["path"] for backup in backup_folder.before_reset()] == [f"{tmp_path}/{layout.BEFORE_RESET}/{old}"]
    tear_down(deletes_backups=True)
    assert [path.name for path in tmp_path.iterdir()] == ["mine.backup"]
