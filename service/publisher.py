"""Hands answers to the broker, and does not give up on one until the broker has spoken."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import suppress

from paho.mqtt.reasoncodes import ReasonCode

from sigfleet.service.connection import Connection
from sigfleet.service.redial import Redial

# A packet's type, its lengths and its identifier.
_PACKET_OVERHEAD = 16


async def publish(redial: Redial, answers: Sequence[tuple[str, bytes]]) -> list[str | None]:
    """For each topic and its lines: None if the broker took them all, or else why it did not.

    They go out in order. After a lost connection, those that were in doubt go out again.
    """
    refusals: dict[int, str | None] = {}
    while len(refusals) < len(answers):
        connection = await redial.connection()
        sent = {}
        with suppress(ConnectionError):
            for number, (topic, lines) in enumerate(answers):
                if number in refusals:
                    continue
                try:
                    sent[number] = await _send(connection, topic, lines)
                except ValueError as error:
                    refusals[number] = str(error)
        for number, receipts in sent.items():
            reasons = [await receipt for receipt in receipts]
            if all(reason is not None for reason in reasons):
                refusals[number] = next((str(r) for r in reasons if r and r.is_failure), None)
    return [refusals[number] for number in range(len(answers))]


async def _send(
    connection: Connection, topic: str, lines: bytes
) -> list[asyncio.Future[ReasonCode | None]]:
    room = connection.largest_packet - len(topic.encode()) - _PACKET_OVERHEAD
    return [await connection.publish(topic, part) for part in list(_parts(lines, room))]


def _parts(lines: bytes, most_bytes: int) -> Iterator[bytes]:
    """The broker would hang up on a larger packet, each time that it came."""
    start = 0
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + max(most_bytes, 0)) + 1
        if end == 0:
            raise ValueError("one verdict is larger than the broker's largest packet")
        yield lines[start:end]
        start = end
