"""Records on their way to a worker, and verdicts on their way back."""

import bisect
import itertools
import struct
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol, Self, TypeAlias

from sigfleet import _kernel
from sigfleet._kernel import VerdictColumns
from sigfleet.common.errors import SigfleetError

# Views let records be cut, sent and received without a copy. Nothing writes to one that is in use.
Bytes: TypeAlias = bytes | memoryview

# For one worker. The kernel shares inversions among thousands of signatures.
DEFAULT_BATCH_SIZE = 16_384

# A record's length, index and line.
_SPAN = struct.Struct("<QQQ")
_MAX_JOINED_BYTES = 16 << 20


class Layout(NamedTuple):
    """How the records of one input are written."""

    format: str = "jsonl"
    # What ends a record: "lines", JSON "values", CSV "rows", CBOR "items" or XML "elements".
    framing: str = "lines"
    separator: int = ord(",")
    # That of CSV, or the start tag of an XML document's root.
    header: bytes = b""
    # The input is of containers, and a batch holds their entries, in a form of the kernel's own.
    has_entries: bool = False


class Place(NamedTuple):
    """Where a record is: its number in the run, request or message, and the line it starts on."""

    number: int
    file: str | None
    line: int


class ArrowStream(Protocol):
    """A table of any library that offers the Arrow stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class Parsable(Protocol):
    """Records in any form that the kernel can read."""

    @property
    def now(self) -> float: ...
    def parse(self, reader: _kernel.Reader) -> _kernel.Parsed: ...


@dataclass(frozen=True)
class Batch:
    """Records of one layout, framed but not parsed."""

    # The records as written, end to end, and a span for each.
    data: memoryview
    spans: memoryview
    layout: Layout
    # The files that they came from, each with the index from which on the records are its own.
    files: Sequence[tuple[int, str]]
    # The verifier's clock, which keys' validity dates are compared with.
    now: float
    # Passed to a share policy and a verifier other than the default ones, as in the experiments.
    variant: bytes = b""
    # For no record or for each: the key id that its MQTT topic gives it.
    key_ids: tuple[str, ...] = ()

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Each record keeps its place. The layout and time are the first part's."""
        if len(parts) == 1:
            return parts[0]
        data, spans = b"".join(p.data for p in parts), b"".join(p.spans for p in parts)
        runs = itertools.groupby((file for p in parts for file in p.files), lambda file: file[1])
        files = [next(run) for _, run in runs]
        key_ids = tuple(key_id for p in parts for key_id in p.key_ids)
        return replace(
            parts[0], data=memoryview(data), spans=memoryview(spans), files=files, key_ids=key_ids
        )

    @property
    def records(self) -> int:
        return len(self.spans) // _SPAN.size

    def parse(self, reader: _kernel.Reader) -> _kernel.Parsed:
        return reader.read_batch(self, self.now)

    def place_of(self, record: int) -> Place:
        _, index, line = _SPAN.unpack_from(self.spans, record * _SPAN.size)
        return Place(index, self.files[self._file_of(record)][1] if self.files else None, line)

    def part(self, start: int, stop: int, first_byte: int | None = None) -> Self:
        """Pass `first_byte` if it is known, to avoid summing the earlier lengths."""
        spans, files = self.spans[start * _SPAN.size : stop * _SPAN.size], self.files
        if first_byte is None:
            first_byte = _kernel.bytes_in(self.spans[: start * _SPAN.size])
        if len(files) > 1:
            files = files[self._file_of(start) : self._file_of(stop - 1) + 1]
        data = self.data[first_byte : first_byte + _kernel.bytes_in(spans)]
        key_ids = self.key_ids[start:stop]
        return type(self)(data, spans, self.layout, files, self.now, self.variant, key_ids)

    def split(self, ways: int) -> list[Self]:
        """Up to `ways` sub-batches, none empty, whose sizes differ by at most one record."""
        smaller, larger_parts = divmod(self.records, ways)
        counts = (smaller + (n < larger_parts) for n in range(min(ways, self.records)))
        parts, start = [], 0
        for first, last in itertools.pairwise(itertools.accumulate(counts, initial=0)):
            parts.append(self.part(first, last, start))
            start += len(parts[-1].data)
        return parts

    def _file_of(self, record: int) -> int:
        _, index, _ = _SPAN.unpack_from(self.spans, record * _SPAN.size)
        return bisect.bisect(self.files, index, key=lambda file: file[0]) - 1


class BatchJoiner:
    """Collects small batches, of files or of requests, that may be verified as one."""

    def __init__(self, max_records: int) -> None:
        self._max_records = max_records
        self._parts: list[Batch] = []
        self.records = self._bytes = 0

    def fits(self, batch: Batch) -> bool:
        return not self._parts or (
            self.records + batch.records <= self._max_records
            and self._bytes + len(batch.data) <= _MAX_JOINED_BYTES
            and batch.layout == self._parts[0].layout
            and bool(batch.key_ids) == bool(self._parts[0].key_ids)
            # A batch has one time, and waiting must not carry a record past a key's validity date.
            and int(batch.now) == int(self._parts[0].now)
        )

    def add(self, batch: Batch) -> None:
        self._parts.append(batch)
        self.records, self._bytes = self.records + batch.records, self._bytes + len(batch.data)

    def take(self) -> list[Batch]:
        parts, self._parts, self.records, self._bytes = self._parts, [], 0, 0
        return parts


def joined(batches: Iterable[Batch], max_records: int) -> Iterator[Batch]:
    """The batches of small files or messages, made as full as those of a large one."""
    joiner = BatchJoiner(max_records)
    try:
        for batch in batches:
            if not joiner.fits(batch):
                yield Batch.join(joiner.take())
            joiner.add(batch)
    except SigfleetError:
        # The files before the one that failed are still owed their verdicts.
        yield from map(Batch.join, filter(None, [joiner.take()]))
        raise
    yield from map(Batch.join, filter(None, [joiner.take()]))


class BatchStream:
    """An iterator of batches, from which an exact number of records can be taken."""

    def __init__(self, batches: Iterator[Batch]) -> None:
        self._batches = batches
        self._ahead: list[Batch] = []

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Batch:
        return self._ahead.pop() if self._ahead else next(self._batches)

    def take(self, records: int) -> list[Batch]:
        """Empty if there are not so many."""
        parts = []
        while records and (batch := next(self, None)):
            if batch.records > records:
                # In halves, or else many small takes would each add up all the rest.
                self._ahead.extend(reversed(batch.split(2)))
            else:
                parts.append(batch)
                records -= batch.records
        return [] if records else parts


class Reply(NamedTuple):
    """An engine's answer to a batch."""

    verdicts: VerdictColumns
    # From verifiers other than the default one: the experiments' timings of each share.
    notes: tuple[bytes, ...] = ()

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        notes = tuple(note for part in parts for note in part.notes)
        return cls(VerdictColumns.join([part.verdicts for part in parts]), notes)
