"""How fast each worker is, and so what share of a batch it should get.

Verdicts leave in order and few batches are open. So with equal shares all would wait for the
slowest worker, however soon they asked for more.
"""

import math
from collections.abc import Collection

# The time of a smaller task says more about latency than about speed.
_TELLING_RECORDS = 256
# What is left of the earlier measurements after each new one.
_MEMORY = 0.8
# Even the slowest worker gets enough to show when it has become faster.
_MIN_SHARE_OF_FASTEST = 1 / 16


class Paces:
    def __init__(self) -> None:
        self._work: dict[int, tuple[float, float]] = {}
        self._rates: dict[int, float] = {}

    def measure(self, worker: int, records: int, seconds: float) -> None:
        if records >= _TELLING_RECORDS:
            past_records, past_seconds = self._work.get(worker, (0, 0))
            work = (past_records * _MEMORY + records, past_seconds * _MEMORY + seconds)
            if work[1] > 0:
                self._work[worker], self._rates[worker] = work, work[0] / work[1]

    def seconds_for(self, worker: int, records: int) -> float:
        """Zero until the worker is measured."""
        return records / self._rates.get(worker, math.inf)

    def share(self, worker: int, among: Collection[int]) -> float:
        """A worker that is not measured yet counts as the fastest, so that it soon is."""
        rates = [self._rates.get(each) for each in among]
        fastest = max(filter(None, rates), default=1.0)
        least = fastest * _MIN_SHARE_OF_FASTEST
        total = sum(max(rate or fastest, least) for rate in rates)
        return max(self._rates.get(worker, fastest), least) / total
