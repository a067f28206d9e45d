"""The service's promises, tried at length on seven ranks: no wrong or lost verdict."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from sigfleet.common.nodes import usable_cores
from sigfleet.experiments.machine import cpu_name
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.serving.losses import Trials
from sigfleet.experiments.serving.overload import RECORDS_A_REQUEST, overload
from sigfleet.gateway.network import Network

SENSORS, RANKS = 1000, 7
ATTACKS = {"tamper": 0.01, "replay": 0.01, "sybil": 0.01, "flood": 0.01}


@dataclass(frozen=True)
class Size:
    """How long and large the trials are."""

    over_http: int
    over_mqtt: int
    overload_seconds: float
    queue_mebibytes: int


FULL = Size(over_http=1_000_000, over_mqtt=50_000, overload_seconds=600, queue_mebibytes=256)
QUICK = Size(over_http=20_000, over_mqtt=2000, overload_seconds=8, queue_mebibytes=16)


def run(size: Size, announce: Callable[[str], None]) -> str:
    with tempfile.TemporaryDirectory(prefix="sigfleet-") as root:

        def folder() -> Path:
            return Path(tempfile.mkdtemp(dir=root))

        def recording(count: int, attacks: dict[str, float]) -> Recording:
            announce(f"Signing {count:,} readings...")
            return Recording.of(Network(SENSORS, "P-256", 4, attacks), count, folder())

        options = ["-n", RANKS]
        http = Trials(recording(size.over_http, ATTACKS), options)
        mqtt = Trials(recording(size.over_mqtt, ATTACKS), options)
        findings: list[str] = []
        trials = [http.over_http, http.over_http_with_a_kill]
        for trial in [*trials, mqtt.over_mqtt, mqtt.over_mqtt_with_faults]:
            announce(f"Trial {len(findings) + 1} of 5...")
            findings.append(trial(folder()))
        steady = recording(8 * RECORDS_A_REQUEST, {"tamper": 0.01})
        announce(f"Trial 5 of 5, for {size.overload_seconds:g} s...")
        options += ["--max-queue", size.queue_mebibytes]
        findings.append(overload(steady, options, size.overload_seconds))
    return (
        f"{RANKS} ranks; {SENSORS:,} simulated sensors, attacked by {', '.join(ATTACKS)}\n"
        f"CPU: {cpu_name()}; {len(usable_cores())} cores, shared with clients and broker\n\n"
        + "\n".join(f"- {finding}." for finding in findings)
    )
