"""Real ranks that die, lag, differ, or meet a poison record. tests/chaos has the random faults."""

import pytest

from tests.support.commands import SIGFLEET, Running, read_json, verify
from tests.support.faults import events_in, faulty, wait_for_event
from tests.support.records import Device, line, write_lines

RECORD = Device("meter").carrying()
POISON = RECORD | {"id": "poison"}


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.json"


def test_the_others_go_on_when_a_worker_dies_and_all_start_anew_when_the_master_does(report):
    with Running([SIGFLEET, "verify", "-n", 3, "--report", report]) as running:
        assert running.ask(RECORD)["verdict"] == "valid"
        ranks = running.ranks()
        ranks[2].kill()
        assert [running.ask(RECORD)["index"] for _ in range(3)] == [1, 2, 3]
        wait_for_event(running, "worker_died: rank 2 on ")
        ranks[0].kill()
        assert running.ask(RECORD) == {"index": 4, "verdict": "valid"}
        assert running.finish().status == 0
    assert events_in(report) == ["worker_died", "cluster_lost", "relaunched"]
    assert [(node["rank"], node["up"]) for node in read_json(report)["nodes"]] == [
        (rank, True) for rank in range(3)
    ]


@pytest.mark.parametrize(("poison", "ranks"), [("kill", 7), ("raise", 7), ("exit", 2)])
def test_a_poison_record_is_isolated_and_the_rest_are_verified(poison, ranks, report, tmp_path):
    path = write_lines(tmp_path / "records.jsonl", [*[RECORD] * 40, POISON, *[RECORD] * 20])
    ended = verify(path, "-n", ranks, "--report", report, env=faulty(poison=poison))
    assert ended.status == 2
    assert ended.column("index") == list(range(61))
    assert ended.column("verdict") == ["valid"] * 40 + ["unchecked"] + ["valid"] * 20
    place = {"index": 40, "file": str(path), "line": 41}
    assert ended.lines[40] == place | {"verdict": "unchecked", "reason": "kills_workers"}
    assert events_in(report).count("record_unchecked") == 1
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
    assert "lost 3 times with no record verified" in ended.stderr.splitlines()[-1]
    assert events_in(report).count("relaunched") == 2
    assert read_json(report)["complete"] is False


def test_a_worker_that_dies_while_loading_is_left_out(report):
    ended = verify("-n", 3, "--report", report, input=line(RECORD) * 4, env=faulty(loading="1"))
    assert (ended.status, events_in(report)) == (0, ["worker_died"])


def test_no_record_is_blamed_if_all_workers_die_while_loading(report):
    ended = verify("-n", 3, "--report", report, input=line(RECORD), env=faulty(loading="1,2"))
    assert ended.error == "every worker has died while loading the keyring"
    assert (ended.stdout, events_in(report)) == (b"", [])


def test_a_slow_worker_is_not_taken_for_frozen(report):
    ended = verify("-n", 2, "--report", report, input=line(RECORD), env=faulty(slow="1:7.5"))
    assert (ended.status, events_in(report)) == (0, [])


def test_another_version_is_refused_by_name():
    ended = verify("-n", 3, input=line(RECORD), env=faulty(version="2:0.0.1"))
    assert ended.error.startswith("rank 2 on ")
    assert "has sigfleet 0.0.1, but this is" in ended.error
    assert ended.stdout == b""
