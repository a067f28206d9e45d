"""`sigfleet verify` as scripts see it: its streams, flags and exit status."""

import hashlib
import os
import re
import signal

import pytest

from tests.support.commands import (
    SIGFLEET,
    Running,
    in_process_and_on_ranks,
    shell,
    verify,
)
from tests.support.records import Device, line, lines, write_lines
from tests.support.signatures import CURVES

METER = Device("meter")


@pytest.fixture
def folder(tmp_path):
    write_lines(tmp_path / "records", [METER.named()] * 3)
    write_lines(tmp_path / "keys", [METER.entry()])
    write_lines(tmp_path / "blank", ["", " "])
    return tmp_path


def test_the_exact_form_of_verdicts(folder):
    records = [METER.named(id="a1"), METER.named(id="a2", message="altered")]
    assert verify("--keys", folder / "keys", input=lines(records)).stdout == (
        b'{"index":0,"id":"a1","key_id":"meter","verdict":"valid"}\n'
        b'{"index":1,"id":"a2","key_id":"meter","verdict":"invalid","reason":"bad_signature"}\n'
    )


@pytest.mark.parametrize(
    ("last", "status"),
    [
        (METER.carrying(), 0),
        (METER.carrying(message="altered"), 1),
        ("junk", 1),
        (METER.named(), 1),
    ],
    ids=["valid", "invalid", "malformed", "untrusted"],
)
def test_status_0_means_that_every_record_is_valid(last, status):
    assert verify(input=lines([METER.carrying(), last])).status == status


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "no records"),
        ("blank", "no records"),
        ("blank -n 3", "no records"),
        ("records absent", "cannot read absent: No such file"),
        ("records empty", "a folder with no files"),
        ("records --keys absent", "keyring absent: No such file"),
        ("records --keys blank", "no keys"),
        ("records --keys records", "line 1: there is no public_key"),
        ("records --keys records -n 3", "line 1: there is no public_key"),
        ("records -o absent/verdicts", "cannot write absent/verdicts"),
        ("records --report absent/report", "cannot write absent/report"),
        ("records -o records", "also being read"),
        ("records --keys keys --report keys", "also being read"),
        ("records -o same --report same", "also being written"),
        ("records --key keys", "--keys"),
        ("records --keys", "requires an argument"),
        ("records --algorithm a9", "lanes"),
        ("records --backend gpu", "portable"),
        ("records --allow md5", "sha1"),
        ("records --at yesterday", "2030-01-31"),
        ("records -n 0", "-n"),
        ("records --threads 0", "--threads"),
        ("records --batch-size -1", "--batch-size"),
        ("records --algorithm a2 --group-size 0", "group size"),
        ("records --algorithm a2 --group-size 1000", "group size"),
        (f"records --table-memory {1 << 70}", "out of range"),
    ],
)
def test_a_run_that_cannot_start_says_why_in_one_line(arguments, cause, folder):
    before = {path: path.read_bytes() for path in folder.iterdir()}
    (folder / "empty").mkdir()
    ended = verify(*arguments.split(), cwd=folder)
    assert cause in ended.error
    assert ended.stdout == b""
    assert {path: path.read_bytes() for path in before} == before


@in_process_and_on_ranks
@pytest.mark.parametrize(
    ("redirection", "cause"),
    [
        ("<&-", "cannot read standard input"),
        ("records >&-", "cannot write standard output"),
        ("records <&- >&-", "cannot write standard output"),
        ("records >> records", "also being read"),
        pytest.param(
            "records > /dev/full",
            "No space left",
            marks=pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no /dev/full"),
        ),
    ],
)
def test_unusable_streams(ranks, redirection, cause, folder):
    script = f"exec sigfleet verify --keys keys {' '.join(ranks)} {redirection}"
    assert cause in shell(script, folder).error


def test_a_closed_standard_error_changes_nothing_else(folder):
    ended = shell("sigfleet verify records --keys keys 2>&-", folder)
    assert (ended.status, ended.column("verdict")) == (0, ["valid"] * 3)
    ended = shell("sigfleet verify absent 2>&-", folder)
    assert (ended.status, ended.stdout) == (2, b"")


def test_files_may_be_pipes(folder):
    assert shell("sigfleet verify <(cat records) --keys <(cat keys) -n 2", folder).status == 0


def test_the_output_file_is_replaced_only_by_a_run_that_starts(folder):
    output = write_lines(folder / "verdicts", ["old"] * 100)
    verify("records", "--keys", "absent", "-o", output, cwd=folder)
    assert output.read_bytes() == b"old\n" * 100
    assert verify("records", "--keys", "keys", "-o", output, cwd=folder).stdout == b""
    assert output.read_bytes() == verify("records", "--keys", "keys", cwd=folder).stdout


