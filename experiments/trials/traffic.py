"""Signed records whose truth is known, with the keyring that goes with them."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from random import Random
from typing import Self

from sigfleet import _kernel
from sigfleet.common.batches import Batch
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.common.output import json_lines
from sigfleet.common.settings import Settings
from sigfleet.common.verdicts import Verdicts
from sigfleet.gateway.network import Network
from sigfleet.gateway.packets import Reading
from sigfleet.pipeline.sources.files import batch_of_lines, read_batches
from sigfleet.worker.reference.batch import signatures_in
from sigfleet.worker.verifier import BatchVerifier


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

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        truth = [is_valid for part in parts for is_valid in part.truth]
        return cls(Batch.join([part.batch for part in parts]), truth)

    def first(self, count: int) -> Self:
        """The first `count` records, repeated if there are too few. No verdict is ever cached."""
        if count > len(self.truth):
            return self.join([self] * -(-count // len(self.truth))).first(count)
        return type(self)(self.batch.part(0, count), self.truth[:count])

    def with_bad(self, count: int, reader: _kernel.Reader, rng: Random) -> Self:
        """A copy in which up to `count` valid records were altered after signing."""
        valid = [place for place, is_valid in enumerate(self.truth) if is_valid]
        records, truth = self.batch.split(len(self.truth)), list(self.truth)
        for place in rng.sample(valid, min(count, len(valid))):
            records[place], truth[place] = _altered(records[place], reader, rng), False
        return type(self)(Batch.join(records), truth)


@dataclass(frozen=True)
class Traffic:
    """Records, and their keyring."""

    keyring: KeyringData | None
    whole: Workload

    @classmethod
    def of(cls, network: Network, count: int) -> Self:
        keyring = keyring_of(sensor.keyring_entry() for sensor in network.sensors)
        return cls(keyring, Workload.of(list(network.readings(count))))

    @classmethod
    def read(cls, path: str, key_paths: Sequence[str], settings: Settings, count: int) -> Self:
        """Up to `count` of the user's records. Individual verification gives their truth."""
        keyring = KeyringData.read(key_paths) if key_paths else None
        parts: list[Batch] = []
        for part in read_batches([path], "auto", settings, count, time.time()):
            if parts and part.layout != parts[0].layout:
                break
            parts.append(part)
            if sum(each.records for each in parts) >= count:
                break
        if not parts:
            raise SigfleetError(f"there are no records in {path}")
        batch = Batch.join(parts)
        verifier = BatchVerifier(replace(settings, algorithm="individual"), keyring)
        verdicts = Verdicts([verifier.verify(batch).verdicts])
        if not any(verdicts.valid):
            raise SigfleetError(
                f"none of the first records of {path} is valid; the first is {verdicts[0].reason}: "
                "`sigfleet explain` says why"
            )
        return cls(keyring, Workload(batch, verdicts.valid))

    def first(self, count: int) -> Workload:
        return self.whole.first(count)


def keyring_of(entries: Iterable[Mapping[str, str]]) -> KeyringData:
    return KeyringData("of the experiment", json_lines(entries))


def _altered(record: Batch, reader: _kernel.Reader, rng: Random) -> Batch:
    """Flips a bit that leaves the key and r intact, so the signature joins a group and fails it."""
    genuine = signatures_in(record.parse(reader))
    for place in rng.sample(range(len(record.data)), len(record.data)):
        data = bytearray(record.data)
        data[place] ^= 1
        altered = replace(record, data=memoryview(bytes(data)))
        pairs = zip(genuine, signatures_in(altered.parse(reader)), strict=False)
        if any((a.key, a.r) == (b.key, b.r) and (a.e, a.s) != (b.e, b.s) for a, b in pairs):
            return altered
    raise SigfleetError("bad signatures can be planted only in ECDSA records")
