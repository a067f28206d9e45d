"""Finds a poison record: one that kills every worker that is given it."""

from collections import deque
from dataclasses import replace

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.events import Event
from sigfleet.common.heartbeats import HEARTBEAT_SECONDS, TICK_SECONDS
from sigfleet.master.pieces import Piece

# Each round of the search costs a worker, while harmless pieces cost next to nothing. Halves would
# take seventeen workers to find one record of 16,384; this takes five.
_WAYS = 128
_KILLS_TO_CONFIRM = 2
# Workers that are lost together are noticed one by one, up to a heartbeat apart. The last try
# waits until all are noticed.
_SETTLE_SECONDS = HEARTBEAT_SECONDS + 2 * TICK_SECONDS
KILLS_WORKERS = bytes([_kernel.REASONS.index(("unchecked", "kills_workers"))])


class PoisonSearch:
    """Isolates the pieces that a lost worker held, and splits those that kill again."""

    def __init__(self) -> None:
        self.waiting: deque[Piece] = deque()
        self._held: list[Piece] = []
        self._settled_at = 0.0

    def isolate(self, pieces: list[Piece], now: float) -> list[Piece]:
        """Take what a worker held when it was lost, and give any record now known as poison."""
        self._settled_at = now + _SETTLE_SECONDS
        poisoned = []
        for piece in pieces:
            if not piece.is_isolated:
                self.waiting.append(replace(piece, is_isolated=True))
            elif piece.batch.records > 1:
                self.waiting += piece.split(_WAYS)
            elif piece.kills + 1 < _KILLS_TO_CONFIRM:
                self._held.append(replace(piece, kills=piece.kills + 1))
            else:
                poisoned.append(piece)
        return poisoned

    def ticked(self, now: float) -> None:
        if self._held and now >= self._settled_at:
            self.waiting += self._held
            self._held = []


def verdict_of(poison: Batch) -> Reply:
    return Reply(_kernel.VerdictColumns.kills_workers(*poison.place_of(0)))


def event_of(poison: Batch) -> Event:
    index, file, line = poison.place_of(0)
    place = f"line {line}" + (f" of {file}" if file else "")
    return Event("record_unchecked", f"record {index} ({place}) keeps killing workers")
