"""`verify --counter-field NAME --state FILE`, as a user meets it."""

import json
from itertools import permutations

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
from tests.support.envelopes import b64url, cose, cose_sign, jws_signature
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


SIGNERS = [METER, Device("gateway"), Device("auditor")]


def jws_by(signers, counter):
    payload = b64url({"seq": counter})
    signatures = [jws_signature(each, payload) for each in signers]
    return {"jws": {"payload": payload, "signatures": signatures}}


def cose_by(signers, counter):
    return {"cose": cose(cose_sign(signers, b'{"seq":%d}' % counter), 98).hex()}


@pytest.mark.parametrize("signed_by", [jws_by, cose_by])
@in_process_and_on_ranks
def test_a_message_passes_once_whichever_of_its_signatures_come_with_it(signed_by, ranks, folder):
    write_lines(folder / "keys", [each.entry() for each in SIGNERS])
    copies = [signed_by(some, 1) for count in (1, 2, 3) for some in permutations(SIGNERS, count)]
    ended = verify(*PROTECTED, *ranks, input=lines([signed_by(SIGNERS, 1), *copies]))
    assert ended.column("reason") == [None] + ["seen_before"] * 15
    assert verify(*PROTECTED, input=lines(copies)).column("reason") == ["seen_before"] * 15


def test_only_signatures_that_hold_spend_counters(folder):
    meter, gateway, auditor = SIGNERS
    write_lines(folder / "keys", [meter.entry(), gateway.entry(), auditor.entry(status="revoked")])
    forged = jws_by(SIGNERS, 9000)
    forged["jws"]["signatures"][1] = jws_by([gateway], 1)["jws"]["signatures"][0]
    records = [forged, jws_by([gateway, gateway], 1), jws_by([gateway, meter], 9000)]
    assert verify(*PROTECTED, input=lines(records)).column("reason") == [None, None, "seen_before"]
    assert [(each["key_id"], each["counter"]) for each in counters().lines] == [
        ("gateway", 1),
        ("meter", 9000),
    ]


def test_one_cosigner_may_serve_devices_with_the_same_counter(folder):
    one, other, gateway = Device("one"), Device("other"), Device("gateway")
    write_lines(folder / "keys", [each.entry() for each in (one, other, gateway)])
    signers = [[one, gateway], [other, gateway], [gateway, other], [gateway]]
    ended = verify(*PROTECTED, input=lines(jws_by(each, 1) for each in signers))
    assert ended.column("verdict") == ["valid", "valid", "replayed", "replayed"]
    alone = lines([jws_by([gateway], 1)])
    assert verify(*PROTECTED, input=alone).status == 1
    assert counters("--reset", "gateway").status == 0
    assert verify(*PROTECTED, input=alone).status == 0


def test_a_resumed_job_remembers_the_counters_of_cosigners(folder):
    write_lines(folder / "keys", [each.entry() for each in SIGNERS])
    write_lines(folder / "records", [jws_by(SIGNERS, 1), jws_by(SIGNERS[1:], 1)])
    job = ["records", *PROTECTED, "-o", "out", "--batch-size", 1]
    assert "cannot write" in verify(*job, "--rejected-out", "/dev/full").error
    # As if the run had ended after its first batch.
    first, _ = (folder / "out.partial").read_bytes().splitlines(keepends=True)
    (folder / "out.partial").write_bytes(first)
    assert verify(*job, "--resume", "--report", "report").status == 1
    assert read_json(folder / "report")["resumed_records"] == 1
    assert read_json(folder / "report")["reasons"] == {"seen_before": 1}


def test_a_verdict_that_could_not_be_written_spends_no_counter(folder):
    write_lines(folder / "records", [reading(1)])
    assert (
        "cannot write" in shell(f"sigfleet verify records {' '.join(PROTECTED)} >&-", folder).error
    )
    assert [verify("records", *PROTECTED).status for _ in range(2)] == [0, 1]


def test_a_live_run_holds_the_file_applies_a_reset_and_survives_sigkill():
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
