"""Verdicts come in input order, as soon as they can, from bounded memory."""

import os
import select
import threading
import time
from concurrent.futures import Future

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.pipeline.pipeline import Pipeline
from tests.support.commands import SIGFLEET, Running, in_process_and_on_ranks, shell, verify
from tests.support.records import MEBIBYTE, Device, line, lines, mixed_traffic, write_lines
from tests.support.simulation import batch_of, echo

METER = Device("meter")


@pytest.mark.parametrize(
    "options",
    [
        "--threads 1",
        "--threads 4 --batch-size 1",
        "--threads 3 --batch-size 17",
        "-n 1",
        "-n 2 --batch-size 1",
        "-n 4 --threads 3 --batch-size 10",
    ],
)
def test_the_output_is_the_same_however_the_work_is_cut(options):
    records, truth = mixed_traffic(400)
    ended = verify(*options.split(), input=lines(records))
    assert ended.column("verdict") == truth
    assert ended.column("index") == ended.column("id") == list(range(400))
    assert all(each["line"] == each["id"] + 1 for each in ended.lines if "line" in each)


class Backwards:
    """An engine that waits for three batches, and answers the last one first."""

    def __init__(self):
        self._open = []

    def submit(self, batch):
        self._open.append((future := Future(), batch))
        if len(self._open) == 3:
            threading.Thread(target=self._answer, args=[self._open]).start()
            self._open = []
        return future

    def check(self):
        pass

    def _answer(self, opened):
        for future, batch in reversed(opened):
            future.set_result(echo(batch))
            time.sleep(0.02)  # A chance to overtake.


def test_a_slow_batch_is_not_overtaken_even_by_a_failure_to_read():
    batches = [batch_of(2, first) for first in range(0, 12, 2)]

    def read():
        yield from batches
        raise SigfleetError("damaged")

    def sink(batch, delivery):
        delivered.append((batch, delivery.screen().verdicts.result()))

    delivered = []
    with pytest.raises(SigfleetError, match="damaged"):
        Pipeline(Backwards(), max_open=3).run(read(), sink)
    assert delivered == [(batch, echo(batch).verdicts) for batch in batches]


@in_process_and_on_ranks
def test_verdicts_flow_while_the_input_stays_open(ranks):
    record = line(METER.carrying())
    with Running([SIGFLEET, "verify", *ranks]) as running:
        assert running.ask(METER.carrying())["verdict"] == "valid"
        # A pause in the middle of a line does not end it, nor hold back the line before.
        running.send(record + record[:40])
        assert running.next_verdict() == {"index": 1, "verdict": "valid"}
        time.sleep(0.2)
        running.send(record[40:])
        assert running.next_verdict() == {"index": 2, "verdict": "valid"}
        ended = running.finish()
    assert (ended.status, ended.stdout) == (0, b"")


def test_the_keyring_may_be_written_by_the_start_of_the_pipeline(tmp_path):
    write_lines(tmp_path / "records", [METER.named()])
    write_lines(tmp_path / "new", [METER.entry()])
    write_lines(tmp_path / "keys", [Device("last run's").entry()])
    script = "(sleep 0.7; cp new keys; cat records) | sigfleet verify --keys keys"
    assert shell(script, tmp_path).column("verdict") == ["valid"]


def test_a_bad_keyring_is_refused_though_the_input_is_silent(tmp_path):
    with Running([SIGFLEET, "verify", "--keys", tmp_path / "absent"]) as running:
        assert "cannot read the keyring" in running.end().error


def resident_bytes(running: Running) -> list[int]:
    processes = [running.process, *sorted(running.descendants(), key=lambda each: each.pid)]
    return [process.memory_info().rss for process in processes]


def pump(running: Running, block: bytes, times: int) -> None:
    feeder = threading.Thread(target=lambda: [running.send(block) for _ in range(times)])
    feeder.start()
    awaited = times * block.count(b"\n")
    while awaited:
        verdicts = running.process.stdout.read1()
        assert verdicts
        awaited -= verdicts.count(b"\n")
    feeder.join()


@in_process_and_on_ranks
def test_memory_does_not_grow_with_the_input(ranks):
    # Long ids make verdicts as large as records, so that keeping either would show.
    block = lines([METER.carrying(id="x" * 2000), {"id": "y" * 2000}] * 250)
    with Running([SIGFLEET, "verify", "--threads", 1, "--batch-size", 1000, *ranks]) as running:
        pump(running, block, 60)
        before = resident_bytes(running)
        pump(running, block, 200)
        growth = [now - then for now, then in zip(resident_bytes(running), before, strict=True)]
        assert running.finish().status == 1
    assert max(growth) < 200 * len(block) / 3


def test_an_endless_line_is_not_kept():
    with Running([SIGFLEET, "verify"]) as running:
        running.ask(METER.carrying())
        (before,) = resident_bytes(running)
        for _ in range(300):
            running.send(b"x" * MEBIBYTE)
        assert resident_bytes(running)[0] - before < 100 * MEBIBYTE
        running.send(b"\n")
        assert running.next_verdict()["reason"] == "too_long"


@in_process_and_on_ranks
def test_a_stalled_reader_stalls_the_input(ranks):
    block, taken = line({"id": "x" * 1000}) * 50, 0
    with Running([SIGFLEET, "verify", "--threads", 1, *ranks]) as running:
        running.ask(METER.carrying())
        pipe = running.process.stdin.fileno()
        os.set_blocking(pipe, False)
        while select.select([], [pipe], [], 1)[1]:
            taken += os.write(pipe, block)
            assert taken < 150 * MEBIBYTE
        running.process.terminate()
        assert "SIGTERM" in running.end().error
