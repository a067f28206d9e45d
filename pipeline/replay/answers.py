"""Answers kept so that a request with an `Idempotency-Key` can safely be sent again."""

import hashlib
import sqlite3
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple, Self

from sigfleet.common.errors import SigfleetError

# The overhead counted for each row, so that the number of empty answers is bounded too.
_ROW_BYTES = 160


class KeyReusedError(SigfleetError):
    """An `Idempotency-Key` came again with another body."""


class RequestIdentity(NamedTuple):
    """Identifies a request by hashes, from which neither the token nor the body can be read."""

    key: bytes
    body_hash: bytes

    @classmethod
    def of(cls, token: bytes, idempotency_key: bytes, body: bytes | bytearray) -> Self:
        key = hashlib.sha256(hashlib.sha256(token).digest() + idempotency_key)
        return cls(key.digest(), hashlib.sha256(body).digest())


class Answer(NamedTuple):
    """A response that is kept for retries."""

    body_hash: bytes
    expires_at: float
    lines: bytes

    def lines_for(self, request: RequestIdentity) -> bytes | None:
        if self.expires_at <= time.time():
            return None
        if self.body_hash != request.body_hash:
            raise KeyReusedError("this Idempotency-Key was used before, with another body")
        return self.lines


@dataclass(frozen=True)
class AnswerLimits:
    """How long answers are kept, and how much space they may take."""

    seconds: float = 24 * 60 * 60
    # For all answers together. The oldest are evicted first.
    bytes: int = 256 << 20


def find_answer(database: sqlite3.Connection, key: bytes) -> Answer | None:
    query = "SELECT body_hash, expires_at, lines FROM answers WHERE key = ?"
    row = database.execute(query, [key]).fetchone()
    return Answer(*row) if row else None


def measure_answers(database: sqlite3.Connection) -> int:
    query = "SELECT total(length(lines) + ?) FROM answers"
    return int(database.execute(query, [_ROW_BYTES]).fetchone()[0])


def put_answers(
    database: sqlite3.Connection, answers: Iterable[tuple[bytes, Answer]], used: int, limit: int
) -> int:
    """Adds `answers`, evicts expired and excess ones, and returns the new value of `used`."""
    for key, answer in answers:
        if (size := len(answer.lines) + _ROW_BYTES) > limit:
            continue
        query = "SELECT length(lines) + ? FROM answers WHERE key = ?"
        used += size - sum(old for (old,) in database.execute(query, [_ROW_BYTES, key]))
        database.execute("REPLACE INTO answers VALUES (?, ?, ?, ?)", [key, *answer])
    last_to_go, now = None, time.time()
    query = "SELECT rowid, expires_at, length(lines) + ? FROM answers ORDER BY rowid"
    for row, expires_at, size in database.execute(query, [_ROW_BYTES]):
        if used <= limit and expires_at > now:
            break
        last_to_go, used = row, used - size
    if last_to_go is not None:
        database.execute("DELETE FROM answers WHERE rowid <= ?", [last_to_go])
    return used
