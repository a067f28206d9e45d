"""Faults of a cluster, and its recoveries from them."""

import time
from collections.abc import Callable
from typing import Literal, TypeAlias

import msgspec

# The names are stable: they are in the report and in the service's metrics.
Kind: TypeAlias = Literal[
    "worker_died",
    "worker_frozen",
    "worker_returned",
    "cluster_lost",
    "host_lost",
    "host_returned",
    "relaunched",
    "record_unchecked",
]


class Event(msgspec.Struct, frozen=True, tag=True):
    """A fault or a recovery. It is also a message, from the master to the supervisor."""

    kind: Kind
    detail: str
    rank: int | None = None
    host: str | None = None
    # Unix seconds.
    time: float = msgspec.field(default_factory=time.time)

    def __str__(self) -> str:
        rank = None if self.rank is None else f"rank {self.rank}"
        subject = " on ".join(filter(None, [rank, self.host]))
        return ": ".join(filter(None, [self.kind, subject, self.detail]))


# It is called on one of the engine's threads, and must not block.
OnEvent: TypeAlias = Callable[[Event], None]
