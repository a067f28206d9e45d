"""Runs paho's MQTT 5 client on the asyncio event loop."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from typing import Any, TypeAlias

from paho.mqtt.client import Client, MQTTMessage
from paho.mqtt.enums import CallbackAPIVersion, MQTTProtocolVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from paho.mqtt.reasoncodes import ReasonCode
from paho.mqtt.subscribeoptions import SubscribeOptions

from sigfleet.common.endpoints import Endpoint

# Messages that the broker may send before the first is acknowledged.
MAX_IN_FLIGHT = 1000
_MAX_MESSAGES_PER_READ = 200
_KEEPALIVE_SECONDS = 30
_NEVER_EXPIRES = 0xFFFFFFFF
_MAX_PACKET, _MIN_PACKET_LIMIT = 268_435_455, 1024
# A packet's type, its lengths and its identifier.
_PACKET_OVERHEAD = 16
_TEMPORARY_REFUSALS = ("Server unavailable", "Server busy", "Connection rate exceeded")

OnMessage: TypeAlias = Callable[["Connection", MQTTMessage], None]


class Denied(ConnectionError):
    """The broker refused us, and retrying will not help until someone changes a setting."""


class Connection:
    """One connection to the broker, never reused. With `on_message`, its session is persistent."""

    def __init__(self, broker: Endpoint, client_id: str, on_message: OnMessage | None) -> None:
        self._broker, self._on_message = broker, on_message
        self._loop = asyncio.get_running_loop()
        self._socket: Any = None
        self._end: str | None = None
        self._ending: asyncio.Future[None] = self._loop.create_future()
        # Awaited acknowledgements, by packet identifier. CONNACK has none, and uses 0.
        self._awaited: dict[int, asyncio.Future[Any]] = {}
        self._window = asyncio.Semaphore(0)
        self._max_packet = _MAX_PACKET
        # Lowered by the publisher when it hits a limit that the broker has not announced.
        self.safe_payload = _MAX_PACKET
        self.had_session = self._is_reading = False
        self.messages = 0

        client = self._client = Client(
            CallbackAPIVersion.VERSION2,
            client_id,
            protocol=MQTTProtocolVersion.MQTTv5,
            manual_ack=True,
        )
        client.max_inflight_messages = 0  # `_window` does it: paho cannot change it once connected.
        client.username_pw_set(broker.user, broker.secret)  # type: ignore[arg-type]
        if broker.tls:
            client.tls_set_context(broker.tls)
        client.on_connect = lambda _, __, *answer: self._resolve(0, answer)
        client.on_subscribe = lambda _, __, number, reasons, ___: self._resolve(number, reasons[0])
        client.on_publish = self._on_published
        client.on_disconnect = lambda _, __, flags, reason, ___: self._ended(
            f"the broker hung up: {reason}"
            if flags.is_disconnect_packet_from_server
            else "the connection was lost"
        )
        client.on_message = self._on_received

    @property
    def is_open(self) -> bool:
        return self._socket is not None and self._end is None

    async def open(self) -> None:
        try:
            await asyncio.to_thread(self._connect)
        except ssl.SSLCertVerificationError as error:
            raise Denied(f"its certificate is not trusted: {error.verify_message}") from None
        self._attach()
        flags, reason, offer = await self._answer_to(0)
        if reason.is_failure:
            kind = ConnectionError if str(reason) in _TEMPORARY_REFUSALS else Denied
            raise kind(f"it refused the connection: {reason}")
        if getattr(offer, "MaximumQoS", 1) < 1:
            raise Denied("it does not offer QoS 1")
        self.had_session = flags.session_present
        self._max_packet = getattr(offer, "MaximumPacketSize", _MAX_PACKET)
        if self._max_packet < _MIN_PACKET_LIMIT:
            raise Denied(f"it takes no packet of {_MIN_PACKET_LIMIT:,} bytes")
        window = min(getattr(offer, "ReceiveMaximum", MAX_IN_FLIGHT), MAX_IN_FLIGHT)
        self._window = asyncio.Semaphore(window)

    async def subscribe(self, topic_filter: str) -> None:
        # Otherwise every reconnection would deliver the retained messages again.
        options = SubscribeOptions(qos=1, retainHandling=SubscribeOptions.RETAIN_SEND_IF_NEW_SUB)
        number = self._client.subscribe(topic_filter, options=options)[1]
        reason = await self._answer_to(number or 0)
        if reason.value != 1:
            raise Denied(f"it refused {topic_filter} at QoS 1: {reason}")

    def max_payload_on(self, topic: str) -> int:
        return self._max_packet - len(topic.encode()) - _PACKET_OVERHEAD

    async def publish(self, topic: str, payload: bytes) -> asyncio.Future[ReasonCode | None]:
        """Waits for the broker's window, and sends. The future is None if the connection ends."""
        if self.is_open:
            await self._window.acquire()
        if self.is_open:
            return self._expect(self._client.publish(topic, payload, qos=1).mid)
        unsent = self._loop.create_future()
        unsent.set_result(None)
        return unsent

    def acknowledge(self, number: int, qos: int) -> None:
        if self.is_open:
            self._client.ack(number, qos)

    def set_reading(self, is_reading: bool) -> None:
        self._is_reading = is_reading
        if self.is_open and is_reading:
            self._loop.add_reader(self._socket, self._read)
            if self._has_unread_plaintext():
                self._loop.call_soon(self._read)
        elif self.is_open:
            self._loop.remove_reader(self._socket)

    async def keep_alive(self) -> str:
        """Sends pings until the connection ends, and returns the cause."""
        await self._ping_until(self._ending)
        return str(self._end)

    def close(self) -> None:
        if self.is_open:
            self._client.disconnect()
            self._client.loop_write()
        self._ended("it was closed")
        if self._socket:
            self._socket.close()

    def _connect(self) -> None:
        properties = Properties(PacketTypes.CONNECT)  # type: ignore[no-untyped-call]
        properties.ReceiveMaximum = MAX_IN_FLIGHT
        properties.SessionExpiryInterval = _NEVER_EXPIRES if self._on_message else 0
        self._client.connect(
            *self._broker.address,
            _KEEPALIVE_SECONDS,
            clean_start=not self._on_message,
            properties=properties,
        )

    def _attach(self) -> None:
        client, loop = self._client, self._loop
        self._socket = client.socket()
        if self._socket is None:
            raise ConnectionError("the connection was lost")
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        client.on_socket_close = lambda *_: self._detach()
        client.on_socket_register_write = lambda *_: loop.add_writer(
            self._socket, client.loop_write
        )
        client.on_socket_unregister_write = self._stop_writing
        if client.want_write():
            loop.add_writer(self._socket, client.loop_write)
        self.set_reading(True)

    def _stop_writing(self, *_: object) -> None:
        self._loop.remove_writer(self._socket)

    def _detach(self) -> None:
        if self._socket and self._socket.fileno() >= 0:
            self._loop.remove_reader(self._socket)
            self._loop.remove_writer(self._socket)
        self._client.on_socket_close = self._client.on_socket_unregister_write = None

    def _read(self) -> None:
        try:
            # paho reads one message per call, and those that came together should share a batch.
            for _ in range(_MAX_MESSAGES_PER_READ):
                before = self.messages
                self._client.loop_read()
                if self.messages == before or not self._is_reading:
                    break
        except Exception as error:
            self._ended(f"what the broker sent cannot be read: {type(error).__name__}")
        if self._is_reading and self._has_unread_plaintext():
            self._loop.call_soon(self._read)
        if self.is_open and self._awaited and hasattr(socket, "TCP_QUICKACK"):
            # By default Mosquitto holds back an answer until TCP has acknowledged the last one.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def _has_unread_plaintext(self) -> bool:
        """Whether TLS has buffered data, for which the socket will not become readable again."""
        return self.is_open and self._broker.tls is not None and self._socket.pending() > 0

    def _expect(self, number: int) -> asyncio.Future[Any]:
        future = self._awaited[number] = self._loop.create_future()
        return future

    async def _answer_to(self, number: int) -> Any:
        await self._ping_until(future := self._expect(number))
        if not future.done() or future.result() is None:
            raise ConnectionError(self._end)
        return future.result()

    async def _ping_until(self, future: asyncio.Future[Any]) -> None:
        """Runs paho's timers, which send pings and end a connection that has gone silent."""
        while self._end is None and not future.done():
            self._client.loop_misc()
            await asyncio.wait([future], timeout=1)

    def _on_received(self, _: Client, __: object, message: MQTTMessage) -> None:
        self.messages += 1
        if self._on_message:
            self._on_message(self, message)

    def _on_published(
        self, _: Client, __: object, number: int, reason: object, ___: object
    ) -> None:
        self._window.release()
        self._resolve(number, reason)

    def _resolve(self, number: int, answer: object) -> None:
        if (future := self._awaited.pop(number, None)) and not future.done():
            future.set_result(answer)

    def _ended(self, cause: str) -> None:
        if self._end is None:
            self._end = cause
            self._detach()
            self._ending.set_result(None)
            self._window.release()
            for number in list(self._awaited):
                self._resolve(number, None)
