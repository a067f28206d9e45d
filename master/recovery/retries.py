"""The supervisor's timeouts, backoff and retry limits."""

from sigfleet.common.errors import ClusterLostError, SigfleetError

_MAX_FAILED_STARTS = 3
# More than it takes to isolate a few records that each bring the whole cluster down.
_MAX_LOSSES_IN_A_ROW = 12
# A cluster that ran this long counts as healthy, even if it was given no records.
_HEALTHY_AFTER_SECONDS = 60
# For the first start. Many ranks may have to share few cores.
_START_SECONDS, _START_SECONDS_PER_RANK = 20, 3
_MIN_RESTART_SECONDS = 10
_MIN_ANSWER_SECONDS = 4.0
# A repair pauses every client, so the wait doubles with each recent one.
_URGENT_REPAIR_SECONDS, _FIRST_REPAIR_SECONDS, _MAX_REPAIR_SECONDS = 1, 10, 300
_REPAIRS_REMEMBERED_SECONDS = 900


class Retries:
    """Decides when to launch again and when to give up. It has no I/O and no clock."""

    def __init__(self, ranks: int) -> None:
        self._failed_starts = self._losses_in_a_row = 0
        self._seconds_to_start: float = _START_SECONDS + ranks * _START_SECONDS_PER_RANK
        self._started_at = self._last_start_seconds = 0.0
        self._repairs: list[float] = []

    def seconds_to_start(self) -> float:
        return self._seconds_to_start * 2.0**self._failed_starts

    def seconds_to_answer(self) -> float:
        """A probe's timeout. It does less than a start, so a slow host still answers in time."""
        return max(_MIN_ANSWER_SECONDS, self._last_start_seconds)

    def started(self, now: float, seconds: float) -> None:
        """Notes how long a start takes here, so that a later one that hangs times out sooner."""
        self._failed_starts, self._started_at = 0, now
        self._last_start_seconds = seconds
        self._seconds_to_start = max(_MIN_RESTART_SECONDS, 3 * seconds)

    def failed_to_start(self, cause: str) -> None:
        self._failed_starts += 1
        if self._failed_starts == _MAX_FAILED_STARTS:
            raise ClusterLostError(cause)

    def got_verdict(self) -> None:
        self._losses_in_a_row = 0

    def lost(self, now: float, cause: str) -> None:
        was_healthy = now - self._started_at > _HEALTHY_AFTER_SECONDS
        self._losses_in_a_row = 1 if was_healthy else self._losses_in_a_row + 1
        if self._losses_in_a_row == _MAX_LOSSES_IN_A_ROW:
            raise SigfleetError(
                f"the cluster was lost {_MAX_LOSSES_IN_A_ROW} times with no record verified in "
                f"between; the last time: {cause}"
            )

    def seconds_to_repair(self, now: float, is_urgent: bool) -> float:
        """How long to run without the missing workers before probing for them."""
        self._repairs = [at for at in self._repairs if now - at < _REPAIRS_REMEMBERED_SECONDS]
        first = _URGENT_REPAIR_SECONDS if is_urgent else _FIRST_REPAIR_SECONDS
        return min(first * 2.0 ** len(self._repairs), _MAX_REPAIR_SECONDS)

    def repaired(self, now: float) -> None:
        self._repairs.append(now)
