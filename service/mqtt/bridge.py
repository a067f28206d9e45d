"""Takes records from an MQTT broker, and publishes their verdicts to it.

No verdict is lost because each message goes through these steps in order: publish its verdicts,
wait for the broker's acknowledgement, commit the counters, and only then acknowledge the message.

There are two connections. When the queue is full the subscriber stops reading, and the broker's
acknowledgements, which would empty the queue, must not be stuck behind unread messages.
"""

import asyncio
import time
from collections import deque
from contextlib import ExitStack, suppress
from dataclasses import dataclass

from paho.mqtt.client import MQTTMessage

from sigfleet._kernel import VerdictColumns
from sigfleet.pipeline.delivery import Delivery
from sigfleet.pipeline.replay.screening import Screening
from sigfleet.service import log
from sigfleet.service.backlog import Hold
from sigfleet.service.handler import RequestHandler, final_verdicts
from sigfleet.service.mqtt.broker import Subscription
from sigfleet.service.mqtt.connection import MAX_IN_FLIGHT, Connection
from sigfleet.service.mqtt.paho_patches import patch_paho
from sigfleet.service.mqtt.publisher import Answer, publish
from sigfleet.service.mqtt.reconnect import Reconnector
from sigfleet.service.refusals import Refusal

_RETRY_SECONDS = 5


@dataclass
class _Message:
    """A message that was received and is not yet answered."""

    source: Connection
    number: int
    qos: int
    answer_topic: str
    arrival: float
    hold: Hold
    # Its future verdicts, or the line that says why it gets none.
    outcome: asyncio.Future[Delivery] | bytes


