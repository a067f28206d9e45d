"""Waiting for another process."""

import time
from collections.abc import Callable

from sigfleet.common.errors import SigfleetError

# Far longer than any normal wait, so that only a hang reaches it.
TIMEOUT_SECONDS = 90


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SigfleetError(f"gave up waiting until {what}")
        time.sleep(0.02)


def wait_for_count(count: Callable[[], int], target: int, what: str) -> None:
    """Wait until `count()` reaches `target`. Only gives up when the count stops rising."""
    while (seen := count()) < target:
        wait_until(lambda: count() > seen, f"{target:,} {what}; {seen:,} are")
