"""Cuts bytes into batches of records. No record is parsed here, though containers are opened."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from sigfleet import _kernel
from sigfleet.common.batches import Batch, BatchJoiner, Layout
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import Block, as_utf8

# Gives memory for the records of a batch, or leaves that to the framer.
FindBuffer: TypeAlias = Callable[[], memoryview | None]


class Cursor(NamedTuple):
    """A place between two records of a file, with all that is needed to read on from there."""

    layout: Layout
    newline: int
    offset: int
    line: int


class Framing:
    """Frames one input after another, and numbers their records as one sequence."""

    def __init__(self, format: str, settings: Settings, batch_size: int, now: float) -> None:
        self.format, self.batch_size, self.now = format, batch_size, now
        # Of the next record.
        self.index = 0
        # Frames and entries of containers that claim no signature, and so are no records.
        self.unsigned = 0
        self._options, self._gzip_ratio = settings.kernel_options(), settings.gzip_ratio
        self._framer: _kernel.Framer | None = None

    @property
    def cursor(self) -> Cursor | None:
        """After the last batch. None before the layout is known, and within an oversized record."""
        if found := self._framer and self._framer.cursor():
            return Cursor(Layout(*found[0]), *found[1:])
        return None

    def of_stream(
        self, blocks: Iterable[Block], file: str | None, find_buffer: FindBuffer = lambda: None
    ) -> Iterator[Batch]:
        """All of one input, which may be packed, or in UTF-16."""
        return self._batches(self._start(find_buffer), as_utf8(blocks, self._gzip_ratio), file)

    def of_range(
        self, blocks: Iterable[Block], file: str, start: Cursor, stop: int | None
    ) -> Iterator[Batch]:
        """The records that begin before `stop`. The blocks are plain text, from `start` on."""
        framer = self._start()
        framer.seek(*start, stop)
        return self._batches(framer, blocks, file)

    def first_cursor(self, blocks: Iterable[Block]) -> Cursor | None:
        """Before the first record of a plain file, and after any title or header."""
        framer = self._start()
        for block, _ in blocks:
            framer.push(block)
            framer.cut(0, False)
            if self.cursor:
                break
        return self.cursor

    def joined(self, batches: Iterable[Batch]) -> Iterator[Batch]:
        """The batches of small files, made as full as those of a large one."""
        joiner = BatchJoiner(self.batch_size)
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

    def _start(self, find_buffer: FindBuffer = lambda: None) -> _kernel.Framer:
        self._framer = _kernel.Framer(self._options, self.format, self.index, find_buffer)
        return self._framer

    def _batches(
        self, framer: _kernel.Framer, blocks: Iterable[Block], file: str | None
    ) -> Iterator[Batch]:
        """A batch closes when it has enough records or bytes, or when the input pauses."""
        try:
            for block, pauses in blocks:
                framer.push(block)
                yield from self._cut(framer, file, hurry=pauses)
                if framer.has_stopped():
                    return
        except OSError:
            # What was read before the damage is still owed its verdicts.
            yield from self._cut(framer, file, hurry=True)
            raise
        framer.end()
        yield from self._cut(framer, file, hurry=True)

    def _cut(self, framer: _kernel.Framer, file: str | None, *, hurry: bool) -> Iterator[Batch]:
        while cut := framer.cut(self.batch_size, hurry):
            data, spans, layout = cut
            files = [] if file is None else [(self.index, file)]
            batch = Batch(data, spans, Layout(*layout), files, self.now)
            self.index += batch.records
            self.unsigned += framer.take_unsigned()
            yield batch
        self.unsigned += framer.take_unsigned()
