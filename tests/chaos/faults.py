"""What can be done to a running job, and how soon it should be back at work."""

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
class Scene:
    running: Running
    hosts: SimulatedHosts | None
    rng: Random

    def signal(self, role: str, number: int) -> psutil.Process | None:
        """Amid a relaunch there may be no such process."""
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
        """About as long as it takes to be given up, so that its answers may be late."""
        if victim := self.signal(role, signal.SIGSTOP):
            time.sleep(self.rng.uniform(4, 9))
            with suppress(psutil.NoSuchProcess):
                victim.resume()


class Fault(NamedTuple):
    name: str
    strike: Callable[[Scene], object]
    # The event that must follow, if one must.
    event: str | None
    goal_seconds: float | None
    needs_hosts: bool = False


def _kill(role: str) -> Callable[[Scene], object]:
    return lambda scene: scene.signal(role, signal.SIGKILL)


def _stop(role: str) -> Callable[[Scene], object]:
    return lambda scene: scene.signal(role, signal.SIGSTOP)


def _crash_host(scene: Scene) -> None:
    scene.hosts.crash(scene.rng.choice(scene.hosts.others))


def _cut_host_off(scene: Scene) -> None:
    scene.hosts.cut_off(scene.rng.choice(scene.hosts.others))


FAULTS = [
    Fault("worker killed", _kill("worker"), "worker_died", 1),
    Fault("master killed", _kill("master"), "relaunched", 15),
    Fault("mpiexec killed", _kill("mpiexec"), "relaunched", 15),
    Fault("worker stopped", _stop("worker"), "worker_frozen", 15),
    Fault("master stopped", _stop("master"), "relaunched", 15),
    Fault("mpiexec stopped", _stop("mpiexec"), None, None),
    Fault("worker stalled, then resumed", lambda scene: scene.stall("worker"), None, 15),
    Fault("master stalled, then resumed", lambda scene: scene.stall("master"), None, 15),
    Fault("simulated host crashed", _crash_host, "relaunched", 15, needs_hosts=True),
    Fault("simulated host cut off", _cut_host_off, "worker_frozen", 15, needs_hosts=True),
]
