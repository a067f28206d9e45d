"""Decompresses, and converts UTF-16, or XML in Latin-1, to UTF-8, a block at a time."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

from sigfleet.common.compression import Block, codec_of, decompressed

# Takes a length and an offset, like `os.pread`.
ReadAt: TypeAlias = Callable[[int, int], bytes]

# The magic bytes and the first of a page header, since a line of text may start with PAR1 too.
PARQUET_MARK = b"PAR1\x15"

_MARK_BYTES = 4
# How far to look for ASCII after a byte-order mark, since a title in another script may come first.
_TITLE_BYTES = 1024
# A byte-order mark and an ASCII character, or two such characters. Less could be a junk line.
_ENCODING_MARKS = {
    "utf-16-le": re.compile(rb"(?s)\xff\xfe([\t-~]\0|(..)+?([\t-~]\0){2})|[ -~]\0[\n-~]\0"),
    # A TPM's key file starts like two characters too, but a control code soon follows.
    "utf-16-be": re.compile(
        rb"(?s)\xfe\xff(\0[\t-~]|(..)+?(\0[\t-~]){2})|\0[ -~]\0[\n-~](?!..\0[\0-\x08])"
    ),
    **{
        name: re.compile(rb"(?i)<\?xml[^>]*encoding\s*=\s*.%b['\"]" % name.encode())
        for name in ("iso-8859-1", "iso-8859-15", "windows-1252")
    },
}
_UNREADABLE = {
    b"PK\x03\x04": "a workbook or a ZIP archive; save it as CSV UTF-8, or unpack it",
    b"\xd0\xcf\x11\xe0": "a workbook; save it as CSV UTF-8",
    PARQUET_MARK: "Parquet, which is read only as a file of its own: not compressed, piped or sent",
    b"PARE\x15": "encrypted Parquet; decrypt it",
    b"ARROW1\0": "an Arrow or Feather file; save it as Parquet, or verify its table in Python",
    b"\xfd7zX": "packed by xz; unpack it",
    b"\xff\xfe\0\0": "in UTF-32; save it as UTF-8",
    b"\0\0\xfe\xff": "in UTF-32; save it as UTF-8",
}
_PLAIN_RECORD_START = re.compile(rb'\n{ ?"[ -~]{2}')


def as_utf8(blocks: Iterable[Block], gzip_ratio: int) -> Iterator[Block]:
    """Raises OSError, like a failed read, if the input is damaged or unpacks beyond the ratio."""
    mark, blocks = _peek(blocks)
    if codec := codec_of(mark):
        mark, blocks = _peek(decompressed(blocks, codec, gzip_ratio))
    for what in (what for start, what in _UNREADABLE.items() if mark.startswith(start)):
        raise OSError(f"it is {what}")
    encoding = _encoding(mark)
    yield from _transcoded(blocks, encoding) if encoding else blocks


def unpacked(data: bytes, gzip_ratio: int) -> bytes:
    """`as_utf8`, for a whole file."""
    return b"".join(block for block, _ in as_utf8([(data, True)], gzip_ratio))


def is_plain(start: bytes) -> bool:
    """Whether `as_utf8` leaves a file that starts so as it is, so that its offsets hold."""
    is_packed = codec_of(start) or start.startswith(tuple(_UNREADABLE))
    return not (is_packed or _encoding(start[:_TITLE_BYTES]))


def _encoding(mark: bytes) -> str | None:
    return next((name for name, form in _ENCODING_MARKS.items() if form.match(mark)), None)


def _peek(blocks: Iterable[Block]) -> tuple[bytes, Iterator[Block]]:
    """Returns enough leading bytes to detect the encoding, and all the blocks, unconsumed."""

    def is_enough(start: bytes) -> bool:
        if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            return len(start) >= _TITLE_BYTES or bool(_encoding(start))
        if start.startswith(b"<?xm"):
            return len(start) >= _TITLE_BYTES or b">" in start
        is_undecided = any(mark.startswith(start) and mark != start for mark in _UNREADABLE)
        return len(start) >= _MARK_BYTES and not is_undecided

    start, pauses, rest = b"", True, iter(blocks)
    while not is_enough(start) and (block := next(rest, None)):
        start, pauses = start + block[0], block[1]
    return start[:_TITLE_BYTES], itertools.chain([(start, pauses)], rest)


def _transcoded(blocks: Iterable[Block], encoding: str) -> Iterator[Block]:
    # Half a surrogate pair passes through as bad UTF-8, and so spoils only its own record.
    is_utf16 = encoding.startswith("utf-16")
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass" if is_utf16 else "replace")
    for block, pauses in blocks:
        # Read as UTF-16, appended UTF-8 records would become one line and lose their verdicts.
        if is_utf16 and _PLAIN_RECORD_START.search(block):
            raise OSError("it starts as UTF-16, but has records in UTF-8 too")
        yield decoder.decode(block).encode(errors="surrogatepass"), pauses
    if decoder.getstate()[0]:
        raise OSError("its UTF-16 text is cut short")
