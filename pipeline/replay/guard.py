"""Replay protection, for `verify` and `serve` alike. Sinks reach it through a `Delivery`."""

import itertools
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sigfleet import _kernel
from sigfleet.common.batches import Bytes
from sigfleet.common.errors import SigfleetError, describe
from sigfleet.pipeline.replay import answers
from sigfleet.pipeline.replay.answers import Answer, AnswerLimits, RequestIdentity
from sigfleet.pipeline.replay.screening import Answered, Screening, T, Unscreened
from sigfleet.pipeline.replay.state import StateFile

# How often an idle guard looks for resets, and a failed save is tried again.
_POLL_SECONDS = 0.5
# After a save, pause for this many times its duration, so that under load commits share one save.
_PAUSE_PER_SAVE = 4
_MAX_PAUSE_SECONDS = 0.05


@dataclass
class _Open:
    """A screening that is neither committed nor released."""

    # Its serial number, by which the kernel knows its claims.
    ticket: int
    counters: Bytes | None
    screening: Screening[Any]
    unscreened: Unscreened[Any]
    # The older screenings that claim the same counters, by ticket; and the younger ones that wait.
    blockers: set[int] = field(default_factory=set)
    waiting: list["_Open"] = field(default_factory=list)


class ReplayGuard:
    """Refuses readings whose counters were used before. Threads may share it.

    Without a path its state is in memory. Unless it `checks_counters`, it only keeps answers for
    retries. Commits take effect at once, and reach the file with the next `save`, each answer in
    the same transaction as its counters.
    """

    def __init__(
        self, path: str | None, *, checks_counters: bool = True, limits: AnswerLimits | None = None
    ) -> None:
        self._limits = limits or AnswerLimits()
        self._checks_counters = checks_counters
        self._counters = _kernel.Counters()
        self._tickets = itertools.count()
        self._open: dict[int, _Open] = {}
        self._unsaved_windows: dict[str, bytes] = {}
        self._unsaved_answers: dict[bytes, Answer] = {}
        self._failure: str | None = None
        self._has_unsaved = threading.Event()
        # Screening never waits for the file. Whoever needs both locks takes the file's first.
        self._lock, self._file_lock = threading.Lock(), threading.Lock()
        self._file = StateFile(path, create=True)
        try:
            self._load()
        except BaseException:
            self._file.close()
            raise

    def screen(self, unscreened: Unscreened[T]) -> Screening[T]:
        """Marks replays. Call it in arrival order, with verdicts that are delivered together."""
        self.check()
        counters = unscreened.counters() if self._checks_counters else None
        with self._lock:
            ticket = next(self._tickets)
            screening = Screening[T](partial(self._settle, ticket))
            self._open[ticket] = _Open(ticket, counters, screening, unscreened)
            refusals = self._claim(self._open[ticket])
        if refusals is not None:
            screening.verdicts.set_result(unscreened.refused(refusals))
        return screening

    def answer(self, request: RequestIdentity) -> bytes | None:
        """The lines committed for `request`. Raises KeyReusedError. It may wait for a save."""
        with self._file_lock, self._file.reading() as database:
            kept = self._unsaved_answers.get(request.key)
            kept = kept or answers.find_answer(database, request.key)
        return kept.lines_for(request) if kept else None

    def recall(self, counters: Bytes, reasons: bytes) -> None:
        """Commit the counters of verdicts that an earlier run delivered."""
        with self._lock:
            self._counters.recall(counters, reasons)

    def check(self) -> None:
        """Raise, as `screen` does, for as long as the state cannot be saved."""
        if failure := self._failure:
            raise SigfleetError(failure)

    def save(self) -> None:
        """Write what was committed, and apply the operator's resets."""
        with self._file_lock:
            try:
                self._save()
            except Exception as error:
                self._failure = describe(error)
                raise
            self._failure = None

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Runs a thread that saves each commit within milliseconds, and saves the rest on exit."""
        has_ended = threading.Event()
        saver = threading.Thread(target=self._keep_saving, args=[has_ended], daemon=True)
        saver.start()
        try:
            yield
        finally:
            has_ended.set()
            self._has_unsaved.set()
            saver.join()
            self.save()

    def close(self) -> None:
        """Closes the state file without saving."""
        with self._file_lock:
            self._file.close()

    def _load(self) -> None:
        if not self._file.hold():
            raise SigfleetError(f"{self._file.name} is in use by another process")
        with self._file.writing() as database:
            self._file.take_resets()
            self._answer_bytes = answers.measure_answers(database)
            try:
                for key_id, window in self._file.windows():
                    self._counters.load(key_id, window)
            except (TypeError, ValueError):
                raise SigfleetError(f"{self._file.name} has a damaged counter") from None

    def _claim(self, opened: _Open) -> bytes | None:
        """Claims the counters and returns the final refusals, or None if it must wait."""
        if opened.counters is None:
            return b""
        refusals, blockers = self._counters.screen(opened.ticket, opened.counters)
        opened.blockers = set(blockers)
        for blocker in blockers:
            self._open[blocker].waiting.append(opened)
        return None if blockers else refusals

    def _settle(self, ticket: int, was_delivered: bool, answered: Answered) -> None:
        with self._lock:
            if (ended := self._open.pop(ticket, None)) is None:
                return
            self._counters.settle(ticket, was_delivered)
            if answered:
                (key, body_hash), lines = answered
                expiry = time.time() + self._limits.seconds
                self._unsaved_answers[key] = Answer(body_hash, expiry, lines)
            freed = []
            for waiting in ended.waiting:
                waiting.blockers.remove(ticket)
                if not waiting.blockers and waiting.ticket in self._open:
                    freed.append((waiting, self._claim(waiting)))
        if self._checks_counters or answered:
            self._has_unsaved.set()
        for waiting, refusals in freed:
            if refusals is not None:
                waiting.screening.verdicts.set_result(waiting.unscreened.refused(refusals))

    def _save(self) -> None:
        with self._file.writing() as database:
            resets = self._file.take_resets()
            with self._lock:
                for key_id in resets:
                    self._counters.reset(key_id)
                    self._unsaved_windows.pop(key_id, None)
                self._unsaved_windows.update(self._counters.take_unsaved())
                new_answers = list(self._unsaved_answers.items())
            self._file.put_windows(self._unsaved_windows.items())
            size = answers.put_answers(
                database, new_answers, self._answer_bytes, self._limits.bytes
            )
        self._answer_bytes = size
        self._unsaved_windows.clear()
        with self._lock:
            for key, answer in new_answers:
                if self._unsaved_answers[key] is answer:
                    del self._unsaved_answers[key]

    def _keep_saving(self, has_ended: threading.Event) -> None:
        while not has_ended.is_set():
            self._has_unsaved.wait(_POLL_SECONDS)
            self._has_unsaved.clear()
            started = time.monotonic()
            with suppress(Exception):  # `check` raises it.
                self.save()
            pause = _PAUSE_PER_SAVE * (time.monotonic() - started)
            has_ended.wait(min(pause, _MAX_PAUSE_SECONDS))
