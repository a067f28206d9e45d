"""A worker's side of a range: it reads the records itself, and renders their verdicts later."""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace
from xxhash import xxh3_128

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Batch, joined
from sigfleet.common.compression import BLOCK_BYTES, Block
from sigfleet.common.extras import MissingExtraError
from sigfleet.common.framing import Framing
from sigfleet.common.ranges import (
    Declined,
    Excerpt,
    Range,
    RangeOutcome,
    RangeVerified,
    RenderRange,
    Split,
    Unreadable,
    VerifyRange,
)
from sigfleet.common.rendering import render
from sigfleet.common.settings import Settings
from sigfleet.common.stamps import FileStamp
from sigfleet.common.unpacking import ReadAt
from sigfleet.worker.verifier import BatchVerifier

if TYPE_CHECKING:
    from sigfleet.common.tables.parquet import Footer

# A range's verdicts are held in memory, so one with more records than this allows is declined.
# Even packed, a signature takes 48 bytes; only junk is denser.
_MAX_RECORDS, _MIN_RECORD_BYTES = 1 << 19, 48


class _Kept(NamedTuple):
    """The verdicts of a range, whose indexes and lines count from its own start."""

    verdicts: VerdictColumns
    summary: RangeVerified


class _DeclinedError(Exception):
    """Another copy of the same bytes would not help."""


class RangeWorker:
    """Carries out the two tasks of a range. Threads may share one."""

    def __init__(self, verifier: BatchVerifier, settings: Settings, rank: int) -> None:
        self._verifier, self._settings, self._rank = verifier, settings, rank
        self._kept: dict[int, _Kept] = {}
        # That of the last Parquet file, for its next splits.
        self._footer: dict[FileStamp, Footer] = {}
        self._lock = threading.Lock()
        self.bytes_read, self.read_seconds = 0, 0.0

    def can_read(self, records: Range) -> bool:
        """A quick look at the first file, so that the master can send its bytes in good time."""
        with suppress(OSError), self._opened(records, 0):
            return True
        return False

    def has_verdicts_of(self, records: Range) -> bool:
        return records.number in self._kept

    def verify(self, task: VerifyRange) -> RangeOutcome:
        if not isinstance(kept := self._read_and_verify(task.range), _Kept):
            return kept
        with self._lock:
            self._kept = {n: each for n, each in self._kept.items() if n >= task.oldest_open}
            self._kept[task.range.number] = kept
        return kept.summary

    def render(self, task: RenderRange) -> RangeOutcome:
        with self._lock:
            kept: _Kept | Unreadable | Declined | None = self._kept.pop(task.range.number, None)
        # A worker that was taken for frozen may have kept the verdicts of a wrong guess.
        if not (isinstance(kept, _Kept) and kept.summary.data_digest == task.data_digest):
            kept = self._read_and_verify(task.range)
        if not isinstance(kept, _Kept):
            return kept
        if kept.summary.data_digest != task.data_digest:
            return Declined()
        verdicts = kept.verdicts.renumbered(task.first_index, task.first_line)
        if task.refusals:
            verdicts = verdicts.refused(task.refusals)
        rendered = render(verdicts, task.style)
        if task.part and rendered.data is not None:
            with suppress(OSError):  # The folder is out of reach or full, so the command writes.
                task.part.write(rendered.data)
                return replace(rendered, data=None)
        return rendered

    def _read_and_verify(self, records: Range) -> _Kept | Unreadable | Declined:
        framing = Framing(records.format, self._settings, records.batch_size, records.now)
        max_records = max(_MAX_RECORDS, records.size // _MIN_RECORD_BYTES)
        parts, digest = [], xxh3_128()

        def verify(batches: Iterator[Batch]) -> None:
            for batch in batches:
                if framing.index > max_records:
                    raise _DeclinedError
                digest.update(batch.data)
                parts.append(self._verifier.verify(batch).verdicts)

        extent = 0, 0, 0
        try:
            if (split := records.split) and split.span:
                verify(self._row_groups(records, split, framing))
                first_row = split.start.offset
                extent = first_row, first_row + framing.index, framing.index
            elif split:
                with self._opened(records, 0) as read:
                    start = split.start._replace(offset=_first_offset(read, split), line=0)
                    blocks = _blocks(read, start.offset)
                    verify(framing.of_range(blocks, records.files[0].name, start, split.stop))
                end = framing.cursor
                assert end is not None
                extent = start.offset, end.offset, end.line
            else:
                verify(joined(self._whole_files(records, framing), records.batch_size))
        except (_DeclinedError, MissingExtraError):
            return Declined()
        except OSError as error:
            # An error number comes from the file, and none from damage to the records in it.
            return Unreadable() if error.errno else Declined()
        verdicts = VerdictColumns.join(parts)
        is_guarded = self._settings.counter_field is not None and not self._settings.audits
        counters = verdicts.counters() if is_guarded else b""
        summary = len(verdicts), digest.hexdigest(), memoryview(counters)
        return _Kept(verdicts, RangeVerified(self._rank, *summary, *extent, framing.unsigned))

    def _whole_files(self, records: Range, framing: Framing) -> Iterator[Batch]:
        for number, file in enumerate(records.files):
            with self._opened(records, number) as read:
                if parquet := framing.parquet_in(read, file.size):
                    yield from framing.of_parquet(parquet, file.name)
                else:
                    yield from framing.of_stream(_blocks(read, 0), file.name)

    def _row_groups(self, records: Range, split: Split, framing: Framing) -> Iterator[Batch]:
        file = records.files[0]
        with self._opened(records, 0) as read:
            parquet = framing.open_parquet(read, file.size, self._footer.get(file))
            self._footer = {file: parquet.footer}
            start = split.start._replace(line=0)
            yield from framing.of_parquet(parquet, file.name, start, split.stop)

    @contextmanager
    def _opened(self, records: Range, number: int) -> Iterator[ReadAt]:
        if records.excerpts:
            yield partial(_read_excerpt, records.excerpts[number], records.files[number].size)
            return
        with records.files[number].opened() as descriptor:
            yield partial(self._read_file, descriptor)

    def _read_file(self, descriptor: int, length: int, offset: int) -> bytes:
        started = time.perf_counter()
        block = os.pread(descriptor, length, offset)
        with self._lock:
            self.bytes_read += len(block)
            self.read_seconds += time.perf_counter() - started
        return block


def _read_excerpt(excerpt: Excerpt, file_size: int, length: int, offset: int) -> bytes:
    if excerpt.footer and (from_end := file_size - offset) <= len(excerpt.footer):
        return excerpt.footer[len(excerpt.footer) - from_end :][:length]
    block = bytes(excerpt.data[offset - excerpt.offset :][:length])
    if not (block or excerpt.reaches_end):
        raise _DeclinedError
    return block


def _blocks(read: ReadAt, offset: int) -> Iterator[Block]:
    while block := read(BLOCK_BYTES, offset):
        offset += len(block)
        yield block, False


def _first_offset(read: ReadAt, split: Split) -> int:
    """A guess may be wrong, as within a quoted cell. The command finds that out, not the worker."""
    if split.is_exact:
        return split.start.offset
    offset = split.start.offset - 1
    while (split.stop is None or offset < split.stop) and (block := read(4096, offset)):
        if (found := block.find(split.start.newline)) >= 0:
            return offset + found + 1
        offset += len(block)
    return offset
