"""The model of the radio links between sensors."""

from dataclasses import dataclass
from random import Random

from sigfleet.common.errors import SigfleetError

# Limited, since packets in flight take memory.
_MAX_DELAY = 3600


@dataclass(frozen=True)
class Radio:
    """The loss, delay and duplication that a packet risks on each hop."""

    loss: float = 0
    # The mean, in seconds. Delays are exponential, so packets can overtake one another.
    delay: float = 0
    # The chance that an acknowledgement is lost, and so a hop is made twice.
    duplicates: float = 0

    def __post_init__(self) -> None:
        require_rate("loss", self.loss)
        require_rate("duplicates", self.duplicates)
        if not 0 <= self.delay <= _MAX_DELAY:
            raise SigfleetError(f"the delay must be from 0 to {_MAX_DELAY} seconds")

    def carry(self, sent: float, hops: int, rng: Random, *, is_copy: bool = False) -> list[float]:
        """When a packet, and each copy of it, reaches the end of its route."""
        time = sent
        arrivals: list[float] = []
        for hops_left in reversed(range(hops)):
            if rng.random() < self.loss:
                return arrivals
            time += self.delay * rng.expovariate(1)
            # A copy is not copied again, or their number would double with each hop.
            if not is_copy and rng.random() < self.duplicates:
                repeated = time + self.delay * rng.expovariate(1)
                arrivals += self.carry(repeated, hops_left, rng, is_copy=True)
        return [time, *arrivals]


def require_rate(name: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise SigfleetError(f"the rate of {name} must be from 0 to 1, such as 0.01")


PERFECT = Radio()
