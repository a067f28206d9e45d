"""The scheduler under scripted and seeded schedules. Its workers here echo what they are sent."""

from collections import Counter
from random import Random

import pytest

from sigfleet.common.batches import Batch, Reply
from sigfleet.common.errors import SigfleetError
from sigfleet.master.scheduler import Deliver, Scheduler, Send

WORKERS = range(1, 7)


def batch_of(records: int, first: int = 0) -> Batch:
    data = b"".join(b"%d\n" % number for number in range(first + records))
    return Batch.of_lines(data, 0.0).part(first, first + records)


def echo(batch: Batch) -> Reply:
    first = batch.place_of(0)[0]
    return Reply(batch.data, bytes(number % 256 for number in range(first, first + batch.records)))


def answer(scheduler: Scheduler, send: Send) -> list[Send | Deliver]:
    return scheduler.answered(send.worker, send.task.number, echo(send.task.batch))


@pytest.mark.parametrize("records", [1, 5, 6, 7, 13, 1000])
def test_even_a_small_batch_is_shared_evenly(records):
    sends = Scheduler(WORKERS, 2).submitted(0, batch_of(records))
    sizes = [send.task.batch.records for send in sends]
    assert len({send.worker for send in sends}) == len(sends) == min(records, 6)
    assert sum(sizes) == records
    assert max(sizes) - min(sizes) <= 1


def test_records_that_come_one_by_one_go_round_the_workers():
    scheduler, turns = Scheduler(WORKERS, 2), []
    for ticket in range(12):
        (send,) = scheduler.submitted(ticket, batch_of(1))
        turns.append(send.worker)
        answer(scheduler, send)
    assert turns == [*WORKERS, *WORKERS]


def test_a_batch_is_delivered_once_whole_and_in_order():
    scheduler, batch = Scheduler(WORKERS, 2), batch_of(20)
    first, *others = scheduler.submitted(9, batch)
    assert [answer(scheduler, send) for send in reversed(others)] == [[]] * 5
    assert not scheduler.is_idle
    assert answer(scheduler, first) == [Deliver(9, echo(batch))]
    assert scheduler.is_idle
    assert answer(scheduler, first) == []


def test_a_faster_worker_takes_the_waiting_tasks():
    scheduler = Scheduler([1, 2], 1)
    sends = [send for ticket in range(5) for send in scheduler.submitted(ticket, batch_of(2))]
    assert [send.worker for send in sends] == [1, 2]
    latest = sends[1]
    for _ in range(8):
        (latest,) = (each for each in answer(scheduler, latest) if isinstance(each, Send))
        assert latest.worker == 2


def test_an_answer_from_the_wrong_worker_is_ignored():
    scheduler, batch = Scheduler(WORKERS, 2), batch_of(1)
    (send,) = scheduler.submitted(0, batch)
    assert scheduler.answered(send.worker + 1, send.task.number, Reply(b"false\n", b"\0")) == []
    assert answer(scheduler, send) == [Deliver(0, echo(batch))]


@pytest.mark.parametrize("verdicts", [0, 2, 4])
def test_the_wrong_number_of_verdicts_is_an_error(verdicts):
    scheduler = Scheduler([1], 2)
    (send,) = scheduler.submitted(0, batch_of(3))
    with pytest.raises(SigfleetError, match=f"rank 1 gave {verdicts} verdicts for 3 records"):
        scheduler.answered(1, send.task.number, Reply(b"", bytes(verdicts)))


@pytest.mark.parametrize("seed", range(50))
def test_any_schedule_with_late_and_repeated_answers(seed):
    rng = Random(seed)
    workers, capacity = range(1, rng.randint(2, 8)), rng.randint(1, 3)
    scheduler = Scheduler(workers, capacity)
    batches = {ticket: batch_of(rng.randint(1, 20), 20 * ticket) for ticket in range(15)}
    unsubmitted, unsent_records = list(batches), 0
    in_flight, answered, delivered = [], [], []

    while unsubmitted or in_flight:
        if answered and rng.random() < 0.2:
            assert answer(scheduler, rng.choice(answered)) == []
            continue
        if unsubmitted and (not in_flight or rng.random() < 0.3):
            ticket = unsubmitted.pop(0)
            unsent_records += batches[ticket].records
            instructions = scheduler.submitted(ticket, batches[ticket])
        else:
            answered.append(in_flight.pop(rng.randrange(len(in_flight))))
            instructions = answer(scheduler, answered[-1])
        sends = [each for each in instructions if isinstance(each, Send)]
        delivered += [each for each in instructions if isinstance(each, Deliver)]
        in_flight += sends
        unsent_records -= sum(send.task.batch.records for send in sends)

        load = Counter(send.worker for send in in_flight)
        assert all(load[worker] <= capacity for worker in workers)
        if unsent_records:
            assert all(load[worker] == capacity for worker in workers), "a worker has room"

    assert scheduler.is_idle
    expected = [Deliver(ticket, echo(batch)) for ticket, batch in batches.items()]
    assert sorted(delivered, key=lambda each: each.ticket) == expected
