"""Cuts bytes into batches of records. No record is parsed here, though containers are opened."""

from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Layout
from sigfleet.common.compression import Block
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.common.unpacking import PARQUET_MARK, ReadAt, as_utf8

if TYPE_CHECKING:
    from sigfleet.common.tables.parquet import Footer, ParquetFile

# Gives memory for the records of a batch, or leaves that to the framer.
FindBuffer: TypeAlias = Callable[[], memoryview | None]

TABLE = Layout("table", "items")


class Cursor(NamedTuple):
    """A place between two records of a file, with all that is needed to read on from there."""

    layout: Layout
    newline: int
    # In bytes, or in a table in rows.
    offset: int
    line: int

    @classmethod
    def at_row(cls, row: int) -> "Cursor":
        return cls(TABLE, 0, row, row + 1)


_FIRST_ROW = Cursor.at_row(0)


class Framing:
    """Frames one input after another, and numbers their records as one sequence."""

    def __init__(self, format: str, settings: Settings, batch_size: int, now: float) -> None:
        self.format, self.batch_size, self.now = format, batch_size, now
        # Of the next record.
        self.index = 0
        # Frames and entries of containers that claim no signature, and so are no records.
        self.unsigned = 0
        self._settings, self._options = settings, settings.kernel_options()
        # What frames the present input; or if that is a table, its next row.
        self._framer: _kernel.Framer | None = None
        self._row: int | None = None

    @property
    def cursor(self) -> Cursor | None:
        """After the last batch. None before the layout is known, and within an oversized record."""
        if self._row is not None:
            return Cursor.at_row(self._row)
        if found := self._framer and self._framer.cursor():
            return Cursor(Layout(*found[0]), *found[1:])
        return None

    def of_stream(
        self, blocks: Iterable[Block], file: str | None, find_buffer: FindBuffer = lambda: None
    ) -> Iterator[Batch]:
        """All of one input, which may be packed, or in UTF-16."""
        if self.format == "parquet":
            raise OSError("Parquet can be read only as a file of its own, and not from a pipe")
        text = as_utf8(blocks, self._settings.gzip_ratio)
        return self._batches(self._start(find_buffer), text, file)

    def parquet_in(self, read: ReadAt, size: int) -> "ParquetFile | None":
        """The file as Parquet, or None if it is to be read as a stream."""
        is_parquet = self.format == "parquet" or (
            self.format == "auto" and read(len(PARQUET_MARK), 0) == PARQUET_MARK
        )
        return self.open_parquet(read, size) if is_parquet else None

    def open_parquet(
        self, read: ReadAt, size: int, footer: "Footer | None" = None
    ) -> "ParquetFile":
        from sigfleet.common.tables.parquet import ParquetFile

        return ParquetFile(read, size, self._settings, footer)

    def of_parquet(
        self, parquet: "ParquetFile", file: str, start: Cursor = _FIRST_ROW, stop: int | None = None
    ) -> Iterator[Batch]:
        """Each row is a record, which holds only the cells that are needed."""
        from sigfleet.common.tables.rows import rows_in

        self._row = row = start.offset
        try:
            read = parquet.record_batches(parquet.columns_of_fields(), self.batch_size, row, stop)
            for rows in rows_in(read, self._settings, self.batch_size):
                layout, first_row = TABLE._replace(header=rows.header), row
                while row < first_row + rows.rows:
                    line = start.line + row - start.offset
                    packed = _kernel.pack_rows(
                        self._options, rows, row - first_row, self.index, line
                    )
                    batch = Batch(*packed, layout, [(self.index, file)], self.now)
                    self._row = row = row + batch.records
                    self.index += batch.records
                    yield batch
        except SigfleetError as error:
            raise OSError(str(error)) from None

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

    def _start(self, find_buffer: FindBuffer = lambda: None) -> _kernel.Framer:
        self._row = None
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
