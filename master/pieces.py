"""A batch as pieces, which are answered in any order and put together again."""

from dataclasses import dataclass, replace
from itertools import accumulate
from typing import Self

from sigfleet.common.batches import Batch, Reply


class OpenBatch:
    """A batch that is not yet answered whole."""

    def __init__(self, number: int, batch: Batch) -> None:
        self.number, self.batch = number, batch
        self._cut_at, self._bytes_cut, self._share_cut = 0, 0, 0.0
        self._replies: dict[int, Reply] = {}
        self._unanswered = batch.records

    @property
    def is_all_cut(self) -> bool:
        return self._cut_at == self.batch.records

    def cut(self, share: float, min_records: int) -> "Piece":
        """The next `share` of the whole batch. Shares add up, so rounding favours no piece."""
        self._share_cut += share
        start, records = self._cut_at, self.batch.records
        stop = max(round(self._share_cut * records), start + min_records)
        self._cut_at = stop if records - stop >= min_records else records
        part = self.batch
        if self._cut_at - start < records:
            part = part.part(start, self._cut_at, self._bytes_cut)
            self._bytes_cut += len(part.data)
        return Piece(self, start, part)

    def add(self, start: int, reply: Reply) -> Reply | None:
        """Gives the whole reply once this was the last part of it."""
        self._replies[start] = reply
        self._unanswered -= len(reply.verdicts)
        if self._unanswered:
            return None
        return Reply.join([self._replies[start] for start in sorted(self._replies)])


@dataclass(frozen=True)
class Piece:
    """A sub-batch, and where it belongs in the whole."""

    whole: OpenBatch
    start: int
    batch: Batch
    # An isolated piece has a worker to itself, so the worker's loss points at it alone.
    is_isolated: bool = False
    # How many workers were lost while they held only this piece, a single record.
    kills: int = 0

    def split(self, ways: int) -> list[Self]:
        parts = self.batch.split(ways)
        starts = accumulate((part.records for part in parts), initial=self.start)
        return [
            replace(self, start=start, batch=part)
            for start, part in zip(starts, parts, strict=False)
        ]
