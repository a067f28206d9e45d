"""The faults that can be injected into a running job."""

import signal
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import NamedTuple

import psutil

from tests.support.commands import Running, is_alive
from tests.support.faults import SimulatedHosts


@dataclass
class Target:
    """The running job that faults are injected into."""

    running: Running
    hosts: SimulatedHosts | None
    rng: Random

    def signal(self, role: str, number: int) -> psutil.Process | None:
        """Signals a random process of this role. During a relaunch there may be none."""
        ranks = self.running.ranks()
        with suppress(psutil.NoSuchProcess):
            candidates = {
                "worker": [ranks[rank] for rank in sorted(ranks) if rank],
                "master": [ranks[rank] for rank in ranks if rank == 0],
                "mpiexec": self.running.process.children(),
            }[role]
            if living := list(filter(is_alive, candidates)):
                victim = self.rng.choice(living)
                victim.send_signal(number)
                return victim
        return None

    def stall(self, role: str) -> None:
        """Pauses a process for about the heartbeat timeout, so that its replies may be late."""
        if victim := self.signal(role, signal.SIGSTOP):
            time.sleep(self.rng.uniform(4, 9))
            with suppress(psutil.NoSuchProcess):
                victim.resume()


class Fault(NamedTuple):
    """One kind of failure, and how to cause it."""

    name: str
    inject: Callable[[Target], object]
    # The cluster event that it must cause, if any.
    event: str | None
    needs_hosts: bool = False


def _kill(role: str) -> Callable[[Target], object]:
    return lambda target: target.signal(role, signal.SIGKILL)


def _stop(role: str) -> Callable[[Target], object]:
    return lambda target: target.signal(role, signal.SIGSTOP)


def _crash_host(target: Target) -> None:
    target.hosts.crash(target.rng.choice(target.hosts.others))


def _cut_host_off(target: Target) -> None:
    target.hosts.cut_off(target.rng.choice(target.hosts.others))


FAULTS = [
    Fault("worker killed", _kill("worker"), "worker_died"),
    Fault("master killed", _kill("master"), "relaunched"),
    Fault("mpiexec killed", _kill("mpiexec"), "relaunched"),
    Fault("worker stopped", _stop("worker"), "worker_frozen"),
    Fault("master stopped", _stop("master"), "relaunched"),
    Fault("mpiexec stopped", _stop("mpiexec"), None),
    Fault("worker stalled, then resumed", lambda target: target.stall("worker"), None),
    Fault("master stalled, then resumed", lambda target: target.stall("master"), None),
    Fault("simulated host crashed", _crash_host, "relaunched", needs_hosts=True),
    Fault("simulated host cut off", _cut_host_off, "worker_frozen", needs_hosts=True),
]
