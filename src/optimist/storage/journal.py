"""One bandit's snapshot and journal in a store.

Each commit appends one numbered entry. A process catches up by reading the entries after its own
last one, and opens a bandit from the latest snapshot and the entries since. Checksums chain the
entries, which detects damage, and a store that was restored under a running process.
"""

from typing import NamedTuple
from zlib import crc32

from optimist.storage.errors import UnknownBandit
from optimist.storage.store import Row, Store


class JournalUpdate(NamedTuple):
    snapshot: str | None
    """The state to start from; None to continue from the reader's own."""
    entries: list[str]


class Journal:
    """Every method runs inside a transaction of the store."""

    def __init__(self, store: Store, bandit_id: int, name: str) -> None:
        self._store, self._bandit_id, self._name = store, bandit_id, name
        self._revision = self._checksum = 0

    def read_snapshot(self) -> JournalUpdate:
        """Return the latest snapshot and the entries after it."""
        query = "SELECT revision, checksum, snapshot FROM optimist_bandits WHERE id = ?"
        bandit_rows = self._store.execute(query, self._bandit_id)
        if not bandit_rows:
            raise UnknownBandit(f"The bandit {self._name!r} has been deleted.")
        revision, checksum, snapshot = bandit_rows[0]
        rows = self._read_rows(revision)
        if checksum != crc32(str(snapshot).encode()) or not rows or rows[0][0] != revision:
            raise self._store.make_damage_error(f"the state of {self._name!r} fails its checksum")
        return JournalUpdate(snapshot, self._verify_entries(rows))

    def read_update(self) -> JournalUpdate | None:
        """Return what others have committed since the last read or append, if anything."""
        rows = self._read_rows(self._revision)
        if not rows or rows[0][:2] != (self._revision, self._checksum):
            return self.read_snapshot()
        return JournalUpdate(None, self._verify_entries(rows)) if len(rows) > 1 else None

    def is_current(self) -> bool:
        """Return whether nobody else has committed since the last read or append."""
        return self._read_rows(self._revision) == [(self._revision, self._checksum, None)]

    def append(self, entry: str) -> None:
        self._revision, self._checksum = self._revision + 1, crc32(entry.encode(), self._checksum)
        row = self._bandit_id, self._revision, self._checksum, entry
        self._store.execute("INSERT INTO optimist_journal VALUES (?, ?, ?, ?)", *row)

    def write_snapshot(self, snapshot: str) -> None:
        """Store the state after the last entry."""
        # Entries since the previous snapshot stay, so that other processes need not reload.
        self._store.execute(
            "DELETE FROM optimist_journal WHERE bandit = ? AND revision < "
            "(SELECT revision FROM optimist_bandits WHERE id = ?)",
            *(self._bandit_id, self._bandit_id),
        )
        self._store.execute(
            "UPDATE optimist_bandits SET revision = ?, checksum = ?, snapshot = ? WHERE id = ?",
            *(self._revision, crc32(snapshot.encode()), snapshot, self._bandit_id),
        )

    def _read_rows(self, revision: int) -> list[Row]:
        """Return (revision, checksum, entry) from `revision` on. The first entry is not loaded."""
        return self._store.execute(
            "SELECT revision, checksum, CASE WHEN revision > ? THEN entry END "
            "FROM optimist_journal WHERE bandit = ? AND revision >= ? ORDER BY revision",
            *(revision, self._bandit_id, revision),
        )

    def _verify_entries(self, rows: list[Row]) -> list[str]:
        """Advance to the last row, and return the entries after the first."""
        self._revision, self._checksum, _ = rows[0]
        for revision, checksum, entry in rows[1:]:
            if checksum != crc32(str(entry).encode(), self._checksum):
                cause = f"the journal of {self._name!r} fails its checksum"
                raise self._store.make_damage_error(cause)
            self._revision, self._checksum = revision, checksum
        return [entry for _, _, entry in rows[1:]]
