"""Cuts files and pipes into batches. It only frames: no record is parsed here."""

import os
import select
import stat
import time
from collections.abc import Iterable, Iterator, Sequence

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Place
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.unpacking import BLOCK_BYTES, Block, as_utf8

STANDARD_INPUT = "-"

_MOST_BATCH_BYTES = 16 << 20
# How long records from a slow pipe wait for their batch to fill.
_PATIENCE_SECONDS = 0.02
_FIRST_INPUT_SECONDS = 2
# Enough of an oversized line for its worker to see that it is one.
_KEPT_OF_LONG_LINE = _kernel.MAX_RECORD_BYTES + 16


def read_batches(paths: Sequence[str], batch_size: int, now: float) -> Iterator[Batch]:
    """The records of all files, numbered as one sequence. No batch is empty or spans two files."""
    for path in paths:
        # A mistyped name should be found now, not after the files before it.
        with explained(f"read {path}"):
            if path != STANDARD_INPUT and stat.S_ISDIR(os.stat(path).st_mode):
                raise SigfleetError(f"cannot read {path}: it is a folder")
    return _read_files(paths, batch_size, now)


def wait_briefly_for_standard_input() -> None:
    select.select([0], [], [], _FIRST_INPUT_SECONDS)


def _read_files(paths: Iterable[str], batch_size: int, now: float) -> Iterator[Batch]:
    index = 0
    for path in paths:
        is_standard = path == STANDARD_INPUT
        name = os.fsencode(path).decode(errors="replace")
        with (
            explained("read standard input" if is_standard else f"read {name}"),
            open(0 if is_standard else path, "rb", buffering=0, closefd=not is_standard) as file,
        ):
            blocks = _whole_lines(as_utf8(_blocks(file.fileno())))
            for batch in _batches(blocks, batch_size, Place(name, index, 1), now):
                index += batch.records
                yield batch


def _blocks(descriptor: int) -> Iterator[Block]:
    readable = select.poll()
    readable.register(descriptor, select.POLLIN)
    while True:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        pieces: list[bytes] = []
        room = BLOCK_BYTES
        while room and readable.poll(1000 * max(0, deadline - time.monotonic())):
            if not (piece := os.read(descriptor, room)):
                yield b"".join(pieces), True
                return
            pieces.append(piece)
            room -= len(piece)
        yield b"".join(pieces), room > 0
        if room:
            readable.poll()


def _whole_lines(blocks: Iterable[Block]) -> Iterator[Block]:
    """The same blocks, ending at line ends. Of a line of any length, little is held."""
    unfinished = b""
    for block, pauses in blocks:
        if len(unfinished) == _KEPT_OF_LONG_LINE:
            block = block[newline:] if (newline := block.find(b"\n")) >= 0 else b""
        end = block.rfind(b"\n") + 1
        if end:
            yield b"".join([unfinished, memoryview(block)[:end]]), pauses
            unfinished = b""
        else:
            yield b"", pauses
        unfinished = (unfinished + block[end:])[:_KEPT_OF_LONG_LINE]
    yield unfinished, True


def _batches(blocks: Iterable[Block], batch_size: int, place: Place, now: float) -> Iterator[Batch]:
    """A batch closes when it has enough records or bytes, or when the input pauses."""
    held = b""
    for block, pauses in blocks:
        held, start = held + block, 0
        while start < len(held):
            batch = Batch.cut(held, start, batch_size, place, now)
            if batch.records < batch_size and len(batch.data) < _MOST_BATCH_BYTES and not pauses:
                break
            start, place = start + len(batch.data), batch.place_after()
            if batch.records:
                yield batch
        held = held[start:]
