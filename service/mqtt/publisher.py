"""Hands answers to the broker, and does not give up on one until the broker has spoken."""

import re
from collections.abc import Iterator, Sequence

from sigfleet.service.mqtt.connection import Connection
from sigfleet.service.mqtt.paho_patches import PACKET_TOO_LARGE
from sigfleet.service.mqtt.reconnect import Reconnector

# Enough for a refusal, or for a verdict that is shortened.
_MIN_PAYLOAD_BYTES = 512
_GIST = re.compile(
    rb'("key_id":"([^"\\]|\\.){0,150}",)?("counter":\d+,)?"verdict":"\w+"(,"reason":"\w+")?'
)


async def publish(
    reconnector: Reconnector, answers: Sequence[tuple[str, bytes]], short_topic: str
) -> list[str | None]:
    """For each topic and its lines: None if the broker took them all, or else why it did not.

    They go out in order. What was in doubt when a connection was lost goes out again, and so does
    what was too large, in smaller parts: no sender's message may be one that cannot be answered.
    """
    refusals: list[str | None] = [None] * len(answers)
    untaken = [(number, lines) for number, (_, lines) in enumerate(answers)]
    while untaken:
        connection = await reconnector.connection()
        sent = []
        for number, lines in untaken:
            topic = answers[number][0]
            if connection.max_payload_on(topic) < _MIN_PAYLOAD_BYTES:
                topic = short_topic
            for part in _parts(lines, connection, topic):
                sent.append((number, part, await connection.publish(topic, part)))
        untaken = []
        for number, part, receipt in sent:
            if (reason := await receipt) is None:
                untaken.append((number, part))
            elif reason.value == PACKET_TOO_LARGE and part.count(b"\n") > 1:
                connection.safe_payload = min(connection.safe_payload, len(part) // 2)
                untaken.append((number, part))
            elif reason.value == PACKET_TOO_LARGE and (shorter := _shortened(part)) != part:
                untaken.append((number, shorter))
            elif reason.is_failure:
                refusals[number] = str(reason)
    return refusals


def _parts(lines: bytes, connection: Connection, topic: str) -> Iterator[bytes]:
    """The broker would hang up on a packet beyond its limit, each time that it came."""
    room = connection.max_payload_on(topic)
    start, stride = 0, max(0, min(room, connection.safe_payload))
    while start < len(lines):
        end = lines.rfind(b"\n", start, start + stride) + 1 or lines.index(b"\n", start) + 1
        yield lines[start:end] if end - start <= room else _shortened(lines[start:end])
        start = end


def _shortened(line: bytes) -> bytes:
    """A verdict without what its sender can make long."""
    # The last, since an id may be an object with a verdict of its own.
    gists = [found[0] for found in _GIST.finditer(line)]
    return b"%s,%s}\n" % (line[: line.index(b",")], gists[-1]) if gists else line
