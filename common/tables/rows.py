"""The rows of an Arrow table, as buffers that the kernel reads in place."""

import ctypes
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple, Self

import nanoarrow

from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import Settings
from sigfleet.common.tables.columns import Column, columns_in, format_of, header_of

# Small record batches are joined up to this size.
_MAX_JOINED_BYTES = 16 << 20


class Chunk(NamedTuple):
    """Rows `start` to `stop` of an Arrow array that is not nested."""

    format: str
    offset: int
    # The bitmaps of the array and of the structs around it, each with the bit of row 0.
    validity: Sequence[tuple[Bytes, int]]
    buffers: Sequence[Bytes]
    dictionary: "Chunk | None"
    start: int
    stop: int

    @classmethod
    def of(cls, array: Any, fault: str | None = None) -> Self:
        """Raises the `fault` of its type, unless it has only nulls."""
        rows = len(array)
        if array.schema.format == "n" or array.null_count == rows:
            return cls("z", 0, [(bytes(rows // 8 + 1), 0)], [], None, 0, rows)
        if fault:
            raise SigfleetError(fault)
        bitmap, *buffers = (
            memoryview(each).cast("B") if each.size_bytes else b"" for each in array.view().buffers
        )
        validity = [(bitmap, array.offset)] if bitmap else []
        dictionary = None if array.dictionary is None else cls.of(array.dictionary)
        return cls(format_of(array.schema), array.offset, validity, buffers, dictionary, 0, rows)

    def part(self, start: int, stop: int) -> Self:
        return self._replace(start=self.start + start, stop=self.start + stop)


class TableRows(NamedTuple):
    """Some rows of the columns that hold fields. A column is in pieces, of Arrow or of objects."""

    header: bytes
    columns: Sequence[Sequence[Chunk | list[object]]]
    rows: int


def rows_in(record_batches: Iterable[Any], settings: Settings, size: int) -> Iterator[TableRows]:
    """At most `size` at a time, and fewer only at the end, or where they are large."""
    columns: list[Column] = []
    held: list[list[Chunk]] = []
    rows = held_bytes = 0

    def take() -> Iterator[TableRows]:
        nonlocal held, rows, held_bytes
        if rows:
            header = header_of([each.names for each in columns])
            yield TableRows(header, list(zip(*held, strict=True)), rows)
        held, rows, held_bytes = [], 0, 0

    try:
        for batch in map(nanoarrow.c_array, record_batches):
            columns = columns or columns_in(batch.schema, settings)
            chunks, start = [_chunk_of(batch, column) for column in columns], 0
            while start < len(batch):
                stop = min(len(batch), start + size - rows)
                held.append([chunk.part(start, stop) for chunk in chunks])
                rows, start = rows + stop - start, stop
                held_bytes += sum(len(buffer) for chunk in chunks for buffer in chunk.buffers)
                if rows == size or held_bytes >= _MAX_JOINED_BYTES:
                    yield from take()
    except (OSError, SigfleetError):
        yield from take()  # What was read before the damage is still owed its verdicts.
        raise
    yield from take()


def _chunk_of(batch: Any, column: Column) -> Chunk:
    """A struct's offset and nulls hold for all that is within it."""
    array, first_row = batch, 0
    bitmaps: list[tuple[Bytes, int]] = []
    for place in column.places:
        first_row += array.offset
        if array.null_count and array.buffers[0]:
            # A view would have to understand the struct's other columns too.
            bitmap = ctypes.string_at(array.buffers[0], (array.offset + len(array) + 7) // 8)
            bitmaps.append((bitmap, first_row))
        array = array.child(place)
    chunk = Chunk.of(array, column.fault)
    validity = [*bitmaps, *((bitmap, first + first_row) for bitmap, first in chunk.validity)]
    return chunk._replace(offset=chunk.offset + first_row, validity=validity, stop=len(batch))
