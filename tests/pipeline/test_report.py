"""`--report`: its format, and what it counts."""

import json
import socket
from collections import Counter
from random import Random

import pytest

from tests.support.commands import read_json, verify
from tests.support.constructions import forged_from_public_key, forged_with_secret
from tests.support.records import Device, lines, mixed_traffic
from tests.support.signatures import CURVES, honest

VERDICTS = ["valid", "invalid", "malformed", "untrusted", "replayed", "unchecked"]
P256 = CURVES["P-256"]


@pytest.fixture
def report_of(tmp_path):
    def report_of(records, *options):
        verify("--report", tmp_path / "report.json", *options, input=lines(records))
        return read_json(tmp_path / "report.json")

    return report_of


def total(report, field):
    return sum(node[field] for node in report["nodes"])


@pytest.mark.parametrize(("ranks", "roles"), [(1, ["worker"]), (3, ["master", "worker", "worker"])])
def test_the_format(ranks, roles, report_of):
    records, truth = mixed_traffic(60)
    report = report_of(records, "-n", ranks)
    assert (report["version"], report["complete"], report["records"]) == (1, True, 60)
    assert report["verdicts"] == {verdict: truth.count(verdict) for verdict in VERDICTS}
    assert report["reasons"]["bad_signature"] == truth.count("invalid")
    assert [(node["rank"], node["role"]) for node in report["nodes"]] == list(enumerate(roles))
    assert total(report, "records") == 60
    for node in report["nodes"]:
        assert node["host"] == socket.gethostname()
        assert bool(node["backend"]) == (node["role"] == "worker")
        assert (node["groups"], node["fallbacks"]) == (0, 0)
        assert node["cpu_seconds"] > 0
        assert 0 < node["wall_seconds"] <= report["seconds"]


@pytest.mark.parametrize(("count", "ranks"), [(1, 3), (6, 7)])
def test_a_small_input_reaches_as_many_workers_as_it_can(count, ranks, report_of):
    report = report_of([Device("meter").carrying()] * count, "-n", ranks)
    shares = Counter(node["records"] for node in report["nodes"][1:])
    assert shares == Counter({1: count, 0: ranks - 1 - count})


def test_forged_pairs_fall_back_on_their_own_workers(report_of):
    rng = Random(2)
    cases = (
        forged_with_secret(P256, rng) + honest(P256, 2, 1, rng) + forged_from_public_key(P256, rng)
    )
    options = ["--algorithm", "a2", "--backend", "reference", "--group-size", 2, "-n", 4]
    report = report_of((case.record() for case in cases), *options)
    assert (report["verdicts"]["valid"], report["verdicts"]["invalid"]) == (2, 4)
    assert (report["algorithm"], report["group_size"]) == ("a2", 2)
    counts = [(node["backend"], node["groups"], node["fallbacks"]) for node in report["nodes"][1:]]
    assert counts == [("reference", 1, fallbacks) for fallbacks in (1, 0, 1)]


def test_the_memory_limit_reaches_the_tables(report_of):
    records = [Device(f"meter-{number}").carrying() for number in range(600)] * 2
    assert total(report_of(records), "key_tables") == 600
    assert total(report_of(records, "--table-memory", 0), "key_tables") == 0
    tight = report_of(records, "--table-memory", 1)
    assert 0 < total(tight, "key_tables") < 600
    assert tight["verdicts"]["valid"] == 1200


@pytest.mark.parametrize("options", [[], ["absent.jsonl"], ["--keys", "absent.jsonl"]], ids=str)
def test_a_failed_run_replaces_the_last_report(options, report_of):
    assert report_of([Device("meter").carrying()])["complete"] is True
    assert report_of([], *options)["complete"] is False


def test_a_report_on_standard_output_is_written_once(tmp_path):
    records = lines([Device("meter").carrying()])
    ended = verify("-o", tmp_path / "verdicts", "--report", "-", input=records)
    assert json.loads(ended.stdout)["complete"] is True
