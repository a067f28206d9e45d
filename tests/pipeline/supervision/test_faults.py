"""Real ranks that die, lag, differ, or meet a deadly record. tests/chaos has the random faults."""

import os
import sys

import pytest

from tests.support.commands import SIGFLEET, Running, mpiexec, read_json, run, verify, wait_until
from tests.support.faults import SimulatedHosts, faulty
from tests.support.records import Device, line, parse_lines, write_lines

RECORD = Device("meter").carrying()
POISON = RECORD | {"id": "poison"}
ULFM = ["--with-ft", "ulfm", "--mca", "async_mpi_finalize", 1]


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.json"


def kinds(report):
    return [event["kind"] for event in read_json(report)["events"]]


def wait_for(running, kind, times=1):
    wait_until(lambda: running.stderr_so_far().count(f"sigfleet: {kind}") >= times, kind)


def test_the_others_go_on_when_a_worker_dies_and_all_start_anew_when_the_master_does(report):
    with Running([SIGFLEET, "verify", "-n", 3, "--report", report]) as running:
        assert running.ask(RECORD)["verdict"] == "valid"
        ranks = running.ranks()
        ranks[2].kill()
        assert [running.ask(RECORD)["index"] for _ in range(3)] == [1, 2, 3]
        wait_for(running, "worker_died: rank 2 on ")
        ranks[0].kill()
        assert running.ask(RECORD) == {"index": 4, "verdict": "valid"}
        assert running.finish().status == 0
    assert kinds(report) == ["worker_died", "cluster_lost", "relaunched"]
    assert [(node["rank"], node["up"]) for node in read_json(report)["nodes"]] == [
        (rank, True) for rank in range(3)
    ]


@pytest.mark.parametrize(("poison", "ranks"), [("kill", 7), ("raise", 7), ("exit", 2)])
def test_a_deadly_record_is_isolated_and_the_rest_are_judged(poison, ranks, report, tmp_path):
    path = write_lines(tmp_path / "records.jsonl", [*[RECORD] * 40, POISON, *[RECORD] * 20])
    ended = verify(path, "-n", ranks, "--report", report, env=faulty(poison=poison))
    assert ended.status == 2
    assert ended.column("index") == list(range(61))
    assert ended.column("verdict") == ["valid"] * 40 + ["unchecked"] + ["valid"] * 20
    place = {"index": 40, "file": str(path), "line": 41}
    assert ended.lines[40] == place | {"verdict": "unchecked", "reason": "kills_workers"}
    assert kinds(report).count("record_unchecked") == 1
    assert f"record 40 (line 41 of {path}) keeps killing workers" in ended.stderr


@pytest.mark.parametrize("sender", ["supervisor", 0, 1], ids=["supervisor", "master", "worker"])
def test_what_could_not_be_sent_is_not_awaited_for_ever(sender, tmp_path):
    fault = faulty(unsent=f"{sender}:{tmp_path / 'failed'}")
    with Running([SIGFLEET, "verify", "-n", 2], fault) as running:
        running.send(line(RECORD))
        ended = running.finish()
    assert (ended.status, ended.column("verdict")) == (0, ["valid"])
    assert "relaunched" in ended.stderr


def test_relaunches_come_to_an_end(report):
    fault = faulty(poison="kill", losses=3)
    ended = verify("-n", 2, "--report", report, input=line(POISON) * 99, env=fault)
    assert ended.status == 2
    assert "lost 3 times with no record judged" in ended.stderr.splitlines()[-1]
    assert kinds(report).count("relaunched") == 2
    assert read_json(report)["complete"] is False


def test_a_worker_that_dies_while_loading_is_left_out(report):
    ended = verify("-n", 3, "--report", report, input=line(RECORD) * 4, env=faulty(loading="1"))
    assert (ended.status, kinds(report)) == (0, ["worker_died"])


def test_no_record_is_blamed_if_all_workers_die_while_loading(report):
    ended = verify("-n", 3, "--report", report, input=line(RECORD), env=faulty(loading="1,2"))
    assert ended.error == "every worker has died while loading the keyring"
    assert (ended.stdout, kinds(report)) == (b"", [])


