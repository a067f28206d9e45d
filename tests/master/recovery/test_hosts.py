"""Ranks on several hosts, which are simulated on this one and talk over TCP."""

import socket

import pytest

from tests.support.commands import SIGFLEET, Running, read_json, wait_until
from tests.support.faults import SimulatedHosts, wait_for_event
from tests.support.records import Device, line, write_lines

RECORD = Device("meter").carrying()


@pytest.fixture
def report(tmp_path):
    return tmp_path / "report.json"


def test_a_host_gets_its_slots_and_large_sub_batches_also_after_a_relaunch(report, tmp_path):
    ids = [f"{number:04}" * 5000 for number in range(600)]
    path = write_lines(tmp_path / "records", [RECORD | {"id": each} for each in ids])
    with SimulatedHosts(tmp_path, slots=[1, 3]) as hosts:
        command = [SIGFLEET, "verify", path, "--hostfile", hosts.hostfile, "--batch-size", 60]
        with Running([*command, "--report", report], hosts.environment) as running:
            first = running.next_verdict()
            running.ranks()[0].kill()
            verdicts = [first, *(running.next_verdict() for _ in ids[1:])]
            ended = running.finish()
    assert (ended.status, ended.stdout, [each["id"] for each in verdicts]) == (0, b"", ids)
    assert "relaunched" in ended.stderr
    placed = [node["host"] for node in read_json(report)["nodes"]]
    assert placed == [socket.gethostname(), *["node2"] * 3]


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
        wait_for_event(running, "relaunched: 2 of 3 ranks")
        assert running.ask(RECORD) == {"index": 1, "verdict": "valid"}
        hosts.restore(hosts.others[0])
        wait_for_event(running, "relaunched: 3 of 3 ranks")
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
