"""One scenario: simulated, verified on the ranks with replay protection, and counted."""

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from sigfleet.common.errors import SigfleetError
from sigfleet.common.verdicts import Verdict, Verdicts
from sigfleet.experiments.trials.lab import Lab
from sigfleet.experiments.trials.trial import Trial
from sigfleet.gateway.network import Network
from sigfleet.gateway.packets import Arrival
from sigfleet.pipeline.replay.guard import ReplayGuard
from sigfleet.pipeline.sources.files import batch_of_lines


@dataclass(frozen=True)
class Outcome:
    """What reached the sink of one simulated network, and the verdicts on it."""

    network: Network
    arrivals: Sequence[Arrival]
    # The verifier's, one for each arrival.
    verdicts: Sequence[Verdict]

    @classmethod
    def of(cls, network: Network, readings: int, lab: Lab) -> Self:
        """The lab must have the network's keyring."""
        arrivals = list(network.arrivals(readings))
        lines = "".join(arrival.packet.line() for arrival in arrivals).encode()
        columns, _ = lab.cluster.run(Trial(lab.options.ranks - 1), batch_of_lines(lines, now=0.0))
        with closing(ReplayGuard(None)) as guard, guard.screen(columns) as screening:
            verdicts = list(Verdicts([screening.verdicts.result()]))
        truth = [(arrival.packet.id, arrival.packet.truth) for arrival in arrivals]
        if [(verdict.id, verdict.verdict) for verdict in verdicts] != truth:
            raise SigfleetError("the verdicts on a network under attack differ from the truth")
        return cls(network, arrivals, verdicts)

    @property
    def reasons(self) -> Counter[str]:
        """How many records were refused for each reason."""
        return Counter(each.reason for each in self.verdicts if each.reason)

    @property
    def undetected(self) -> int:
        """Records that the attacker sent or carried, and that were found valid."""
        pairs = zip(self.arrivals, self.verdicts, strict=True)
        return sum(bool(arrival.attack and verdict) for arrival, verdict in pairs)

    @property
    def missing(self) -> int:
        """Readings that got no verdict at all."""
        taken = {f"r{number}" for number in range(self.network.readings_taken)}
        return len(taken - {verdict.id for verdict in self.verdicts})

    @property
    def silent_sensors(self) -> int:
        heard = {each.key_id for each in self.verdicts if each.verdict == "valid"}
        return len(self.network.sensors) - len(heard)

    def mean_delay(self, sensors: set[str]) -> float:
        """The mean seconds that these sensors' valid readings took to arrive."""
        return fmean(
            arrival.seconds_under_way
            for arrival, verdict in zip(self.arrivals, self.verdicts, strict=True)
            if verdict.verdict == "valid" and verdict.key_id in sensors
        )
