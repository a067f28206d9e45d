"""Tasks for ranges that wait for a worker."""

from collections import deque
from typing import NamedTuple

from sigfleet.common.ranges import RangeTask, RenderRange

# A range that was with so many lost workers may hold a poison record. It is then declined, and the
# search for that record is made among its framed records.
_MAX_LOSSES = 2


class OpenRange(NamedTuple):
    """A task for a range that is not yet answered."""

    # As it was submitted.
    number: int
    task: RangeTask
    losses: int = 0


class RangeQueue:
    """Ranges to render and ranges to verify, each with the oldest first."""

    def __init__(self) -> None:
        self.to_render: deque[OpenRange] = deque()
        self.to_verify: deque[OpenRange] = deque()

    def add(self, opened: OpenRange) -> None:
        self._queue_of(opened).append(opened)

    def take_back(self, lost: list[OpenRange]) -> list[OpenRange]:
        """Queue what a lost worker held, ahead of the rest. Gives those that are to be declined."""
        declined = []
        for opened in reversed(lost):
            if opened.losses + 1 < _MAX_LOSSES or isinstance(opened.task, RenderRange):
                self._queue_of(opened).appendleft(opened._replace(losses=opened.losses + 1))
            else:
                declined.append(opened)
        return declined

    def _queue_of(self, opened: OpenRange) -> deque[OpenRange]:
        return self.to_render if isinstance(opened.task, RenderRange) else self.to_verify
