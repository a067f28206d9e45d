"""`verify --resume`: whatever stopped a job, its outputs become those of one that was not."""

import csv
import gzip
import io
import json
import os
import resource
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random

import pytest

from sigfleet.common.batches import Batch, BatchStream
from sigfleet.common.rendering import Style, render
from sigfleet.common.settings import Settings
from sigfleet.pipeline.checkpoint import journal
from sigfleet.pipeline.checkpoint.fingerprint import fingerprint_of, first_change
from sigfleet.pipeline.sources.files import batch_of_lines
from sigfleet.worker.verifier import BatchVerifier
from tests.support.commands import (
    SIGFLEET,
    Running,
    in_process_and_on_ranks,
    read_json,
    run,
    shell,
    verify,
    wait_until,
)
from tests.support.records import Device, lines, parse_lines, write_lines

METER = Device("meter")
# Every third is altered, and the second hundred replays the first.
RECORDS = [
    METER.named(json.dumps({"seq": n % 100}), id=str(n), **({} if n % 3 else {"message": "{}"}))
    for n in range(200)
]
JOB = ["--keys", "keys", "-o", "out", "--batch-size", 16]
PROTECTED = ["--counter-field", "seq", "--state", "state"]
OUT, PARTIAL, JOURNAL = Path("out"), Path("out.partial"), Path("out.resume")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    write_lines(tmp_path / "keys", [METER.entry()])
    write_lines(tmp_path / "records", RECORDS)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def contents():
    return {each.name: each.read_bytes() for each in Path().iterdir()}


def verify_on_a_small_disk(*arguments, size):
    """A limit on the size of files stands in for a full disk, and tears a line as one does."""
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (size, size))
    return verify(*arguments, preexec_fn=limit)


def fill_the_disk(*arguments, size=6000):
    ended = verify_on_a_small_disk(*arguments, size=size)
    assert "File too large; the verdicts so far are in out.partial" in ended.error
    assert not OUT.exists()


def uninterrupted(*arguments, **options):
    """The folder that a job leaves, but for its state. Then the folder is as before."""
    before = contents()
    verify(*arguments, **options)
    after = contents()
    for name in after.keys() - before.keys():
        os.unlink(name)
    return {name: data for name, data in after.items() if name != "state"}


def saved_counters():
    return run(SIGFLEET, "counters", "--state", "state").column("counter")


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), delimiter=";")
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()


@pytest.mark.parametrize(
    "save",
    [
        lambda records: lines([*records[:5], "", "junk", *records[5:]]),
        lambda records: gzip.compress(as_csv(records)),
        lambda records: json.dumps(records, indent=1).encode("utf-16"),
    ],
    ids=["lines", "gzipped CSV", "array in UTF-16"],
)
def test_after_two_full_disks(save):
    Path("a").write_bytes(save(RECORDS[:50]))
    Path("b").write_bytes(save(RECORDS[50:]))
    job = ["a", "b", *JOB, "--valid-out", "valid", "--rejected-out", "rejected"]
    expected = uninterrupted(*job)
    fill_the_disk(*job)
    fill_the_disk(*job, "--resume", "--batch-size", 7, size=20_000)
    assert verify(*job, "--resume", "--batch-size", 1000).status == 1
    assert contents() == expected


@pytest.mark.parametrize(
    ("records", "key"),
    [
        ("ocmf/test_ocmf_keba_kcp30.ocmf", "ocmf/test_ocmf_keba_kcp30.key"),
        ("jws/rfc7515-a3.jws", "jws/rfc7515-a3.jwk"),
        ("cose/Appendix_C_2_1.cbor", "cose/Appendix_C_2_1.jwk"),
    ],
)
def test_native_formats(records, key, vectors):
    Path("records").write_bytes((vectors / "native" / records).read_bytes() * 200)
    job = ["records", *JOB, "--keys", vectors / "native" / key]
    expected = uninterrupted(*job)
    fill_the_disk(*job)
    assert verify(*job, "--resume", "--batch-size", 50).status == 0
    assert contents() == expected


