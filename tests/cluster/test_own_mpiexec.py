"""`mpiexec -n N sigfleet verify`: the ranks are given, and only the report proves success."""

import os

import pytest

from tests.support.commands import SIGFLEET, Running, mpiexec, read_json, run, verify
from tests.support.records import Device, line, parse_lines, write_lines

METER = Device("meter")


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
    ],
    ids=["standard input", "-n", "keyring", "flag"],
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
        records.write(line(METER.carrying()))
        assert running.next_verdict()["verdict"] == "valid"
        ranks = running.ranks()
        {"master": ranks[0], "worker": ranks[2], "mpiexec": running.process}[victim].kill()
        assert running.end().status != 0
    assert read_json(report)["complete"] is False