class MqttBridge:
    """Receives messages, has them verified, and answers them in order of arrival."""

    def __init__(self, handler: RequestHandler, subscription: Subscription) -> None:
        patch_paho()
        self._handler, self._topics = handler, subscription.topics
        broker, name = subscription.broker, subscription.client_id
        self._subscriber = Reconnector(
            broker, "subscriber", name, self._open_subscriber, self._take
        )
        self._publisher = Reconnector(broker, "publisher", f"{name}-out", Connection.open)
        self._messages: deque[_Message] = deque()
        self._has_messages = asyncio.Event()
        # Messages whose verdicts the broker refused. They stay unacknowledged, and are retried.
        self._refused: list[_Message] = []
        self._held_bytes = 0
        self._paused: Connection | None = None
        self._has_subscribed = False
        handler.metrics.gauge("mqtt_connected", "Whether the broker is up", self.is_connected)

    def is_connected(self) -> bool:
        return self._subscriber.is_open and self._publisher.is_open

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._subscriber.run())
            tasks.create_task(self._publisher.run())
            tasks.create_task(self._retry_refused())
            while True:
                await self._answer(await self._next_group())

    def drop_refused(self) -> None:
        """Forgets the messages that await a retry. The broker will deliver them again."""
        while self._refused:
            self._release(self._refused.pop())

    async def _open_subscriber(self, connection: Connection) -> None:
        # Wait for capacity: the broker will resend the unacknowledged messages that we still hold.
        while self._is_full():
            await asyncio.sleep(0.1)
        await connection.open()
        if self._has_subscribed and not connection.had_session:
            detail = "the broker forgot the subscription and its queue; turn its persistence on"
            log.warning("mqtt_session_lost", detail=detail)
        await connection.subscribe(self._topics.filter)
        self._has_subscribed = True

    def _take(self, source: Connection, packet: MQTTMessage) -> None:
        handler, size = self._handler, len(packet.payload)
        topic = self._topics.answering(_topic_of(packet))
        if topic is None:
            source.acknowledge(packet.mid, packet.qos)
            return
        if packet.qos == 0 and (handler.is_stopping or self._is_full()):
            self._shed("stopping" if handler.is_stopping else "queue_full")
            return
        if handler.is_stopping:
            return  # Unacknowledged, so it comes again in the next run.

        hold = Hold(handler.backlog)
        outcome: asyncio.Future[Delivery] | bytes
        try:
            handler.require_within_limit(size)
            outcome = handler.verify(bytes(packet.payload), hold.grow_to)
        except Refusal as refusal:
            handler.note_refusal("mqtt", refusal, topic=_topic_of(packet)[:200])
            outcome = refusal.as_line()
        hold.grow_to(hold.bytes + len(topic))
        self._held_bytes += hold.bytes
        arrival = time.monotonic()
        self._queue([_Message(source, packet.mid, packet.qos, topic, arrival, hold, outcome)])
        if packet.qos and self._is_full():
            self._paused = source
            source.set_reading(False)

    def _is_full(self) -> bool:
        """MQTT may use half of the queue, since HTTP must go on while the broker is down."""
        backlog = self._handler.backlog
        is_crowded = backlog.bytes >= backlog.max_bytes and self._held_bytes > 0
        return is_crowded or self._held_bytes >= backlog.max_bytes // 2

    def _shed(self, cause: str) -> None:
        self._handler.metrics.shed.inc()
        log.sparingly("mqtt_shed", cause, detail="a QoS 0 message was dropped without verdicts")

    def _queue(self, messages: list[_Message]) -> None:
        self._messages += messages
        self._has_messages.set()

    async def _next_group(self) -> list[_Message]:
        """Waits until the oldest message is verified. Returns it and the verified ones after it."""
        while not self._messages:
            self._has_messages.clear()
            await self._has_messages.wait()
        if not isinstance(first := self._messages[0].outcome, bytes):
            await first
        # Do not claim counters while their verdicts cannot be published.
        await self._publisher.connection()
        group: list[_Message] = []
        while self._messages and len(group) < MAX_IN_FLIGHT and _is_verified(self._messages[0]):
            group.append(self._messages.popleft())
        return group

    async def _answer(self, group: list[_Message]) -> None:
        """Screens each message on its own, since the broker may refuse one and accept the next."""
        with ExitStack() as claims:
            ready: list[tuple[_Message, Screening[VerdictColumns]]] = []
            for message in group:
                screening = claims.enter_context(await self._screen(_delivery_of(message)))
                if not screening.verdicts.done():  # It may be waiting for one in `ready`.
                    await self._deliver(ready)
                    await final_verdicts(screening)
                    ready = []
                ready.append((message, screening))
            await self._deliver(ready)

    async def _deliver(self, ready: list[tuple[_Message, Screening[VerdictColumns]]]) -> None:
        answers = [(m.answer_topic, _answer_to(m, screening)) for m, screening in ready]
        refusals = await publish(self._publisher, answers, self._topics.out_topic)
        delivered = []
        for (message, screening), refusal in zip(ready, refusals, strict=True):
            if refusal is not None:
                screening.release()
                self._on_refused(message, refusal)
                continue
            screening.commit()
            message.source.acknowledge(message.number, message.qos)
            if not isinstance(message.outcome, bytes):
                delivered.append(screening.verdicts.result().reasons)
                self._handler.note_delivery("mqtt", message.arrival)
            self._release(message)
        self._handler.metrics.count_verdicts(b"".join(delivered))

    async def _screen(self, delivery: Delivery) -> Screening[VerdictColumns]:
        while True:
            with suppress(Refusal):
                return self._handler.screen(delivery)
            await asyncio.sleep(1)  # Until the state can be saved again.

    def _on_refused(self, message: _Message, refusal: str) -> None:
        self._handler.metrics.requests.labels("mqtt", "undelivered").inc()
        topic = message.answer_topic[:200]
        log.sparingly("mqtt_undelivered", "broker_refused", topic=topic, detail=refusal)
        if message.qos == 0:
            self._shed("broker_refused")
        if message.qos == 0 or self._handler.is_stopping:
            self._release(message)
        else:
            self._refused.append(message)

    async def _retry_refused(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            self._queue([message for message in self._refused if message.source.is_open])
            self._refused = [each for each in self._refused if not each.source.is_open]
            self.drop_refused()  # The rest came on a connection that has ended.

    def _release(self, message: _Message) -> None:
        self._held_bytes -= message.hold.bytes
        message.hold.close()
        if self._paused and not self._is_full():
            self._paused.set_reading(True)
            self._paused = None


def _topic_of(packet: MQTTMessage) -> str:
    try:
        return packet.topic
    except UnicodeDecodeError:
        return "\0"


def _is_verified(message: _Message) -> bool:
    return isinstance(message.outcome, bytes) or message.outcome.done()


def _delivery_of(message: _Message) -> Delivery:
    if isinstance(message.outcome, bytes):
        return Delivery(VerdictColumns.join([]), None)
    return message.outcome.result()


def _answer_to(message: _Message, screening: Screening[VerdictColumns]) -> Answer:
    outcome = message.outcome
    return outcome if isinstance(outcome, bytes) else screening.verdicts.result()
