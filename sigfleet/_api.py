"""The public Python API."""

import json
import os
import time
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing
from datetime import UTC, datetime
from typing import Any, TypeAlias, TypedDict, TypeGuard, Unpack, cast

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE, ArrowStream, Parsable
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.keyring import KeyringData, text_of_file
from sigfleet.common.settings import Settings
from sigfleet.common.verdicts import Verdict, Verdicts
from sigfleet.pipeline.pipeline import Pipeline
from sigfleet.pipeline.sinks.memory import MemorySink
from sigfleet.pipeline.sources.files import read_batches
from sigfleet.pipeline.sources.objects import batches_of_items
from sigfleet.schemes.keyrings import program_at
from sigfleet.worker.local import CallWorker
from sigfleet.worker.verifier import BatchVerifier

__all__ = ["SigfleetError", "Verdict", "Verdicts", "Verifier", "verify"]
__version__ = _kernel.VERSION

FilePath: TypeAlias = str | os.PathLike[str]
Record: TypeAlias = Mapping[str, Any] | str | bytes
Records: TypeAlias = os.PathLike[str] | Iterable[Record] | ArrowStream
Keys: TypeAlias = FilePath | bytes | Mapping[str, Any] | Iterable[Mapping[str, Any]] | ArrowStream
# A sequence, or an array of Arrow, Polars, pandas or numpy.
Column: TypeAlias = Collection[Any]
Files: TypeAlias = FilePath | bytes | Iterable[FilePath | bytes]


class Options(TypedDict, total=False):
    """Those of `Verifier`, so that a type checker sees them in a call of `verify` too."""

    ca: Files | None
    crl: Files
    algorithm: str
    backend: str
    group_size: int | None
    table_bytes: int | None
    allow: Iterable[str]
    lenient_der: bool
    low_s: bool
    programs: Iterable[FilePath]
    fields: Mapping[str, str] | None
    key_fields: Mapping[str, str] | None
    ignore_key_fields: Iterable[str]
    time_field: str | None
    max_record_bytes: int
    max_nesting: int
    max_gzip_ratio: int
    threads: int | None


