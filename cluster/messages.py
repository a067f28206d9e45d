"""What the supervisor, the master and the workers say to one another, and its form in bytes.

A message is a small JSON header and a body that no Python code looks into. Nothing is pickled.
"""

import json
import socket
import struct
from dataclasses import asdict, dataclass, field
from typing import Any, Self, TypeAlias, assert_never

from sigfleet.common.batches import Batch, Bytes, Layout, Reply
from sigfleet.common.errors import ClusterLostError, SigfleetError, describe
from sigfleet.common.events import Event
from sigfleet.common.keyring import KeyringData
from sigfleet.common.nodes import Node
from sigfleet.common.settings import Settings

_HEADER_LENGTH = struct.Struct("<I")


@dataclass(frozen=True)
class Start:
    settings: Settings
    keyring: KeyringData | None
    # The master cuts no sub-batch smaller than this. With 1, even six records reach six workers.
    # Where latency matters use some hundreds: a split batch waits for the last worker to wake.
    min_share: int = 1
    # Filled in by the master. The workers of one host share its memory.
    workers_by_host: dict[str, int] = field(default_factory=dict)

    @property
    def tasks_per_worker(self) -> int:
        """One more than it has threads, so that a worker never waits for its next."""
        return self.settings.threads + 1


@dataclass(frozen=True)
class Reload:
    keyring: KeyringData


@dataclass(frozen=True)
class Task:
    number: int
    batch: Batch


@dataclass(frozen=True)
class Result:
    number: int
    reply: Reply


@dataclass(frozen=True)
class Loading:
    """A sign of life from a master whose workers are still loading the keyring."""


@dataclass(frozen=True)
class Heartbeat:
    """A sign of life, with the counts so far."""

    nodes: list[Node]


@dataclass(frozen=True)
class Crash:
    """The sender is of no more use, but another in its place might be."""

    cause: str


@dataclass(frozen=True)
class Finish:
    """Asks for `Finished`, once every task is answered."""


@dataclass(frozen=True)
class Finished:
    nodes: list[Node]


@dataclass(frozen=True)
class Dismiss:
    """Tells a worker to exit."""

    # Set if a rank is missing, for which an orderly end would wait.
    abort_status: int | None = None


@dataclass(frozen=True)
class Failure:
    """The job cannot go on, on any rank."""

    cause: str

    @classmethod
    def on_rank(cls, rank: int, error: BaseException) -> Self:
        return cls(f"rank {rank} on {socket.gethostname()}: {describe(error)}")


@dataclass(frozen=True)
class Noted:
    """A message with what only an experiment needs: how to verify, or how long that took."""

    notes: dict[str, Any]
    message: "Message | None" = None


Message: TypeAlias = (
    Start
    | Reload
    | Task
    | Result
    | Loading
    | Heartbeat
    | Event
    | Crash
    | Finish
    | Finished
    | Dismiss
    | Failure
    | Noted
)


def ending_in(error: BaseException) -> Failure | Crash:
    is_final = isinstance(error, SigfleetError) and not isinstance(error, ClusterLostError)
    return Failure(describe(error)) if is_final else Crash(describe(error))


def encode(message: Message) -> bytes:
    return b"".join(parts_of(message))


def parts_of(message: Message) -> list[Bytes]:
    """Its bytes, with the body not yet copied."""
    header: list[Any]
    body: list[Bytes] = []
    match message:
        case Reload(ring):
            header, body = ["reload", ring.name], [ring.data]
        case Start(settings, keyring, min_share, hosts):
            header = ["start", asdict(settings), keyring and keyring.name, min_share, hosts]
            body = [keyring.data] if keyring else []
        case Task(number, batch):
            layout = [*batch.layout[:-1], batch.layout.header.hex()]
            header = ["task", number, len(batch.spans), layout, batch.file, batch.now]
            body = [batch.spans, batch.data]
        case Result(number, reply):
            header = ["result", number, len(reply.reasons)]
            body = [reply.reasons, *reply.stretches]
        case Loading():
            header = ["loading"]
        case Heartbeat(nodes):
            header = ["heartbeat", [vars(node) for node in nodes]]
        case Event():
            header = ["event", asdict(message)]
        case Crash(cause):
            header = ["crash", cause]
        case Finish():
            header = ["finish"]
        case Finished(nodes):
            header = ["finished", [vars(node) for node in nodes]]
        case Dismiss(abort_status):
            header = ["dismiss", abort_status]
        case Failure(cause):
            header = ["failure", cause]
        case Noted(notes, inner):
            header, body = ["noted", notes], parts_of(inner) if inner else []
        case _:
            assert_never(message)
    text = json.dumps(header).encode()
    return [_HEADER_LENGTH.pack(len(text)) + text, *body]


def decode(data: Bytes) -> Message:
    """Records and verdicts stay where they are, as views of `data`."""
    end = _HEADER_LENGTH.size + _HEADER_LENGTH.unpack_from(data)[0]
    header, body = json.loads(bytes(data[_HEADER_LENGTH.size : end])), memoryview(data)[end:]
    match header:
        case ["reload", name]:
            return Reload(KeyringData(name, bytes(body)))
        case ["start", settings, name, min_share, hosts]:
            keyring = None if name is None else KeyringData(name, bytes(body))
            return Start(Settings(**settings), keyring, min_share, hosts)
        case ["task", number, spans, [format, framing, separator, columns], file, now]:
            layout = Layout(format, framing, separator, bytes.fromhex(columns))
            return Task(number, Batch(body[spans:], body[:spans], layout, file, now))
        case ["result", number, records]:
            return Result(number, Reply(body[records:], bytes(body[:records])))
        case ["loading"]:
            return Loading()
        case ["heartbeat", nodes]:
            return Heartbeat([Node(**node) for node in nodes])
        case ["event", event]:
            return Event(**event)
        case ["crash", cause]:
            return Crash(cause)
        case ["finish"]:
            return Finish()
        case ["finished", nodes]:
            return Finished([Node(**node) for node in nodes])
        case ["dismiss", abort_status]:
            return Dismiss(abort_status)
        case ["failure", cause]:
            return Failure(cause)
        case ["noted", notes]:
            return Noted(notes, decode(body) if body else None)
    raise ValueError(f"unknown message {header[0]!r}")
