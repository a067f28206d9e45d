"""Counters move only when verdicts are delivered, and retries are safe."""

import resource
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from sigfleet.experiments.serving.served import response_on
from tests.support.commands import SIGFLEET, run, wait_until
from tests.support.records import Device, lines
from tests.support.service import Served
from tests.support.stalling import LONG_ID, post_without_reading

METER = Device("meter")


def readings(*counters, **changes):
    return lines(METER.named(f'{{"seq":{counter}}}', **changes) for counter in counters)


@pytest.mark.parametrize(("is_read", "of_copy"), [(True, "replayed"), (False, "valid")])
def test_a_copy_waits_to_learn_whether_the_original_was_delivered(
    is_read, of_copy, keys, protection
):
    with Served("--keys", keys, *protection) as service, ThreadPoolExecutor() as clients:
        with post_without_reading(service, readings(1, id=LONG_ID)) as first:
            copy = clients.submit(service.post, readings(1))
            wait_until(lambda: service.metric("node_records_total") == 2, "the copy is verified")
            assert service.post(readings(2)).column("verdict") == ["valid"]
            assert not copy.done()
            if is_read:
                assert response_on(first).column("verdict") == ["valid"]
        assert copy.result().column("verdict") == [of_copy]
        assert service.post(readings(1, 2)).column("verdict") == ["replayed"] * 2
        assert service.metric("requests_total", outcome="undelivered") == (not is_read)


def test_a_client_that_never_reads_uses_up_no_counter(keys, protection):
    with (
        Served("--keys", keys, *protection, "--client-timeout", 1) as service,
        post_without_reading(service, readings(1, id=LONG_ID)),
    ):
        assert service.post(readings(1)).column("verdict") == ["valid"]


def test_racing_copies_give_one_valid_and_racing_retries_one_answer(keys, protection):
    with Served("--keys", keys, *protection) as service, ThreadPoolExecutor(8) as clients:
        copies = clients.map(service.post, [readings(1)] * 16)
        assert sorted(r.column("verdict") for r in copies) == [["replayed"]] * 15 + [["valid"]]
        retries = clients.map(service.post, [readings(2)] * 16, [{"Idempotency-Key": "k"}] * 16)
        assert [r.column("verdict") for r in retries] == [["valid"]] * 16


def test_counters_and_answers_outlast_sigkill(keys, protection):
    body, key = readings(1, 2, 2), {"Idempotency-Key": "k"}
    with Served("--keys", keys, *protection) as service:
        first = service.post(body, key)
        assert first.column("verdict") == ["valid", "valid", "replayed"]
        second = run(SIGFLEET, "serve", "--keys", keys, "--http", ":0", *protection, timeout=60)
        assert "in use by another process" in second.error
        listing = [SIGFLEET, "counters", *protection[-2:]]
        wait_until(lambda: run(*listing).column("counter") == [2], "the counters are saved")
        service.kill()
    with Served("--keys", keys, *protection) as service:
        assert service.post(body, key).body == first.body
        assert service.post(readings(1), key).status == 422
        assert service.post(readings(1, 2, 3)).column("verdict") == ["replayed"] * 2 + ["valid"]


def test_no_verdict_goes_out_while_counters_cannot_be_saved(keys, protection):
    with Served("--keys", keys, *protection) as service:
        process, limit = psutil.Process(service.process.pid), resource.RLIMIT_FSIZE
        usual = process.rlimit(limit)
        process.rlimit(limit, (4096, usual[1]))  # As on a full disk. The log still fits.
        assert service.post(readings(1)).column("verdict") == ["valid"]
        assert service.wait_for("not_ready")["troubles"] == ["state_not_saved"]
        assert service.post(readings(2)).status == 503
        process.rlimit(limit, usual)
        service.wait_for("ready", times=2)
        assert service.post(readings(1, 2)).column("verdict") == ["replayed", "valid"]
