"""How fast each worker is, and so what share of a batch it should get.

Verdicts leave in order and few batches are open. So with equal shares all would wait for the
slowest worker, however soon they asked for more.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection

from sigfleet.common.batches import Batch

# The time of a smaller task says more about latency than about speed.
_MIN_MEASURED_RECORDS = 256
# What is left of the earlier measurements after each new one.
_DECAY = 0.8
# Even the slowest worker gets enough to show when it has become faster.
_MIN_SHARE_OF_FASTEST = 1 / 16


class SharePolicy(ABC):
    """Decides which workers get a batch, and how much of it each."""

    @abstractmethod
    def shares(self, batch: Batch, workers: Collection[int]) -> dict[int, float]:
        """The fraction of the batch in each task, for some or all of the `workers` that are up."""

    def measure(self, worker: int, records: int, seconds: float) -> None:  # noqa: B027
        """Told of each task that is answered."""

    def seconds_for(self, worker: int, records: int) -> float:
        """How long a task should take, so that the master can sleep. Zero if that is unknown."""
        return 0


class Paces(SharePolicy):
    """Shares in proportion to each worker's measured speed."""

    def __init__(self) -> None:
        self._work: dict[int, tuple[float, float]] = {}
        self._rates: dict[int, float] = {}

    def measure(self, worker: int, records: int, seconds: float) -> None:
        if records >= _MIN_MEASURED_RECORDS:
            past_records, past_seconds = self._work.get(worker, (0, 0))
            work = (past_records * _DECAY + records, past_seconds * _DECAY + seconds)
            if work[1] > 0:
                self._work[worker], self._rates[worker] = work, work[0] / work[1]

    def seconds_for(self, worker: int, records: int) -> float:
        return records / self._rates.get(worker, math.inf)

    def shares(self, batch: Batch, workers: Collection[int]) -> dict[int, float]:
        """A worker that is not measured yet counts as the fastest, so that it soon is."""
        fastest = max(filter(None, map(self._rates.get, workers)), default=1.0)
        slowest = fastest * _MIN_SHARE_OF_FASTEST
        rates = {worker: max(self._rates.get(worker, fastest), slowest) for worker in workers}
        total = sum(rates.values())
        return {worker: rate / total for worker, rate in rates.items()}
