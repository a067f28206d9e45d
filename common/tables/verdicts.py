"""`--output-format parquet`"""

import io

from sigfleet._kernel import VerdictColumns
from sigfleet.common.arrow import batches_of, stream_of
from sigfleet.common.batches import Bytes
from sigfleet.common.output import Output
from sigfleet.common.tables.writing import ParquetWriter

# A dictionary of ids would cost time and save nothing.
_ENCODINGS = {
    "use_dictionary": ["key_id", "verdict", "reason", "file", "detail"],
    "column_encoding": {"index": "DELTA_BINARY_PACKED"},
    "write_statistics": ["index", "verdict"],
}


def as_whole_file(verdicts: VerdictColumns) -> memoryview:
    file = io.BytesIO()
    writer = ParquetWriter(file.write, **_ENCODINGS)
    writer.write(stream_of(batches_of(verdicts)))
    writer.finish()
    return file.getbuffer()


class VerdictTable:
    """Joins the verdicts of batches and ranges, which come as columns, into row groups."""

    def __init__(self, output: Output) -> None:
        self._writer = ParquetWriter(output.write, **_ENCODINGS)

    def write(self, columns: Bytes) -> None:
        self._writer.write(stream_of(batches_of(VerdictColumns.from_bytes(columns))))

    def finish(self) -> None:
        self._writer.finish()

    def close(self) -> None:
        self._writer.close()
