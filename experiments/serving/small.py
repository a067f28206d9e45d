"""The rate of messages and requests of one record each."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.recording import Recording
from sigfleet.experiments.reporting.text import aligned
from sigfleet.experiments.serving import relay
from sigfleet.experiments.serving.floods import flood_http, flood_mqtt
from sigfleet.experiments.serving.mosquitto import Mosquitto, find_mosquitto
from sigfleet.experiments.serving.served import FILTER, Served, protection, usage_of

_CONNECTIONS = 64
_RELAY = "MQTT, a bare relay"


class _Cost(NamedTuple):
    """That of one round, for each record. The CPU time is only the service's, or the relay's."""

    seconds: float
    cpu_seconds: float


def table(recording: Recording, rounds: int, announce: Callable[[str], None]) -> str:
    trial = _Trial(recording)
    ways: dict[str, Callable[[Path], _Cost]] = {
        f"HTTP, {_CONNECTIONS} connections": lambda _: trial.over_http(),
        "HTTP, replay protection": lambda folder: trial.over_http(*protection(folder / "state")),
    }
    if find_mosquitto():
        ways |= {
            _RELAY: trial.through_relay,
            "MQTT": trial.over_mqtt,
            "MQTT, replay protection": lambda f: trial.over_mqtt(f, *protection(f / "state")),
            "MQTT, a filter": lambda folder: trial.over_mqtt(folder, *FILTER),
        }
    costs: dict[str, list[_Cost]] = {way: [] for way in ways}
    for number in range(rounds):
        announce(f"One record at a time, round {number + 1} of {rounds}...")
        for way, measure in ways.items():
            with tempfile.TemporaryDirectory(dir=recording.readings.parent) as folder:
                costs[way].append(measure(Path(folder)))
    headers = ["one record each", "a second", "of the relay", "CPU µs each"]
    text = aligned(headers, list(map(partial(_row, costs), ways)))
    return text if _RELAY in ways else f"{text}\nThe rows for MQTT need mosquitto."


def _row(costs: dict[str, list[_Cost]], way: str) -> list[str]:
    seconds, cpu_seconds = map(statistics.median, zip(*costs[way], strict=True))
    share = ""
    if way.startswith("MQTT"):
        pairs = zip(costs[_RELAY], costs[way], strict=True)
        share = f"{statistics.median(bare.seconds / own.seconds for bare, own in pairs):.0%}"
    return [way, f"{1 / seconds:,.0f}", share, f"{1e6 * cpu_seconds:.0f}"]


class _Trial:
    """Sends a recording to a new service, and checks every answer."""

    def __init__(self, recording: Recording) -> None:
        self._recording, self._bodies = recording, recording.bodies(1)
        self._messages = [
            (f"sigfleet/in/{json.loads(body)['key_id']}".encode(), body) for body in self._bodies
        ]

    def over_http(self, *options: object) -> _Cost:
        with Served("--keys", self._recording.keyring, *options) as service:
            flood = partial(flood_http, service.url, self._bodies, _CONNECTIONS)
            cost, answers = _measure(service.process.pid, flood)
        self._recording.check_answers(answers)
        return cost

    def over_mqtt(self, folder: Path, *options: object) -> _Cost:
        with (
            Mosquitto(folder) as broker,
            Served("--keys", self._recording.keyring, "--mqtt", broker.url, *options) as service,
        ):
            flood = partial(flood_mqtt, broker.url, self._messages)
            cost, answers = _measure(service.process.pid, flood)
        self._recording.check_answers(answers)
        return cost

    def through_relay(self, folder: Path) -> _Cost:
        with Mosquitto(folder) as broker:
            command = [sys.executable, "-P", "-m", relay.__name__, str(broker.port)]
            with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
                try:
                    assert process.stdout
                    process.stdout.readline()
                    flood = partial(flood_mqtt, broker.url, self._messages)
                    cost, copies = _measure(process.pid, flood)
                finally:
                    process.kill()
        if copies != self._bodies:
            raise SigfleetError("the relay changed or lost a message")
        return cost


def _measure(pid: int, flood: Callable[[], tuple[float, list[bytes]]]) -> tuple[_Cost, list[bytes]]:
    before = usage_of(pid).cpu_seconds
    seconds, answers = flood()
    cpu_seconds = usage_of(pid).cpu_seconds - before
    return _Cost(seconds / len(answers), cpu_seconds / len(answers)), answers
