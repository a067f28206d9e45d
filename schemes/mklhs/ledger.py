"""The signer's durable record of the value under each label.

Two values under one label give away (γ − γ′)/(m − m′) = sk·g1, with which anyone can shift that
signer's share of any sum, in every dataset.
"""

import hashlib
import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sigfleet.common.database import DatabaseFormat
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.schemes.mklhs.fixed_point import to_text
from sigfleet.schemes.mklhs.groups import delimited
from sigfleet.schemes.mklhs.labels import Label

VERSION = 1
_FORMAT = DatabaseFormat(b"sflb", VERSION)
_LOCK_TIMEOUT_SECONDS = 60


def default_path() -> str:
    """One file for all of a user's keys, so that a copy of a key file does not start afresh."""
    state = os.environ.get("XDG_STATE_HOME", "")
    folder = Path(state if os.path.isabs(state) else os.path.expanduser("~/.local/state"))
    if not folder.is_absolute():
        raise SigfleetError("there is no home folder to keep labels in; name a file with --labels")
    with explained(f"make {folder / 'sigfleet'} for the labels"):
        (folder / "sigfleet").mkdir(parents=True, exist_ok=True, mode=0o700)
    return str(folder / "sigfleet" / "labels.db")


class Ledger:
    """An SQLite file of the labels that were signed, and their values. Processes may share it."""

    def __init__(self, path: str) -> None:
        self._path = path
        with self._explained():
            if os.path.exists(path) and not os.path.isfile(path):
                raise OSError("it is not a regular file")
            _FORMAT.refuse_foreign(path)
            # Made absolute, since "" and ":memory:" would open a temporary database.
            self._database = sqlite3.connect(
                os.path.abspath(path), timeout=_LOCK_TIMEOUT_SECONDS, isolation_level=None
            )
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise

    def record(self, values: Iterable[tuple[Label, int]]) -> None:
        """Stores all the values durably, or none if a label already has another value."""
        with self._transaction() as database:
            for label, value in values:
                digest = hashlib.sha256(delimited(*label.parts())).digest()
                text = to_text(value, label.dataset.decimals)
                database.execute("INSERT OR IGNORE INTO labels VALUES (?, ?)", (digest, text))
                found = database.execute("SELECT value FROM labels WHERE digest = ?", (digest,))
                if (first := found.fetchone()[0]) != text:
                    raise SigfleetError(
                        f"tag {label.tag!r} of {label.dataset} already has the value {first}; to "
                        f"sign {text} too would let anyone forge this key's sums. Use a new tag "
                        "or --dataset"
                    )

    def close(self) -> None:
        self._database.close()

    def _prepare(self) -> None:
        with self._explained():
            # A commit ends by deleting the rollback journal, and only EXTRA syncs that too.
            self._database.execute("PRAGMA synchronous = EXTRA")
        with self._transaction() as database:
            if _FORMAT.is_blank(database):
                _FORMAT.stamp(database)
                database.execute(
                    "CREATE TABLE labels (digest BLOB PRIMARY KEY, value TEXT) WITHOUT ROWID"
                )

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._explained(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield self._database

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise SigfleetError(f"cannot keep labels in {self._path}: {error}") from None
