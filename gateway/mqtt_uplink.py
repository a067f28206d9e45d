"""Sends the gateway's records to the service through an MQTT broker.

Each message has its own topic, which is used to match, deduplicate and order the answers.
"""

import math
import queue
import re
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode

from sigfleet.common.endpoints import Endpoint
from sigfleet.common.errors import SigfleetError, explained
from sigfleet.gateway.answers import Answers
from sigfleet.gateway.packets import Packet

# Messages that await an acknowledgement or verdicts. It is far below a broker's default queue.
_MAX_OPEN = 64
# Half of what Mosquitto allows by default.
_MAX_IN_FLIGHT = 10
_NO_SUBSCRIBERS = "No matching subscribers"
_INDEX = re.compile(rb'\{"index":(\d{1,9}),')


@dataclass
class _Message:
    """A published batch that still awaits its acknowledgement or its verdicts."""

    # MQTT's packet identifier.
    number: int
    packets: Sequence[Packet]
    is_acknowledged: bool = False
    answer: bytes | None = None
    _verdicts: dict[int, bytes] = field(default_factory=dict)

    def add_answer(self, part: bytes) -> None:
        """An answer over the broker's size limit arrives in parts, and not always in order."""
        for line in part.splitlines():
            if not (found := _INDEX.match(line)):
                self.answer = part  # A refusal, which is the whole answer.
                return
            # A message that was delivered twice is answered twice, the second time as a replay.
            self._verdicts.setdefault(int(found[1]), line)
        if len(self._verdicts) >= len(self.packets):
            self.answer = b"\n".join(line for _, line in sorted(self._verdicts.items()))


