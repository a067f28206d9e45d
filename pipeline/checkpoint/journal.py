"""The file FILE.resume: what job wrote FILE.partial, and an entry for each step it finished.

It is JSON Lines, and only ever appended to. Each entry proves its own part of the output, so
neither file need wait for the disk: whatever a crash leaves of the two, their sound start is found.

Later releases must read it, so it holds nothing that is one release's own, such as reason numbers.
"""

import base64
import json
import os
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec

from sigfleet import _kernel
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.locks import try_to_lock
from sigfleet.common.rendering import Rendered, digest_of

# Version 2 added ranges and counters. An entry of version 1 is also one of version 2.
FORMAT_VERSION = 2

_VERSION_FIELD = "sigfleet_journal"
_REASON_NAMES = [reason or verdict for verdict, reason in _kernel.REASONS]


class Entry(NamedTuple):
    """The journal's line for one finished batch or range."""

    records_digest: str
    verdicts_digest: str
    verdict_bytes: int
    # Of the whole job so far.
    seconds: float
    # Each record's.
    reasons: bytes
    # As `VerdictColumns.counters` gives them. Version 1 left them to be read from the verdicts.
    counters: bytes | None
    # A range is verified before its records have their places, so its digest is of their bytes.
    is_range: bool

    @classmethod
    def decode(cls, line: bytes) -> "Entry | None":
        """None if it is cut short or damaged. Checksums vouch for the reasons and counters."""
        if not line.endswith(b"\n"):
            return None
        try:
            stored = json.loads(line)
            places = zlib.decompress(base64.b64decode(stored["reasons"]))
            numbers = bytes(map(_number_of_reason, stored["reason_names"]))
            counters = base64.b64decode(stored["counters"]) if "counters" in stored else None
            if places.translate(None, delete=bytes(range(len(numbers)))) or (
                counters is not None and digest_of(counters) != stored["counters_digest"]
            ):
                return None
            return cls(
                stored["records_digest"],
                stored["verdicts_digest"],
                int(stored["verdict_bytes"]),
                float(stored["seconds"]),
                places.translate(numbers.ljust(256)),
                counters,
                stored.get("range", False),
            )
        except (ValueError, TypeError, LookupError, zlib.error):
            return None


def _encode(
    records_digest: str, rendered: Rendered, counters: Bytes, seconds: float, is_range: bool
) -> bytes:
    """`reasons` is stored as places in a list of `reason_names`."""
    stored = {
        "records_digest": records_digest,
        "verdicts_digest": rendered.digest,
        "verdict_bytes": rendered.size,
        "seconds": seconds,
        "reason_names": _REASON_NAMES[: max(rendered.counts)[0] + 1],
        "reasons": rendered.packed_reasons,
        **({"counters": counters, "counters_digest": digest_of(counters)} if counters else {}),
        **({"range": True} if is_range else {}),
    }
    return msgspec.json.encode(stored) + b"\n"  # It writes bytes in base64.


def _number_of_reason(name: str) -> int:
    if name not in _REASON_NAMES:
        # This is no damage to skip: readings whose counters are spent would then be refused.
        raise OSError(f"it has the reason {name!r}, which needs a newer sigfleet")
    return _REASON_NAMES.index(name)


class Journal:
    """The journal file. It is locked while it is open, and untouched until `begin` or `append`."""

    def __init__(self, path: str) -> None:
        self.path = path
        # None unless an earlier run left one.
        self.header: dict[str, Any] | None = None
        self._descriptor: int | None = None
        self._kept_bytes = 0
        self._is_trimmed = False
        try:
            with explained(f"read {path}"), suppress(FileNotFoundError):
                self._open(0)
                self._read_header()
        except BaseException:
            self.close()
            raise

    def entries(self) -> Iterator[Entry]:
        """Those that are sound. Each is kept once the next is asked for."""
        assert self._descriptor is not None
        with explained(f"read {self.path}"), open(self._descriptor, "rb", closefd=False) as file:
            file.seek(self._kept_bytes)
            while entry := Entry.decode(line := file.readline()):
                yield entry
                self._kept_bytes += len(line)

    def begin(self, header: dict[str, Any]) -> None:
        """Start afresh."""
        self._kept_bytes = 0
        self._write(json.dumps({_VERSION_FIELD: FORMAT_VERSION, **header}).encode() + b"\n")

    def append(
        self,
        records_digest: str,
        rendered: Rendered,
        counters: Bytes,
        seconds: float,
        *,
        is_range: bool,
    ) -> None:
        self._write(_encode(records_digest, rendered, counters, seconds, is_range))

    def sync(self) -> None:
        assert self._descriptor is not None
        with explained(f"write {self.path}"):
            os.fdatasync(self._descriptor)

    def remove(self) -> None:
        with explained(f"remove {self.path}"), suppress(FileNotFoundError):
            os.unlink(self.path)

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _open(self, flags: int) -> None:
        self._descriptor = os.open(self.path, os.O_RDWR | os.O_APPEND | flags, 0o666)
        with suppress(OSError):  # Some clusters' file systems have no locks.
            if not try_to_lock(self._descriptor):
                raise SigfleetError(f"{self.path} is in use: another run is writing this output")

    def _read_header(self) -> None:
        assert self._descriptor is not None
        with open(self._descriptor, "rb", closefd=False) as file:
            line = file.readline()
        if not line.endswith(b"\n"):
            return  # Its run ended before it had begun.
        try:
            header = json.loads(line)
            version = header[_VERSION_FIELD]
        except (ValueError, TypeError, KeyError):
            raise OSError("it is no journal of sigfleet's, and is in the way") from None
        if version not in (1, FORMAT_VERSION):
            raise OSError(
                f"it has format version {version}, and this sigfleet reads up to {FORMAT_VERSION}"
            )
        self.header, self._kept_bytes = header, len(line)

    def _raise_version(self) -> None:
        """An older release must refuse the entries that follow. The version comes first."""
        with open(self.path, "r+b") as file:
            file.write(json.dumps({_VERSION_FIELD: FORMAT_VERSION}).encode().removesuffix(b"}"))

    def _write(self, data: bytes) -> None:
        with explained(f"write {self.path}"):
            if self._descriptor is None:
                self._open(os.O_CREAT)
            assert self._descriptor is not None
            if not self._is_trimmed:
                os.ftruncate(self._descriptor, self._kept_bytes)
                self._is_trimmed = True
                if self._kept_bytes:
                    self._raise_version()
            while data:
                data = data[os.write(self._descriptor, data) :]