@in_process_and_on_ranks
def test_every_policy_flag_reaches_the_workers(ranks, tmp_path):
    n = CURVES["P-256"].n

    def with_s(choose, signed_with="sha256", **changes):
        r, s = METER.r_and_s(b"21.5", signed_with)
        return METER.named(signature=f"{r:064x}{choose(s, n - s):064x}", **changes)

    r, s = METER.r_and_s(b"21.5")
    records = [
        with_s(max),
        with_s(min, "sha1", hash="sha1"),
        with_s(min, message=None, digest_hex=hashlib.sha256(b"21.5").hexdigest()),
        METER.named(signature=f"3048 0222 {r:068x} 0222 {min(s, n - s):068x}"),
        with_s(min, key_id="old"),
    ]
    entries = [METER.entry(), METER.entry(key_id="old", not_after="2001-01-01")]
    options = ["--keys", write_lines(tmp_path / "keys", entries), *ranks]
    refusals = ["sha1_not_allowed", "digest_not_allowed", "bad_signature_encoding", "expired_key"]
    assert verify(*options, input=lines(records)).column("reason") == [None, *refusals]

    flags = "--low-s --allow sha1 --allow digest --lenient-der --at 2001-01-01"
    ended = verify(*options, *flags.split(), input=lines(records))
    assert ended.column("reason") == ["high_s", None, None, None, None]
    assert ended.column("lenient_der") == [None, None, None, True, None]


def test_times_without_a_zone_are_utc_wherever_the_machine_is(tmp_path):
    keys = write_lines(tmp_path / "keys", [METER.entry(not_after="2030-01-01T12:00:00Z")])
    for at, status in {"2030-01-01T12:00:00": 0, "2030-01-01T12:00:01": 1}.items():
        environment = os.environ | {"TZ": "JST-9"}
        ended = verify("--keys", keys, "--at", at, input=line(METER.named()), env=environment)
        assert ended.status == status


def test_the_summary_has_a_row_per_node_and_the_counts(folder):
    records = [METER.named()] * 4 + [METER.named(message="altered"), "junk"]
    summary = verify("--keys", folder / "keys", "-n", 3, input=lines(records)).stderr
    rows = re.findall(r"^ +(\d) +(master|worker) +\S+ +\S+ +(\S+)", summary, re.MULTILINE)
    assert rows == [("0", "master", "-"), ("1", "worker", "3"), ("2", "worker", "3")]
    for words in (
        "6 records",
        "4 valid",
        "1 invalid (bad_signature 1)",
        "1 malformed (bad_json 1)",
    ):
        assert words in summary
    assert "--keys" not in summary


def test_the_summary_warns_that_there_was_no_keyring():
    assert "does not show who signed it" in verify(input=line(METER.carrying())).stderr


@pytest.mark.parametrize(
    ("record", "keys", "last_line"),
    [
        (METER.named(), [], "need a keyring"),
        (METER.named(message="altered"), ["--keys", "keys"], "run sigfleet explain"),
        (METER.entry(), [], "run sigfleet explain"),
        ("plain text", ["--keys", "keys"], "give --signature"),
        (METER.named(), ["--keys", "keys"], "1 valid"),
    ],
    ids=["no keyring", "altered", "a keyring as input", "no records", "all valid"],
)
def test_the_summary_ends_with_the_next_step(record, keys, last_line, folder):
    assert last_line in verify(*keys, input=line(record), cwd=folder).stderr.splitlines()[-1]


def test_algorithms_may_be_spelled_as_in_the_paper():
    assert "by a1" in verify("--algorithm", "A1", input=line(METER.carrying())).stderr


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM], ids=lambda each: each.name)
def test_a_signal_is_never_success(ending):
    with Running([SIGFLEET, "verify"]) as running:
        running.ask(METER.carrying())
        running.process.send_signal(ending)
        assert ending.name in running.end().error


def test_ctrl_c_during_the_imports(tmp_path):
    (tmp_path / "click.py").write_text("import signal; signal.raise_signal(signal.SIGINT)")
    assert "SIGINT" in verify(env=os.environ | {"PYTHONPATH": str(tmp_path)}).error


def test_nohup_is_respected():
    with Running(["nohup", SIGFLEET, "verify"]) as running:
        running.ask(METER.carrying())
        running.process.send_signal(signal.SIGHUP)
        running.ask(METER.carrying())
        assert running.finish().status == 0


def test_a_closed_pipe_is_never_success():
    with Running([SIGFLEET, "verify"]) as running:
        running.process.stdout.close()
        running.send(line(METER.carrying()))
        assert "standard output" in running.end().error
