"""Signed readings whose truth is known, with the keyring that goes with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from sigfleet.common.batches import Batch
from sigfleet.common.keyring import KeyringData
from sigfleet.common.output import json_lines
from sigfleet.gateway.network import Network
from sigfleet.gateway.packets import Reading
from sigfleet.pipeline.sources.files import batch_of_lines


@dataclass(frozen=True)
class Traffic:
    """A simulated network's readings, and its keyring."""

    keyring: KeyringData
    readings: Sequence[Reading]

    @classmethod
    def of(cls, network: Network, count: int) -> Self:
        entries = json_lines(sensor.keyring_entry() for sensor in network.sensors)
        return cls(KeyringData("of the experiment", entries), list(network.readings(count)))

    def first(self, count: int) -> "Workload":
        return Workload.of(self.readings[:count])


@dataclass(frozen=True)
class Workload:
    """A batch, and whether each of its records is valid."""

    batch: Batch
    truth: list[bool]

    @classmethod
    def of(cls, readings: Sequence[Reading]) -> Self:
        lines = json_lines(reading.record() for reading in readings)
        # No key here has validity dates, so any time will do.
        batch = batch_of_lines(lines, now=0.0)
        return cls(batch, [reading.truth == "valid" for reading in readings])
