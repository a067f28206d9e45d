"""Which inputs workers read for themselves, and in what pieces."""

import itertools
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from sigfleet.common.errors import SigfleetError
from sigfleet.common.framing import Cursor, Framing
from sigfleet.common.ranges import Range, Split
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.common.stamps import FileStamp
from sigfleet.common.tables.pages import RowGroup
from sigfleet.common.unpacking import is_plain
from sigfleet.pipeline.sources.inputs import Input

if TYPE_CHECKING:
    from sigfleet.common.tables.parquet import ParquetFile

# Sizes of a range, in bytes for each record of a batch: by default 4 MiB and 32 MiB. A large range
# costs the master as little as a small one, and small ones at the end let all workers end together.
_MIN_BYTES, _MAX_BYTES = 256, 2048
# A worker holds the verdicts of a whole file in memory.
_MAX_WHOLE_BYTES = 8 * _MAX_BYTES
_MIN_LOCAL_BYTES = 4
_MAX_FILES = 500
# A worker takes a Parquet row group whole, if it has at most so many batches of rows. Threads take
# fewer, since the command can feed them from a larger one at no cost, and hold fewer verdicts.
_MAX_GROUP_BATCHES, _MAX_LOCAL_GROUP_BATCHES = 64, 16
_MAX_GROUP_BYTES = 256 << 20


class Readable(NamedTuple):
    """An input that workers can read: in splits from `start` on, or without that, whole."""

    input: Input
    stamp: FileStamp
    start: Cursor | None
    # If it is Parquet.
    row_groups: Sequence[RowGroup] = ()


class RangePlanner:
    """Cuts the inputs of one run into ranges, for so many threads."""

    def __init__(
        self,
        inputs: Sequence[Input],
        framing: Framing,
        batch_size: int,
        threads: int,
        *,
        is_local: bool,
    ) -> None:
        self._framing, self._batch_size, self._threads = framing, batch_size, threads
        self._bytes_left = sum(each.size for each in inputs)
        self._is_worth_it = self._bytes_left >= 2 * _MIN_BYTES * batch_size
        # Whole files keep all threads busy only if there are enough of them.
        self._has_many = sum(bool(each.size) for each in inputs) >= 2 * threads
        # On tiny files, the threads of one process would only take turns at Python's lock.
        self._min_size = _MIN_LOCAL_BYTES * batch_size if is_local else 1
        self._max_group_rows = batch_size * (
            _MAX_LOCAL_GROUP_BATCHES if is_local else _MAX_GROUP_BATCHES
        )
        self._numbers = itertools.count()

    def readable(self, input: Input) -> Readable | None:
        """None if the command is to frame it, and so also to meet whatever is wrong with it."""
        stamp = input.stamp
        if not (self._is_worth_it and stamp) or input.path == STANDARD_INPUT:
            return None
        if stamp.size < self._min_size:
            return None
        if stamp.size < 2 * _MIN_BYTES * self._batch_size:
            return Readable(input, stamp, None)
        start = None
        with suppress(SigfleetError), input.opened() as descriptor:
            if parquet := input.parquet_in(descriptor, self._framing):
                return self._readable_parquet(input, stamp, parquet)
            start = self._first_cursor(input, descriptor)
        fits_whole = self._has_many and stamp.size <= _MAX_WHOLE_BYTES * self._batch_size
        return Readable(input, stamp, start) if start or fits_whole else None

    def is_full(self, size: int, files: int) -> bool:
        """Whether whole files of this size together make a range."""
        return size >= self._next_size() or files >= _MAX_FILES

    def of_whole(self, files: Sequence[Readable]) -> Range:
        return self._range([each.stamp for each in files], None)

    def splits(self, file: Readable, start: Cursor) -> Iterator[Range]:
        if file.row_groups:
            return self._splits_by_row_group(file, start.offset)
        return self._splits_by_size(file.stamp, start)

    def _splits_by_row_group(self, file: Readable, row: int) -> Iterator[Range]:
        groups = deque(group for group in file.row_groups if group.rows.stop > row)
        while groups:
            taken, size = [groups.popleft()], self._next_size()
            start, stop = taken[0].span.start, taken[0].span.stop
            while groups and groups[0].rows.stop - row <= self._max_group_rows:
                wider = min(start, groups[0].span.start), max(stop, groups[0].span.stop)
                if wider[1] - wider[0] > size:
                    break
                start, stop = wider
                taken.append(groups.popleft())
            end = taken[-1].rows.stop
            split = Split(Cursor.at_row(row), True, end if groups else None, (start, stop))
            yield self._range([file.stamp], split)
            row = end

    def _splits_by_size(self, stamp: FileStamp, start: Cursor) -> Iterator[Range]:
        offset: int | None = start.offset
        while offset is not None:
            stop = offset + self._next_size()
            end = stop if stop < stamp.size else None
            is_first = offset == start.offset
            yield self._range([stamp], Split(start._replace(offset=offset), is_first, end))
            offset = end

    def _readable_parquet(
        self, input: Input, stamp: FileStamp, parquet: "ParquetFile"
    ) -> Readable | None:
        parquet.columns_of_fields()  # The command is to say what is wrong with them.
        groups = [group for group in parquet.footer.row_groups if group.rows]
        are_enough = self._has_many or len(groups) >= 2 * self._threads
        are_small = all(
            len(group.rows) <= self._max_group_rows and len(group.span) <= _MAX_GROUP_BYTES
            for group in groups
        )
        is_split = groups and are_enough and are_small
        return Readable(input, stamp, Cursor.at_row(0), groups) if is_split else None

    def _first_cursor(self, input: Input, descriptor: int) -> Cursor | None:
        """None unless a line end can end a record, as in JSON Lines and CSV."""
        blocks = input.blocks(descriptor)
        if (first := next(blocks, None)) is None or not is_plain(first[0]):
            return None
        start = self._framing.first_cursor(itertools.chain([first], blocks))
        return start if start and start.layout.framing in ("lines", "rows") else None

    def _next_size(self) -> int:
        share = self._bytes_left // (2 * self._threads)
        return min(max(share, _MIN_BYTES * self._batch_size), _MAX_BYTES * self._batch_size)

    def _range(self, files: list[FileStamp], split: Split | None) -> Range:
        format, now = self._framing.format, self._framing.now
        made = Range(next(self._numbers), files, split, format, self._batch_size, now)
        self._bytes_left -= made.size
        return made
