"""Records from a broker, and their verdicts back to it.

The order of each message's steps is what keeps verdicts from being lost: publish, hear the broker
acknowledge, commit the counters, and only then acknowledge the message.

There are two connections. When the queue is full the subscriber stops reading, and the broker's
acknowledgements, which would empty the queue, must not be stuck behind what is unread.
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
from sigfleet.service.mqtt.broker import Broker
from sigfleet.service.mqtt.connection import MAX_IN_FLIGHT, Connection
from sigfleet.service.mqtt.paho_patches import patch_paho
from sigfleet.service.mqtt.publisher import Answer, publish
from sigfleet.service.mqtt.reconnect import Reconnector
from sigfleet.service.mqtt.topics import Topics
from sigfleet.service.refusals import Refusal

_RETRY_SECONDS = 5


@dataclass(frozen=True)
class Subscription:
    broker: Broker
    topics: Topics
    client_id: str


@dataclass
class _Message:
    source: Connection
    number: int
    qos: int
    answer_topic: str
    arrival: float
    hold: Hold
    # Its verdicts to come, or the line that says why it gets none.
    outcome: asyncio.Future[Delivery] | bytes


class MqttBridge:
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
        # Those whose verdicts the broker refused. They stay unacknowledged, and are tried again.
        self._set_aside: list[_Message] = []
        self._held_bytes = 0
        self._paused: Connection | None = None
        self._has_subscribed = False
        handler.metrics.gauge("mqtt_connected", "Whether the broker is there", self.is_connected)

    def is_connected(self) -> bool:
        return self._subscriber.is_open and self._publisher.is_open

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._subscriber.run())
            tasks.create_task(self._publisher.run())
            tasks.create_task(self._retry_those_set_aside())
            while True:
                await self._answer(await self._next_group())

    def give_up_those_set_aside(self) -> None:
        """The broker keeps them for the next run."""
        while self._set_aside:
            self._let_go(self._set_aside.pop())

    async def _open_subscriber(self, connection: Connection) -> None:
        # A new connection brings what is unacknowledged again, beside the copies that are held.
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
        """Half the queue is left to HTTP, which must go on while the broker is away."""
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
        """The oldest message once it is judged, and those behind it that are judged too."""
        while not self._messages:
            self._has_messages.clear()
            await self._has_messages.wait()
        if not isinstance(first := self._messages[0].outcome, bytes):
            await first
        # Counters are not held while there is nobody to tell.
        await self._publisher.connection()
        group: list[_Message] = []
        while self._messages and len(group) < MAX_IN_FLIGHT and _is_judged(self._messages[0]):
            group.append(self._messages.popleft())
        return group

    async def _answer(self, group: list[_Message]) -> None:
        """Each is screened on its own, since the broker may refuse one and take the next."""
        with ExitStack() as claims:
            ready: list[tuple[_Message, Screening]] = []
            for message in group:
                screening = claims.enter_context(await self._screen(_delivery_of(message)))
                if not screening.verdicts.done():  # It may be waiting for one of those.
                    await self._deliver(ready)
                    await final_verdicts(screening)
                    ready = []
                ready.append((message, screening))
            await self._deliver(ready)

    async def _deliver(self, ready: list[tuple[_Message, Screening]]) -> None:
        answers = [(m.answer_topic, _answer_to(m, screening)) for m, screening in ready]
        refusals = await publish(self._publisher, answers, self._topics.outward)
        delivered = []
        for (message, screening), refusal in zip(ready, refusals, strict=True):
            if refusal is not None:
                screening.release()
                self._put_aside(message, refusal)
                continue
            screening.commit()
            message.source.acknowledge(message.number, message.qos)
            if not isinstance(message.outcome, bytes):
                delivered.append(screening.verdicts.result().reasons)
                self._handler.note_delivery("mqtt", message.arrival)
            self._let_go(message)
        self._handler.metrics.count_verdicts(b"".join(delivered))

    async def _screen(self, delivery: Delivery) -> Screening:
        while True:
            with suppress(Refusal):
                return self._handler.screen(delivery)
            await asyncio.sleep(1)  # Until the state can be saved again.

    def _put_aside(self, message: _Message, refusal: str) -> None:
        self._handler.metrics.requests.labels("mqtt", "undelivered").inc()
        topic = message.answer_topic[:200]
        log.sparingly("mqtt_undelivered", "broker_refused", topic=topic, detail=refusal)
        if message.qos == 0:
            self._shed("broker_refused")
        if message.qos == 0 or self._handler.is_stopping:
            self._let_go(message)
        else:
            self._set_aside.append(message)

    async def _retry_those_set_aside(self) -> None:
        while True:
            await asyncio.sleep(_RETRY_SECONDS)
            self._queue([message for message in self._set_aside if message.source.is_open])
            self._set_aside = [each for each in self._set_aside if not each.source.is_open]
            self.give_up_those_set_aside()  # On a new connection the broker sends them again.

    def _let_go(self, message: _Message) -> None:
        self._held_bytes -= message.hold.bytes
        message.hold.release()
        if self._paused and not self._is_full():
            self._paused.set_reading(True)
            self._paused = None


def _topic_of(packet: MQTTMessage) -> str:
    try:
        return packet.topic
    except UnicodeDecodeError:
        return "\0"


def _is_judged(message: _Message) -> bool:
    return isinstance(message.outcome, bytes) or message.outcome.done()


def _delivery_of(message: _Message) -> Delivery:
    outcome = message.outcome
    return (
        Delivery(VerdictColumns.join([]), None) if isinstance(outcome, bytes) else outcome.result()
    )


def _answer_to(message: _Message, screening: Screening) -> Answer:
    outcome = message.outcome
    return outcome if isinstance(outcome, bytes) else screening.verdicts.result()
