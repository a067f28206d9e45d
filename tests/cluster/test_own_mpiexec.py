"""`mpiexec -n N sigfleet verify`: the ranks are given, and only the report proves success."""

import os
import sys

import pytest

from tests.support.commands import SIGFLEET, Running, mpiexec, read_json, run, verify, wait_until
from tests.support.faults import events_in, faulty
from tests.support.records import Device, line, parse_lines, write_lines

METER = Device("meter")
RECORD = METER.carrying()
ULFM = ["--with-ft", "ulfm", "--mca", "async_mpi_finalize", 1]


@pytest.fixture
def records(tmp_path):
    return write_lines(tmp_path / "records.jsonl", [METER.named()] * 5)


@pytest.mark.parametrize("ranks", [1, 3])
def test_valid_records_give_status_0_and_one_summary(ranks, records, tmp_path):
    keys, output = write_lines(tmp_path / "keys.jsonl", [METER.entry()]), tmp_path / "verdicts"
    ended = run(
        *mpiexec(ranks, tmp_path), SIGFLEET, "verify", records, "--keys", keys, "-o", output
    )
    assert (ended.status, ended.stdout) == (0, b"")
    assert ended.stderr.count("5 records in") == 1
    assert [each["verdict"] for each in parse_lines(output.read_bytes())] == ["valid"] * 5


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "use -n"),
        (["records.jsonl", "-n", 7], "-n 7 differs"),
        (["records.jsonl", "--keys", "records.jsonl"], "line 1"),
        (["--no-such-flag"], "--no-such-flag"),
        (["records.jsonl", "--keys", "key", "--signature", "-"], "use -n in place of mpirun"),
    ],
    ids=["standard input", "-n", "keyring", "flag", "signature on standard input"],
)
def test_a_refusal_is_said_once(arguments, cause, records, tmp_path):
    ended = run(*mpiexec(3, tmp_path), SIGFLEET, "verify", *arguments, cwd=tmp_path)
    (error,) = (each for each in ended.stderr.splitlines() if "sigfleet: " in each)
    assert cause in error
    assert ended.status == 2


def test_a_launcher_of_another_mpi_is_noticed(records, tmp_path):
    of_mpich = {"PMI_RANK": "0", "PMI_SIZE": "7"}
    # Open MPI leaves the shared memory of a lone rank behind.
    scratch = {"OMPI_MCA_btl_sm_backing_directory": str(tmp_path), "TMPDIR": str(tmp_path)}
    ended = verify(records, env=os.environ | of_mpich | scratch)
    assert (ended.status, ended.stdout) == (2, b"")
    assert "started 7 ranks, but MPI sees 1" in ended.stderr


@pytest.mark.parametrize("victim", ["master", "worker", "mpiexec"])
def test_a_death_is_never_success(victim, tmp_path):
    pipe, report = tmp_path / "pipe", tmp_path / "report.json"
    os.mkfifo(pipe)
    report.write_text('{"complete": true}')
    with (
        Running([*mpiexec(3, tmp_path), SIGFLEET, "verify", pipe, "--report", report]) as running,
        pipe.open("wb", buffering=0) as records,
    ):
        records.write(line(RECORD))
        assert running.next_verdict()["verdict"] == "valid"
        ranks = running.ranks()
        {"master": ranks[0], "worker": ranks[2], "mpiexec": running.process}[victim].kill()
        assert running.end().status != 0
    assert read_json(report)["complete"] is False


def test_a_worker_that_is_never_started_gives_up(tmp_path):
    program = "rank.run_rank(lambda _: time.sleep(150), lambda world: loop.serve(world, 1))"
    imports = "import time; from sigfleet.cluster import rank; from sigfleet.worker import loop"
    ended = run(*mpiexec(2, tmp_path), sys.executable, "-c", f"{imports}; {program}")
    assert "rank 1: the master was silent for 1 s" in ended.stderr


@pytest.mark.parametrize("flags", [[], ULFM], ids=["plain", "ULFM"])
def test_a_frozen_worker_does_not_hold_up_the_job(flags, tmp_path):
    report = tmp_path / "report.json"
    os.mkfifo(pipe := tmp_path / "pipe")
    command = [*mpiexec(3, tmp_path), *flags, SIGFLEET, "verify", pipe, "--report", report]
    with Running(command) as running:
        with pipe.open("wb", buffering=0) as records:
            records.write(line(RECORD))
            assert running.next_verdict()["verdict"] == "valid"
            frozen = running.ranks()[2]
            frozen.suspend()
            records.write(line(RECORD) * 4)
        wait_until(lambda: '"complete": true' in report.read_text(), "the job is done")
        if flags:
            frozen.resume()  # With ULFM, mpiexec ends no rank on another's word.
        assert running.end().column("index") == [1, 2, 3, 4]
    assert events_in(report) == ["worker_frozen"]


def test_with_ulfm_a_poison_record_is_isolated_too(tmp_path):
    report = tmp_path / "report.json"
    path = write_lines(tmp_path / "records.jsonl", [RECORD, RECORD | {"id": "poison"}, RECORD])
    files = [path, "-o", tmp_path / "verdicts", "--report", report]
    run(*mpiexec(5, tmp_path), *ULFM, SIGFLEET, "verify", *files, env=faulty(poison="kill"))
    verdicts = parse_lines((tmp_path / "verdicts").read_bytes())
    assert [each["verdict"] for each in verdicts] == ["valid", "unchecked", "valid"]
    assert events_in(report) == ["worker_died"] * 3 + ["record_unchecked"]
