"""How long small requests wait while the service does something large."""

import gzip
import itertools
import json
import signal
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.reporting.text import aligned
from sigfleet.experiments.serving.served import Served

_PROBE_SECONDS, _MAX_CLIENTS = 0.02, 64
_RANKS = 3


def table(recording: Recording, mebibytes: int, keys: int, announce: Callable[[str], None]) -> str:
    """The recording's readings are repeated to fill the large body."""
    announce("Small requests beside large work...")
    bodies = recording.bodies(1)
    count = (mebibytes << 20) // max(map(len, bodies))
    packed = gzip.compress(b"".join(itertools.islice(itertools.cycle(bodies), count)), 1)
    rows = []
    for way, options in {"one process": [], f"-n {_RANKS}": ["-n", _RANKS]}.items():
        keyring = recording.keyring.with_name("growing.jsonl")
        keyring.write_bytes(recording.keyring.read_bytes())
        larger = _keyring_of(keys, recording.keyring)
        with Served("--keys", keyring, *options) as service:
            waits = _waits(service, bodies[0], partial(_post, service, packed, count))
            rows.append([f"a gzip body of {mebibytes} MiB, {way}", *waits])
            waits = _waits(service, bodies[0], partial(_reload, service, larger, keyring))
            rows.append([f"a reload of {keys:,} keys, {way}", *waits])
    return aligned(["beside", "for s", "request p99, ms", "longest", "/healthz longest"], rows)


def _post(service: Served, body: bytes, records: int) -> None:
    if service.post(body).verdicts().count(b"\n") != records:
        raise SigfleetError("the large body did not get all its verdicts")


def _reload(service: Served, new: Path, keyring: Path) -> None:
    new.replace(keyring)
    service.process.send_signal(signal.SIGHUP)
    service.wait_for("keyring_reloaded")


def _keyring_of(count: int, original: Path) -> Path:
    """The original's keys, and the same again under other ids."""
    path, entries = original.with_name("larger.jsonl"), original.read_text().splitlines()
    keys = [json.loads(entry)["public_key"] for entry in entries]
    with path.open("w") as file:
        file.writelines(f"{entry}\n" for entry in entries)
        for number, key in zip(range(count - len(entries)), itertools.cycle(keys)):
            file.write(f'{{"key_id":"spare-{number}","public_key":"{key}"}}\n')
    return path


def _waits(service: Served, body: bytes, work: Callable[[], None]) -> list[str]:
    """Requests go out on schedule, answered or not, or a long stall would count only once."""
    expected = service.post(body).verdicts()

    def ask(due: float) -> float:
        if service.post(body).verdicts() != expected:
            raise SigfleetError("beside large work, a request got another verdict")
        return time.perf_counter() - due

    def check_health(due: float) -> float:
        service.get("/healthz")
        return time.perf_counter() - due

    with ThreadPoolExecutor(_MAX_CLIENTS) as clients:
        working, started = clients.submit(work), time.perf_counter()
        requests, checks = list[Future[float]](), list[Future[float]]()
        while not (requests and working.done()):
            requests.append(clients.submit(ask, time.perf_counter()))
            checks.append(clients.submit(check_health, time.perf_counter()))
            time.sleep(_PROBE_SECONDS)
        working.result()
        seconds = time.perf_counter() - started
    waits = sorted(each.result() for each in requests)
    chosen = waits[len(waits) * 99 // 100], waits[-1], max(each.result() for each in checks)
    return [f"{seconds:.1f}", *(f"{1000 * each:.0f}" for each in chosen)]
