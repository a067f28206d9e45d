"""Verdicts in the form that `verify` writes. It is the same on a worker and in the command."""

import zlib

from msgspec import Struct
from xxhash import xxh3_128

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Bytes
from sigfleet.common.verdicts import count_reasons


class Rendered(Struct, frozen=True, tag=True):
    """The lines of some verdicts, with what the report and the journal need to know of them."""

    # None if a worker has written them to their part.
    lines: memoryview | None
    size: int
    digest: str
    # Of all records, with a line or not: each reason number that occurs, with its count.
    counts: list[tuple[int, int]]
    # Each record's reason number, packed by zlib.
    packed_reasons: bytes


def render(verdicts: VerdictColumns, *, skips_valid: bool) -> Rendered:
    lines, reasons = verdicts.to_json_lines(skips_valid=skips_valid), verdicts.reasons
    packed = zlib.compress(reasons, level=1)
    return Rendered(lines, len(lines), digest_of(lines), count_reasons(reasons), packed)


def digest_of(*parts: Bytes) -> str:
    """Against accidents only, since whoever can alter these files can alter a finished output."""
    digest = xxh3_128()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()
