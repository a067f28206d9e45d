"""The summary of repeated timings."""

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
        import numpy  # `bench` shares the tables of the experiments, and needs no extra.

        return cls(*(scale * numpy.percentile(list(values), [50, 25, 75])).tolist())

    @classmethod
    def exact(cls, value: float) -> Self:
        """For a value that was counted or computed, and so has no spread."""
        return cls(value, value, value)

    def scaled(self, factor: float) -> "Estimate":
        return Estimate(*(value * factor for value in self))

    @property
    def spread(self) -> float:
        """The interquartile range, in per cent of the median."""
        return 100 * (self.high - self.low) / self.median if self.median else 0.0
