"""Reloads, faults and the end: in one process, with -n, and under the user's own mpiexec."""

import itertools
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from sigfleet.experiments.serving.served import response_on
from tests.support.commands import in_process_and_on_ranks, is_alive, mpiexec, wait_until
from tests.support.records import Device, line, lines, write_lines
from tests.support.service import Served, ranks_of

METER, NEWCOMER = Device("meter"), Device("newcomer")
GENUINE = line(METER.named())


@in_process_and_on_ranks
def test_the_keyring_reloads_without_dropping_a_request(ranks, keys):
    # Enough records to reach every worker.
    of_newcomer, is_over = line(NEWCOMER.named()) * 2000, threading.Event()
    with Served("--keys", keys, *ranks) as service, ThreadPoolExecutor() as clients:
        moments = itertools.takewhile(lambda _: not is_over.wait(0.01), itertools.count())
        meanwhile = clients.submit(lambda: {service.post(GENUINE).body for _ in moments})
        try:
            assert set(service.post(of_newcomer).column("reason")) == {"unknown_key"}
            write_lines(keys, [METER.entry(), NEWCOMER.entry()])
            service.wait_for("keyring_reloaded")
            assert set(service.post(of_newcomer).column("verdict")) == {"valid"}

            write_lines(keys, [METER.entry(), "broken"])
            assert "line 2" in service.wait_for("keyring_refused")["detail"]
            assert set(service.post(of_newcomer).column("verdict")) == {"valid"}
            assert service.metric("keyring_stale") == 1

            write_lines(keys, [METER.entry(), NEWCOMER.entry(status="revoked")])
            service.process.send_signal(signal.SIGHUP)
            service.wait_for("keyring_reloaded", times=2)
            assert set(service.post(of_newcomer).column("verdict")) == {"untrusted"}
            assert service.metric("keyring_stale") == 0
        finally:
            is_over.set()
        assert meanwhile.result() == {b'{"index":0,"key_id":"meter","verdict":"valid"}\n'}


def test_a_folder_of_keys_is_watched(tmp_path):
    (tmp_path / "meter.pem").write_text(METER.pem)
    with Served("--keys", tmp_path) as service:
        (tmp_path / "meter.pem").write_text(NEWCOMER.pem)
        service.wait_for("keyring_reloaded")
        assert service.post(GENUINE).column("verdict") == ["invalid"]


def test_validity_is_held_against_the_time_of_arrival(keys):
    with Served("--keys", keys) as service:
        handover = int(time.time()) + 1
        entries = [METER.entry(not_after=handover), NEWCOMER.entry(not_before=handover)]
        write_lines(keys, entries)
        service.wait_for("keyring_reloaded")
        wait_until(lambda: time.time() > handover, "the date, which followed the start, has passed")
        response = service.post(lines([METER.named(), NEWCOMER.named()]))
        assert response.column("verdict") == ["untrusted", "valid"]


@pytest.mark.parametrize("way", ["one process", "-n", "mpiexec"])
def test_sigterm_drains_and_exits_0(way, keys, tmp_path):
    ranks = ["-n", 3] if way == "-n" else []
    launcher = mpiexec(3, tmp_path) if way == "mpiexec" else []
    with (
        Served("--keys", keys, *ranks, launcher=launcher) as service,
        closing(service.connect()) as begun,
    ):
        family = ranks_of(service).values()
        assert len(service.get("/v1/nodes").lines[0]["nodes"]) == max(1, len(family))
        begun.request("POST", "/v1/verify", GENUINE, {"Content-Length": 2 * len(GENUINE)})
        wait_until(lambda: service.metric("queue_bytes"), "the request is taken")
        os.kill(service.wait_for("started")["pid"], signal.SIGTERM)
        service.wait_for("draining")
        assert service.get("/readyz").status == service.post(GENUINE).status == 503
        begun.send(GENUINE)
        assert response_on(begun).column("verdict") == ["valid", "valid"]
        assert service.process.wait(30) == 0, service.log
        assert service.events("stopped")
        wait_until(lambda: not any(map(is_alive, family)), "no rank is left")


def test_faults_are_survived_and_shown(keys):
    with Served("--keys", keys, "-n", 3) as service:
        ranks_of(service)[2].kill()
        assert set(service.post(GENUINE * 2000).column("verdict")) == {"valid"}
        assert service.wait_for("worker_died")["rank"] == 2
        assert service.metric("cluster_events_total", kind="worker_died") == 1
        ranks_of(service)[0].kill()
        assert set(service.post(GENUINE * 2000).column("verdict")) == {"valid"}
        service.wait_for("relaunched")
        assert service.stop() == 0
