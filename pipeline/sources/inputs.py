"""The files and pipes that a run reads, a block at a time."""

import os
import select
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from sigfleet.common.compression import BLOCK_BYTES, Block
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.common.framing import Framing
from sigfleet.common.reading import STANDARD_INPUT, name_of
from sigfleet.common.stamps import FileStamp, changed

if TYPE_CHECKING:
    from sigfleet.common.tables.parquet import ParquetFile

# Records wait no longer for their batch to fill, unless a whole block comes in that time.
_LINGER_SECONDS, _PIPE_BLOCK_BYTES = 0.02, 4 << 20
_FIRST_INPUT_SECONDS = 2
_TAIL_BYTES = 256
# Spark and Dask leave these beside the parts of a table.
_DATASET_NOTES = ("_SUCCESS", "_metadata", "_common_metadata")


def files_in(paths: Iterable[str]) -> tuple[list[str], list[str]]:
    """The paths, with each folder replaced by its files; and the subfolders, which are not read."""
    files, subfolders = [], []
    for path in paths:
        if path == STANDARD_INPUT or not os.path.isdir(path):
            files.append(path)
            continue
        with explained(f"read {path}"):
            entries = [each for each in os.scandir(path) if not _is_passed_over(each.name)]
        if all(each.is_dir() for each in entries):
            raise SigfleetError(f"cannot read {path}: it is a folder with no files in it")
        files += sorted(each.path for each in entries if not each.is_dir())
        subfolders += sorted(each.path for each in entries if each.is_dir())
    return files, subfolders


def _is_passed_over(name: str) -> bool:
    return name.startswith(".") or name in _DATASET_NOTES


def total_bytes(inputs: Sequence[str]) -> int | None:
    """None where the input is not all regular files."""
    files, _ = files_in(inputs)
    return sum(map(os.path.getsize, files)) if all(map(os.path.isfile, files)) else None


def refuse_writing_among(written: Iterable[str], input_folders: Iterable[str]) -> None:
    """The next run would take what this one writes into an input folder for records."""
    folders = set(map(os.path.realpath, input_folders))
    for path in written:
        folder, name = os.path.split(os.path.realpath(path))
        if (
            folder in folders
            and path != "-"
            and not (name.startswith(".") or path.endswith(os.sep))
        ):
            raise SigfleetError(f"cannot write {path}: its folder is an input")


def wait_briefly_for_standard_input() -> None:
    select.select([0], [], [], _FIRST_INPUT_SECONDS)


class Input:
    """A file or pipe. A regular file has a `stamp` from when the run began."""

    def __init__(self, path: str, folder: str) -> None:
        """`folder` is the current one, since a worker may run in another."""
        self.path, self.name = path, name_of(path)
        self._file = 0 if path == STANDARD_INPUT else path
        self._action = "read standard input" if path == STANDARD_INPUT else f"read {self.name}"
        self.stamp: FileStamp | None = None
        self.bytes_read, self.read_seconds = 0, 0.0
        self._held: int | None = None
        with explained(self._action):
            if stat.S_ISREG(os.stat(self._file).st_mode):
                descriptor = os.dup(0) if path == STANDARD_INPUT else os.open(path, os.O_RDONLY)
                try:
                    self.stamp = FileStamp.of(descriptor, os.path.join(folder, path), self.name)
                finally:
                    os.close(descriptor)

    @property
    def size(self) -> int:
        return self.stamp.size if self.stamp else 0

    def parquet_in(self, descriptor: int, framing: Framing) -> "ParquetFile | None":
        return self.stamp and framing.parquet_in(partial(self._read_at, descriptor), self.size)

    def hold(self) -> None:
        """Keep it open until `release`, so that it can be read on after a rename."""
        with self.opened() as descriptor:
            self._held = os.dup(descriptor)

    def release(self) -> None:
        if self._held is not None:
            os.close(self._held)
            self._held = None

    @contextmanager
    def opened(self) -> Iterator[int]:
        """Any OSError within becomes an error that names the input."""
        file = self._file if self._held is None else self._held
        with explained(self._action), open(file, "rb", 0, closefd=isinstance(file, str)) as opened:
            yield opened.fileno()

    def blocks(self, descriptor: int) -> Iterator[Block]:
        """From the descriptor's position on."""
        stamp, asked_at = self.stamp, time.perf_counter()
        for block in _blocks_of_file(descriptor, stamp) if stamp else _blocks_of_pipe(descriptor):
            self.bytes_read += len(block[0])
            self.read_seconds += time.perf_counter() - asked_at
            yield block
            asked_at = time.perf_counter()

    def _read_at(self, descriptor: int, length: int, offset: int) -> bytes:
        assert self.stamp is not None
        asked_at, block = time.perf_counter(), os.pread(descriptor, length, offset)
        self.stamp.check(descriptor)
        self.bytes_read += len(block)
        self.read_seconds += time.perf_counter() - asked_at
        return block


def _blocks_of_file(descriptor: int, stamp: FileStamp) -> Iterator[Block]:
    position, tail = os.lseek(descriptor, 0, os.SEEK_CUR), b""
    while True:
        block = os.read(descriptor, BLOCK_BYTES)
        stamp.check(descriptor)
        # The stamp does not cover what the file has grown by.
        if tail and os.pread(descriptor, len(tail), position - len(tail)) != tail:
            raise changed("was rewritten")
        if not block:
            return
        position, tail = position + len(block), block[-_TAIL_BYTES:]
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
