"""Cuts files, pipes and requests into batches. It only frames: no record is parsed here."""

import os
import select
import stat
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Layout
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.settings import FORMATS, Settings, require_one_of
from sigfleet.common.unpacking import BLOCK_BYTES, Block, as_utf8

STANDARD_INPUT = "-"

# Records wait no longer for their batch to fill, unless a whole block comes in that time.
_PATIENCE_SECONDS, _PIPE_BLOCK_BYTES = 0.02, 4 << 20
_FIRST_INPUT_SECONDS = 2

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
    """The records of all files, numbered as one sequence. No batch is empty or spans two files."""
    require_one_of("format", format, FORMATS)
    for path in paths:
        # A mistyped name should be found now, not after the files before it.
        with explained(f"read {path}"):
            if path != STANDARD_INPUT and stat.S_ISDIR(os.stat(path).st_mode):
                raise SigfleetError(f"cannot read {path}: it is a folder; name the files in it")
    return _Intake(format, settings, batch_size, now, find_buffer).of_files(paths)


def batches_in(
    data: bytes, format: str, settings: Settings, batch_size: int, now: float
) -> Iterator[Batch]:
    """The records of one request or message, numbered from 0."""
    blocks = ((data[at : at + BLOCK_BYTES], False) for at in range(0, len(data), BLOCK_BYTES))
    with explained("read the records"):
        yield from _Intake(format, settings, batch_size, now, lambda: None).of_blocks(blocks, None)


def batch_of_lines(data: bytes, now: float) -> Batch:
    """All of some JSON Lines, numbered from 0."""
    parts = list(batches_in(data, "jsonl", Settings(), len(data), now))
    return Batch.join(parts) if parts else Batch(b"", b"", Layout(), None, now)


def wait_briefly_for_standard_input() -> None:
    select.select([0], [], [], _FIRST_INPUT_SECONDS)


@dataclass
class _Intake:
    format: str
    settings: Settings
    batch_size: int
    now: float
    find_buffer: FindBuffer
    index: int = 0

    def of_files(self, paths: Iterable[str]) -> Iterator[Batch]:
        for path in paths:
            is_standard = path == STANDARD_INPUT
            name = os.fsencode(path).decode(errors="replace")
            with (
                explained("read standard input" if is_standard else f"read {name}"),
                open(0 if is_standard else path, "rb", 0, closefd=not is_standard) as file,
            ):
                yield from self.of_blocks(_blocks(file.fileno()), name)

    def of_blocks(self, blocks: Iterable[Block], file: str | None) -> Iterator[Batch]:
        """A batch closes when it has enough records or bytes, or when the input pauses."""
        options = self.settings.kernel_options()
        framer = _kernel.Framer(options, self.format, self.index, self.find_buffer)
        try:
            for block, pauses in as_utf8(blocks, self.settings.gzip_ratio):
                framer.push(block)
                yield from self._cut(framer, file, hurry=pauses)
        except OSError:
            # What was read before the damage is still owed its verdicts.
            yield from self._cut(framer, file, hurry=True)
            raise
        framer.end()
        yield from self._cut(framer, file, hurry=True)

    def _cut(self, framer: _kernel.Framer, file: str | None, *, hurry: bool) -> Iterator[Batch]:
        while cut := framer.cut(self.batch_size, hurry):
            data, spans, layout = cut
            batch = Batch(data, spans, Layout(*layout), file, self.now)
            self.index += batch.records
            yield batch


def _blocks(descriptor: int) -> Iterator[Block]:
    if stat.S_ISREG(os.fstat(descriptor).st_mode):
        return ((block, False) for block in iter(lambda: os.read(descriptor, BLOCK_BYTES), b""))
    return _blocks_of_pipe(descriptor)


def _blocks_of_pipe(descriptor: int) -> Iterator[Block]:
    readable = select.poll()
    readable.register(descriptor, select.POLLIN)
    while True:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pieces: list[bytes] = []
        room = _PIPE_BLOCK_BYTES
        while room and readable.poll(1000 * max(0, deadline - time.monotonic())):
            if not (piece := os.read(descriptor, room)):
                yield b"".join(pieces), True
                return
            pieces.append(piece)
            room -= len(piece)
        yield b"".join(pieces), room > 0
        if room:
            readable.poll()
