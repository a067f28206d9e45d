"""The two ways to keep a job busy and check its verdicts: a pipe, or a file and parts."""

import itertools
import json
import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from tests.support.commands import Running, gateway
from tests.support.jobs import joined_parts
from tests.support.records import parse_lines

TIMEOUT_SECONDS = 120
# A prime, so that no batch that is lost or doubled can leave the rest in step with the truth.
_READINGS = 10_007
_CHUNK = 100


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

    def progress(self) -> int:
        assert self._mistake is None, self._mistake
        return self.answered

    def progress_of_new_work(self, batch_size: int) -> int:
        return self.sent + 4 * batch_size

    def end(self) -> None:
        self._is_ending = True
        for thread in self._threads:
            thread.join(TIMEOUT_SECONDS)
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


class Parts:
    """Workers read copies of the traffic from a file and write parts, slowly until `end`."""

    # The job must outlast the faults: a paced worker takes 20 s over each copy.
    COPIES_PER_WORKER = 5

    def __init__(self, folder: Path, traffic: Traffic, workers: int) -> None:
        copies = self.COPIES_PER_WORKER * workers
        self.sent, self.longest_pause = copies * _READINGS, None
        self.pace, self._records, self._out = (folder / n for n in ("pace", "records", "out"))
        self.pace.touch()
        self._records.write_bytes(b"".join(traffic.lines) * copies)
        self.arguments = [self._records, "-o", f"{self._out}/"]
        self.arguments += ["--counter-field", "seq", "--state", folder / "state"]
        self._truth, self._workers = traffic.truth, workers
        self.running: Running

    def progress(self) -> int:
        return len(list(self._out.glob("part-*")))

    def progress_of_new_work(self, _: int) -> int:
        return self.progress() + self._workers

    def end(self) -> None:
        self.pace.unlink()
        self.running.process.wait(TIMEOUT_SECONDS)
        verdicts = parse_lines(joined_parts(self._out))
        assert len(verdicts) == self.sent, f"{len(verdicts)} verdicts for {self.sent} records"
        for index, (got, truth) in enumerate(zip(verdicts, itertools.cycle(self._truth))):
            is_copy = index >= _READINGS and truth["verdict"] == "valid"
            expected = index, truth["id"], "replayed" if is_copy else truth["verdict"]
            assert (got["index"], got["id"], got["verdict"]) == expected
        self._records.unlink()
