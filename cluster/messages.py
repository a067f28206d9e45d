"""What the supervisor, the master and the workers say to one another, and its form in bytes.

A message is a JSON header, followed by the message's byte strings, which are neither encoded nor
copied. Nothing is pickled.
"""

import json
import socket
import struct
from typing import Any, Self, TypeAlias

import msgspec

from sigfleet._kernel import VerdictColumns
from sigfleet.common.batches import Batch, Bytes, Reply
from sigfleet.common.errors import ClusterLostError, SigfleetError, describe
from sigfleet.common.events import Event
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import Node
from sigfleet.common.ranges import RangeOutcome, RangeTask
from sigfleet.common.settings import Settings

_HEADER_LENGTH = struct.Struct("<I")
# In the header, {_BYTES: length} stands for a byte string.
_BYTES = "$bytes"

Work: TypeAlias = Batch | RangeTask
Outcome: TypeAlias = Reply | RangeOutcome


def tasks_for(threads: int) -> int:
    """How many tasks a worker holds: more than it has threads, so that none waits for its next."""
    return threads + (threads + 1) // 2


class _Tagged(msgspec.Struct, frozen=True, tag=True):
    """A message whose header names its class."""


class Start(_Tagged, frozen=True):
    """All that a worker needs before its first task."""

    settings: Settings
    keyring: KeyringData | None
    # The master cuts no sub-batch smaller than this. With 1, even six records reach six workers.
    # Where latency matters use some hundreds: a split batch waits for the last worker to wake.
    min_share: int = 1
    # Filled in by the master. The workers of one host share its memory.
    workers_by_host: dict[str, int] = {}


class Reload(_Tagged, frozen=True):
    """The keyring for all later tasks."""

    keyring: KeyringData


class Task(_Tagged, frozen=True):
    """Records to verify, or a step for a range."""

    number: int
    work: Work


class Result(_Tagged, frozen=True):
    """The answer to the task with this number."""

    number: int
    outcome: Outcome


class Loading(_Tagged, frozen=True):
    """A sign of life from a master whose workers are still loading the keyring."""


class Heartbeat(_Tagged, frozen=True):
    """A sign of life, with the counts so far."""

    nodes: list[Node]
    # Only the first after the keyring is loaded has these.
    keyring_notes: list[str] = []


class Crash(_Tagged, frozen=True):
    """The sender is of no more use, but another in its place might be."""

    cause: str


class Finish(_Tagged, frozen=True):
    """Asks for `Finished`, once every task is answered."""


class Finished(_Tagged, frozen=True):
    """The sender's last message, with its final counts."""

    nodes: list[Node]


class Dismiss(_Tagged, frozen=True):
    """Tells a worker to exit."""

    # Set if a rank is missing, for which an orderly end would wait.
    abort_status: int | None = None


class Failure(_Tagged, frozen=True):
    """The job cannot go on, on any rank."""

    cause: str

    @classmethod
    def on_rank(cls, rank: int, error: BaseException) -> Self:
        return cls(f"rank {rank} on {socket.gethostname()}: {describe(error)}")


_Order: TypeAlias = Start | Reload | Task | Finish | Dismiss
Message: TypeAlias = _Order | Result | Loading | Heartbeat | Event | Crash | Finished | Failure


def ending_in(error: BaseException) -> Failure | Crash:
    is_final = isinstance(error, SigfleetError) and not isinstance(error, ClusterLostError)
    return Failure(describe(error)) if is_final else Crash(describe(error))


def encode(message: Message) -> bytes:
    return b"".join(parts_of(message))


def parts_of(message: Message) -> list[Bytes]:
    """The message in pieces. A batch's data comes last, where a link can send it without a copy."""
    strings: list[Bytes] = []

    def set_aside(string: Bytes) -> dict[str, int]:
        strings.append(string)
        return {_BYTES: len(string)}

    fields = msgspec.to_builtins(
        message, builtin_types=(bytes, memoryview), enc_hook=VerdictColumns.to_bytes
    )
    # Unlike msgspec's encoders, this one takes a file name that is not UTF-8.
    header = json.dumps(fields, default=set_aside).encode()
    return [_HEADER_LENGTH.pack(len(header)) + header, *reversed(strings)]


def decode(data: Bytes) -> Message:
    """A batch's records stay where they are, as a view of `data`."""
    view, end = memoryview(data), len(data)

    def fetch(members: dict[str, Any]) -> object:
        nonlocal end
        if (length := members.get(_BYTES)) is None:
            return members
        end -= length
        return view[end : end + length]

    header = view[_HEADER_LENGTH.size :][: _HEADER_LENGTH.unpack_from(data)[0]]
    fields = json.loads(bytes(header), object_hook=fetch)
    message: Message = msgspec.convert(
        fields, Message, dec_hook=lambda _, packed: VerdictColumns.from_bytes(packed)
    )
    return message
