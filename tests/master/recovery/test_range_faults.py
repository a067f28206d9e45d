"""Real ranks that read and write for themselves, and what can go wrong there."""

import os

import pytest

from sigfleet.common.nodes import usable_cores
from tests.support.commands import SIGFLEET, Running, read_json, verify, wait_until
from tests.support.faults import SimulatedHosts, events_in, faulty
from tests.support.jobs import joined_parts
from tests.support.records import Device, parse_lines, write_lines

METER = Device("meter")
GENUINE, ALTERED = METER.carrying(), METER.carrying(message="99.9")
TRUTH = ["valid", "invalid", "valid"] * 2000
JOB = ["data/records", "-o", "out/", "--batch-size=40", "--report=report"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("data", "out", "own"):
        (tmp_path / name).mkdir()
    write_lines(tmp_path / "data/records", [GENUINE, ALTERED, GENUINE] * 2000)
    return tmp_path


def nodes_of_a_true_run(folder, ended):
    assert ended.status == 1, ended.stderr
    verdicts = parse_lines(joined_parts(folder / "out"))
    assert [(each["index"], each["verdict"]) for each in verdicts] == list(enumerate(TRUTH))
    return read_json(folder / "report")["nodes"]


def test_one_worker_a_host_keeps_records_and_verdicts_from_the_master(folder):
    with SimulatedHosts(folder, slots=[1, 4, 4]) as hosts:
        ended = verify(*JOB, "--per-host", "--hostfile", hosts.hostfile, env=hosts.environment)
    master, *workers = nodes_of_a_true_run(folder, ended)
    cores = len(usable_cores())
    assert [(each["host"], each["threads"]) for each in workers] == [
        ("node2", cores),
        ("node3", cores),
    ]
    assert all(each["bytes_read"] for each in workers)
    assert 0 < master["bytes_sent"] + master["bytes_received"] < 30 * len(TRUTH)


def test_a_host_with_another_file_and_folder_of_the_same_names_gets_the_bytes(folder):
    real, other = folder / "data/records", folder / "own/records"
    write_lines(other, [GENUINE] * len(TRUTH))
    os.utime(other, ns=(0, real.stat().st_mtime_ns))
    assert other.stat().st_size == real.stat().st_size
    with SimulatedHosts(folder, slots=[1, 1, 1]) as hosts:
        hosts.mount(hosts.others[0], folder / "own", at=folder / "data")
        hosts.mount(hosts.others[0], folder / "own", at=folder / "out")
        ended = verify(*JOB, "--hostfile", hosts.hostfile, env=hosts.environment)
    _, apart, sharing = nodes_of_a_true_run(folder, ended)
    assert apart["records"] > 0 == apart["bytes_read"]
    assert sharing["bytes_read"] > 0
    assert list((folder / "own").iterdir()) == [other]


def test_a_host_that_loses_the_file_goes_on_with_bytes_from_the_master(folder):
    os.link(folder / "data/records", folder / "own/records")
    (pace := folder / "pace").touch()
    with SimulatedHosts(folder, slots=[1, 1]) as hosts:
        hosts.mount(hosts.others[0], folder / "own", at=folder / "data")
        command = [SIGFLEET, "verify", *JOB, "--hostfile", hosts.hostfile]
        with Running(command, hosts.environment | faulty(pace=pace)) as running:
            wait_until((folder / "out/part-000000.jsonl").exists, "a part is written")
            (folder / "own/records").unlink()
            pace.unlink()
            ended = running.finish()
    master, worker = nodes_of_a_true_run(folder, ended)
    assert min(master["bytes_sent"], worker["bytes_read"]) > 100_000
    assert events_in(folder / "report") == []


@pytest.mark.parametrize(("fault", "events"), [("kill", ["worker_died"]), ("full", [])])
def test_a_part_that_a_worker_cannot_finish_is_written_by_another(fault, events, folder):
    nodes_of_a_true_run(folder, verify(*JOB, "-n", 3, env=faulty(part=f"1:{fault}")))
    assert events_in(folder / "report")[:1] == events


def test_a_poison_record_in_a_range_is_isolated(folder):
    write_lines(folder / "data/records", [*[GENUINE] * 200, GENUINE | {"id": "poison"}, GENUINE])
    assert verify(*JOB, "-n", 7, "--batch-size=48", env=faulty(poison="raise")).status == 2
    verdicts = parse_lines(joined_parts(folder / "out"))
    assert [each["verdict"] for each in verdicts] == ["valid"] * 200 + ["unchecked", "valid"]
    assert verdicts[200]["line"] == 201
