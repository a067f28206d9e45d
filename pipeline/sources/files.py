"""Cuts files, pipes and requests into batches. It only frames: no record is parsed here."""

import itertools
import os
import select
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, Self, TypeAlias

from sigfleet import _kernel
from sigfleet.common.batches import Batch, BatchJoiner, Layout
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.settings import FORMATS, Settings, require_one_of
from sigfleet.common.unpacking import BLOCK_BYTES, Block, as_utf8
from sigfleet.pipeline.sources.blocks import blocks_of

STANDARD_INPUT = "-"

_FIRST_INPUT_SECONDS = 2
# Smaller files share batches, at the price of a copy.
_SMALL_FILE_BYTES = 2 << 20

# Gives memory for the records of a batch, or leaves that to the framer.
FindBuffer: TypeAlias = Callable[[], memoryview | None]


def read_batches(
    paths: Sequence[str],
    format: str,
    settings: Settings,
    batch_size: int,
    now: float,
    find_buffer: FindBuffer = lambda: None,
) -> Iterator[Batch]:
    """The records of all files, numbered as one sequence. No batch is empty."""
    require_one_of("format", format, FORMATS)
    # A mistyped name should be found now, not after the files before it.
    inputs = [_Input.at(path) for path in paths]
    return _Batching(format, settings, batch_size, now).of_files(inputs, find_buffer)


def batches_in(
    data: bytes, format: str, settings: Settings, batch_size: int, now: float
) -> Iterator[Batch]:
    """The records of one request or message, numbered from 0."""
    blocks = ((data[at : at + BLOCK_BYTES], False) for at in range(0, len(data), BLOCK_BYTES))
    with explained("read the records"):
        yield from _Batching(format, settings, batch_size, now).of_blocks(blocks, None)


def batch_of_lines(data: bytes, now: float) -> Batch:
    """All of some JSON Lines, numbered from 0."""
    parts = list(batches_in(data, "jsonl", Settings(), len(data), now))
    return Batch.join(parts or [Batch(memoryview(b""), memoryview(b""), Layout(), [], now)])


def wait_briefly_for_standard_input() -> None:
    select.select([0], [], [], _FIRST_INPUT_SECONDS)


class _Input(NamedTuple):
    """A file or pipe, as it was when the run began."""

    file: str | int
    name: str
    action: str
    status: os.stat_result

    @classmethod
    def at(cls, path: str) -> Self:
        name = os.fsencode(path).decode(errors="replace")
        file, action = (
            (0, "read standard input") if path == STANDARD_INPUT else (path, f"read {name}")
        )
        with explained(action):
            status = os.stat(file)
        if stat.S_ISDIR(status.st_mode):
            raise SigfleetError(f"cannot {action}: it is a folder; name the files in it")
        return cls(file, name, action, status)

    def is_small_file(self) -> bool:
        return stat.S_ISREG(self.status.st_mode) and self.status.st_size < _SMALL_FILE_BYTES


class _Batching:
    """Frames one input after another, and numbers their records as one sequence."""

    def __init__(self, format: str, settings: Settings, batch_size: int, now: float) -> None:
        self._format, self._batch_size, self._now = format, batch_size, now
        self._options, self._gzip_ratio = settings.kernel_options(), settings.gzip_ratio
        self._index = 0

    def of_files(self, inputs: Iterable[_Input], find_buffer: FindBuffer) -> Iterator[Batch]:
        for are_small, group in itertools.groupby(inputs, _Input.is_small_file):
            if are_small:
                yield from self._joined(self._of_each(group, lambda: None))
            else:
                yield from self._of_each(group, find_buffer)

    def of_blocks(
        self, blocks: Iterable[Block], file: str | None, find_buffer: FindBuffer = lambda: None
    ) -> Iterator[Batch]:
        """A batch closes when it has enough records or bytes, or when the input pauses."""
        framer = _kernel.Framer(self._options, self._format, self._index, find_buffer)
        try:
            for block, pauses in as_utf8(blocks, self._gzip_ratio):
                framer.push(block)
                yield from self._cut(framer, file, hurry=pauses)
        except OSError:
            # What was read before the damage is still owed its verdicts.
            yield from self._cut(framer, file, hurry=True)
            raise
        framer.end()
        yield from self._cut(framer, file, hurry=True)

    def _of_each(self, inputs: Iterable[_Input], find_buffer: FindBuffer) -> Iterator[Batch]:
        for file, name, action, status in inputs:
            with explained(action), open(file, "rb", 0, closefd=file != 0) as opened:
                yield from self.of_blocks(blocks_of(opened.fileno(), status), name, find_buffer)

    def _joined(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        joiner = BatchJoiner(self._batch_size)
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

    def _cut(self, framer: _kernel.Framer, file: str | None, *, hurry: bool) -> Iterator[Batch]:
        while cut := framer.cut(self._batch_size, hurry):
            data, spans, layout = cut
            files = [] if file is None else [(self._index, file)]
            batch = Batch(data, spans, Layout(*layout), files, self._now)
            self._index += batch.records
            yield batch
