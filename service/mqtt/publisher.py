"""Publishes posts in order, and goes on until the broker has accepted or refused each.

No sender must be able to cause an answer that holds up all others. So what is too large is cut,
and what makes the broker hang up is found by sending the unacknowledged posts again one by one.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sigfleet.service import log
from sigfleet.service.mqtt import packets
from sigfleet.service.mqtt.broker import Subscription
from sigfleet.service.mqtt.client import Client
from sigfleet.service.mqtt.connection import Connection
from sigfleet.service.mqtt.posts import Post

# A topic that the broker has refused is not tried again sooner.
RETRY_SECONDS = 5
_MAX_REFUSED_TOPICS = 1000
# Enough for a refusal, or for a verdict that is shortened. Every broker takes this much.
_MIN_PAYLOAD_BYTES = 512


@dataclass(slots=True)
class Outcome:
    """What became of the posts of one `send`, by their places in it. All others were accepted."""

    refusals: dict[int, str] = field(default_factory=dict)
    # These can never be delivered.
    too_large: set[int] = field(default_factory=set)


@dataclass(slots=True)
class _Parcel:
    """The posts of one `send`."""

    unsettled: int
    on_settled: Callable[[Outcome], None]
    outcome: Outcome = field(default_factory=Outcome)
    # A guess, once the broker has hung up on a large payload.
    safe_payload_bytes: int = packets.MAX_PACKET_BYTES


@dataclass(slots=True)
class _Entry:
    """A post, or a part of one, on its way."""

    post: Post
    parcel: _Parcel
    place: int
    # The broker hung up while it was in flight.
    is_suspect: bool = False


class _Refused(NamedTuple):
    """The broker's last refusal of a topic."""

    cause: str
    at: float


