"""Tasks in which a worker reads and writes for itself, and their outcomes.

A range takes two tasks, because its verdicts depend on all ranges before it: on their counts of
records and lines, and on the replay counters that they used.

    VerifyRange ─▶ RangeVerified    the worker keeps the verdicts, numbered from 0
    RenderRange ─▶ Rendered         it numbers them rightly, refuses replays, and renders them

What the worker keeps only saves time. Any worker can carry out the second task from scratch.
"""

from typing import NamedTuple, TypeAlias

from msgspec import Struct

from sigfleet.common.framing import Cursor
from sigfleet.common.parts import Part
from sigfleet.common.rendering import Rendered, Style
from sigfleet.common.stamps import FileStamp


class Split(NamedTuple):
    """A piece of one file. It owns the records that start in it, so it is read past `stop`."""

    start: Cursor
    # If not, the reader guesses that a record starts after the next line end.
    is_exact: bool
    # None for the last piece, which takes in whatever the file has grown by.
    stop: int | None
    # In Parquet, where `start` and `stop` count rows: where their row groups begin and end.
    span: tuple[int, int] | None = None


class Excerpt(NamedTuple):
    """Bytes of a file, for a worker that cannot see it."""

    offset: int
    data: memoryview
    reaches_end: bool
    # The end of the file, for a split of Parquet.
    footer: bytes = b""


class Range(Struct, frozen=True, array_like=True):
    """Records that are given by their place: whole files, or a split of one."""

    number: int
    files: list[FileStamp]
    split: Split | None
    format: str
    batch_size: int
    now: float
    # One for each file, if the master has attached them.
    excerpts: list[Excerpt] = []

    @property
    def size(self) -> int:
        if self.split and self.split.span:
            return self.split.span[1] - self.split.span[0]
        size = sum(file.size for file in self.files)
        return (self.split.stop or size) - self.split.start.offset if self.split else size


class VerifyRange(Struct, frozen=True, tag=True, array_like=True):
    """Read and verify a range, and keep its verdicts."""

    range: Range
    # The verdicts of ranges with lower numbers will not be asked for.
    oldest_open: int


class RangeVerified(Struct, frozen=True, tag=True):
    """What the ranges after this one depend on."""

    rank: int
    records: int
    data_digest: str
    # As `VerdictColumns.counters` gives them, under replay protection.
    counters: memoryview
    # Of a split: where its first record began, where its last ended, and the lines between.
    start: int = 0
    end: int = 0
    lines: int = 0
    # Frames and entries that claim no signature.
    unsigned: int = 0


class RenderRange(Struct, frozen=True, tag=True, array_like=True):
    """Finish the verdicts of a range, and write them to a part or send them back."""

    range: Range
    # The worker that should still have the verdicts, and the digest of their records.
    rank: int
    data_digest: str
    first_index: int
    first_line: int
    # As the replay guard gives them.
    refusals: bytes
    style: Style
    part: Part | None


class Unreadable(Struct, frozen=True, tag=True):
    """The worker does not see these files. The master sends the task again, with their bytes."""


class Declined(Struct, frozen=True, tag=True):
    """The command must frame this range itself.

    It is damaged, has changed, holds too many records, or was held by workers that died.
    """


RangeTask: TypeAlias = VerifyRange | RenderRange
RangeOutcome: TypeAlias = RangeVerified | Rendered | Unreadable | Declined
