"""Takes messages from the subscriber while the queue has capacity, and has them verified."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Batch, joined
from sigfleet.pipeline.delivery import Delivery
from sigfleet.service import log
from sigfleet.service.backlog import Hold
from sigfleet.service.bodies import Body, Framed, is_quick
from sigfleet.service.handler import RequestHandler
from sigfleet.service.mqtt.connection import Connection
from sigfleet.service.mqtt.packets import Message
from sigfleet.service.mqtt.posts import Post
from sigfleet.service.mqtt.subscriber import Subscriber
from sigfleet.service.mqtt.topics import Topics
from sigfleet.service.refusals import Refusal


@dataclass(slots=True)
class Taken:
    """A message that counts in the backlog, until it is released."""

    # 0 at QoS 0.
    number: int
    topic: str
    # Only a filter keeps it.
    body: Body
    outcome: Framed | Refusal
    records: int
    hold: Hold
    # Those that the broker accepted while it refused another. A retry leaves them out.
    delivered: Sequence[Post] = ()


class Group(NamedTuple):
    """Messages that came together. A message costs little while it stays in its group."""

    messages: list[Taken]
    source: Connection
    arrival: float
    delivery: asyncio.Future[Delivery] | Delivery


class Intake:
    """Hands each group to `on_group` in order of arrival, with its verdicts still to come."""

    def __init__(
        self,
        handler: RequestHandler,
        subscriber: Subscriber,
        topics: Topics,
        on_group: Callable[[Group], None],
    ) -> None:
        self._handler, self._subscriber, self._topics = handler, subscriber, topics
        self._on_group = on_group
        self._held_bytes = 0

    async def run(self) -> None:
        while True:
            await self._take_all(*await self._subscriber.receive())

    def release(self, message: Taken) -> None:
        self._held_bytes -= message.hold.bytes
        message.hold.close()

    def shed(self, cause: str) -> None:
        self._handler.metrics.shed.inc()
        log.sparingly("mqtt_shed", cause, detail="a QoS 0 message was dropped without verdicts")

    async def _take_all(self, source: Connection, messages: list[Message]) -> None:
        handler, group = self._handler, list[Taken]()
        for message in messages:
            topic = message.topic.decode(errors="surrogateescape")
            if self._topics.is_output(topic):  # A subscription that is not ours may deliver it.
                source.acknowledge([message.number])
            elif not message.number and (handler.is_stopping or self._is_full()):
                self.shed("stopping" if handler.is_stopping else "queue_full")
            elif not handler.is_stopping:  # Else it stays unacknowledged, for the next run.
                if not (is_small := is_quick(message.payload)):
                    group = self._submit(group, source)
                group.append(await self._take(message, topic))
                if not is_small or (message.number and self._is_full()):
                    group = self._submit(group, source)
                    await self._until_capacity(message)
        self._submit(group, source)

    async def _take(self, message: Message, topic: str) -> Taken:
        handler, hold = self._handler, Hold(self._handler.backlog)
        body = message.payload if self._topics.copies else b""
        outcome: Framed | Refusal
        try:
            handler.require_within_limit(message.size)
            key_id = self._topics.key_id_in(topic)
            outcome = await handler.frame(message.payload, handler.plan.format, key_id)
            records, size = outcome.records, outcome.size
        except Refusal as refusal:
            handler.note_refusal("mqtt", refusal, topic=topic[:200])
            outcome, records, size = Refusal(refusal.code, str(refusal)), 0, 0  # No traceback.
        hold.grow_to(max(size, len(body)) + len(topic))
        self._held_bytes += hold.bytes
        return Taken(message.number, topic, body, outcome, records, hold)

    def _submit(self, group: list[Taken], source: Connection) -> list[Taken]:
        """Returns a new, empty group."""
        if group:
            delivery: asyncio.Future[Delivery] | Delivery = Delivery(VerdictColumns.join([]), None)
            if batches := _joined(group, self._handler.plan.batch_size):
                delivery = self._handler.batcher.verify(batches)
            self._on_group(Group(group, source, time.monotonic(), delivery))
        return []

    async def _until_capacity(self, last: Message) -> None:
        """After QoS 0 it reads on, so that what is dropped is dropped here, and counted."""
        has_shrunk = self._handler.backlog.has_shrunk
        while last.number and self._is_full():
            has_shrunk.clear()
            await has_shrunk.wait()

    def _is_full(self) -> bool:
        """MQTT may use half of the queue, since HTTP must go on while the broker is down."""
        backlog = self._handler.backlog
        is_crowded = backlog.bytes >= backlog.max_bytes and self._held_bytes > 0
        return is_crowded or self._held_bytes >= backlog.max_bytes // 2


def _joined(group: list[Taken], batch_size: int) -> list[Batch]:
    framed = (each.outcome for each in group if isinstance(each.outcome, Framed))
    return list(joined((batch for each in framed for batch in each.batches), batch_size))
