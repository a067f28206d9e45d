"""Hands answers to the broker, and does not give up on one until the broker has spoken."""

from collections.abc import Iterator, Sequence
from typing import TypeAlias

from sigfleet._kernel import VerdictColumns
from sigfleet.service.mqtt.connection import Connection
from sigfleet.service.mqtt.paho_patches import PACKET_TOO_LARGE
from sigfleet.service.mqtt.reconnect import Reconnector

# A message's verdicts, or the line that says why it gets none.
Answer: TypeAlias = VerdictColumns | bytes

# Enough for a refusal, or for a verdict that is shortened.
_MIN_PAYLOAD_BYTES = 512
_MAX_SHORTENED_BYTES = 256


async def publish(
    reconnector: Reconnector, answers: Sequence[tuple[str, Answer]], short_topic: str
) -> list[str | None]:
    """For each topic and its answer: None if the broker took it all, or else why it did not.

    They go out in order. What was in doubt when a connection was lost goes out again, and so does
    what was too large, in smaller parts: no sender's message may be one that cannot be answered.
    """
    refusals: list[str | None] = [None] * len(answers)
    untaken = [(number, answer) for number, (_, answer) in enumerate(answers)]
    while untaken:
        connection = await reconnector.connection()
        sent = []
        for number, answer in untaken:
            topic = answers[number][0]
            if connection.max_payload_on(topic) < _MIN_PAYLOAD_BYTES:
                topic = short_topic
            for part, payload in _payloads(answer, connection, topic):
                sent.append((number, part, len(payload), await connection.publish(topic, payload)))
        untaken = []
        for number, part, size, receipt in sent:
            if (reason := await receipt) is None:
                untaken.append((number, part))
            elif reason.value == PACKET_TOO_LARGE and (smaller := _smaller(part, size)):
                if len(smaller) > 1:
                    connection.safe_payload = min(connection.safe_payload, size // 2)
                untaken += [(number, each) for each in smaller]
            elif reason.is_failure:
                refusals[number] = str(reason)
    return refusals


def _payloads(answer: Answer, connection: Connection, topic: str) -> Iterator[tuple[Answer, bytes]]:
    """The broker would hang up on a packet beyond its limit, each time that it came."""
    if isinstance(answer, bytes):
        yield answer, answer
        return
    payload, limit = bytes(answer.to_json_lines()), connection.max_payload_on(topic)
    if len(answer) > 1:  # A guess at the limit is no reason to shorten a verdict.
        limit = min(limit, connection.safe_payload)
    if len(payload) > limit and (smaller := _smaller(answer, len(payload))):
        for each in smaller:
            yield from _payloads(each, connection, topic)
    else:
        yield answer, payload


def _smaller(answer: Answer, size: int) -> list[VerdictColumns]:
    """Two halves; or one verdict without what its sender can make long; or else nothing."""
    if isinstance(answer, bytes):
        return []
    if half := len(answer) // 2:
        return [answer[:half], answer[half:]]
    short = answer.shortened(with_key_id=True)
    if len(short.to_json_lines()) > _MAX_SHORTENED_BYTES:
        short = answer.shortened(with_key_id=False)
    return [short] if len(short.to_json_lines()) < size else []
