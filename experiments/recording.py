"""Runs `sigfleet verify` as a user would, on a simulated network whose truth is known."""

import csv
import itertools
import json
import resource
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import msgspec
import xxhash

from sigfleet.common.errors import ALL_VALID, SOME_NOT_VALID, SigfleetError
from sigfleet.gateway.network import Network
from sigfleet.gateway.recording import File, deliver


@dataclass(frozen=True)
class Run:
    """What one run of the command printed, and how long it took."""

    summary: str
    cpu_seconds: float
    seconds: float


@dataclass(frozen=True)
class Recording:
    """The files of a simulated run: readings, keyring, true verdicts and the verifier's own."""

    readings: Path
    keyring: Path
    truth: Path
    verdicts: Path
    # With --ca, `keyring` is a file of authorities.
    keyring_flag: str = "--keys"
    # Digests of the files that have matched before, since comparing is slower than verifying.
    _matched: set[tuple[int, ...]] = field(default_factory=set)

    @classmethod
    def inside(cls, folder: Path) -> Self:
        """Only names the files, which the caller then writes."""
        names = ("readings", "keys", "truth", "verdicts")
        readings, keyring, truth, verdicts = (folder / f"{name}.jsonl" for name in names)
        return cls(readings, keyring, truth, verdicts)

    @classmethod
    def of(cls, network: Network, count: int, folder: Path) -> Self:
        files = cls.inside(folder)
        readings, keyring, truth = map(str, [files.readings, files.keyring, files.truth])
        with closing(File(readings)) as file:
            deliver(network, count, file, keyring_path=keyring, truth_path=truth)
        return files

    def as_csv(self) -> Self:
        """The same readings in a new file. Their messages are JSON, so each is quoted."""
        path = self.readings.with_suffix(".csv")
        with self.readings.open() as lines, path.open("w", newline="") as rows:
            writer = csv.DictWriter(rows, ["id", "key_id", "message", "signature"])
            writer.writeheader()
            writer.writerows(map(json.loads, lines))
        return replace(self, readings=path)

    def as_parquet(self) -> Self:
        """The same readings with signatures as bytes. Their verdicts are to be Parquet too."""
        import pyarrow.json
        import pyarrow.parquet

        table = pyarrow.json.read_json(self.readings)
        signatures = pyarrow.array(map(bytes.fromhex, table["signature"].to_pylist()))
        table = table.drop_columns("signature").append_column("signature", signatures)
        readings, verdicts = (
            each.with_suffix(".parquet") for each in (self.readings, self.verdicts)
        )
        pyarrow.parquet.write_table(table, readings, row_group_size=1 << 17)
        return replace(self, readings=readings, verdicts=verdicts)

    def verify(self, *options: str) -> Run:
        """Run the command. Raises if any verdict differs from the truth."""
        files = [self.readings, self.keyring_flag, self.keyring, "-o", self.verdicts]
        files.append(f"--output-format={self.verdicts.suffix[1:]}")
        command = [sys.executable, "-P", "-m", "sigfleet", "verify", *map(str, files), *options]
        # A crash of Python gives status 1 too, so the previous run's verdicts must be gone.
        self.verdicts.unlink(missing_ok=True)
        before, started = _children_cpu_seconds(), time.perf_counter()
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                summary = process.communicate()[1].rstrip()
            finally:
                process.terminate()  # SIGKILL would give it no time to end its ranks.
        cpu_seconds, seconds = _children_cpu_seconds() - before, time.perf_counter() - started
        if process.returncode not in (ALL_VALID, SOME_NOT_VALID) or not self.verdicts.exists():
            raise SigfleetError(f"verify {' '.join(options)} failed: {summary}")
        self.check_verdicts()
        return Run(summary, cpu_seconds, seconds)

    def bodies(self, records_each: int) -> list[bytes]:
        """The readings, as the bodies of requests or messages."""
        with self.readings.open("rb") as lines:
            return list(iter(lambda: b"".join(itertools.islice(lines, records_each)), b""))

    def check_answers(self, answers: Iterable[bytes], *, skips_valid: bool = False) -> None:
        """Like `check_verdicts`, for verdicts in pieces, such as the answers to all `bodies`."""
        with self.verdicts.open("wb") as file:
            file.writelines(answers)
        self.check_verdicts(skips_valid=skips_valid)

    def check_verdicts(self, *, skips_valid: bool = False) -> None:
        compared = (self.verdicts, self.truth)
        digests = tuple(xxhash.xxh3_128_intdigest(path.read_bytes()) for path in compared)
        if digests not in self._matched:
            require_truth(*compared, skips_valid=skips_valid)
            self._matched.add(digests)


def require_truth(verdicts_path: Path, truth_path: Path, *, skips_valid: bool = False) -> None:
    with truth_path.open() as truth:
        nothing: dict[str, object] = {}
        truths = map(msgspec.json.decode, truth)
        wanted = (each for each in truths if not skips_valid or each["verdict"] != "valid")
        pairs = itertools.zip_longest(_verdicts_in(verdicts_path), wanted, fillvalue=nothing)
        for index, (got, expected) in enumerate(pairs):
            if any(got.get(name) != expected.get(name) for name in ("id", "verdict")):
                raise SigfleetError(f"record {index} got {got}, but the truth is {expected}")


def _verdicts_in(path: Path) -> Iterator[dict[str, object]]:
    if path.suffix == ".parquet":
        import pyarrow.parquet

        for batch in pyarrow.parquet.ParquetFile(path).iter_batches(columns=["id", "verdict"]):
            yield from batch.to_pylist()
    else:
        with path.open() as lines:
            yield from map(msgspec.json.decode, lines)


def _children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
