"""Publishes answers, and retries until the broker has accepted or refused each."""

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
    """Publishes (topic, answer) pairs in order. Returns the broker's refusal of each, or None.

    A part is sent again if the connection was lost before its acknowledgement, or in smaller parts
    if it was too large: no sender must be able to cause an answer that cannot be delivered.
    """
    refusals: list[str | None] = [None] * len(answers)
    pending = [(number, answer) for number, (_, answer) in enumerate(answers)]
    while pending:
        connection = await reconnector.connection()
        sent = []
        for number, answer in pending:
            topic = answers[number][0]
            if connection.max_payload_on(topic) < _MIN_PAYLOAD_BYTES:
                topic = short_topic
            for part, payload in _payloads(answer, connection, topic):
                sent.append((number, part, len(payload), await connection.publish(topic, payload)))
        pending = []
        for number, part, size, receipt in sent:
            if (reason := await receipt) is None:
                pending.append((number, part))
            elif reason.value == PACKET_TOO_LARGE and (smaller := _smaller(part, size)):
                if len(smaller) > 1:
                    connection.safe_payload = min(connection.safe_payload, size // 2)
                pending += [(number, each) for each in smaller]
            elif reason.is_failure:
                refusals[number] = str(reason)
    return refusals


def _payloads(answer: Answer, connection: Connection, topic: str) -> Iterator[tuple[Answer, bytes]]:
    """Splits an answer to fit the broker's packet limit, beyond which the broker disconnects."""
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
