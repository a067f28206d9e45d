"""Measures a row. Its contenders take turns, so a machine whose speed drifts moves them all."""

from dataclasses import dataclass, field

from sigfleet.experiments.bench.contender import Sampler, Unavailable
from sigfleet.experiments.bench.rivals import openssl_sampler
from sigfleet.experiments.bench.rows import Faster, Row
from sigfleet.experiments.bench.sizes import Size

OPENSSL, OWN = "cryptography", "own"


@dataclass
class Result:
    row: Row
    curve: str = ""
    # Seconds a signature in each round: the row's OWN, OPENSSL's, and each rival's by its name.
    seconds: dict[str, list[float]] = field(default_factory=dict)
    # Why any of those are missing.
    absences: list[str] = field(default_factory=list)

    def ratios(self, rival: str = OPENSSL) -> list[float]:
        """How many times faster the row was in each round. Empty if either did not run."""
        pairs = zip(self.seconds.get(rival, []), self.seconds.get(OWN, []), strict=False)
        return [theirs / own for theirs, own in pairs]


def measure(row: Row, size: Size) -> Result:
    result = Result(row)
    rivals = [goal.rival for goal in row.goals if isinstance(goal, Faster) and goal.rival]
    starts = {OWN: row.contender.start} | {rival.name: rival.start for rival in rivals}
    openssl = openssl_sampler(row.contender.counted, size.peer)
    samplers: dict[str, Sampler] = {}

    rounds = size.command_rounds if row.is_command else size.rounds
    for number, workload in zip(range(-row.warm_ups, rounds), row.workloads, strict=False):
        result.curve = workload.curve
        is_compared = number >= 0 and row.kind != "overhead"
        before = openssl(workload) if is_compared else 0
        seconds = {}
        # Whoever went first goes last in the next round.
        for name in list(starts)[:: -1 if number % 2 else 1]:
            try:
                samplers[name] = samplers.get(name) or starts[name]()
                seconds[name] = samplers[name](workload)
            except Unavailable as why:
                result.absences.append(str(why))
                del starts[name]
        if OWN not in starts:
            break
        if is_compared:
            seconds[OPENSSL] = (before + openssl(workload)) / 2
        if number >= 0:
            for name, each in seconds.items():
                result.seconds.setdefault(name, []).append(each)
    return result
