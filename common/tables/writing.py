"""Writes Parquet."""

import io
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from sigfleet.common.batches import ArrowStream, Bytes
from sigfleet.common.errors import SigfleetError
from sigfleet.common.extras import needing

with needing("parquet", "Parquet"):
    import pyarrow
    import pyarrow.parquet

# Large enough to pack well, and small enough for many workers to share a file.
_GROUP_ROWS, _GROUP_BYTES = 1 << 17, 64 << 20


class _File(io.RawIOBase):
    """A function, as the file that pyarrow writes to."""

    def __init__(self, write: Callable[[Bytes], object]) -> None:
        self._write = write

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._write(data)
        return len(data)


class ParquetWriter:
    """Collects tables of one schema into row groups. Nothing can read them before `finish`."""

    def __init__(self, write: Callable[[Bytes], object], **encodings: Any) -> None:
        self._file, self._encodings = _File(write), encodings
        self._writer: Any = None
        self._held: list[Any] = []
        self._rows = self._bytes = 0

    def write(self, stream: ArrowStream) -> None:
        table = pyarrow.RecordBatchReader.from_stream(stream).read_all()
        if self._writer is None:
            self._writer = pyarrow.parquet.ParquetWriter(
                self._file, table.schema, write_page_checksum=True, **self._encodings
            )
        if len(table):
            self._held.append(table)
            self._rows += len(table)
            self._bytes += table.get_total_buffer_size()
        if self._rows >= _GROUP_ROWS or self._bytes >= _GROUP_BYTES:
            self._write_group()

    def finish(self) -> None:
        if self._writer is not None and self._writer.is_open:
            try:
                self._write_group()
                self._writer.close()
            finally:
                self._writer.is_open = False  # Or a failed close is tried again when it is freed.

    def close(self) -> None:
        """After a failure too, so that what was written can be read."""
        with suppress(SigfleetError, OSError, pyarrow.ArrowException):
            self.finish()

    def _write_group(self) -> None:
        held, self._held, self._rows, self._bytes = self._held, [], 0, 0
        if held:
            self._writer.write_table(pyarrow.concat_tables(held))
