"""How processes show that they are alive, and how long the others wait for a sign.

A heartbeat comes from the thread that carries messages, never from one that verifies. So a slow
process keeps its heartbeat, and only a stopped or unreachable one loses it.
"""

import time

HEARTBEAT_SECONDS = 1.0
# How often a waiting process looks at its clock.
TICK_SECONDS = 0.25
# After so much silence the master passes a worker's tasks on, or the supervisor relaunches.
FROZEN_SECONDS = 6.0
# After so much silence from the master, a worker concludes that it was left behind.
ABANDONED_SECONDS = 30.0
# Under a user's mpirun, the master is silent while it reads the keyring, perhaps from a slow pipe.
UNSTARTED_SECONDS = 300.0


class AwakeClock:
    """Counts only the time in which it is read regularly.

    A process that was itself stopped or starved must not blame the silence on its peers.
    """

    def __init__(self) -> None:
        self._read_at = time.monotonic()
        self._seconds = self._beat_at = 0.0

    def now(self) -> float:
        earlier, self._read_at = self._read_at, time.monotonic()
        self._seconds += min(self._read_at - earlier, HEARTBEAT_SECONDS)
        return self._seconds

    def is_heartbeat_due(self) -> bool:
        """True once for each heartbeat."""
        is_due = self.now() >= self._beat_at + HEARTBEAT_SECONDS
        if is_due:
            self._beat_at = self._seconds
        return is_due