class Verifier:
    """Verifies records, and keeps the tables of busy keys from call to call.

    `keys` is a keyring's path, its bytes, its entries or a table of them, a JWK set, or a mapping
    from key id to key. `ca` and `crl` are files of authorities and CRLs, as paths or bytes. Without
    `keys` or `ca`, records are checked against the keys that they carry. The other arguments are
    the flags of `sigfleet verify` with the same names; `table_bytes` is `--table-memory`, in bytes,
    and `threads=None` uses every core.

    Calls release the GIL, and threads may share one verifier.
    """

    def __init__(
        self,
        keys: Keys | None = None,
        *,
        ca: Files | None = None,
        crl: Files = (),
        algorithm: str = "lanes",
        backend: str = "auto",
        group_size: int | None = None,
        table_bytes: int | None = None,
        allow: Iterable[str] = (),
        lenient_der: bool = False,
        low_s: bool = False,
        programs: Iterable[FilePath] = (),
        fields: Mapping[str, str] | None = None,
        key_fields: Mapping[str, str] | None = None,
        ignore_key_fields: Iterable[str] = (),
        time_field: str | None = None,
        max_record_bytes: int = Settings.record_bytes,
        max_nesting: int = Settings.nesting,
        max_gzip_ratio: int = Settings.gzip_ratio,
        threads: int | None = 1,
    ) -> None:
        self._settings = settings = Settings(
            algorithm=algorithm,
            backend=backend,
            group_size=group_size,
            table_bytes=table_bytes,
            allow=_one_or_several(allow),
            lenient_der=lenient_der,
            low_s=low_s,
            programs=[program_at(os.fspath(path)) for path in _one_or_several(programs)],
            fields=list((fields or {}).items()),
            key_fields=list((key_fields or {}).items()),
            ignored_key_fields=_one_or_several(ignore_key_fields),
            time_field=time_field,
            record_bytes=max_record_bytes,
            nesting=max_nesting,
            gzip_ratio=max_gzip_ratio,
            threads=threads,
        )
        keyring = None if keys is None else _keyring(keys, settings)
        authorities, crls = [] if ca is None else _files(ca), _files(crl)
        if ca is not None and not authorities:
            raise SigfleetError("ca is empty; for no authority, give None")
        if authorities or crls:
            keyring = keyring or KeyringData.read([])
            keyring = keyring.with_authorities(authorities, crls, settings.gzip_ratio)
        self._verifier = BatchVerifier(settings, keyring)

    def verify(
        self, records: Records, *, at: datetime | None = None, format: str = "auto"
    ) -> Verdicts:
        """Verify the records in a `pathlib.Path` or a table, or given as mappings or JSON lines.

        Keys' validity dates are compared with `at` (UTC if it has no zone), or else the present.
        `format` is that of a file.
        """
        now = _unix_seconds(at)
        if isinstance(records, os.PathLike):
            path = os.fspath(records)
            batches = read_batches([path], format, self._settings, DEFAULT_BATCH_SIZE, now)
            return self._run(batches, MemorySink())
        if isinstance(records, str | bytes | Mapping):
            raise TypeError(
                "records must be a list, as in [record], a table, or a file as pathlib.Path(name)"
            )
        if format not in ("auto", "jsonl"):
            raise TypeError("format is that of a file; in a list, give records as {'jws': token}")
        if _is_table(records):
            from sigfleet.pipeline.sources.tables import batches_of_table

            return self._run(batches_of_table(records, self._settings, now), MemorySink())
        items = cast(Iterable[Record], records)
        return self._run(batches_of_items(items, now), MemorySink(numbers=True))

    def verify_columns(
        self,
        *,
        messages: Column,
        signatures: Column,
        key_ids: Column | None = None,
        public_keys: Column | None = None,
        curve: str | None = None,
        hash: str | None = None,
        at: datetime | None = None,
    ) -> Verdicts:
        """Verify records given as columns of one length, with `key_ids`, `public_keys` or both."""
        from sigfleet.pipeline.sources.tables import batches_of_columns

        if key_ids is None and public_keys is None:
            raise TypeError("give key_ids or public_keys")
        count, now = len(messages), _unix_seconds(at)
        given: dict[str, Column | None] = {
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
        return self._run(batches_of_columns(columns, now), MemorySink())

    def _run(self, source: Iterable[Parsable], sink: MemorySink) -> Verdicts:
        threads = self._settings.threads_in_use()
        with closing(CallWorker(self._verifier, threads)) as engine:
            max_open = 2 * threads - 1
            Pipeline[Parsable](engine, None, max_open, reads_ahead=False).run(source, sink.deliver)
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


def _one_or_several(given: Any) -> tuple[Any, ...]:
    return (given,) if isinstance(given, str | bytes | os.PathLike) else tuple(given)


def _files(given: Files) -> list[str | bytes]:
    files = _one_or_several(given)
    if any(isinstance(each, str) and "-----BEGIN" in each for each in files):
        raise TypeError("text in ca and crl must be a path; give a file's content as bytes")
    return [each if isinstance(each, bytes) else os.fspath(each) for each in files]


def _keyring(keys: Keys, settings: Settings) -> KeyringData:
    if isinstance(keys, str) and "-----BEGIN" in keys:
        raise TypeError("text in keys must be a path; give the key itself as bytes")
    if isinstance(keys, str | os.PathLike):
        return KeyringData.read(os.fspath(keys), settings.gzip_ratio)
    if isinstance(keys, bytes):
        with explained("read the keyring given"):
            return KeyringData("given", text_of_file(keys, settings.gzip_ratio))
    if isinstance(keys, Mapping) and isinstance(keys.get("keys"), list):
        return KeyringData("given", json.dumps(dict(keys)).encode())  # A JWK set.
    if isinstance(keys, Mapping):
        keys = [{"key_id": key_id, "public_key": key} for key_id, key in keys.items()]
    if _is_table(keys):
        from sigfleet.common.tables.entries import lines_of_table

        with explained("read the keyring given"):
            return KeyringData("given", lines_of_table(keys))
    return KeyringData("given", "\n".join(map(_entry, cast(Iterable[object], keys))).encode())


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


def _is_table(given: object) -> TypeGuard[ArrowStream]:
    """A single column offers the same interface, but is a sequence of records."""
    kind = type(given)
    if hasattr(kind, "__arrow_c_stream__"):
        return not hasattr(kind, "dtype")
    if hasattr(kind, "columns") and hasattr(kind, "dtypes"):
        # To iterate it would give the names of its columns.
        raise TypeError(
            f"this {kind.__name__} has no Arrow stream interface: give its collected result, or "
            "each of its partitions"
        )
    return False


def _unix_seconds(at: datetime | None) -> float:
    if not isinstance(at, datetime | None):
        raise TypeError(f"at must be a datetime, not {type(at).__name__}")
    return time.time() if at is None else at.replace(tzinfo=at.tzinfo or UTC).timestamp()
