"""Recognises our SQLite files, and refuses those of other programs and other versions."""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple


class DatabaseFormat(NamedTuple):
    """One kind of SQLite file, identified by its `application_id` and `user_version`."""

    # Four bytes, stored as the application id.
    mark: bytes
    version: int

    def refuse_foreign(self, path: str) -> None:
        """Raises OSError like `is_blank`, but writes nothing to the file or next to it.

        Call it before connecting, since a connection merges a leftover write-ahead log into it.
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
        """Marks a database with this format. Call it in the transaction that creates the tables."""
        database.execute(f"PRAGMA application_id = {int.from_bytes(self.mark)}")
        database.execute(f"PRAGMA user_version = {self.version}")
