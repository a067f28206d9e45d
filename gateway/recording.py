"""Runs a network: writes its keyring and truth, and sends its records on in batches."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Protocol

from sigfleet.common.output import Output, json_lines
from sigfleet.gateway.network import Network
from sigfleet.gateway.packets import Packet, truth_lines

BATCH_SIZE = 1024
# A post-quantum signature can take tens of kilobytes.
_BATCH_BYTES = 1 << 20
_BATCHES_PER_SECOND = 20


class Destination(Protocol):
    """Where records go: a file, an HTTP service or an MQTT broker."""

    def send(self, packets: Sequence[Packet], lines: bytes) -> None:
        """`lines` is the same packets as JSON Lines."""

    def finish(self) -> None:
        """Waits until everything that was sent has been accepted."""

    def close(self) -> None: ...


class File(Output):
    """A file, or standard output, as a `Destination`."""

    def send(self, packets: Sequence[Packet], lines: bytes) -> None:
        self.write(lines)

    def finish(self) -> None:
        self.write(b"")  # Replaces an earlier run's file even if nothing arrived.


def deliver(
    network: Network,
    count: int,
    destination: Destination,
    *,
    keyring_path: str | None = None,
    truth_path: str | None = None,
    rate: float = math.inf,
    batch_size: int = BATCH_SIZE,
    on_progress: Callable[[int], None] = lambda _: None,
) -> int:
    """Returns the number of records. `rate` is in records a second; `on_progress` gets readings."""
    if keyring_path:
        with closing(Output(keyring_path)) as keyring:
            keyring.write(json_lines(sensor.keyring_entry() for sensor in network.sensors))
    batch_size = math.ceil(min(batch_size, rate / _BATCHES_PER_SECOND))
    sent, reported, due = 0, network.readings_taken, time.monotonic()
    with closing(File(truth_path or os.devnull)) as truth:
        for packets, lines in _batches(network, count, batch_size):
            if truth_path:
                truth.write(truth_lines(packets))
            # Time lost to a slow destination is not made up for by a burst.
            now = time.monotonic()
            due = max(due + len(packets) / rate, now)
            time.sleep(due - now)
            destination.send(packets, lines)
            sent += len(packets)
            on_progress(network.readings_taken - reported)
            reported = network.readings_taken
        truth.finish()
    destination.finish()
    return sent


def _batches(network: Network, count: int, batch_size: int) -> Iterator[tuple[list[Packet], bytes]]:
    packets: list[Packet] = []
    lines = bytearray()
    for arrival in network.arrivals(count):
        packets.append(arrival.packet)
        lines += arrival.packet.line().encode()
        if len(packets) == batch_size or len(lines) >= _BATCH_BYTES:
            yield packets, bytes(lines)
            packets, lines = [], bytearray()
    if packets:
        yield packets, bytes(lines)
