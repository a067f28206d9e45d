"""Verdicts that have passed the replay guard, and wait to be delivered."""

from collections.abc import Callable
from concurrent.futures import Future
from typing import TYPE_CHECKING, Generic, Protocol, Self, TypeAlias, TypeVar

from sigfleet.common.batches import Bytes

if TYPE_CHECKING:
    from sigfleet.pipeline.replay.answers import RequestIdentity

# A request with an idempotency key, and the response to repeat if it comes again.
Answered: TypeAlias = "tuple[RequestIdentity, bytes] | None"

T = TypeVar("T")
T_co = TypeVar("T_co", covariant=True)


class Unscreened(Protocol[T_co]):
    """Verdicts as the guard needs them: `VerdictColumns`, or a stand-in for those on a worker."""

    def counters(self) -> Bytes: ...
    def refused(self, refusals: bytes, /) -> T_co: ...


class Screening(Generic[T]):
    """Verdicts that hold a claim on their counters. Leaving `with` uncommitted releases it."""

    def __init__(self, settle: Callable[[bool, Answered], None]) -> None:
        # Done at once, unless an older screening claims the same counters: then they are final
        # only when that one has ended. So never let an older screening wait for a younger one.
        self.verdicts: Future[T] = Future()
        self.verdicts.set_running_or_notify_cancel()
        self._settle = settle

    def commit(self, answered: Answered = None) -> None:
        """The verdicts were delivered."""
        self.verdicts.result(timeout=0)  # Raises if they are not final, and so not delivered.
        self._settle(True, answered)

    def release(self) -> None:
        """The verdicts were not delivered, so their readings may come again."""
        self._settle(False, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()