def test_a_worker_that_is_never_started_gives_up(tmp_path):
    program = "rank.live(lambda _: time.sleep(150), lambda world: loop.serve(world, 1))"
    imports = "import time; from sigfleet.cluster import rank; from sigfleet.worker import loop"
    ended = run(*mpiexec(2, tmp_path), sys.executable, "-c", f"{imports}; {program}")
    assert "rank 1: the master was silent for 1 s" in ended.stderr


def test_a_slow_worker_is_not_taken_for_frozen(report):
    ended = verify("-n", 2, "--report", report, input=line(RECORD), env=faulty(slow="1:7.5"))
    assert (ended.status, kinds(report)) == (0, [])


def test_another_version_is_refused_by_name():
    ended = verify("-n", 3, input=line(RECORD), env=faulty(version="2:0.0.1"))
    assert ended.error.startswith("rank 2 on ")
    assert "has sigfleet 0.0.1, but this is" in ended.error
    assert ended.stdout == b""


def test_each_host_gets_as_many_ranks_as_it_has_slots(report, tmp_path):
    with SimulatedHosts(tmp_path, slots=[1, 3]) as hosts:
        options = ["--hostfile", hosts.hostfile, "--report", report]
        assert verify(*options, input=line(RECORD), env=hosts.environment).status == 0
    assert [node["host"] for node in read_json(report)["nodes"][1:]] == ["node2"] * 3


def test_large_sub_batches_arrive_whole_over_tcp_and_again_after_a_relaunch(tmp_path):
    ids = [f"{number:04}" * 5000 for number in range(600)]
    path = write_lines(tmp_path / "records", [RECORD | {"id": each} for each in ids])
    with SimulatedHosts(tmp_path, slots=[2, 1]) as hosts:
        command = [SIGFLEET, "verify", path, "--hostfile", hosts.hostfile, "--batch-size", 60]
        with Running(command, hosts.environment) as running:
            first = running.next_verdict()
            running.ranks()[0].kill()
            verdicts = [first, *(running.next_verdict() for _ in ids[1:])]
            ended = running.finish()
    assert (ended.status, ended.stdout, [each["id"] for each in verdicts]) == (0, b"", ids)
    assert "relaunched" in ended.stderr


def test_a_lost_host_is_left_out_and_taken_back(report, tmp_path):
    with (
        SimulatedHosts(tmp_path, slots=[1, 1, 1]) as hosts,
        Running(
            [SIGFLEET, "verify", "--hostfile", hosts.hostfile, "--report", report],
            hosts.environment,
        ) as running,
    ):
        assert running.ask(RECORD)["verdict"] == "valid"
        hosts.crash(hosts.others[0])
        wait_for(running, "relaunched: 2 of 3 ranks")
        assert running.ask(RECORD) == {"index": 1, "verdict": "valid"}
        hosts.restore(hosts.others[0])
        wait_for(running, "relaunched: 3 of 3 ranks")
        running.send(line(RECORD) * 2)
        assert running.finish().column("index") == [2, 3]
        wait_until(lambda: not hosts.processes(), "no process is left on any host")
    events = [(each["kind"], each["host"]) for each in read_json(report)["events"]]
    assert [each for each in events if each[0].startswith("host")] == [
        ("host_lost", hosts.others[0]),
        ("host_returned", hosts.others[0]),
    ]
    workers = read_json(report)["nodes"][1:]
    assert [(node["host"], node["up"]) for node in workers] == [("node2", True), ("node3", True)]


@pytest.mark.parametrize("flags", [[], ULFM], ids=["plain", "ULFM"])
def test_under_the_users_mpiexec_a_frozen_worker_does_not_hold_up_the_job(flags, report, tmp_path):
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
    assert kinds(report) == ["worker_frozen"]


def test_under_the_users_mpiexec_with_ulfm_a_deadly_record_is_isolated_too(report, tmp_path):
    path = write_lines(tmp_path / "records.jsonl", [RECORD, POISON, RECORD])
    files = [path, "-o", tmp_path / "verdicts", "--report", report]
    run(*mpiexec(5, tmp_path), *ULFM, SIGFLEET, "verify", *files, env=faulty(poison="kill"))
    verdicts = parse_lines((tmp_path / "verdicts").read_bytes())
    assert [each["verdict"] for each in verdicts] == ["valid", "unchecked", "valid"]
    assert kinds(report) == ["worker_died"] * 3 + ["record_unchecked"]
