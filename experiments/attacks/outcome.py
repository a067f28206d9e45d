"""One scenario: simulated, verified on the ranks with replay protection, audited and counted."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from sigfleet._kernel import Reader
from sigfleet.audit.sink import AuditSink
from sigfleet.common.errors import SigfleetError
from sigfleet.common.verdicts import Verdict, Verdicts
from sigfleet.experiments.trials.lab import Lab
from sigfleet.experiments.trials.trial import Trial
from sigfleet.gateway.network import Network
from sigfleet.gateway.packets import Arrival
from sigfleet.gateway.routing import BLACKHOLE, HELLO_FLOOD
from sigfleet.pipeline.replay.guard import ReplayGuard
from sigfleet.pipeline.sources.files import batch_of_lines


@dataclass(frozen=True)
class Outcome:
    """What reached the sink of one simulated network, and the verdicts on it."""

    network: Network
    arrivals: Sequence[Arrival]
    # The verifier's, one for each arrival.
    verdicts: Sequence[Verdict]
    # The audit's, for each id.
    findings: Mapping[str, Sequence[str]]

    @classmethod
    def of(cls, network: Network, readings: int, lab: Lab, keys: Reader) -> Self:
        """The lab and `keys` must have the network's keyring."""
        arrivals = list(network.arrivals(readings))
        lines = "".join(arrival.packet.line() for arrival in arrivals).encode()
        columns, _ = lab.cluster.run(Trial(lab.options.ranks - 1), batch_of_lines(lines, now=0.0))
        with closing(ReplayGuard(None)) as guard, guard.screen(columns) as screening:
            verdicts = list(Verdicts([screening.verdicts.result()]))
        truth = [(arrival.packet.id, arrival.packet.truth) for arrival in arrivals]
        if [(verdict.id, verdict.verdict) for verdict in verdicts] != truth:
            raise SigfleetError("the verdicts on a network under attack differ from the truth")
        audit = AuditSink()
        audit.add(columns)
        table = b"".join(rows.to_json_lines() for rows in audit.devices(keys, now=0.0))
        findings = {row["key_id"]: row["findings"] for row in map(json.loads, table.splitlines())}
        return cls(network, arrivals, verdicts, findings)

    @property
    def cut_off(self) -> set[str]:
        """The sensors whose routes the attacker broke, as only the simulation knows."""
        fates = zip(self.network.sensors, self.network.routes.fate, strict=True)
        return {sensor.name for sensor, fate in fates if fate in (BLACKHOLE, HELLO_FLOOD)}

    def ids_with(self, finding: str) -> set[str]:
        """The key ids for which the audit reports this finding."""
        return {key_id for key_id, findings in self.findings.items() if finding in findings}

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

    def mean_delay(self, sensors: set[str]) -> float:
        """The mean seconds that these sensors' valid readings took to arrive."""
        return fmean(
            arrival.seconds_under_way
            for arrival, verdict in zip(self.arrivals, self.verdicts, strict=True)
            if verdict.verdict == "valid" and verdict.key_id in sensors
        )
