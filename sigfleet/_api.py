"""The public Python API."""

import itertools
import json
import os
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, TypeAlias, TypedDict, TypeVar, Unpack

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Parsable
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.keyring import KeyringData
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import unpacked
from sigfleet.common.verdicts import Verdict, Verdicts
from sigfleet.pipeline.pipeline import Pipeline
from sigfleet.pipeline.sinks.memory import MemorySink
from sigfleet.pipeline.sources.files import read_batches
from sigfleet.pipeline.sources.objects import ColumnBatch, ItemBatch
from sigfleet.schemes.keyrings import program_at
from sigfleet.worker.local import InlineWorker
from sigfleet.worker.verifier import BatchVerifier

__all__ = ["SigfleetError", "Verdict", "Verdicts", "Verifier", "verify"]
__version__ = _kernel.VERSION

FilePath: TypeAlias = str | os.PathLike[str]
Record: TypeAlias = Mapping[str, Any] | str | bytes
Records: TypeAlias = os.PathLike[str] | Iterable[Record]
Keys: TypeAlias = FilePath | bytes | Mapping[str, Any] | Iterable[Mapping[str, Any]]
T = TypeVar("T")


class Options(TypedDict, total=False):
    """Those of `Verifier`, so that a type checker sees them in a call of `verify` too."""

    algorithm: str
    backend: str
    group_size: int | None
    table_bytes: int | None
    allow: Iterable[str]
    lenient_der: bool
    low_s: bool
    programs: Iterable[FilePath]
    fields: Mapping[str, str] | None
    max_record_bytes: int
    max_nesting: int
    max_gzip_ratio: int


class Verifier:
    """Verifies records, and keeps the tables of busy keys from call to call.

    `keys` is a keyring's path, its bytes, its entries, a JWK set, or a mapping from key id to key.
    Without it, records are checked against the keys that they carry. The other arguments are the
    flags of `sigfleet verify` with the same names; `table_bytes` is `--table-memory`, in bytes.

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
        programs: Iterable[FilePath] = (),
        fields: Mapping[str, str] | None = None,
        max_record_bytes: int = Settings.record_bytes,
        max_nesting: int = Settings.nesting,
        max_gzip_ratio: int = Settings.gzip_ratio,
    ) -> None:
        paths = [programs] if isinstance(programs, str | os.PathLike) else programs
        self._settings = settings = Settings(
            algorithm=algorithm,
            backend=backend,
            group_size=group_size,
            table_bytes=table_bytes,
            allow=(allow,) if isinstance(allow, str) else tuple(allow),
            lenient_der=lenient_der,
            low_s=low_s,
            programs=[program_at(os.fspath(path)) for path in paths],
            fields=list((fields or {}).items()),
            record_bytes=max_record_bytes,
            nesting=max_nesting,
            gzip_ratio=max_gzip_ratio,
        )
        verifier = BatchVerifier(settings, None if keys is None else _keyring(keys, settings))
        self._pipeline = Pipeline[Parsable](InlineWorker(verifier))

    def verify(
        self, records: Records, *, at: datetime | None = None, format: str = "auto"
    ) -> Verdicts:
        """Verify the records in a `pathlib.Path`, or records given as mappings or lines of JSON.

        Keys' validity dates are compared with `at` (UTC if it has no zone), or else the present.
        `format` is that of a file.
        """
        sink, now = MemorySink(), _unix_seconds(at)
        if isinstance(records, os.PathLike):
            path = os.fspath(records)
            batches = read_batches([path], format, self._settings, DEFAULT_BATCH_SIZE, now)
            return self._run(batches, sink)
        if isinstance(records, str | bytes | Mapping):
            raise TypeError(
                "records must be a list, as in [record], or a file as pathlib.Path(name)"
            )
        if format not in ("auto", "jsonl"):
            raise TypeError("format is that of a file; in a list, give records as {'jws': token}")
        # A blank line is no record, so a batch's first index is known only after the one before.
        lists = zip(_batched(map(_item, records)), itertools.count(1, DEFAULT_BATCH_SIZE))
        return self._run((ItemBatch(items, sink.records, line, now) for items, line in lists), sink)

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
        """Verify records given as columns of one length, with `key_ids`, `public_keys` or both."""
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

        def batch_from(start: int) -> ColumnBatch:
            rows = slice(start, start + DEFAULT_BATCH_SIZE)
            part = [(name, list(column[rows])) for name, column in columns.items()]
            return ColumnBatch(part, start, now)

        return self._run(map(batch_from, range(0, count, DEFAULT_BATCH_SIZE)), MemorySink())

    def _run(self, source: Iterable[Parsable], sink: MemorySink) -> Verdicts:
        self._pipeline.run(source, sink.deliver)
        return Verdicts(sink.parts)


def verify(
    records: Records,
    keys: Keys | None = None,
    *,
    at: datetime | None = None,
    format: str = "auto",
    **options: Unpack[Options],
) -> Verdicts:
    """Verify `records` in one call: `Verifier(keys, **options).verify(records, ...)`."""
    return Verifier(keys, **options).verify(records, at=at, format=format)


# Pickles, tracebacks and help then name these as users do, and not by an internal module.
for _name in __all__:
    globals()[_name].__module__ = "sigfleet"


def _keyring(keys: Keys, settings: Settings) -> KeyringData:
    if isinstance(keys, str) and "-----BEGIN" in keys:
        raise TypeError("text in keys must be a path; give the key itself as bytes")
    if isinstance(keys, str | os.PathLike):
        return KeyringData.read(os.fspath(keys), settings.gzip_ratio)
    if isinstance(keys, bytes):
        with explained("read the keyring given"):
            return KeyringData("given", unpacked(keys, settings.gzip_ratio))
    if isinstance(keys, Mapping) and isinstance(keys.get("keys"), list):
        return KeyringData("given", json.dumps(dict(keys)).encode())  # A JWK set.
    if isinstance(keys, Mapping):
        keys = [{"key_id": key_id, "public_key": key} for key_id, key in keys.items()]
    return KeyringData("given", "\n".join(map(_entry, keys)).encode())


def _entry(entry: object) -> str:
    if not isinstance(entry, Mapping):
        raise TypeError(f"an entry of keys must be a mapping, not {type(entry).__name__}")
    return json.dumps(dict(entry), default=_as_text)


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
    if not isinstance(at, datetime | None):
        raise TypeError(f"at must be a datetime, not {type(at).__name__}")
    return time.time() if at is None else at.replace(tzinfo=at.tzinfo or UTC).timestamp()
