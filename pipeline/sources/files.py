"""Files, pipes and requests as a source: batches that are framed here, and ranges for workers."""

import copy
import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from sigfleet.common.batches import DEFAULT_BATCH_SIZE, Batch, Layout, joined
from sigfleet.common.compression import BLOCK_BYTES
from sigfleet.common.errors import explained
from sigfleet.common.framing import Cursor, FindBuffer, Framing
from sigfleet.common.ranges import Range
from sigfleet.common.reading import STANDARD_INPUT
from sigfleet.common.settings import FILE_FORMATS, Settings, require_one_of
from sigfleet.pipeline.sources.inputs import Input, files_in
from sigfleet.pipeline.sources.planner import RangePlanner, Readable

# Smaller files share batches, at the price of a copy.
_SMALL_FILE_BYTES = 2 << 20


class Dealt(NamedTuple):
    """A range, with the inputs that it is of."""

    range: Range
    inputs: Sequence[Input]


class FileSource:
    """The records of all inputs, numbered as one sequence.

    Alternate between `batches` and `ranges` until it `is_finished`. Each stops at the first input
    that the other must handle.
    """

    def __init__(
        self, paths: Sequence[str], framing: Framing, find_buffer: FindBuffer = lambda: None
    ) -> None:
        require_one_of("format", framing.format, FILE_FORMATS)
        self.framing, self._find_buffer = framing, find_buffer
        # A mistyped name should be found now, not after the files before it.
        with explained("find the current folder"):
            folder = "" if all(map(os.path.isabs, set(paths) - {STANDARD_INPUT})) else os.getcwd()
        self._all = [Input(path, folder) for path in paths]
        self._unread = deque(self._all)
        self._planner: RangePlanner | None = None
        self._readable: dict[Input, Readable | None] = {}

    @property
    def is_finished(self) -> bool:
        return not self._unread

    @property
    def bytes_read(self) -> int:
        return sum(each.bytes_read for each in self._all)

    @property
    def read_seconds(self) -> float:
        return sum(each.read_seconds for each in self._all)

    def use_ranges(self, batch_size: int, threads: int, *, is_local: bool) -> None:
        """From the next batch on. Until then, `batches` gives everything."""
        # A copy, so that a look at the next file leaves the framing of this one alone.
        self._planner = RangePlanner(
            self._all, copy.copy(self.framing), batch_size, threads, is_local=is_local
        )

    def batches(self) -> Iterator[Batch]:
        """Every batch has at least one record."""
        while self._unread and not self._readable_of(self._unread[0]):
            if _is_small(self._unread[0]):
                yield from joined(self._of_small_files(), self.framing.batch_size)
            else:
                yield from self._of_next_file(self._find_buffer)

    def ranges(self) -> Iterator[Dealt]:
        assert self._planner is not None
        whole: list[Readable] = []
        size = 0
        while True:
            readable = self._readable_of(self._unread[0]) if self._unread else None
            if whole and (
                not readable or readable.start or self._planner.is_full(size, len(whole))
            ):
                yield Dealt(self._planner.of_whole(whole), [each.input for each in whole])
                whole, size = [], 0
            if readable is None:
                return
            del self._readable[self._unread.popleft()]
            if readable.start:
                readable.input.hold()
                splits = self._planner.splits(readable, readable.start)
                yield from (Dealt(split, [readable.input]) for split in splits)
            else:
                whole.append(readable)
                size += readable.stamp.size

    def frame_whole(self, inputs: Iterable[Input]) -> Iterator[Batch]:
        """In place of a range that no worker could read."""
        batches = (each for input in inputs for each in self._of_file(input))
        return joined(batches, self.framing.batch_size)

    def frame_split(self, input: Input, start: Cursor, stop: int | None) -> Iterator[Batch]:
        """Likewise. Afterwards, `framing.cursor` is where its last record ended."""
        with input.opened() as descriptor:
            if parquet := input.parquet_in(descriptor, self.framing):
                yield from self.framing.of_parquet(parquet, input.name, start, stop)
                return
            os.lseek(descriptor, start.offset, os.SEEK_SET)
            yield from self.framing.of_range(input.blocks(descriptor), input.name, start, stop)

    def starts_with_parquet(self) -> bool:
        """Empty files do not count."""
        first = next((each for each in self._all if each.size or not each.stamp), None)
        if not (first and first.stamp):
            return False
        with first.opened() as descriptor:
            return first.parquet_in(descriptor, self.framing) is not None

    def whole_rows(self) -> Iterator[tuple[str, Any]]:
        """The Parquet inputs once more, as record batches with all columns, and their files."""
        for input in self._all:
            with input.opened() as descriptor:
                if parquet := input.parquet_in(descriptor, self.framing):
                    for rows in parquet.record_batches(None, DEFAULT_BATCH_SIZE):
                        yield input.name, rows

    def close(self) -> None:
        for input in self._all:
            input.release()

    def _readable_of(self, input: Input) -> Readable | None:
        if self._planner and input not in self._readable:
            self._readable[input] = self._planner.readable(input)
        return self._readable.get(input)

    def _of_small_files(self) -> Iterator[Batch]:
        unread = self._unread
        while unread and _is_small(unread[0]) and not self._readable_of(unread[0]):
            yield from self._of_next_file(lambda: None)

    def _of_next_file(self, find_buffer: FindBuffer) -> Iterator[Batch]:
        input = self._unread.popleft()
        for batch in self._of_file(input, find_buffer):
            yield batch
            # A resumed job frames what it has finished, and workers take over from there.
            readable = self._readable_of(input)
            if readable and readable.start and (cursor := self.framing.cursor):
                self._readable[input] = readable._replace(start=cursor)
                self._unread.appendleft(input)
                return

    def _of_file(self, input: Input, find_buffer: FindBuffer = lambda: None) -> Iterator[Batch]:
        with input.opened() as descriptor:
            if parquet := input.parquet_in(descriptor, self.framing):
                yield from self.framing.of_parquet(parquet, input.name)
            else:
                yield from self.framing.of_stream(input.blocks(descriptor), input.name, find_buffer)


def read_batches(
    paths: Sequence[str], format: str, settings: Settings, batch_size: int, now: float
) -> Iterator[Batch]:
    """All the records of these files and folders, framed in this process."""
    return FileSource(files_in(paths)[0], Framing(format, settings, batch_size, now)).batches()


def batches_in(
    data: bytes, format: str, settings: Settings, batch_size: int, now: float
) -> Iterator[Batch]:
    """The records of one request or message, numbered from 0."""
    blocks = ((data[at : at + BLOCK_BYTES], False) for at in range(0, len(data), BLOCK_BYTES))
    with explained("read the records"):
        yield from Framing(format, settings, batch_size, now).of_stream(blocks, None)


def batch_of_lines(data: bytes, now: float) -> Batch:
    """All of some JSON Lines as one batch, numbered from 0. For experiments and tests."""
    parts = list(batches_in(data, "jsonl", Settings(), len(data), now))
    return Batch.join(parts or [Batch(memoryview(b""), memoryview(b""), Layout(), [], now)])


def _is_small(input: Input) -> bool:
    return input.stamp is not None and input.size < _SMALL_FILE_BYTES
