"""Verdicts in the form that `verify` writes. It is the same on a worker and in the command."""

import zlib
from collections.abc import Callable
from typing import NamedTuple, Protocol

from msgspec import Struct
from xxhash import xxh3_128

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Bytes
from sigfleet.common.output import Output
from sigfleet.common.verdicts import count_reasons

# In place of a format: the verdicts stay columns, for a sink in the command.
COLUMNS = "columns"


class Style(NamedTuple):
    """How some verdicts are to be written."""

    format: str = "jsonl"
    skips_valid: bool = False
    # Whether they are the first of their file.
    starts_file: bool = False


class Rendered(Struct, frozen=True, tag=True):
    """Some verdicts as they are written, with what the report and the journal need to know."""

    # None if a worker has written them to their part.
    data: memoryview | None
    size: int
    digest: str
    # Of all records, written or skipped: each reason number that occurs, with its count.
    counts: list[tuple[int, int]]
    # Each record's reason number, packed by zlib.
    packed_reasons: bytes


class FileWriter(Protocol):
    """Makes one file of verdicts that come as `COLUMNS`. `finish` writes its footer."""

    def write(self, columns: Bytes, /) -> None: ...
    def finish(self) -> None: ...
    def close(self) -> None: ...


class OutputFormat(NamedTuple):
    """How verdicts become a file or a part."""

    # It takes the verdicts and `starts_file`.
    render: Callable[[VerdictColumns, bool], memoryview]
    has_header: bool
    # For a format with a footer: joins many batches into one file. `render` then makes only parts.
    writer: Callable[[Output], FileWriter] | None = None


def _parquet() -> OutputFormat:
    from sigfleet.common.tables.verdicts import VerdictTable, as_whole_file

    return OutputFormat(
        lambda verdicts, _: as_whole_file(verdicts), has_header=True, writer=VerdictTable
    )


# Each loads its format, which may need an extra. A format's name is also the suffix of its files.
OUTPUT_FORMATS: dict[str, Callable[[], OutputFormat]] = {
    "jsonl": lambda: OutputFormat(lambda verdicts, _: verdicts.to_json_lines(), has_header=False),
    "csv": lambda: OutputFormat(VerdictColumns.to_csv, has_header=True),
    "parquet": _parquet,
}


def render(verdicts: VerdictColumns, style: Style) -> Rendered:
    shown, reasons = verdicts.without_valid() if style.skips_valid else verdicts, verdicts.reasons
    if style.format == COLUMNS:
        data = shown.to_bytes()
    else:
        data = OUTPUT_FORMATS[style.format]().render(shown, style.starts_file)
    packed = zlib.compress(reasons, level=1)
    return Rendered(data, len(data), digest_of(data), count_reasons(reasons), packed)


def digest_of(*parts: Bytes) -> str:
    """Against accidents only, since whoever can alter these files can alter a finished output."""
    digest = xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
