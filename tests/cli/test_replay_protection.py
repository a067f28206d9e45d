"""`verify --counter-field NAME --state FILE`, as a user meets it."""

import json

import pytest

from tests.support.commands import (
    SIGFLEET,
    Running,
    gateway,
    in_process_and_on_ranks,
    read_json,
    run,
    shell,
    verify,
    wait_until,
)
from tests.support.records import Device, lines, parse_lines, write_lines

METER = Device("meter")
PROTECTED = ["--keys", "keys", "--counter-field", "seq", "--state", "state"]


def reading(counter, **changes):
    return METER.named(json.dumps({"seq": counter}), **changes)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    write_lines(tmp_path / "keys", [METER.entry()])
    monkeypatch.chdir(tmp_path)
    return tmp_path


def counters(*options):
    return run(SIGFLEET, "counters", "--state", "state", *options)


@in_process_and_on_ranks
def test_the_gateways_replays_are_caught(ranks, folder):
    attacks = ["--attack", "replay=0.1", "--attack", "tamper=0.1"]
    files = ["--keys-out", "keys", "--truth", "truth", "-o", "records"]
    assert gateway("--sensors", 9, "--readings", 500, *attacks, *files).status == 0
    truth = [each["verdict"] for each in parse_lines((folder / "truth").read_bytes())]
    assert truth.count("replayed") > 10
    options = ["records", *PROTECTED, *ranks, "--batch-size", 50, "--report", "report"]
    assert verify(*options).column("verdict") == truth
    assert read_json(folder / "report")["verdicts"]["replayed"] == truth.count("replayed")
    again = ["replayed" if verdict == "valid" else verdict for verdict in truth]
    assert verify(*options).column("verdict") == again


def test_only_a_genuine_reading_moves_the_window(folder):
    unnamed = METER.carrying('{"seq": 1}')
    records = [reading(1, message='{"seq": 9000}'), reading(1), unnamed, reading(-1)]
    ended = verify(*PROTECTED, "--valid-out", "valid", input=lines(records))
    assert ended.column("reason") == ["bad_signature", None, "seen_before", "bad_counter"]
    assert ended.lines[2] == {
        "index": 2,
        "key_id": "meter",
        "counter": 1,
        "verdict": "replayed",
        "reason": "seen_before",
    }
    assert (folder / "valid").read_bytes() == lines([reading(1)])
    assert counters().column("counter") == [1]


def test_a_verdict_that_could_not_be_written_spends_no_counter(folder):
    write_lines(folder / "records", [reading(1)])
    assert (
        "cannot write" in shell(f"sigfleet verify records {' '.join(PROTECTED)} >&-", folder).error
    )
    assert [verify("records", *PROTECTED).status for _ in range(2)] == [0, 1]


def test_a_live_run_holds_the_file_obeys_a_reset_and_survives_sigkill():
    with Running([SIGFLEET, "verify", *PROTECTED]) as running:
        assert running.ask(reading(5000))["verdict"] == "valid"
        assert "in use by another process" in verify(*PROTECTED, input=lines([reading(1)])).error
        assert running.ask(reading(1))["reason"] == "too_old"
        assert counters("--reset", "meter").status == 0
        assert running.ask(reading(1))["verdict"] == "valid"
        wait_until(lambda: counters().column("counter") == [1], "the counter is saved")
    ended = verify(*PROTECTED, input=lines([reading(1), reading(2)]))
    assert ended.column("verdict") == ["replayed", "valid"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--keys keys --counter-field seq", "needs --state"),
        ("--keys keys --state state", "needs --counter-field"),
        ("--counter-field seq --state state", "needs a keyring"),
        ("--keys keys --counter-field seq --state keys", "also being read"),
        ("--keys keys --counter-field seq --state state -o state", "also being written"),
        ("--keys keys --counter-field seq --state absent/state", "No such file"),
        ("--keys keys --counter-field seq --state /dev/null", "not a regular file"),
    ],
)
def test_bad_usage(arguments, cause, folder):
    assert cause in verify(*arguments.split(), input=lines([reading(1)])).error
    assert [each.name for each in folder.iterdir()] == ["keys"]
