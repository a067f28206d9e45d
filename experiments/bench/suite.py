"""Speed per core on P-256 with SHA-256, as a ratio to `cryptography` in the same run.

Each sample stands between two samples of the peer, so a machine whose speed drifts moves both.
All times are CPU time, and every verdict that is timed is checked.
"""

import itertools
import math
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import cryptography
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from tabulate import tabulate

from sigfleet import _kernel
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import make_reader
from sigfleet.common.settings import DEFAULT_TABLE_BYTES, GROUP_SIZES, Settings
from sigfleet.experiments.commands import Recording
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.trials.traffic import Traffic
from sigfleet.gateway.network import Network
from sigfleet.schemes.ecdsa import openssl_key

KEYS, TAMPERED, GROUP_SIZE = 1000, 0.01, 4
_PEER_SIGNATURES = 2000

# Runs one sample, and gives its CPU seconds per signature.
Sampler: TypeAlias = Callable[[], float]


@dataclass(frozen=True)
class Size:
    rounds: int
    kernel_signatures: int
    command_records: int


FULL = Size(rounds=7, kernel_signatures=8 * DEFAULT_BATCH_SIZE, command_records=1_000_000)
QUICK = Size(rounds=3, kernel_signatures=2 * DEFAULT_BATCH_SIZE, command_records=50_000)


class Contest:
    """Readings of a simulated network, in the forms that each contender takes."""

    def __init__(self, sensors: int, count: int, tampered: float) -> None:
        network = Network(sensors, "P-256", seed=1, attacks={"tamper": tampered}, hints=True)
        traffic = Traffic.of(network, count)
        self.readings = traffic.readings
        self.truth = bytes(reading.truth == "valid" for reading in self.readings)
        self.keys = {
            sensor.name: openssl_key(sensor.key).public_key() for sensor in network.sensors
        }
        reader = make_reader(Settings(), traffic.keyring)
        parts = traffic.first(count).batch.split(math.ceil(count / DEFAULT_BATCH_SIZE))
        self.batches = [reader.read_batch(part, part.now) for part in parts]


def run(size: Size, announce: Callable[[str], None]) -> str:
    announce(f"Signing {size.command_records:,} readings...")
    repeating = Contest(KEYS, size.kernel_signatures, TAMPERED)
    never_seen = Contest(size.kernel_signatures // 2, size.kernel_signatures // 2, tampered=0)
    one_signer = Contest(1, size.kernel_signatures // 16, tampered=0)
    best, star_size = _kernel.BACKENDS[0], GROUP_SIZES["ecdsa-star"].default
    samplers = {}
    for backend in _kernel.BACKENDS:
        samplers[f"lanes, {KEYS:,} keys, {backend}"] = _kernel_sampler(repeating, backend, "lanes")
    for algorithm, group_size in [("lanes", 1), ("ecdsa-star", star_size)]:
        sampler = _kernel_sampler(never_seen, best, algorithm, group_size, warm=False)
        samplers[f"{algorithm}, never-seen keys, {best}"] = sampler
    for backend, algorithm in itertools.product(_kernel.BACKENDS, ["a1", "a2", "a3"]):
        sampler = _kernel_sampler(one_signer, backend, algorithm, GROUP_SIZE)
        samplers[f"{algorithm}, one signer, groups of {GROUP_SIZE}, {backend}"] = sampler

    with tempfile.TemporaryDirectory(prefix="sigfleet-") as folder:
        network = Network(KEYS, "P-256", seed=2, attacks={"tamper": TAMPERED})
        recording = Recording.of(network, size.command_records, Path(folder))
        for format, files in [("JSON Lines", recording), ("CSV", recording.as_csv())]:
            name = f"whole command, {size.command_records:,} records, {format}, {best}"
            samplers[name] = _command_sampler(files, size.command_records)
        return _compare(samplers, _peer_sampler(repeating), size.rounds, announce)


def _timed(work: Callable[[], bytes], truth: bytes) -> float:
    started = time.process_time()
    verdicts = work()
    seconds = time.process_time() - started
    if verdicts != truth:
        raise SigfleetError("a verdict in the benchmark differs from the truth")
    return seconds / len(truth)


def _kernel_sampler(
    contest: Contest, backend: str, algorithm: str, group_size: int = 1, *, warm: bool = True
) -> Sampler:
    kept = _kernel.Verifier(backend, DEFAULT_TABLE_BYTES)

    def verify() -> bytes:
        verifier = kept if warm else _kernel.Verifier(backend, DEFAULT_TABLE_BYTES)
        return b"".join(
            verifier.verify(batch, algorithm, group_size)[0] for batch in contest.batches
        )

    verify()
    return lambda: _timed(verify, contest.truth)


def _command_sampler(recording: Recording, records: int) -> Sampler:
    return lambda: recording.verify("--threads", "1").cpu_seconds / records


def _peer_sampler(contest: Contest) -> Sampler:
    algorithm = ec.ECDSA(hashes.SHA256())
    work = [
        (contest.keys[reading.key_id].verify, reading.signature, reading.message.encode())
        for reading in contest.readings[:_PEER_SIGNATURES]
    ]

    def verify() -> bytes:
        verdicts = bytearray(b"\1" * len(work))
        for index, (verify_with_key, signature, message) in enumerate(work):
            try:
                verify_with_key(signature, message, algorithm)
            except InvalidSignature:
                verdicts[index] = 0
        return bytes(verdicts)

    return lambda: _timed(verify, contest.truth[:_PEER_SIGNATURES])


def _compare(
    samplers: dict[str, Sampler], peer: Sampler, rounds: int, announce: Callable[[str], None]
) -> str:
    seconds: dict[str, list[float]] = {name: [] for name in samplers}
    ratios: dict[str, list[float]] = {name: [] for name in samplers}
    peer_seconds = [peer()]
    for number in range(rounds):
        announce(f"Round {number + 1} of {rounds}...")
        for name, sample in samplers.items():
            seconds[name].append(sample())
            peer_seconds.append(peer())
            ratios[name].append(statistics.mean(peer_seconds[-2:]) / seconds[name][-1])

    rows = [[f"cryptography {cryptography.__version__}", _rate(peer_seconds), "1×", ""]]
    for name, ratio in ratios.items():
        spread = f"{min(ratio):.1f} to {max(ratio):.1f}"
        rows.append([name, _rate(seconds[name]), f"{statistics.median(ratio):.1f}×", spread])
    headers = ["", "a CPU second", "ratio", "range"]
    table = tabulate(rows, headers, colalign=["left", *["right"] * 3], disable_numparse=True)
    return (
        f"P-256, SHA-256, simulated readings; medians of {rounds} rounds\n"
        f"CPU: {cpu_name()}\n\n{table}\n\n"
        "The whole command counts everything, from Python's start to the last verdict written.\n"
        "The other rows time the kernel, without parsing or hashing; repeating keys have tables.\n"
        f"Of the {KEYS:,} keys' readings, {TAMPERED:.0%} are invalid; the others are all valid."
    )


def _rate(seconds: Sequence[float]) -> str:
    return f"{1 / statistics.median(seconds):,.0f}"
