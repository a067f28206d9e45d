"""`verify -n`: real ranks that idle, are interrupted or lose their supervisor."""

import os
import signal
import threading
import time
from contextlib import suppress
from pathlib import Path

import pytest

from tests.support.commands import SIGFLEET, Running, read_json, verify, wait_until
from tests.support.records import Device, line

RECORD = Device("meter").carrying()


def folder_of(running: Running) -> Path:
    """Where the socket and the shared memory are, as mpiexec was told."""
    (launcher,) = running.process.children()
    return Path(launcher.cmdline()[-1]).parent


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.json"


@pytest.fixture
def cluster(report):
    """Three ranks that have answered, and wait for more. They must leave no file behind."""
    with Running([SIGFLEET, "verify", "-n", 3, "--report", report]) as running:
        assert running.ask(RECORD)["verdict"] == "valid"
        folder = folder_of(running)
        assert folder.is_dir()
        assert sorted(running.ranks()) == [0, 1, 2]
        yield running
        assert not folder.exists()


def keep_busy(running: Running) -> None:
    """Feed records and take verdicts until the command ends."""
    stdin, stdout = (
        os.dup(each.fileno()) for each in (running.process.stdin, running.process.stdout)
    )
    is_flowing = threading.Event()

    def feed() -> None:
        with suppress(BrokenPipeError), open(stdin, "wb") as pipe:
            while True:
                pipe.write(line(RECORD) * 1000)

    def drain() -> None:
        with open(stdout, "rb") as pipe:
            while pipe.read1():
                is_flowing.set()

    for work in (feed, drain):
        threading.Thread(target=work, daemon=True).start()
    wait_until(is_flowing.is_set, "verdicts flow")


def stop_a_worker(running: Running) -> None:
    running.ranks()[1].suspend()


def leave_idle(_: Running) -> None:
    pass


def test_idle_ranks_sleep_and_an_orderly_end_leaves_nothing(cluster, report):
    def cpu_seconds() -> float:
        return sum(sum(each.cpu_times()[:2]) for each in [cluster.process, *cluster.descendants()])

    time.sleep(1)
    before = cpu_seconds()
    time.sleep(2)
    # A single rank that spun would take up to two seconds.
    assert cpu_seconds() - before < 0.25
    assert cluster.ask(RECORD)["index"] == 1
    assert read_json(report)["complete"] is False
    assert cluster.finish().status == 0
    assert read_json(report)["complete"] is True


@pytest.mark.parametrize(
    ("ending", "prepare"),
    [
        (signal.SIGINT, stop_a_worker),
        (signal.SIGINT, keep_busy),
        (signal.SIGTERM, leave_idle),
        (signal.SIGHUP, leave_idle),
    ],
    ids=["Ctrl-C with a stopped worker", "Ctrl-C while busy", "SIGTERM", "SIGHUP"],
)
def test_a_signal_leaves_nothing(cluster, report, ending, prepare):
    prepare(cluster)
    os.killpg(cluster.process.pid, ending)  # As a terminal sends it.
    assert ending.name in cluster.end().error
    assert read_json(report)["complete"] is False


@pytest.mark.parametrize("prepare", [stop_a_worker, keep_busy])
def test_a_killed_supervisor_leaves_nothing(cluster, report, prepare):
    prepare(cluster)
    cluster.process.kill()
    cluster.end()
    assert read_json(report)["complete"] is False


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL], ids=lambda each: each.name)
def test_a_signal_while_the_ranks_start_leaves_nothing(ending):
    with Running([SIGFLEET, "verify", "-n", 3]) as running:
        wait_until(lambda: len(running.descendants()) == 4, "mpiexec and its ranks exist")
        folder = folder_of(running)
        running.process.send_signal(ending)
        assert running.end().status in (2, -signal.SIGKILL)
        assert not folder.exists()


def test_a_closed_pipe_leaves_nothing(cluster):
    cluster.process.stdout.close()
    cluster.send(line(RECORD))
    assert "standard output" in cluster.end().error


def test_ranks_that_cannot_start_are_reported():
    ended = verify("-n", 3, input=line(RECORD), env=os.environ | {"MPI4PY_LIBMPI": "/no/libmpi.so"})
    assert ended.error.startswith("the ranks did not start")
    assert "libmpi.so" in ended.error


def test_files_in_the_users_folder_do_not_stand_in_for_modules(tmp_path):
    (tmp_path / "mpi4py.py").write_text("raise SystemExit(3)")
    assert verify("-n", 2, input=line(RECORD), cwd=tmp_path).status == 0
