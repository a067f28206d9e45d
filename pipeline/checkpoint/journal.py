"""The file FILE.resume: what job wrote FILE.partial, and an entry for each batch that it finished.

It is JSON Lines, and only ever appended to. Each entry proves its own part of the output, so
neither file need wait for the disk: whatever a crash leaves of the two, their sound start is found.

Later releases must read it, so it holds nothing that is one release's own, such as reason numbers.
"""

import base64
import json
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from xxhash import xxh3_128

from sigfleet import _kernel
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.locks import try_to_lock

FORMAT_VERSION = 1

_VERSION_FIELD = "sigfleet_journal"
_REASON_NAMES = [reason or verdict for verdict, reason in _kernel.REASONS]


def digest_of(*parts: Bytes) -> str:
    """Against accidents only, since whoever can alter these files can alter a finished output."""
    digest = xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


class Entry(NamedTuple):
    """The journal's line for one finished batch."""

    records_digest: str
    verdicts_digest: str
    verdict_bytes: int
    # Of the whole job so far.
    seconds: float
    # Each record's, by this release's numbers.
    reasons: bytes
    # The key ids and counters that were spent, but that no verdict names.
    cosigners: Sequence[tuple[str, int]] = ()

    def encode(self) -> bytes:
        """`reasons` is stored as places in a list of `reason_names`."""
        numbers = bytes(number for number in range(len(_REASON_NAMES)) if number in self.reasons)
        places = self.reasons.translate(bytes.maketrans(numbers, bytes(range(len(numbers)))))
        stored = {
            "records_digest": self.records_digest,
            "verdicts_digest": self.verdicts_digest,
            "verdict_bytes": self.verdict_bytes,
            "seconds": self.seconds,
            "reason_names": [_REASON_NAMES[number] for number in numbers],
            "reasons": base64.b64encode(zlib.compress(places, 1)).decode(),
        }
        if self.cosigners:
            stored["cosigners"] = self.cosigners
        return json.dumps(stored).encode() + b"\n"

    @classmethod
    def decode(cls, line: bytes) -> "Entry | None":
        """None if it is cut short or damaged. zlib's checksum vouches for the reasons."""
        if not line.endswith(b"\n"):
            return None
        try:
            stored = json.loads(line)
            places = zlib.decompress(base64.b64decode(stored["reasons"]))
            numbers = bytes(map(_number_of_reason, stored["reason_names"]))
            return cls(
                stored["records_digest"],
                stored["verdicts_digest"],
                int(stored["verdict_bytes"]),
                float(stored["seconds"]),
                bytes(map(numbers.__getitem__, places)),
                [(key_id, counter) for key_id, counter in stored.get("cosigners", ())],
            )
        except (ValueError, TypeError, LookupError, zlib.error):
            return None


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

    def append(self, entry: Entry) -> None:
        self._write(entry.encode())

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
        if version != FORMAT_VERSION:
            raise OSError(
                f"it has format version {version}, and this sigfleet reads {FORMAT_VERSION}"
            )
        self.header, self._kept_bytes = header, len(line)

    def _write(self, data: bytes) -> None:
        with explained(f"write {self.path}"):
            if self._descriptor is None:
                self._open(os.O_CREAT)
            assert self._descriptor is not None
            if not self._is_trimmed:
                os.ftruncate(self._descriptor, self._kept_bytes)
                self._is_trimmed = True
            while data:
                data = data[os.write(self._descriptor, data) :]
