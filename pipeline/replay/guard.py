"""Replay protection, for `verify` and `serve` alike.

    with guard.screen(reply) as screening:
        deliver(screening.verdicts.result())
        screening.commit()

Counters count only once their verdicts are delivered. So a failure may repeat a `valid`, but no
reading is refused as a copy of one that was never reported.
"""

import itertools
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from typing import Self

from sigfleet import _kernel
from sigfleet.common.batches import Reply
from sigfleet.common.errors import SigfleetError, describe
from sigfleet.pipeline.replay import answers
from sigfleet.pipeline.replay.answers import Answer, AnswerLimits, Request
from sigfleet.pipeline.replay.state import StateFile

# How often an idle guard looks for resets, and a failed save is tried again.
_POLL_SECONDS = 0.5
# After a save, so many times its length pass before the next. Under load, commits then share one.
_REST_PER_SAVE = 4
_LONGEST_REST_SECONDS = 0.05


class Screening:
    """The claim of verdicts on their counters. Leaving `with` releases it, unless committed."""

    def __init__(self, guard: "ReplayGuard", ticket: int, reply: Reply) -> None:
        # Done at once, unless an older screening claims the same counters: then they are final
        # only when that one has ended. So never let an older screening wait for a younger one.
        self.verdicts: Future[Reply] = Future()
        self.verdicts.set_running_or_notify_cancel()
        self._guard, self._ticket, self._reply = guard, ticket, reply
        self._rivals: set[int] = set()
        self._waiting: list[Screening] = []

    def commit(self, request: Request | None = None) -> None:
        """The verdicts were delivered. With `request`, keep them as its answer."""
        self._guard._settle(self, self.verdicts.result(timeout=0), request)

    def release(self) -> None:
        """The verdicts were not delivered, so their readings may come again."""
        self._guard._settle(self, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()


class ReplayGuard:
    """Holds a state file, or without a path keeps the state in memory. Threads may share it.

    Without `counts`, it only keeps answers. Commits take effect at once, and reach the file with
    the next `save`: each answer in the same transaction as its counters.
    """

    def __init__(
        self, path: str | None, *, counts: bool = True, limits: AnswerLimits | None = None
    ) -> None:
        self._limits = limits or AnswerLimits()
        self._counts = counts
        self._counters = _kernel.Counters()
        self._pending = itertools.count()
        self._open: dict[int, Screening] = {}
        self._unsaved_windows: dict[str, bytes] = {}
        self._unsaved_answers: dict[bytes, Answer] = {}
        self._failure: str | None = None
        self._has_news = threading.Event()
        # Screening never waits for the file. Whoever needs both locks takes the file's first.
        self._lock, self._file_lock = threading.Lock(), threading.Lock()
        self._file = StateFile(path, create=True)
        try:
            self._load()
        except BaseException:
            self._file.close()
            raise

    def screen(self, reply: Reply) -> Screening:
        """Call it in arrival order, with all the verdicts that are delivered together."""
        self.check()
        with self._lock:
            screening = Screening(self, next(self._pending), reply)
            self._open[screening._ticket] = screening
            verdicts = self._verifier(screening)
        if verdicts is not None:
            screening.verdicts.set_result(verdicts)
        return screening

    def answer(self, request: Request) -> bytes | None:
        """The lines committed for `request`. Raises KeyReusedError. It may wait for a save."""
        with self._file_lock, self._file.reading() as database:
            kept = self._unsaved_answers.get(request.key)
            kept = kept or answers.find_answer(database, request.key)
        return kept.lines_for(request) if kept else None

    def recall(self, lines: bytes) -> None:
        """Commit the counters of verdicts that an earlier run delivered."""
        with self._lock:
            self._counters.recall(lines)

    def check(self) -> None:
        """Raise, as `screen` does, for as long as the state cannot be saved."""
        if failure := self._failure:
            raise SigfleetError(failure)

    def save(self) -> None:
        """Write what was committed, and obey the operator's resets."""
        with self._file_lock:
            try:
                self._save()
            except Exception as error:
                self._failure = describe(error)
                raise
            self._failure = None

    @contextmanager
    def saving(self) -> Iterator[None]:
        """Meanwhile a thread saves each commit, within milliseconds; the end saves the rest."""
        has_ended = threading.Event()
        saver = threading.Thread(target=self._keep_saving, args=[has_ended], daemon=True)
        saver.start()
        try:
            yield
        finally:
            has_ended.set()
            self._has_news.set()
            saver.join()
            self.save()

    def close(self) -> None:
        """What was not saved is forgotten."""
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

    def _verifier(self, screening: Screening) -> Reply | None:
        """None if the screening must wait for its rivals."""
        reply = screening._reply
        if not self._counts:
            return reply
        lines, reasons, rivals = self._counters.screen(
            screening._ticket, reply.lines, reply.reasons
        )
        screening._rivals = set(rivals)
        for rival in rivals:
            self._open[rival]._waiting.append(screening)
        return None if rivals else Reply(lines, reasons)

    def _settle(self, ended: Screening, delivered: Reply | None, request: Request | None) -> None:
        with self._lock:
            if self._open.pop(ended._ticket, None) is None:
                return
            self._counters.settle(ended._ticket, delivered is not None)
            if request and delivered is not None:
                expiry = time.time() + self._limits.seconds
                answer = Answer(request.body_hash, expiry, delivered.lines)
                self._unsaved_answers[request.key] = answer
            freed = []
            for waiting in ended._waiting:
                waiting._rivals.remove(ended._ticket)
                if not waiting._rivals and waiting._ticket in self._open:
                    freed.append((waiting, self._verifier(waiting)))
        if self._counts or request:
            self._has_news.set()
        for waiting, verdicts in freed:
            if verdicts is not None:
                waiting.verdicts.set_result(verdicts)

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
            self._has_news.wait(_POLL_SECONDS)
            self._has_news.clear()
            started = time.monotonic()
            with suppress(Exception):  # `check` raises it.
                self.save()
            rest = _REST_PER_SAVE * (time.monotonic() - started)
            has_ended.wait(min(rest, _LONGEST_REST_SECONDS))
