"""Records on their way to a worker, and verdicts on their way back."""

import itertools
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self, TypeAlias

from sigfleet import _kernel

# Views let records be cut, sent and received without a copy. Nothing writes to one that is in use.
Bytes: TypeAlias = bytes | memoryview

# For one worker. The kernel shares inversions among thousands of signatures.
DEFAULT_BATCH_SIZE = 8192

# A record's length, index and line.
_SPAN = struct.Struct("<QQQ")


class Layout(NamedTuple):
    """How the records of one input are written."""

    format: str = "jsonl"
    # What ends a record: "lines", JSON "values", CSV "rows" or CBOR "items".
    framing: str = "lines"
    separator: int = ord(",")
    header: bytes = b""


@dataclass(frozen=True)
class Batch:
    """Records of one layout, framed but not parsed."""

    # The records as written, end to end, and a span for each.
    data: Bytes
    spans: Bytes
    layout: Layout
    file: str | None
    # The verifier's time, which keys' validity dates are held against.
    now: float

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        """Each record keeps its index and line. The layout, file and time are the first part's."""
        if len(parts) == 1:
            return parts[0]
        data, spans = b"".join(p.data for p in parts), b"".join(p.spans for p in parts)
        return replace(parts[0], data=data, spans=spans)

    @property
    def records(self) -> int:
        return len(self.spans) // _SPAN.size

    def place_of(self, record: int) -> tuple[int, int]:
        """Its index in the run, request or message, and the line that it starts on."""
        _, index, line = _SPAN.unpack_from(self.spans, record * _SPAN.size)
        return index, line

    def part(self, start: int, stop: int, first_byte: int | None = None) -> Self:
        """Who knows where record `start` begins saves the adding up of all before it."""
        data, all_spans = memoryview(self.data), memoryview(self.spans)
        spans = all_spans[start * _SPAN.size : stop * _SPAN.size]
        if first_byte is None:
            first_byte = _kernel.bytes_in(all_spans[: start * _SPAN.size])
        end = first_byte + _kernel.bytes_in(spans)
        return type(self)(data[first_byte:end], spans, self.layout, self.file, self.now)

    def split(self, ways: int) -> list[Self]:
        """Up to `ways` sub-batches, none empty, whose sizes differ by at most one record."""
        smaller, larger_parts = divmod(self.records, ways)
        counts = (smaller + (n < larger_parts) for n in range(min(ways, self.records)))
        parts, start = [], 0
        for first, last in itertools.pairwise(itertools.accumulate(counts, initial=0)):
            parts.append(self.part(first, last, start))
            start += len(parts[-1].data)
        return parts


class Reply:
    """The verdicts of a batch: a line of JSON and a reason number for each record."""

    def __init__(self, lines: Bytes | list[Bytes], reasons: bytes) -> None:
        # The lines as they came from the workers. To pass them on, nobody need join them.
        self.stretches = lines if isinstance(lines, list) else [lines]
        self.reasons = reasons

    @property
    def lines(self) -> bytes:
        self.stretches = [joined := b"".join(self.stretches)]
        return joined

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Reply) and (self.lines, self.reasons) == (
            other.lines,
            other.reasons,
        )

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        stretches = [each for part in parts for each in part.stretches]
        return cls(stretches, b"".join(part.reasons for part in parts))

    def split(self, counts: Sequence[int]) -> list[Self]:
        """The replies to batches of these sizes, which were joined."""
        if len(counts) == 1:
            return [self]
        lines = self.lines.splitlines(keepends=True)
        bounds = itertools.pairwise(itertools.accumulate(counts, initial=0))
        return [type(self)(b"".join(lines[a:b]), self.reasons[a:b]) for a, b in bounds]
