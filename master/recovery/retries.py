"""When the supervisor launches again, and when it gives up. It has no I/O and no clock."""

from sigfleet.common.errors import ClusterLostError, SigfleetError

_MAX_FAILED_STARTS = 3
# More than it takes to isolate a few records that each bring the whole cluster down.
_MAX_FRUITLESS_LOSSES = 12
# A cluster that stood for so long was sound, though nobody asked it for a verdict.
_SOUND_AFTER_SECONDS = 60
# For the first start. Many ranks may have to share few cores.
_START_SECONDS, _START_SECONDS_A_RANK = 20, 3
_MIN_RESTART_SECONDS = 10
_MIN_ANSWER_SECONDS = 4.0
# A repair is a pause for every client, so one that does not last is tried ever more rarely.
_URGENT_REPAIR_SECONDS, _FIRST_REPAIR_SECONDS, _LONGEST_REPAIR_SECONDS = 1, 10, 300
_REPAIRS_REMEMBERED_SECONDS = 900


class Retries:
    def __init__(self, ranks: int) -> None:
        self._failed_starts = self._fruitless_losses = 0
        self._seconds_to_start: float = _START_SECONDS + ranks * _START_SECONDS_A_RANK
        self._started_at = self._last_start_seconds = 0.0
        self._repairs: list[float] = []

    def seconds_to_start(self) -> float:
        return self._seconds_to_start * 2.0**self._failed_starts

    def seconds_to_answer(self) -> float:
        """A probe does less than a start, so a host that is only slow or busy answers in time."""
        return max(_MIN_ANSWER_SECONDS, self._last_start_seconds)

    def started(self, now: float, seconds: float) -> None:
        """Once it is known how long a start takes here, one that hangs is soon given up."""
        self._failed_starts, self._started_at = 0, now
        self._last_start_seconds = seconds
        self._seconds_to_start = max(_MIN_RESTART_SECONDS, 3 * seconds)

    def failed_to_start(self, cause: str) -> None:
        self._failed_starts += 1
        if self._failed_starts == _MAX_FAILED_STARTS:
            raise ClusterLostError(cause)

    def got_verdict(self) -> None:
        self._fruitless_losses = 0

    def lost(self, now: float, cause: str) -> None:
        was_sound = now - self._started_at > _SOUND_AFTER_SECONDS
        self._fruitless_losses = 1 if was_sound else self._fruitless_losses + 1
        if self._fruitless_losses == _MAX_FRUITLESS_LOSSES:
            raise SigfleetError(
                f"the cluster was lost {_MAX_FRUITLESS_LOSSES} times with no record judged in "
                f"between; the last time: {cause}"
            )

    def seconds_to_repair(self, now: float, is_urgent: bool) -> float:
        """How long to do without missing workers before looking for them."""
        self._repairs = [at for at in self._repairs if now - at < _REPAIRS_REMEMBERED_SECONDS]
        first = _URGENT_REPAIR_SECONDS if is_urgent else _FIRST_REPAIR_SECONDS
        return min(first * 2.0 ** len(self._repairs), _LONGEST_REPAIR_SECONDS)

    def repaired(self, now: float) -> None:
        self._repairs.append(now)
