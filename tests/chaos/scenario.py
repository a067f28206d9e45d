"""One seeded run: `verify` on real ranks is fed without pause while faults are injected.

The seed fixes the faults, their victims and their moments, though not the ranks' own timing.
"""

import itertools
import json
import os
import threading
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import NamedTuple, Self

import psutil

from tests.chaos.faults import FAULTS, Fault, Target
from tests.support.commands import SIGFLEET, Running, gateway, read_json, wait_until
from tests.support.faults import SimulatedHosts
from tests.support.records import parse_lines

# A prime, so that no batch that is lost or doubled can leave the rest in step with the truth.
_READINGS = 10_007
_CHUNK = 100
_TIMEOUT_SECONDS = 120


@dataclass(frozen=True)
class Traffic:
    """The gateway's records, with their keyring and expected verdicts."""

    keyring: Path
    lines: list[bytes]
    truth: list[dict]

    @classmethod
    def make(cls, folder: Path) -> Self:
        keyring, truth = folder / "keys.jsonl", folder / "truth.jsonl"
        network = ["--sensors", 20, "--readings", _READINGS, "--attack", "tamper=0.2"]
        readings = gateway(*network, "--keys-out", keyring, "--truth", truth).stdout
        return cls(keyring, readings.splitlines(keepends=True), parse_lines(truth.read_bytes()))


class Outcome(NamedTuple):
    """The result of a run that passed."""

    faults: list[Fault]
    records: int
    # The longest wait for a verdict from the first fault on.
    pause_seconds: float


class Stream:
    """Sends the traffic in a loop, and compares each verdict with the truth as it arrives."""

    def __init__(self, running: Running, traffic: Traffic) -> None:
        self.sent = self.answered = 0
        self.longest_pause = 0.0
        self._running, self._traffic = running, traffic
        self._mistake: str | None = None
        self._is_ending = False
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._feed, self._check)]
        for thread in self._threads:
            thread.start()

    def wait_for(self, condition, what: str) -> None:
        def holds() -> bool:
            assert self._mistake is None, self._mistake
            assert self._running.process.poll() is None, "the command ended too soon"
            self._running.descendants()  # Those of every launch must be gone at the end.
            return condition()

        wait_until(holds, what, _TIMEOUT_SECONDS, step=0.1)

    def end(self) -> None:
        self._is_ending = True
        for thread in self._threads:
            thread.join(_TIMEOUT_SECONDS)
            assert not thread.is_alive(), "the command hangs at the end"
        assert self._mistake is None, self._mistake
        assert self.answered == self.sent, f"{self.answered} verdicts for {self.sent} records"

    def _feed(self) -> None:
        lines = itertools.cycle(self._traffic.lines)
        with suppress(OSError, ValueError), self._running.process.stdin as pipe:
            while not self._is_ending:
                self.sent += _CHUNK
                pipe.write(b"".join(itertools.islice(lines, _CHUNK)))

    def _check(self) -> None:
        heard_at = time.monotonic()
        # Its own descriptor, or closing the stream after a hang would wait for this thread.
        with open(os.dup(self._running.process.stdout.fileno()), "rb") as pipe:
            for line, truth in zip(pipe, itertools.cycle(self._traffic.truth), strict=False):
                earlier, heard_at = heard_at, time.monotonic()
                self.longest_pause = max(self.longest_pause, heard_at - earlier)
                got, expected = json.loads(line), truth | {"index": self.answered}
                if any(got.get(field) != value for field, value in expected.items()):
                    self._mistake = self._mistake or f"got {got}, but the truth is {expected}"
                self.answered += 1


def plan(seed: int) -> list[Fault]:
    """Ten seeds in a row give each fault alone; the next ten follow it with one or two more."""
    rng, (round_number, first) = Random(seed), divmod(seed, len(FAULTS))
    further = rng.randint(1, 2) if round_number % 2 else 0
    possible = [fault for fault in FAULTS if FAULTS[first].needs_hosts or not fault.needs_hosts]
    return [FAULTS[first], *rng.choices(possible, k=further)]


def run_scenario(seed: int, traffic: Traffic, folder: Path, ranks: int = 7) -> Outcome:
    """Raises AssertionError on a verdict that is wrong, lost, doubled or out of order, on a hang,
    and on any process or file that is left behind."""
    rng, faults, report = Random(seed), plan(seed), folder / "report.json"
    batch_size = rng.choice([60, 600, 3000])
    command = [SIGFLEET, "verify", "--keys", traffic.keyring, "--report", report]
    command += ["-n", ranks, "--batch-size", batch_size]
    with ExitStack() as stack:
        hosts = None
        if faults[0].needs_hosts:
            hosts = stack.enter_context(SimulatedHosts(folder, slots=[ranks] * 3))
            command += ["--hostfile", hosts.hostfile]
        running = stack.enter_context(Running(command, hosts and hosts.environment))
        try:
            outcome = _inject_faults(Target(running, hosts, rng), faults, traffic, batch_size)
        except AssertionError as error:
            error.add_note(running.stderr_so_far())
            raise
    assert read_json(report)["complete"]
    assert read_json(report)["records"] == outcome.records
    return outcome


def _inject_faults(
    target: Target, faults: list[Fault], traffic: Traffic, batch_size: int
) -> Outcome:
    running, stream = target.running, Stream(target.running, traffic)
    stream.wait_for(lambda: stream.answered, "the first verdict comes")
    launch_folders = _launch_folders(running)
    assert launch_folders, "the launch's folder was not found"
    for fault in faults:
        time.sleep(target.rng.uniform(0, 1.5))
        if fault is faults[0] and len(faults) == 1:
            stream.longest_pause = 0
        fault.inject(target)
    if len(faults) == 1 and (event := faults[0].event):
        stream.wait_for(lambda: f"sigfleet: {event}" in running.stderr_so_far(), event)
    # By then, every worker has been offered a task since the last fault.
    enough = stream.sent + 4 * batch_size
    stream.wait_for(lambda: stream.answered > enough, "work resumes")
    pause = stream.longest_pause
    launch_folders |= _launch_folders(running)

    stream.end()
    if target.hosts:
        for name in target.hosts.others:
            target.hosts.restore(name)
        wait_until(lambda: not target.hosts.processes(), "no process is left on any host")
    assert running.end().status == 1, "the status must say that some records are invalid"
    assert not any(map(Path.exists, launch_folders)), "shared memory is left behind"
    return Outcome(faults, stream.sent, pause)


def _launch_folders(running: Running) -> set[Path]:
    """Where the socket and the shared memory are, as the ranks were told."""
    folders = set()
    for rank in running.ranks().values():
        with suppress(psutil.NoSuchProcess, IndexError):
            folders.add(Path(rank.cmdline()[-1]).parent)
    return folders
