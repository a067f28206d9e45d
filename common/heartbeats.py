"""Heartbeats: how processes show that they are alive, and how long others wait for them.

A heartbeat comes from the thread that carries messages, never from one that verifies. So a slow
process keeps its heartbeat, and only a stopped or unreachable one loses it.
"""

import time

HEARTBEAT_SECONDS = 1.0
# How often a waiting process checks its deadlines.
TICK_SECONDS = 0.25
# After this long without a heartbeat, a worker's tasks are reassigned, or the master is relaunched.
FROZEN_SECONDS = 6.0
# After this long without a heartbeat from the master, a worker aborts.
ABANDONED_SECONDS = 30.0
# Under a user's mpirun, the master is silent while it reads the keyring, perhaps from a slow pipe.
UNSTARTED_SECONDS = 300.0


class AwakeClock:
    """A clock that leaves out the time in which its own process was stopped or starved.

    Otherwise such a process would wake up and conclude that its peers had been silent.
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
