"""Tells our SQLite files from those of other programs and other versions."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple


class DatabaseFormat(NamedTuple):
    # Four bytes, which SQLite keeps as the application's id.
    mark: bytes
    version: int

    def refuse_foreign(self, path: str) -> None:
        """Raises OSError, like `is_blank`, but without writing to the file or beside it.

        Call it before connecting: a connection merges the log that a crash has left into the file.
        """
        path = os.path.realpath(path)
        has_log = all(os.path.exists(path + ending) for ending in ("-wal", "-shm"))
        address = f"{Path(path).as_uri()}?mode=ro&{'readonly_shm' if has_log else 'immutable'}=1"
        # A file that is absent, busy or damaged is left to the connection that follows.
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(address, timeout=0, uri=True)) as database,
        ):
            self.is_blank(database)

    def is_blank(self, database: sqlite3.Connection) -> bool:
        """Raises OSError unless it is blank or in this format."""
        application, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (application, version, tables) == (0, 0, 0):
            return True
        if application != int.from_bytes(self.mark):
            raise OSError("it is a database of another kind")
        if version != self.version:
            raise OSError(
                f"it has format version {version}, and this sigfleet reads only {self.version}"
            )
        return False

    def stamp(self, database: sqlite3.Connection) -> None:
        """Within the transaction that makes the tables."""
        database.execute(f"PRAGMA application_id = {int.from_bytes(self.mark)}")
        database.execute(f"PRAGMA user_version = {self.version}")
