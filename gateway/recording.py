"""Writes a network's traffic, keyring and truth as JSON Lines."""

import itertools
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing

from sigfleet.common.output import Output, refuse_overwriting
from sigfleet.gateway.network import Network, to_json

_READINGS_PER_WRITE = 1024


def json_lines(objects: Iterable[object]) -> bytes:
    return "".join(f"{to_json(each)}\n" for each in objects).encode()


def record(
    network: Network,
    count: int,
    *,
    readings_path: str,
    keyring_path: str | None = None,
    truth_path: str | None = None,
    on_progress: Callable[[int], None] = lambda _: None,
) -> None:
    refuse_overwriting(filter(None, [readings_path, keyring_path, truth_path]))
    if keyring_path:
        with closing(Output(keyring_path)) as keyring:
            keyring.write(json_lines(sensor.keyring_entry() for sensor in network.sensors))
    with ExitStack() as files:
        output = files.enter_context(closing(Output(readings_path)))
        truth = files.enter_context(closing(Output(truth_path))) if truth_path else None
        traffic = network.readings(count)
        while readings := list(itertools.islice(traffic, _READINGS_PER_WRITE)):
            if truth:
                truth.write(json_lines({"id": each.id, "verdict": each.truth} for each in readings))
            output.write(json_lines(reading.record() for reading in readings))
            on_progress(len(readings))
