"""The bytes of a file or a pipe, a block at a time."""

import os
import select
import stat
import time
from collections.abc import Iterator

from sigfleet.common.unpacking import BLOCK_BYTES, Block

# Records wait no longer for their batch to fill, unless a whole block comes in that time.
_LINGER_SECONDS, _PIPE_BLOCK_BYTES = 0.02, 4 << 20
_TAIL_BYTES = 256


def blocks_of(descriptor: int, at_start: os.stat_result) -> Iterator[Block]:
    """`at_start` is the input's status when the run began."""
    if stat.S_ISREG(at_start.st_mode):
        return _blocks_of_file(descriptor, at_start)
    return _blocks_of_pipe(descriptor)


def _blocks_of_file(descriptor: int, seen: os.stat_result) -> Iterator[Block]:
    """A file may grow. After any other change records may be unread, so it raises OSError."""
    position, tail = os.lseek(descriptor, 0, os.SEEK_CUR), b""
    while True:
        block, status = os.read(descriptor, BLOCK_BYTES), os.fstat(descriptor)
        if not os.path.samestat(status, seen):
            raise OSError("it was replaced during the run")
        if status.st_size < seen.st_size:
            raise OSError(
                f"it shrank from {seen.st_size:,} to {status.st_size:,} bytes during the run"
            )
        # A log that is emptied and filled again may be back at its size before we look.
        if tail and os.pread(descriptor, len(tail), position - len(tail)) != tail:
            raise OSError("it was rewritten during the run")
        if not block:
            return
        position, tail, seen = position + len(block), block[-_TAIL_BYTES:], status
        yield block, False


def _blocks_of_pipe(descriptor: int) -> Iterator[Block]:
    readable = select.poll()
    readable.register(descriptor, select.POLLIN)
    while True:
        deadline = time.monotonic() + _LINGER_SECONDS
        pieces: list[bytes] = []
        free_bytes = _PIPE_BLOCK_BYTES
        while free_bytes and readable.poll(1000 * max(0, deadline - time.monotonic())):
            if not (piece := os.read(descriptor, free_bytes)):
                yield b"".join(pieces), True
                return
            pieces.append(piece)
            free_bytes -= len(piece)
        yield b"".join(pieces), free_bytes > 0
        if free_bytes:
            readable.poll()