@in_process_and_on_ranks
def test_after_sigkill_with_a_pipe_and_replay_protection(ranks):
    job = [*JOB, *PROTECTED]
    expected = uninterrupted(*job, input=lines(RECORDS))
    with Running([SIGFLEET, "verify", *job, *ranks]) as running:
        running.send(lines(RECORDS[:120]))
        wait_until(lambda: PARTIAL.exists() and saved_counters() == [98], "the counters are saved")
        assert "another run is writing" in verify(*job, "--resume").error
        running.descendants()
        running.process.kill()
        running.end()
    assert not OUT.exists()
    assert "the only verdicts" in verify(*job, input=lines(RECORDS)).error
    assert "the input has changed" in verify(*job, "--resume", input=lines(RECORDS[:9])).error
    verify(*job, *ranks, "--resume", input=lines(RECORDS))
    assert OUT.read_bytes() == expected["out"]


@pytest.mark.parametrize("again", [["--resume"], []], ids=["resumed", "afresh"])
def test_a_failed_job_on_files_has_spent_no_counter(again):
    # Long ids, so that the state file fits on the disk and the verdicts do not.
    write_lines(Path("records"), (each | {"id": "x" * 1000} for each in RECORDS))
    job = ["records", *JOB, *PROTECTED]
    expected = uninterrupted(*job)
    assert b"seen_before" in expected["out"]
    fill_the_disk(*job, size=90_000)
    verify(*job, *again)
    assert OUT.read_bytes() == expected["out"]
    assert "nothing to resume" in verify(*job, "--resume").error
    assert OUT.read_bytes() == expected["out"]
    assert "valid" not in verify("records", "--keys", "keys", *PROTECTED).column("verdict")


def test_counters_that_did_not_fit_are_saved_by_resuming():
    names = [f"device-{number}" for number in range(600)]
    write_lines(Path("keys"), (METER.entry(key_id=name) for name in names))
    write_lines(Path("records"), (RECORDS[1] | {"key_id": name} for name in names))
    job = ["records", *JOB, *PROTECTED]
    assert "--resume will save them" in verify_on_a_small_disk(*job, size=70_000).error
    assert saved_counters() == []
    assert verify(*job, "--resume").status == 0
    assert saved_counters() == [1] * 600
    assert len(parse_lines(OUT.read_bytes())) == 600


def test_the_status_report_and_time_are_the_whole_jobs():
    expiry = time.time() + 3600
    write_lines(Path("keys"), [METER.entry(not_after=expiry)])
    write_lines(Path("records"), ["junk", *[METER.named()] * 199])
    fill_the_disk("records", *JOB, "--at", int(expiry) + 1, size=12_000)
    ended = verify("records", *JOB, "--resume", "--report", "report")
    report = read_json(Path("report"))
    assert report["reasons"] == {"bad_json": 1, "expired_key": 199}
    assert 0 < report["resumed_records"] == 200 - report["nodes"][0]["records"]
    assert "200 records" in ended.stderr

    fill_the_disk("records", *JOB)
    assert verify("records", *JOB, "--resume").status == 1
    assert [each["verdict"] for each in parse_lines(OUT.read_bytes())[1:]] == ["valid"] * 199


def test_another_job_is_refused_and_the_first_can_still_be_resumed():
    expected = uninterrupted("records", *JOB)
    fill_the_disk("records", *JOB)
    write_lines(Path("more keys"), [METER.entry(), Device("other").entry()])
    before = contents()
    for cause, arguments in {
        "the keyring": ["--keys", "more keys"],
        "the policy (--low-s)": ["--low-s"],
        "the policy (--counter-field)": PROTECTED,
        "the time (--at)": ["--at", "2001-01-01"],
        "the list of inputs": ["records"],
    }.items():
        assert f"{cause} has changed" in verify("records", *JOB, "--resume", *arguments).error
        assert contents() == before

    written = os.stat("records").st_mtime_ns
    for cause, old, new, when in [
        ("time of the input records", b'"199"', b'"200"', written + 10**9),
        ("the input", b'"20"', b'"21"', written),
    ]:
        Path("records").write_bytes(before["records"].replace(old, new))
        os.utime("records", ns=(when, when))
        assert f"{cause} has changed" in verify("records", *JOB, "--resume").error
    Path("records").write_bytes(before["records"])
    os.utime("records", ns=(written, written))
    assert contents() == before
    verify("records", *JOB, "--resume", "--algorithm", "a2", "--threads", 1)
    assert OUT.read_bytes() == expected["out"]


