"""The summary of repeated timings."""

import statistics
from collections.abc import Iterable
from typing import NamedTuple, Self

MILLISECONDS, MICROSECONDS = 1e3, 1e6


class Estimate(NamedTuple):
    """A median with its quartiles, which one stall of the machine does not move."""

    median: float
    low: float
    high: float

    @classmethod
    def of(cls, values: Iterable[float], scale: float = 1.0) -> Self:
        scaled = [value * scale for value in values]
        if len(scaled) == 1:
            return cls(scaled[0], scaled[0], scaled[0])
        low, median, high = statistics.quantiles(scaled, n=4, method="inclusive")
        return cls(median, low, high)

    def times(self, factor: float) -> "Estimate":
        return Estimate(*(value * factor for value in self))

    @property
    def spread(self) -> float:
        """The interquartile range, in per cent of the median."""
        return 100 * (self.high - self.low) / self.median if self.median else 0.0
