"""Records on their way to a worker, and verdicts on their way back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from sigfleet import _kernel

# For one worker. The kernel shares inversions among thousands of signatures.
DEFAULT_BATCH_SIZE = 8192


class Place(NamedTuple):
    """Where a batch starts in the input."""

    file: str | None
    first_index: int
    first_line: int


@dataclass(frozen=True)
class Batch:
    """Whole lines of one file, framed but not parsed."""

    data: bytes
    records: int
    lines: int
    place: Place
    # The verifier's time, which keys' validity dates are held against.
    now: float

    @classmethod
    def cut(cls, data: bytes, start: int, most_records: int, place: Place, now: float) -> Self:
        """The first `most_records` records of `data` from `start`, or as many as there are."""
        size, lines, records = _kernel.frame(data, start, most_records)
        return cls(data[start : start + size], records, lines, place, now)

    def place_after(self) -> Place:
        file, index, line = self.place
        return Place(file, index + self.records, line + self.lines)

    def split(self, ways: int) -> list[Self]:
        """Up to `ways` sub-batches, none empty, whose sizes differ by at most one record."""
        parts, start, place = [], 0, self.place
        smaller, larger_parts = divmod(self.records, ways)
        for part in range(min(ways, self.records)):
            size = smaller + (part < larger_parts)
            parts.append(self.cut(self.data, start, size, place, self.now))
            start, place = start + len(parts[-1].data), parts[-1].place_after()
        return parts


@dataclass(frozen=True)
class Reply:
    """The verdicts of a batch: a line of JSON and a reason number for each record."""

    lines: bytes
    reasons: bytes

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        return cls(b"".join(p.lines for p in parts), b"".join(p.reasons for p in parts))