def cut(path, size):
    os.truncate(path, size if size >= 0 else path.stat().st_size + size)


@pytest.mark.parametrize(
    ("damage", "kept"),
    [
        (lambda: None, 80),
        (lambda: cut(JOURNAL, -1), 64),
        (lambda: cut(JOURNAL, 9), 0),
        (lambda: cut(PARTIAL, 3000), 32),
        (lambda: PARTIAL.write_bytes(PARTIAL.read_bytes().replace(b':"20"', b':"\0\0"')), 16),
        (lambda: PARTIAL.rename(OUT), 80),
        (PARTIAL.unlink, 0),
        (JOURNAL.unlink, 0),
    ],
)
def test_what_is_sound_is_kept_and_the_rest_redone(damage, kept):
    expected = uninterrupted("records", *JOB)
    # One thread frames the batches itself, so each journal entry has sixteen records.
    fill_the_disk("records", *JOB, "--threads", 1)
    damage()
    ended = verify("records", *JOB, "--resume", "--report", "-")
    assert json.loads(ended.stdout)["resumed_records"] == kept
    assert contents() == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"sigfleet_journal":99}\n', "format version 99"),
        ("my notes\n", "no journal of sigfleet's"),
    ],
)
def test_a_strange_journal_is_refused_untouched(text, cause):
    JOURNAL.write_text(text)
    before = contents()
    assert cause in verify("records", *JOB).error
    assert contents() == before


def test_a_release_may_add_and_renumber_reasons(monkeypatch):
    batch = batch_of_lines(lines([METER.carrying(), "{", METER.carrying(message="x")]), 0)
    rendered = render(BatchVerifier(Settings(), None).verify(batch).verdicts, Style())
    stored = journal._encode("digest", rendered, b"", 0.5, is_range=False)
    monkeypatch.setattr(journal, "_REASON_NAMES", ["novel", *reversed(journal._REASON_NAMES)])
    names = [journal._REASON_NAMES[number] for number in journal.Entry.decode(stored).reasons]
    assert names == ["valid", "bad_json", "bad_signature"]


def test_a_release_may_add_settings():
    @dataclass(frozen=True)
    class Later(Settings):
        """A later release's settings, with one more."""

        novel_limit: int | None = 7

    def change(old, new):
        return first_change(
            *(fingerprint_of(["records"], "auto", None, s, None) for s in (old, new))
        )

    assert change(Settings(low_s=True), Later(low_s=True, threads=3)) is None
    for unusual in Later(novel_limit=8), Later(novel_limit=None):
        assert change(Settings(), unusual) == "the policy (--novel-limit)"
        assert change(unusual, Settings()) == "the policy (--novel-limit)"


def test_a_newer_releases_reason_is_refused_untouched():
    fill_the_disk("records", *JOB)
    JOURNAL.write_text(JOURNAL.read_text().replace("bad_signature", "novel"))
    before = contents()
    cause = verify("records", *JOB, "--resume").error
    assert "out.resume: it has the reason 'novel', which needs a newer sigfleet" in cause
    assert contents() == before


def test_what_cannot_be_resumed():
    for output in ([], ["-o", os.devnull]):
        assert "needs -o FILE" in verify("records", "--resume", *output).error
    os.rename("records", PARTIAL)
    assert "also being read" in verify(PARTIAL, *JOB).error


def test_links_permissions_and_streams_survive(folder):
    Path("target").touch(0o600)
    OUT.symlink_to("target")
    verify("records", *JOB)
    assert (OUT.is_symlink(), OUT.stat().st_mode & 0o777) == (True, 0o600)
    shell("sigfleet verify records --keys keys -o /dev/stdout > copy", folder)
    assert Path("copy").read_bytes() == Path("target").read_bytes() != b""


def test_batches_can_be_taken_in_any_sizes():
    rng, whole = Random(1), batch_of_lines(lines(map(str, range(500))), 0)
    batches, taken = BatchStream(iter(whole.split(4))), []
    for size in [rng.choice([1, 2, 7, 130]) for _ in range(6)]:
        taken.append(Batch.join(batches.take(size)))
        assert taken[-1].records == size
    assert Batch.join([*taken, *batches]) == whole
    assert BatchStream(iter([whole])).take(501) == []
