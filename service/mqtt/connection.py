"""One connection to an MQTT broker, on the asyncio event loop."""

import asyncio
import socket
import ssl
from collections import deque
from collections.abc import Iterable
from typing import Any, cast

from paho.mqtt.packettypes import PacketTypes

from sigfleet.common.batches import Bytes
from sigfleet.common.endpoints import Endpoint
from sigfleet.service.mqtt import packets
from sigfleet.service.mqtt.packets import Control, Grant, Message, PacketReader, Version

# Messages that may await their acknowledgement, in each direction.
MAX_IN_FLIGHT = 1000
_KEEP_ALIVE_SECONDS = _CONNECT_SECONDS = 30
_GOODBYE_SECONDS = 1
_MIN_PACKET_LIMIT = 1024
# Server unavailable, busy, quota exceeded, and connection rate exceeded.
_TEMPORARY_REFUSALS = (0x88, 0x89, 0x97, 0x9F)
# Server busy, shutting down, keep-alive timeout, session taken over, and administrative action.
_NOT_OUR_FAULT = (0x89, 0x8B, 0x8D, 0x8E, 0x98)
_CERTIFICATE_ALERTS = ("CERTIFICATE", "UNKNOWN_CA", "DECRYPT_ERROR", "HANDSHAKE_FAILURE")


class Denied(ConnectionError):
    """The broker refused us, and retrying will not help until someone changes a setting."""


class WrongVersion(Denied):
    """The broker does not speak this version of MQTT."""


class Unanswered(ConnectionError):
    """The broker hung up in place of answering CONNECT."""


class Listener:
    """What a connection tells its user."""

    def on_messages(self, source: "Connection", messages: list[Message]) -> None:
        """Each one at QoS 1 is owed an `acknowledge`."""

    def on_published(self, outcomes: list[tuple[int, int]]) -> None:
        """The broker's answers to `publish`: each message's number, and a reason code."""