class Publisher(Client):
    """While `is_urgent`, a post whose topic is refused goes to the topic's prefix."""

    role = "publisher"

    def __init__(self, subscription: Subscription, is_urgent: Callable[[], bool]) -> None:
        client_id = f"{subscription.client_id}-out"
        super().__init__(subscription.broker, client_id, subscription.versions)
        self._is_urgent = is_urgent
        self._waiting: deque[_Entry] = deque()
        self._in_flight: dict[int, _Entry] = {}
        # Nothing else is sent while this one is in flight, so a hang-up can only be its fault.
        self._alone: _Entry | None = None
        self._refused_topics: dict[str, _Refused] = {}
        # Lowered when a payload meets a limit that the broker has not announced.
        self._safe_payload_bytes = packets.MAX_PACKET_BYTES
        self._largest_accepted = _MIN_PAYLOAD_BYTES
        # Prefixes that the broker has accepted, or that carry only rejected records. If it hangs up
        # on a large post to one of these, that post is given up as too large.
        self._open_prefixes = {
            each for each, is_valid in subscription.topics.copies if not is_valid
        }
        self._has_opened = asyncio.Event()
        self._is_sending_soon = False

    async def until_open(self) -> None:
        await self._has_opened.wait()

    def send(self, posts: Sequence[Post], on_settled: Callable[[Outcome], None]) -> None:
        parcel = _Parcel(len(posts), on_settled)
        self._waiting.extend([_Entry(post, parcel, place) for place, post in enumerate(posts)])
        if not self._is_sending_soon:  # All that is sent in one turn of the loop shares a write.
            self._is_sending_soon = True
            asyncio.get_running_loop().call_soon(self._send_waiting)

    def on_published(self, outcomes: list[tuple[int, int]]) -> None:
        self._alone = None
        for number, reason in outcomes:
            entry = self._in_flight.pop(number)
            if reason < packets.FAILURE:
                self._on_accepted(entry)
            elif reason == packets.PACKET_TOO_LARGE:
                self._on_too_large(entry)
            elif reason == packets.QUOTA_EXCEEDED:  # It says nothing about the topic.
                self._give_back(entry, packets.name_of(reason))
            else:
                self._on_refused(entry, packets.name_of(reason))
        self._send_waiting()

    async def _prepare(self, connection: Connection) -> None:
        self._has_opened.set()
        self._send_waiting()

    def _on_end(self, connection: Connection, cause: str) -> bool:
        self._has_opened.clear()
        unsettled, culprit = list(self._in_flight.values()), self._alone
        self._in_flight, self._alone = {}, None
        if culprit and connection.was_dropped:
            self._on_hung_up(culprit, connection, cause)
            return True
        for entry in unsettled:
            entry.is_suspect |= connection.was_dropped
        self._waiting.extendleft(reversed(unsettled))
        return connection.was_dropped and bool(unsettled)

    def _send_waiting(self) -> None:
        self._is_sending_soon = False
        if not ((connection := self._connection) and connection.is_open):
            return
        waiting, window = self._waiting, connection.max_in_flight
        max_bytes = connection.max_packet_bytes - packets.PUBLISH_OVERHEAD
        while waiting and len(self._in_flight) < window and not self._alone:
            post = (entry := waiting[0]).post
            refused = self._refused_topics.get(post.topic)
            if refused and time.monotonic() < refused.at + RETRY_SECONDS:
                self._divert(waiting.popleft(), refused.cause)
                continue
            if (refused or entry.is_suspect) and self._in_flight:
                break
            topic = waiting.popleft().post.topic.encode()
            if self._fit(entry, max_bytes - len(topic)):
                self._in_flight[connection.publish(topic, post.payload)] = entry
                self._alone = entry if refused or entry.is_suspect else None
        connection.flush()

    def _fit(self, entry: _Entry, max_bytes: int) -> bool:
        """True if its payload fits. If not, something smaller takes its place in the queue."""
        post, size = entry.post, len(entry.post.payload)
        if size <= max_bytes:
            # A guess at the limit is no reason to shorten a verdict.
            is_safe = size <= self._safe_payload_bytes and size <= entry.parcel.safe_payload_bytes
            return is_safe or not self._substitute(entry, post.halves())
        on_prefix = [replace(post, topic=post.prefix)] if post.topic != post.prefix else []
        is_topic_at_fault = max_bytes < _MIN_PAYLOAD_BYTES
        if not self._substitute(
            entry, (is_topic_at_fault and on_prefix) or _smaller(post) or on_prefix
        ):
            self._give_up(entry)
        return False

    def _on_accepted(self, entry: _Entry) -> None:
        if (size := len(entry.post.payload)) > self._largest_accepted:
            self._largest_accepted = size
        self._refused_topics.pop(entry.post.topic, None)
        self._open_prefixes.add(entry.post.prefix)
        self._settle(entry)

    def _on_too_large(self, entry: _Entry) -> None:
        """Mosquitto says this beyond its `message_size_limit`, though MQTT does not list it."""
        if len(smaller := _smaller(entry.post)) > 1:
            self._safe_payload_bytes = min(self._safe_payload_bytes, len(entry.post.payload) // 2)
        if not self._substitute(entry, smaller):
            self._give_up(entry)

    def _on_hung_up(self, entry: _Entry, connection: Connection, cause: str) -> None:
        """In 3.1.1 a broker cannot announce its packet limit, so the size may be at fault."""
        size, parcel = len(entry.post.payload), entry.parcel
        may_be_size = connection.version is packets.Version.V3_1_1 and size > self._largest_accepted
        if may_be_size and self._substitute(entry, _smaller(entry.post)):
            parcel.safe_payload_bytes = min(parcel.safe_payload_bytes, size // 2)
        elif may_be_size and entry.post.topic in self._open_prefixes:
            self._give_up(entry)
        else:
            self._on_refused(entry, cause)

    def _on_refused(self, entry: _Entry, cause: str) -> None:
        topics = self._refused_topics
        topics.pop(entry.post.topic, None)
        topics[entry.post.topic] = _Refused(cause, time.monotonic())
        if len(topics) > _MAX_REFUSED_TOPICS:
            del topics[next(iter(topics))]
        self._divert(entry, cause)

    def _divert(self, entry: _Entry, cause: str) -> None:
        post = entry.post
        if post.topic != post.prefix and self._is_urgent():
            detail = f"{cause}; it goes to {post.prefix}, since other messages wait for it"
            log.sparingly("mqtt_diverted", "broker_refused", topic=post.topic[:200], detail=detail)
            self._substitute(entry, [replace(post, topic=post.prefix)])
        else:
            self._give_back(entry, cause)

    def _substitute(self, entry: _Entry, posts: Sequence[Post]) -> bool:
        """Puts these first in the queue, in its place. False if there are none."""
        if posts:
            entry.parcel.unsettled += len(posts) - 1
            self._waiting.extendleft(replace(entry, post=post) for post in reversed(posts))
        return bool(posts)

    def _give_back(self, entry: _Entry, cause: str) -> None:
        entry.parcel.outcome.refusals[entry.place] = cause
        self._settle(entry)

    def _give_up(self, entry: _Entry) -> None:
        entry.parcel.outcome.too_large.add(entry.place)
        self._settle(entry)

    def _settle(self, entry: _Entry) -> None:
        parcel = entry.parcel
        parcel.unsettled -= 1
        if not parcel.unsettled:
            parcel.on_settled(parcel.outcome)


def _smaller(post: Post) -> list[Post]:
    return post.halves() or list(filter(None, [post.shortened()]))
