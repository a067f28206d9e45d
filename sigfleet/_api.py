"""The public Python API."""

import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeAlias, TypeVar

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.common.verdicts import Verdict, Verdicts
from sigfleet.pipeline.intake import read_batches
from sigfleet.worker.judge import Judge

__all__ = ["SigfleetError", "Verdict", "Verdicts", "Verifier", "verify"]
__version__ = _kernel.VERSION

Record: TypeAlias = Mapping[str, Any] | str | bytes
Records: TypeAlias = os.PathLike[str] | Iterable[Record]
Keys: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Iterable[Mapping[str, Any]]
T = TypeVar("T")


class Verifier:
    """Verifies records, and keeps the tables of busy keys from call to call.

    `keys` is the path of a keyring, its entries, or a mapping from key id to public key. Without
    it, records are checked against the keys that they carry. The other arguments are the command's
    flags of the same names; `table_bytes` is `--table-memory`, in bytes.

    Calls release the GIL, and threads may share one verifier.
    """

    def __init__(
        self,
        keys: Keys | None = None,
        *,
        algorithm: str = "lanes",
        backend: str = "auto",
        group_size: int | None = None,
        table_bytes: int | None = None,
        allow: Iterable[str] = (),
        lenient_der: bool = False,
        low_s: bool = False,
        fields: Mapping[str, str] | None = None,
        max_record_bytes: int = Settings.record_bytes,
        max_nesting: int = Settings.nesting,
        max_gzip_ratio: int = Settings.gzip_ratio,
    ) -> None:
        self._settings = settings = Settings(
            algorithm=algorithm,
            backend=backend,
            group_size=group_size,
            table_bytes=table_bytes,
            allow=(allow,) if isinstance(allow, str) else tuple(allow),
            lenient_der=lenient_der,
            low_s=low_s,
            fields=list((fields or {}).items()),
            record_bytes=max_record_bytes,
            nesting=max_nesting,
            gzip_ratio=max_gzip_ratio,
        )
        self._judge = Judge(settings, None if keys is None else _keyring(keys, settings))

    def verify(
        self, records: Records, *, at: datetime | None = None, format: str = "auto"
    ) -> Verdicts:
        """Judge the records in a `pathlib.Path`, or records given as mappings or lines of JSON.

        Keys' validity dates are held against `at` (UTC if it has no zone), or else the present.
        `format` is that of a file.
        """
        judge, now = self._judge, _unix_seconds(at)
        if isinstance(records, os.PathLike):
            path = os.fspath(records)
            batches = read_batches([path], format, self._settings, DEFAULT_BATCH_SIZE, now)
            return Verdicts(map(judge.judge, batches))
        if isinstance(records, str | bytes | Mapping):
            raise TypeError("records must be a list of records, or a pathlib.Path")
        if format not in ("auto", "jsonl"):
            raise TypeError("format is that of a file; in a list, give records as {'jws': token}")
        replies, index, line = [], 0, 1
        for items in _batched(map(_item, records)):
            replies.append(judge.conclude(judge.reader.read_items(items, now, index, line), now))
            index, line = index + len(replies[-1].reasons), line + len(items)
        return Verdicts(replies)

    def verify_columns(
        self,
        *,
        messages: Sequence[bytes],
        signatures: Sequence[bytes],
        key_ids: Sequence[str] | None = None,
        public_keys: Sequence[bytes] | None = None,
        curve: str | None = None,
        hash: str | None = None,
        at: datetime | None = None,
    ) -> Verdicts:
        """Judge records given as columns of one length, with `key_ids`, `public_keys` or both."""
        if key_ids is None and public_keys is None:
            raise TypeError("give key_ids or public_keys")
        count, now = len(messages), _unix_seconds(at)
        given: dict[str, Sequence[object] | None] = {
            "message": messages,
            "signature": signatures,
            "key_id": key_ids,
            "public_key": public_keys,
            "curve": None if curve is None else [curve] * count,
            "hash": None if hash is None else [hash] * count,
        }
        columns = {name: column for name, column in given.items() if column is not None}
        for name, column in columns.items():
            if isinstance(column, str | bytes):
                raise TypeError(f"{name}s must be a list, with one value per record")
            if len(column) != count:
                raise SigfleetError(f"there are {count} messages but {len(column)} {name}s")
        replies = []
        for start in range(0, count, DEFAULT_BATCH_SIZE):
            rows = slice(start, start + DEFAULT_BATCH_SIZE)
            part = [(name, list(column[rows])) for name, column in columns.items()]
            parsed = self._judge.reader.read_columns(part, now, start)
            replies.append(self._judge.conclude(parsed, now))
        return Verdicts(replies)


def verify(
    records: Records,
    keys: Keys | None = None,
    *,
    at: datetime | None = None,
    format: str = "auto",
    **options: Any,
) -> Verdicts:
    """Judge `records` in one call: `Verifier(keys, **options).verify(records, ...)`."""
    return Verifier(keys, **options).verify(records, at=at, format=format)


def _keyring(keys: Keys, settings: Settings) -> KeyringData:
    if isinstance(keys, str | os.PathLike):
        return KeyringData.read(os.fspath(keys), settings.gzip_ratio)
    if isinstance(keys, Mapping) and isinstance(keys.get("keys"), list):
        return KeyringData("given", json.dumps(dict(keys)).encode())  # A JWK set.
    if isinstance(keys, Mapping):
        keys = [{"key_id": key_id, "public_key": key} for key_id, key in keys.items()]
    lines = (json.dumps(dict(entry), default=_as_text) for entry in keys)
    return KeyringData("given", "\n".join(lines).encode())


def _as_text(value: object) -> str:
    """Keys as hex, unless they are PEM; dates and times in ISO form."""
    if isinstance(value, bytes | bytearray | memoryview):
        data = bytes(value)
        return data.decode("latin-1") if b"-----BEGIN" in data else data.hex()
    return str(value)


def _item(record: object) -> bytes | dict[str, Any]:
    if isinstance(record, dict | bytes):
        return record
    if isinstance(record, str):
        # Half a surrogate pair then makes this one record malformed.
        return record.encode(errors="surrogatepass")
    if isinstance(record, Mapping):
        return dict(record)
    raise TypeError(f"a record must be a mapping or a line of JSON, not {type(record).__name__}")


def _batched(items: Iterator[T]) -> Iterator[list[T]]:
    while batch := list(itertools.islice(items, DEFAULT_BATCH_SIZE)):
        yield batch


def _unix_seconds(at: datetime | None) -> float:
    return time.time() if at is None else at.replace(tzinfo=at.tzinfo or UTC).timestamp()
