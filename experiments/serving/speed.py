"""The service's speed: in bulk, a record at a time, beside large work, and at rest."""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from sigfleet.common.nodes import usable_cores
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.reporting.text import aligned
from sigfleet.experiments.serving import small, stalls
from sigfleet.experiments.serving.served import Served, protection, usage_of
from sigfleet.gateway.network import Network

SENSORS, RECORDS_A_REQUEST, CONNECTIONS, RANKS = 1000, 16384, 4, 7
# Long enough for idle ranks to have fallen into their deepest sleep.
_PAUSE_SECONDS = 0.6


@dataclass(frozen=True)
class Size:
    """How much a run measures."""

    rounds: int
    records: int
    lone_requests: int
    spaced_requests: int
    idle_seconds: float
    small_messages: int
    large_body_mebibytes: int
    reloaded_keys: int


FULL = Size(
    rounds=5,
    records=1_000_000,
    lone_requests=1000,
    spaced_requests=40,
    idle_seconds=30,
    small_messages=100_000,
    large_body_mebibytes=60,
    reloaded_keys=1_000_000,
)
QUICK = Size(
    rounds=1,
    records=50_000,
    lone_requests=50,
    spaced_requests=3,
    idle_seconds=2,
    small_messages=5000,
    large_body_mebibytes=4,
    reloaded_keys=20_000,
)


def run(size: Size, announce: Callable[[str], None]) -> str:
    with tempfile.TemporaryDirectory(prefix="sigfleet-") as name:
        folder = Path(name)
        announce(f"Signing {size.records:,} readings...")
        bulk = _bulk_table(_recording(size.records, folder / "bulk"), size, announce)
        singles = _recording(size.small_messages, folder / "small")
        rates = small.table(singles, size.rounds, announce)
        waits = stalls.table(singles, size.large_body_mebibytes, size.reloaded_keys, announce)
        announce("Lone requests, and rest...")
        few = _recording(size.lone_requests + size.spaced_requests, folder / "lone")
        ways: dict[str, list[object]] = {
            "one process": [],
            "one process, replay protection": protection(folder / "lone.state"),
            f"-n {RANKS}": ["-n", RANKS],
        }
        rows = [[way, *_lone_and_idle(few, options, size)] for way, options in ways.items()]
    headers = ["", "lone request, ms", f"after {_PAUSE_SECONDS} s of rest, ms", "idle, of a core"]
    return (
        f"P-256, SHA-256, simulated readings from {SENSORS:,} keys, over loopback; medians\n"
        f"CPU: {cpu_name()}; {len(usable_cores())} cores, shared with the client\n\n"
        f"{bulk}\n\n{rates}\n\n{waits}\n\n{aligned(headers, rows)}\n\n"
        f"Bulk: {size.records:,} records in requests of {RECORDS_A_REQUEST:,}, on {CONNECTIONS} "
        "connections, to a new process each round.\n"
        "Its time leaves out the start of Python, which that of verify includes.\n"
        f"One record each: {size.small_messages:,} to a new process; MQTT 5 at QoS 1.\n"
        "Every verdict behind a rate was compared with the gateway's truth."
    )


def _recording(count: int, folder: Path) -> Recording:
    folder.mkdir()
    network = Network(SENSORS, "P-256", seed=3, attacks={"tamper": 0.01})
    return Recording.of(network, count, folder)


def _bulk_table(recording: Recording, size: Size, announce: Callable[[str], None]) -> str:
    bodies = recording.bodies(RECORDS_A_REQUEST)
    of_file, plain, protected = [], [], []
    for number in range(size.rounds):
        announce(f"Round {number + 1} of {size.rounds}...")
        state = recording.readings.with_name(f"{number}.state")
        plain.append(_bulk_seconds(recording, bodies, []))
        of_file.append(recording.verify().seconds)
        protected.append(_bulk_seconds(recording, bodies, protection(state)))
    rows = []
    ways = {"verify, a file": of_file, "HTTP": plain, "HTTP, replay protection": protected}
    for way, seconds in ways.items():
        shares = [peer / own for peer, own in zip(of_file, seconds, strict=True)]
        rate, spread = size.records / statistics.median(seconds), (min(shares), max(shares))
        share = statistics.median(shares)
        rows.append([way, f"{rate:,.0f}", f"{share:.0%}", "{:.0%} to {:.0%}".format(*spread)])
    return aligned(["", "records a second", "of verify", "range"], rows)


def _bulk_seconds(recording: Recording, bodies: list[bytes], options: list[object]) -> float:
    with (
        Served("--keys", recording.keyring, *options) as service,
        ThreadPoolExecutor(CONNECTIONS) as clients,
    ):
        started = time.perf_counter()
        responses = list(clients.map(service.post, bodies))
        seconds = time.perf_counter() - started
    recording.check_answers(each.verdicts() for each in responses)
    return seconds


def _lone_and_idle(recording: Recording, options: list[object], size: Size) -> list[str]:
    answers, seconds = [], []
    with (
        Served("--keys", recording.keyring, *options) as service,
        closing(service.connect()) as connection,
    ):
        for number, body in enumerate(recording.bodies(1)):
            if number >= size.lone_requests:
                time.sleep(_PAUSE_SECONDS)
            started = time.perf_counter()
            answers.append(service.post(body, connection=connection).verdicts())
            seconds.append(time.perf_counter() - started)
        time.sleep(_PAUSE_SECONDS)
        before, started = usage_of(service.process.pid).cpu_seconds, time.perf_counter()
        time.sleep(size.idle_seconds)
        used = usage_of(service.process.pid).cpu_seconds - before
        idle = used / (time.perf_counter() - started)
    recording.check_answers(answers)
    parts = seconds[: size.lone_requests], seconds[size.lone_requests :]
    return [*(f"{1000 * statistics.median(part):.1f}" for part in parts), f"{idle:.1%}"]
