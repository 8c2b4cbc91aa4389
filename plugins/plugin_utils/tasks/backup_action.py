"""Where a run's backup goes."""

from collections.abc import Sequence

from ..base.problems import Finding
from ..controller.backups import backup_file
from ..operations import table
from ..settings.table import Settings
from . import run_store
from .adapter import Action
from .run_store import BackupOrder

# Each takes a snapshot, and one after the other.
_MOST_KEEPERS = 3


class BackupAction(Action):
    def choose_backup(self, masters: Sequence[str], settings: Settings) -> tuple[list[str], list[Finding]]:
        """Return those of the masters that take it. One that the user did not ask for stays on them."""
        is_unasked = table.named(self.stored(run_store.OPERATION)).begins_with_backup
        path = None if is_unasked and not backup_file.named(settings) else backup_file.destination(settings, self.now)
        sources = list(masters[: 1 if path else _MOST_KEEPERS])
        self.store.put(run_store.BACKUP_ORDER, BackupOrder(sources, path))
        return sources, list(backup_file.check(path, settings))
