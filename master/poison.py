"""Finds a record that kills every worker that is given it."""

import json
from collections import deque
from dataclasses import replace

from sigfleet import _kernel
from sigfleet.common.batches import Batch, Reply
from sigfleet.common.events import Event
from sigfleet.common.heartbeats import HEARTBEAT_SECONDS, TICK_SECONDS
from sigfleet.master.pieces import Piece

# Each round of the search costs a worker, while innocent pieces cost next to nothing. Halves would
# take sixteen workers to convict one record of 8,192; this takes five.
_WAYS = 128
_KILLS_TO_CONFIRM = 2
# Workers that are lost together are missed one by one, up to a heartbeat apart. The last trial
# waits until all are missed.
_CALM_SECONDS = HEARTBEAT_SECONDS + 2 * TICK_SECONDS
_VERDICT, _REASON = "unchecked", "kills_workers"
KILLS_WORKERS = bytes([_kernel.REASONS.index((_VERDICT, _REASON))])


class PoisonSearch:
    """Pieces that were in the hands of a lost worker."""

    def __init__(self) -> None:
        self.waiting: deque[Piece] = deque()
        self._held: list[Piece] = []
        self._calm_at = 0.0

    def isolate(self, pieces: list[Piece], now: float) -> list[Piece]:
        """Take what a worker held when it was lost, and give any record that is now poisoned."""
        self._calm_at = now + _CALM_SECONDS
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
        if self._held and now >= self._calm_at:
            self.waiting += self._held
            self._held = []


def verdict_on(poisoned: Batch) -> Reply:
    """It names the record by its place, without `id`: to read the record might be deadly here."""
    index, line = poisoned.place_of(0)
    verdict = {"index": index, "verdict": _VERDICT, "reason": _REASON}
    verdict |= {"file": poisoned.file} if poisoned.file else {}
    text = json.dumps({**verdict, "line": line}, separators=(",", ":"))
    return Reply(f"{text}\n".encode(), KILLS_WORKERS)


def event_of(poisoned: Batch) -> Event:
    index, line = poisoned.place_of(0)
    place = f"line {line}" + (f" of {poisoned.file}" if poisoned.file else "")
    return Event("record_unchecked", f"record {index} ({place}) keeps killing workers")
