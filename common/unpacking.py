"""Decompresses gzip and converts UTF-16, or XML in Latin-1, to UTF-8, a block at a time."""

import codecs
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import TypeAlias

# Some input, and whether the input pauses after it.
Block: TypeAlias = tuple[bytes, bool]

# Small enough to stay in a core's cache while it is framed.
BLOCK_BYTES = 256 << 10

_MARK_BYTES = 4
# How far to look for ASCII after a byte-order mark, since a title in another script may come first.
_TITLE_BYTES = 1024
GZIP_MARK = b"\x1f\x8b\x08"
_GZIP_FRAMING = 16 + zlib.MAX_WBITS
# zlib copies the remaining input at each member's end, and a log may have a member for each record.
_GZIP_STEP_BYTES = 16 << 10
# Any stretch of gzip data may unpack to this many bytes more than the maximum ratio allows.
_UNCOUNTED_BYTES = 16 << 20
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
    b"\x28\xb5\x2f\xfd": "packed by zstd; unpack it",
    b"\xfd7zX": "packed by xz; unpack it",
    b"\xff\xfe\0\0": "in UTF-32; save it as UTF-8",
    b"\0\0\xfe\xff": "in UTF-32; save it as UTF-8",
}
_PLAIN_RECORD_START = re.compile(rb'\n{ ?"[ -~]{2}')


def as_utf8(blocks: Iterable[Block], gzip_ratio: int) -> Iterator[Block]:
    """Raises OSError, like a failed read, if the input is damaged or unpacks beyond the ratio."""
    mark, blocks = _peek(blocks)
    if mark.startswith(GZIP_MARK):
        mark, blocks = _peek(_inflated(blocks, gzip_ratio))
    if what := _UNREADABLE.get(mark[:_MARK_BYTES]):
        raise OSError(f"it is {what}")
    encoding = _encoding(mark)
    yield from _transcoded(blocks, encoding) if encoding else blocks


def unpacked(data: bytes, gzip_ratio: int) -> bytes:
    """`as_utf8`, for a whole file."""
    return b"".join(block for block, _ in as_utf8([(data, True)], gzip_ratio))


def is_plain(start: bytes) -> bool:
    """Whether `as_utf8` leaves a file that starts so as it is, so that its offsets hold."""
    is_packed = start.startswith((GZIP_MARK, *_UNREADABLE))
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
        return len(start) >= _MARK_BYTES

    start, pauses, rest = b"", True, iter(blocks)
    while not is_enough(start) and (block := next(rest, None)):
        start, pauses = start + block[0], block[1]
    return start[:_TITLE_BYTES], itertools.chain([(start, pauses)], rest)


def _inflated(blocks: Iterable[Block], max_ratio: int) -> Iterator[Block]:
    """Decompresses gzip. Small members are joined, since each block costs calls to the framer."""
    inflater, plain = _Inflater(max_ratio), bytearray()
    for packed, pauses in blocks:
        try:
            for at in range(0, len(packed), _GZIP_STEP_BYTES):
                for piece in inflater.pieces(packed[at : at + _GZIP_STEP_BYTES]):
                    plain += piece
                    if len(plain) >= BLOCK_BYTES:
                        yield bytes(plain[:BLOCK_BYTES]), False
                        del plain[:BLOCK_BYTES]
        except OSError:
            yield bytes(plain), False
            raise
        yield bytes(plain), pauses
        plain.clear()
    if not inflater.member.eof:
        raise OSError("its gzip data is cut short")


class _Inflater:
    """Decompresses a stream of gzip members, and refuses one that expands too much."""

    def __init__(self, max_ratio: int) -> None:
        self.member = zlib.decompressobj(_GZIP_FRAMING)
        self._max_ratio, self._allowance = max_ratio, _UNCOUNTED_BYTES

    def pieces(self, packed: bytes) -> Iterator[bytes]:
        while packed or not self.member.eof:
            if self.member.eof:  # Files joined by `cat` have several members.
                self.member = zlib.decompressobj(_GZIP_FRAMING)
            try:
                plain = self.member.decompress(packed, BLOCK_BYTES)
            except zlib.error as error:
                raise OSError(f"its gzip data is damaged ({error})") from None
            rest = self.member.unused_data if self.member.eof else self.member.unconsumed_tail
            self._charge(len(packed) - len(rest), len(plain))
            if not (plain or rest):
                return
            yield plain
            packed = rest

    def _charge(self, packed_bytes: int, plain_bytes: int) -> None:
        earned = packed_bytes * self._max_ratio - plain_bytes
        self._allowance = min(self._allowance + earned, _UNCOUNTED_BYTES)
        if self._allowance < 0:
            raise OSError(
                f"its gzip data unpacks to over {self._max_ratio} times its size, as a gzip bomb "
                "does (--max-gzip-ratio)"
            )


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