class Connection(asyncio.Protocol):
    """It is never reused. A message beyond `max_payload_bytes` arrives without its payload."""

    _transport: asyncio.Transport
    grant: Grant

    def __init__(self, version: Version, listener: Listener, max_payload_bytes: int) -> None:
        self.version, self._listener = version, listener
        self._loop = asyncio.get_running_loop()
        self._reader = PacketReader(version, max_payload_bytes)
        # Its result is the cause.
        self._ending: asyncio.Future[str] = self._loop.create_future()
        self._socket: socket.socket | None = None
        self._error: Exception | None = None
        # Whether the broker ended it, perhaps over something that we published.
        self.was_dropped = self.has_messages = False
        # Answers to CONNECT, SUBSCRIBE and UNSUBSCRIBE. One is awaited at a time.
        self._reply: asyncio.Future[Control] | None = None
        self._unsent: list[bytes] = []
        self._last_number = 0
        self._publishing: set[int] = set()
        # The numbers of the messages that we owe an acknowledgement, and whether each is due.
        self._owed: deque[int] = deque()
        self._is_due: dict[int, bool] = {}
        self._heard_at = self._loop.time()

    @property
    def is_open(self) -> bool:
        return self._socket is not None and not self._ending.done()

    @property
    def unacknowledged(self) -> int:
        return len(self._owed)

    @property
    def max_in_flight(self) -> int:
        return min(self.grant.max_in_flight or MAX_IN_FLIGHT, MAX_IN_FLIGHT)

    @property
    def max_packet_bytes(self) -> int:
        return self.grant.max_packet_bytes or packets.MAX_PACKET_BYTES

    async def open(self, broker: Endpoint, client_id: str, *, keeps_session: bool) -> None:
        greeting = packets.connect(
            self.version,
            client_id,
            (broker.user, broker.secret),
            keep_alive_seconds=_KEEP_ALIVE_SECONDS,
            max_in_flight=MAX_IN_FLIGHT,
            keeps_session=keeps_session,
        )
        try:
            async with asyncio.timeout(_CONNECT_SECONDS):
                await self._loop.create_connection(lambda: self, *broker.address, ssl=broker.tls)
                reply = await self._ask(greeting)
        except TimeoutError:
            raise ConnectionError(f"it did not answer within {_CONNECT_SECONDS} s") from None
        except OSError as error:
            raise self._explained(error, broker) from None
        self.grant = _accepted(reply, self.version)
        self._keep_alive(self.grant.keep_alive_seconds or _KEEP_ALIVE_SECONDS, 0)

    async def subscribe(self, topic_filter: str) -> int:
        """Returns the QoS that is granted."""
        reply = await self._ask(packets.subscribe(self.version, self._number(), topic_filter))
        if (reason := reply.body[-1]) >= packets.FAILURE:
            raise Denied(f"it refused {topic_filter}: {packets.name_of(reason)}")
        return reason

    async def unsubscribe(self, topic_filter: str) -> None:
        await self._ask(packets.unsubscribe(self.version, self._number(), topic_filter))

    def publish(self, topic: bytes, payload: Bytes) -> int:
        """Returns its number. The caller keeps within `max_in_flight`, and ends with `flush`."""
        self._publishing.add(number := self._number())
        self._unsent.append(packets.publish(self.version, number, topic, payload))
        return number

    def acknowledge(self, numbers: Iterable[int]) -> None:
        """Each is sent once all earlier ones are, as MQTT requires (section 4.6)."""
        owed, is_due, due = self._owed, self._is_due, []
        is_due.update(dict.fromkeys(filter(None, numbers), True))
        while owed and is_due[owed[0]]:
            due.append(owed.popleft())
            del is_due[due[-1]]
        self._send(packets.acknowledgements(due))

    def flush(self) -> None:
        self._send(b"".join(self._unsent))
        self._unsent.clear()

    def set_reading(self, is_reading: bool) -> None:
        if self.is_open:
            self._heard_at = self._loop.time()
            (self._transport.resume_reading if is_reading else self._transport.pause_reading)()

    async def until_ended(self) -> str:
        """Returns the cause."""
        return await asyncio.shield(self._ending)

    async def close(self) -> None:
        """Lets the broker hang up first. A reset could cost it our last acknowledgements."""
        self._listener = Listener()
        try:
            if self.is_open and hasattr(self, "grant"):
                self.set_reading(True)
                self._send(packets.GOODBYE)
                await asyncio.wait([self._ending], timeout=_GOODBYE_SECONDS)
        finally:
            self._end("it was closed")

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._socket = transport.get_extra_info("socket")

    def data_received(self, data: bytes) -> None:
        self._heard_at = self._loop.time()
        try:
            messages, controls = self._reader.feed(data)
        except ValueError as error:
            self._end(f"what the broker sent cannot be read: {error}")
            return
        if messages := list(filter(self._is_new, messages)):
            self.has_messages = True
            self._listener.on_messages(self, messages)
        if controls:
            self._on_controls(controls)
        if self._publishing and self._socket and self.is_open and hasattr(socket, "TCP_QUICKACK"):
            # By default Mosquitto holds back an answer until TCP has acknowledged the last one.
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)

    def connection_lost(self, error: Exception | None) -> None:
        self._error = error
        self._end("the connection was lost", was_dropped=True)

    def _is_new(self, message: Message) -> bool:
        """In 3.1.1, a broker may repeat a message whose acknowledgement takes long."""
        if message.number in self._is_due:
            return False
        if message.number:
            self._owed.append(message.number)
            self._is_due[message.number] = False
        return True

    def _on_controls(self, controls: list[Control]) -> None:
        outcomes, farewell = [], None
        for control in controls:
            kind, body = control
            if kind == PacketTypes.PUBACK and (number := control.number) in self._publishing:
                self._publishing.remove(number)
                outcomes.append((number, body[2] if len(body) > 2 else 0))
            elif kind == PacketTypes.DISCONNECT:
                farewell = body[0] if body else 0
            elif kind != PacketTypes.PINGRESP and self._reply and not self._reply.done():
                self._reply.set_result(control)
        if farewell is not None:
            cause = f"the broker hung up: {packets.name_of(farewell)}"
            self._end(cause, was_dropped=farewell not in _NOT_OUR_FAULT)
        if outcomes:
            self._listener.on_published(outcomes)

    async def _ask(self, packet: bytes) -> Control:
        reply: asyncio.Future[Control] = self._loop.create_future()
        self._reply = reply
        self._send(packet)
        either: list[asyncio.Future[Any]] = [reply, self._ending]
        await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
        if not reply.done():
            raise ConnectionError(self._ending.result())
        return reply.result()

    def _keep_alive(self, seconds: int, was_unsent: int) -> None:
        """Pings twice in each period, and ends a connection that has been silent for two."""
        if not self.is_open:
            return
        now, unsent = self._loop.time(), self._transport.get_write_buffer_size()
        # The answer to a ping can wait behind what we do not read, or behind a long upload.
        if not self._transport.is_reading() or unsent < was_unsent:
            self._heard_at = now
        if now - self._heard_at > max(2 * seconds, _KEEP_ALIVE_SECONDS):
            self._end("the broker has gone silent")
        self._send(packets.PING)
        self._loop.call_later(seconds / 2, self._keep_alive, seconds, unsent)

    def _number(self) -> int:
        while True:
            self._last_number = self._last_number % 0xFFFF + 1
            if self._last_number not in self._publishing:
                return self._last_number

    def _send(self, data: bytes) -> None:
        if data and self.is_open and not self._transport.is_closing():
            self._transport.write(data)

    def _end(self, cause: str, *, was_dropped: bool = False) -> None:
        if not self._ending.done():
            self.was_dropped = was_dropped
            self._ending.set_result(cause)
            if self._socket:
                self._transport.abort()

    def _explained(self, error: OSError, broker: Endpoint) -> OSError:
        """Why there was no CONNACK. In TLS 1.3 a certificate is refused after the handshake."""
        if isinstance(error, ssl.SSLCertVerificationError):
            return Denied(f"its certificate is not trusted: {error.verify_message}")
        alerts = (
            each.reason or "" for each in (error, self._error) if isinstance(each, ssl.SSLError)
        )
        for alert in alerts:
            if "ALERT" in alert and any(name in alert for name in _CERTIFICATE_ALERTS):
                words = alert.partition("ALERT_")[2].replace("_", " ").lower()
                return Denied(f"it wants another client certificate (--mqtt-cert): {words}")
        if self._socket is None:
            is_plain = getattr(error, "reason", None) == "WRONG_VERSION_NUMBER"
            if is_plain or (
                broker.tls and isinstance(error, ConnectionResetError | ssl.SSLEOFError)
            ):
                return ConnectionError("the TLS handshake failed; it may want mqtt://")
            return error
        doubt = "refuse the client certificate (--mqtt-cert)" if broker.tls else "want mqtts://"
        return Unanswered(f"it hung up without a word; it may {doubt}")


def _accepted(reply: Control, version: Version) -> Grant:
    try:
        grant = packets.read_grant(reply.body) if reply.kind == PacketTypes.CONNACK else None
    except Exception:  # paho raises several kinds, of which it exports none.
        grant = None
    if grant is None:
        raise ConnectionError("its answer is not MQTT")
    if grant.reason == packets.UNSUPPORTED_VERSION:
        raise WrongVersion(f"it does not speak MQTT {version}")
    if grant.reason:
        kind = ConnectionError if grant.reason in _TEMPORARY_REFUSALS else Denied
        raise kind(f"it refused the connection: {packets.name_of(grant.reason)}")
    if grant.max_qos == 0:
        raise Denied("it does not offer QoS 1")
    if (grant.max_packet_bytes or _MIN_PACKET_LIMIT) < _MIN_PACKET_LIMIT:
        raise Denied(f"it takes no packet of {_MIN_PACKET_LIMIT:,} bytes")
    return grant
