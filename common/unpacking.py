"""Files as people save them: gzip and UTF-16 become plain UTF-8, a block at a time."""

import codecs
import itertools
import re
import zlib
from collections.abc import Iterable, Iterator
from typing import TypeAlias

# Some input, and whether the input pauses after it.
Block: TypeAlias = tuple[bytes, bool]

BLOCK_BYTES = 4 << 20

_MARK_BYTES = 4
_GZIP_MARK = b"\x1f\x8b\x08"
_GZIP_FRAMING = 16 + zlib.MAX_WBITS
# Any stretch of gzip data may unpack to this much beyond its ratio.
_UNCOUNTED_BYTES = 16 << 20
# A byte-order mark and an ASCII character, or two such characters. Less could be a junk line.
_UTF16_MARKS = {
    "utf-16-le": re.compile(rb"\xff\xfe[\t-~]\0|[ -~]\0[\n-~]\0"),
    "utf-16-be": re.compile(rb"\xfe\xff\0[\t-~]|\0[ -~]\0[\n-~]"),
}
_PLAIN_RECORD_START = re.compile(rb'\n{ ?"[ -~]{2}')


def as_utf8(blocks: Iterable[Block], gzip_ratio: int) -> Iterator[Block]:
    """Raises OSError, like a failed read, if the input is damaged or unpacks beyond the ratio."""
    mark, blocks = _peek(blocks)
    if mark.startswith(_GZIP_MARK):
        mark, blocks = _peek(_inflated(blocks, gzip_ratio))
    encoding = next((name for name, form in _UTF16_MARKS.items() if form.match(mark)), None)
    yield from _transcoded(blocks, encoding) if encoding else blocks


def _peek(blocks: Iterable[Block]) -> tuple[bytes, Iterator[Block]]:
    """The first few bytes, and all the blocks still."""
    start, pauses, rest = b"", True, iter(blocks)
    while len(start) < _MARK_BYTES and (block := next(rest, None)):
        start, pauses = start + block[0], block[1]
    return start[:_MARK_BYTES], itertools.chain([(start, pauses)], rest)


def _inflated(blocks: Iterable[Block], most_ratio: int) -> Iterator[Block]:
    member, allowance = zlib.decompressobj(_GZIP_FRAMING), _UNCOUNTED_BYTES
    for packed, pauses in blocks:
        while True:
            if member.eof and packed:  # Files joined by `cat` have several members.
                member = zlib.decompressobj(_GZIP_FRAMING)
            if member.eof:
                break
            try:
                plain = member.decompress(packed, BLOCK_BYTES)
            except zlib.error as error:
                raise OSError(f"its gzip data is damaged ({error})") from None
            rest = member.unused_data if member.eof else member.unconsumed_tail
            allowance += (len(packed) - len(rest)) * most_ratio - len(plain)
            allowance, packed = min(allowance, _UNCOUNTED_BYTES), rest
            if allowance < 0:
                raise OSError(
                    f"its gzip data unpacks to over {most_ratio} times its size, as a gzip bomb "
                    "does (--max-gzip-ratio)"
                )
            if not (plain or packed):
                break
            yield plain, False
        yield b"", pauses
    if not member.eof:
        raise OSError("its gzip data is cut short")


def _transcoded(blocks: Iterable[Block], encoding: str) -> Iterator[Block]:
    # Half a surrogate pair passes through as bad UTF-8, and so spoils only its own record.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    for block, pauses in blocks:
        # Read as UTF-16, such records would all become one line, and lose their verdicts.
        if _PLAIN_RECORD_START.search(block):
            raise OSError("it starts as UTF-16, but has records in UTF-8 too")
        yield decoder.decode(block).encode(errors="surrogatepass"), pauses
    if decoder.getstate()[0]:
        raise OSError("its UTF-16 text is cut short")
