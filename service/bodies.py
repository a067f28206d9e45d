"""Frames the body of a request or message, within the limits."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Layout
from sigfleet.common.compression import BLOCK_BYTES, codec_of
from sigfleet.common.settings import FORMATS, Settings
from sigfleet.common.unpacking import as_utf8, is_plain
from sigfleet.pipeline.sources.files import batches_in
from sigfleet.service.refusals import Refusal

# An array of records, or records that span lines. It needs a name, since nothing is guessed here.
JSON_VALUES = "json"
BODY_FORMATS = (JSON_VALUES, *(name for name in FORMATS if name != "auto"))

# A body that came in pieces stays where it was collected, since a copy would block all clients.
Body: TypeAlias = bytes | bytearray
# A batch's data, spans and layout.
_Cut: TypeAlias = tuple[memoryview, memoryview, tuple[str, str, int, bytes, bool]]

# No signed record is shorter. Junk can be, and its verdicts would be far larger than itself.
_MIN_RECORD_BYTES = 64
# Each member of gzip or zstd costs a copy of the input that follows it.
_MIN_MEMBER_BYTES = 1024
# Framing this much takes less time than handing it to a thread.
_QUICK_BYTES = 64 << 10
_MARK_BYTES = 1024


class Framed(NamedTuple):
    """The records of one body: at least one."""

    batches: Sequence[Batch]
    records: int
    # What it counts for in the backlog: its size, or that which its answer may reach.
    size: int
    # The body was neither packed nor in another encoding.
    is_plain: bool


def is_quick(body: Body) -> bool:
    """Whether the event loop can frame it without holding up other clients."""
    return len(body) <= _QUICK_BYTES and _is_plain(body)


class BodyFramer:
    """Unpacks and frames bodies, each on its own and numbered from 0. Threads may share one."""

    def __init__(self, settings: Settings, batch_size: int, max_bytes: int) -> None:
        self._settings, self._batch_size, self._max_bytes = settings, batch_size, max_bytes
        self._options = settings.kernel_options()

    def require_within_limit(self, size: int) -> None:
        if size > self._max_bytes:
            raise self._too_large(self._max_bytes, "bytes")

    def frame(self, body: Body, format: str, now: float, key_id: str | None = None) -> Framed:
        """`now` is the verifier's time, and `key_id` the only key that may sign. It may refuse."""
        batches: list[Batch] = []
        records = size = 0
        is_plain = _is_plain(body)
        blocks = _blocks_of(body) if is_plain else self._unpacked(body)
        try:
            for data, spans, layout in self._cuts(blocks, format):
                batch = Batch(data, spans, Layout(*layout), (), now)
                if key_id is not None:
                    batch = Batch(
                        data, spans, batch.layout, (), now, b"", (key_id,) * batch.records
                    )
                batches.append(batch)
                records += batch.records
                size += _kernel.size_with_escapes(data)
                if records > (limit := self._max_bytes // _MIN_RECORD_BYTES):
                    raise self._too_large(limit, "records")
        except OSError as error:
            raise Refusal("unreadable", f"cannot read the records: {error}") from None
        if not records:
            raise Refusal("no_records", "there are no records in the body")
        # A verdict may repeat the key id.
        min_size = records * (_MIN_RECORD_BYTES + len(key_id or ""))
        return Framed(batches, records, max(size, min_size), is_plain)

    def _cuts(self, blocks: Iterable[bytes], format: str) -> Iterator[_Cut]:
        """Not by `Framing`, which takes longer to set up than a lone record takes to verify."""
        is_values = format == JSON_VALUES
        framer = _kernel.Framer(self._options, "jsonl" if is_values else format, 0, _no_buffer)
        if is_values:
            framer.seek(self._layout_of_values, ord("\n"), 0, 1, None)
        for block in blocks:
            framer.push(block)
            while len(block) > _QUICK_BYTES and (cut := framer.cut(self._batch_size, False)):
                yield cut
        framer.end()
        while cut := framer.cut(self._batch_size, True):
            yield cut

    @functools.cached_property
    def _layout_of_values(self) -> Layout:
        """Whether JSON values are containers depends on `--field`, so ask the framer."""
        (sample,) = batches_in(b"junk", "jsonl", self._settings, 1, 0)
        return sample.layout._replace(framing="values")

    def _unpacked(self, packed: Body) -> Iterator[bytes]:
        if codec := codec_of(bytes(packed[:_MARK_BYTES])):
            members = sum(len(codec.mark.findall(block)) for block in _blocks_of(packed))
            if members > (limit := self._max_bytes // _MIN_MEMBER_BYTES):
                raise self._too_large(limit, f"{codec.name} members")
        size = 0
        blocks = ((block, False) for block in _blocks_of(packed))
        for block, _ in as_utf8(blocks, self._settings.gzip_ratio):
            if size == 0 and codec_of(block):
                raise OSError("they are compressed twice")
            self.require_within_limit(size := size + len(block))
            yield block

    def _too_large(self, limit: int, unit: str) -> Refusal:
        detail = f"the body is over the limit of {limit:,} {unit} (--max-request)"
        return Refusal("too_large", detail)


def _is_plain(body: Body) -> bool:
    return body.startswith(b'{"') or is_plain(bytes(body[:_MARK_BYTES]))


def _blocks_of(body: Body) -> Iterable[bytes]:
    if len(body) <= BLOCK_BYTES:
        return [bytes(body)]
    view = memoryview(body)
    return (bytes(view[at : at + BLOCK_BYTES]) for at in range(0, len(body), BLOCK_BYTES))


def _no_buffer() -> None:
    """The framer allocates for itself."""
