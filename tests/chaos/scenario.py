"""One seeded run: `verify` on real ranks is fed without pause while faults are injected.

The seed fixes the faults, their victims and their moments, though not the ranks' own timing.
"""

import time
from contextlib import ExitStack, suppress
from pathlib import Path
from random import Random
from typing import NamedTuple

import psutil

from tests.chaos.faults import FAULTS, Fault, Target
from tests.chaos.feeds import TIMEOUT_SECONDS, Parts, Stream, Traffic
from tests.support.commands import SIGFLEET, Running, read_json, wait_until
from tests.support.faults import SimulatedHosts, faulty


class Outcome(NamedTuple):
    """The result of a run that passed."""

    faults: list[Fault]
    records: int
    # The longest wait for a verdict from the first fault on. Only a pipe shows it.
    pause_seconds: float | None


def writes_parts(seed: int) -> bool:
    """So that single and several faults each meet both feeds."""
    return seed // len(FAULTS) % 4 in (1, 2)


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
    parts = Parts(folder, traffic, ranks - 1) if writes_parts(seed) else None
    batch_size = rng.choice([5, 20]) * (ranks - 1) if parts else rng.choice([60, 600, 3000])
    command = [SIGFLEET, "verify", "--keys", traffic.keyring, "--report", report]
    command += ["-n", ranks, "--batch-size", batch_size, *(parts.arguments if parts else [])]
    environment = faulty(pace=parts.pace) if parts else faulty()
    with ExitStack() as stack:
        hosts = None
        if faults[0].needs_hosts:
            hosts = stack.enter_context(SimulatedHosts(folder, slots=[ranks] * 3))
            command += ["--hostfile", hosts.hostfile]
            environment |= hosts.environment
        running = stack.enter_context(Running(command, environment))
        if parts:
            parts.running = running
        feed = parts or Stream(running, traffic)
        try:
            outcome = _inject_faults(Target(running, hosts, rng), faults, feed, batch_size)
        except Exception as error:
            error.add_note(running.stderr_so_far())
            raise
    assert read_json(report)["complete"]
    assert read_json(report)["records"] == outcome.records
    return outcome


def _inject_faults(
    target: Target, faults: list[Fault], feed: Stream | Parts, batch_size: int
) -> Outcome:
    running = target.running

    def wait_for(condition, what: str) -> None:
        def holds() -> bool:
            feed.progress()  # It raises at a wrong verdict.
            assert running.process.poll() is None, "the command ended too soon"
            running.descendants()  # Those of every launch must be gone at the end.
            return condition()

        wait_until(holds, what, TIMEOUT_SECONDS, step=0.1)

    wait_for(feed.progress, "the first verdict comes")
    launch_folders = _launch_folders(running)
    assert launch_folders, "the launch's folder was not found"
    for fault in faults:
        time.sleep(target.rng.uniform(0, 1.5))
        if fault is faults[0] and len(faults) == 1:
            feed.longest_pause = 0
        fault.inject(target)
    if len(faults) == 1 and (event := faults[0].event):
        wait_for(lambda: f"sigfleet: {event}" in running.stderr_so_far(), event)
    # By then, every worker has been offered a task since the last fault.
    enough = feed.progress_of_new_work(batch_size)
    wait_for(lambda: feed.progress() > enough, "work resumes")
    pause = feed.longest_pause if isinstance(feed, Stream) else None
    launch_folders |= _launch_folders(running)

    feed.end()
    if target.hosts:
        for name in target.hosts.others:
            target.hosts.restore(name)
        wait_until(lambda: not target.hosts.processes(), "no process is left on any host")
    assert running.end().status == 1, "the status must say that some records are invalid"
    assert not any(map(Path.exists, launch_folders)), "shared memory is left behind"
    return Outcome(faults, feed.sent, pause)


def _launch_folders(running: Running) -> set[Path]:
    """Where the socket and the shared memory are, as the ranks were told."""
    folders = set()
    for rank in running.ranks().values():
        with suppress(psutil.NoSuchProcess, IndexError):
            folders.add(Path(rank.cmdline()[-1]).parent)
    return folders