class MqttUplink:
    """Publishes batches at QoS 1. With `answers`, it also waits for their verdicts."""

    def __init__(
        self,
        broker: Endpoint,
        answers: Answers | None,
        timeout: float,
        in_topic: str,
        out_topic: str,
    ) -> None:
        self._address, self._answers, self._timeout = broker.address, answers, timeout
        run = f"gateway-{uuid.uuid4().hex[:15]}"
        self._in_topic, self._out_topic = (
            f"{_prefix(topic)}/{run}" for topic in (in_topic, out_topic)
        )
        self._sent = 0
        # Keyed by the topic of their verdicts, oldest first.
        self._open: dict[str, _Message] = {}
        self._is_ready = self._is_connected = False
        # paho's thread only queues callbacks here, and the caller's thread runs them.
        self._callbacks: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._client = self._make_client(run, broker)
        try:
            self._connect()
        except BaseException:
            self.close()
            raise

    def send(self, packets: Sequence[Packet], lines: bytes) -> None:
        # While it reconnects, paho would send this message ahead of the older ones.
        self._wait_until(
            lambda: self._callbacks.empty() and self._is_connected and len(self._open) < _MAX_OPEN
        )
        number = self._client.publish(f"{self._in_topic}/{self._sent}", lines, qos=1).mid
        self._open[f"{self._out_topic}/{self._sent}"] = _Message(number, packets)
        self._sent += 1

    def finish(self) -> None:
        self._wait_until(lambda: not self._open)

    def close(self) -> None:
        self._client.disconnect(properties=_session(PacketTypes.DISCONNECT, seconds=0))
        if not self._open:  # Otherwise paho would wait for their acknowledgements.
            self._client.loop_stop()

    def _make_client(self, name: str, broker: Endpoint) -> Client:
        client = Client(CallbackAPIVersion.VERSION2, name, protocol=MQTTProtocolVersion.MQTTv5)
        client.max_inflight_messages = _MAX_IN_FLIGHT
        client.reconnect_delay_set(1, 2)
        client.username_pw_set(broker.user, broker.secret)  # type: ignore[arg-type]
        if broker.tls:
            client.tls_set_context(broker.tls)

        def post(callback: Callable[..., None], *arguments: object) -> None:
            self._callbacks.put(partial(callback, *arguments))

        client.on_connect = lambda _, __, ___, reason, ____: post(self._connected, reason)
        client.on_disconnect = lambda _, __, ___, reason, ____: post(self._disconnected, reason)
        client.on_subscribe = lambda _, __, ___, reasons, ____: post(self._subscribed, reasons[0])
        client.on_publish = lambda _, __, number, reason, ___: post(self._published, number, reason)
        client.on_message = lambda _, __, message: post(self._answered, message)
        return client

    def _connect(self) -> None:
        # The session outlives a lost connection, so the broker queues verdicts meanwhile. A new
        # client id makes it new. After a clean start, Mosquitto 2.0.11 would lose it on a restart.
        session = _session(PacketTypes.CONNECT, seconds=math.ceil(self._timeout))
        with explained(f"connect to {self._address}"):
            self._client.connect(*self._address, clean_start=False, properties=session)
        self._client.loop_start()
        self._wait_until(lambda: self._is_ready)

    def _wait_until(self, is_done: Callable[[], bool]) -> None:
        deadline, open_before = time.monotonic() + self._timeout, len(self._open)
        while not is_done():
            if len(self._open) < open_before:
                deadline, open_before = time.monotonic() + self._timeout, len(self._open)
            try:
                self._callbacks.get(timeout=max(0, deadline - time.monotonic()))()
            except queue.Empty:
                oldest = next(iter(self._open.values()), None)
                is_published = self._is_connected and oldest and oldest.is_acknowledged
                cause = (
                    f"no verdicts on {self._out_topic}" if is_published else "it does not answer"
                )
                raise SigfleetError(
                    f"gave up on {self._address} (--timeout {self._timeout:g}): {cause}"
                ) from None

    def _connected(self, reason: ReasonCode) -> None:
        self._require(reason, "the connection")
        self._is_connected = True
        if self._answers:
            self._client.subscribe(f"{self._out_topic}/+", qos=1)
        else:
            self._is_ready = True

    def _disconnected(self, reason: ReasonCode) -> None:
        """paho reconnects by itself, and resends the messages that were not acknowledged."""
        self._is_connected = False
        if not self._is_ready:
            raise SigfleetError(
                f"{self._address} hung up; is it an MQTT 5 broker, and is TLS right?"
            )
        if reason == "Packet too large":
            raise SigfleetError(f"{self._address} refused a message as too large; see --batch-size")

    def _subscribed(self, reason: ReasonCode) -> None:
        self._require(reason, f"a subscription to {self._out_topic}/+")
        self._is_ready = True

    def _published(self, number: int, reason: ReasonCode) -> None:
        self._require(reason, f"a message on {self._in_topic}")
        if reason == _NO_SUBSCRIBERS:
            raise SigfleetError(f"nobody subscribes to {self._in_topic}; start the service first")
        for message in self._open.values():
            message.is_acknowledged |= message.number == number
        self._drop_finished()

    def _answered(self, verdicts: MQTTMessage) -> None:
        if (message := self._open.get(verdicts.topic)) and message.answer is None:
            message.add_answer(bytes(verdicts.payload))
        self._drop_finished()

    def _drop_finished(self) -> None:
        for topic, message in list(self._open.items()):
            if not message.is_acknowledged or (self._answers and message.answer is None):
                return
            if self._answers and message.answer is not None:
                self._answers.add(message.packets, message.answer)
            del self._open[topic]

    def _require(self, reason: ReasonCode, what: str) -> None:
        if reason.is_failure:
            raise SigfleetError(f"{self._address} refused {what}: {reason}")


def _prefix(topic: str) -> str:
    prefix = topic.removesuffix("/#").removesuffix("/")
    if not (0 < len(prefix) < 1024 and prefix.isprintable()) or "+" in prefix or "#" in prefix:
        raise SigfleetError(f"{topic!r} is not a topic without wildcards")
    return prefix


def _session(packet: int, seconds: int) -> Properties:
    properties = Properties(packet)  # type: ignore[no-untyped-call]
    properties.SessionExpiryInterval = seconds
    return properties
