"""`-o DIR/`: parts that equal the one file, and a manifest that comes last."""

import json
from contextlib import ExitStack, closing

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.pipeline.checkpoint.journal import Journal
from sigfleet.pipeline.sinks.files import FileSink
from tests.support.commands import in_process_and_on_ranks, read_json, verify
from tests.support.jobs import interrupted, joined_parts, run_job
from tests.support.records import Device, lines, mixed_traffic, parse_lines, write_lines

METER = Device("meter")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "records", mixed_traffic(300)[0])
    return tmp_path


@in_process_and_on_ranks
def test_the_parts_equal_the_one_file(ranks, folder):
    piped = lines([METER.carrying()] * 9)
    inputs = ["records", "-", "records", "--batch-size=8", "--threads=2"]
    assert verify(*inputs, "-o", "out/", "--report", "report", *ranks, input=piped).status == 1
    assert joined_parts(folder / "out") == verify(*inputs, "--threads=1", input=piped).stdout
    manifest, report = read_json(folder / "out/manifest.json"), read_json(folder / "report")
    assert (manifest["sigfleet_manifest"], manifest["records"]) == (1, 609)
    assert manifest["verdicts"] == report["verdicts"]
    assert len(manifest["parts"]) > 10
    workers = [node for node in report["nodes"] if node["role"] == "worker"]
    assert sum(node["bytes_read"] for node in workers) >= 2 * (folder / "records").stat().st_size


def test_a_fresh_run_removes_the_earlier_runs_files_and_no_others(folder):
    run_job("records", output="out/")
    others = [folder / "out" / name for name in ("notes", ".run", "part-2030013100.jsonl")]
    for path in others:
        path.write_text("mine")
    run_job(write_lines(folder / "one", [METER.carrying()]), output="out/")
    for path in others:
        path.unlink()
    assert parse_lines(joined_parts(folder / "out")) == [{"index": 0, "verdict": "valid"}]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("part-000007.jsonl", "mine", "in the way"),
        ("manifest.json", "{}", "not sigfleet's"),
        ("manifest.json", '{"sigfleet_manifest": 99, "parts": []}', "format version 99"),
    ],
)
def test_other_peoples_files_are_left_alone(name, text, cause, folder):
    (folder / "out").mkdir()
    (folder / "out" / name).write_text(text)
    assert cause in verify("records", "-o", "out/").error
    assert [path.read_text() for path in (folder / "out").iterdir()] == [text]


def test_the_folder_and_its_parts_may_not_be_inputs(folder):
    run_job("records", output="out/")
    before = joined_parts(folder / "out")
    assert "add a slash" in verify("records", "-o", "out").error
    assert "also an input" in verify("out", "-o", "out/").error
    assert "also read" in verify("out/part-000000.jsonl", "-o", "out/").error
    assert joined_parts(folder / "out") == before


def test_a_run_that_loses_the_race_for_a_folder_leaves_the_parts_alone(folder, monkeypatch):
    run_job("records", output="out/")
    before, catch_up = (folder / "out/part-000001.jsonl").read_bytes(), FileSink.catch_up
    with ExitStack() as opened:

        def overtaken(*arguments):
            opened.enter_context(closing(Journal("out/.sigfleet-resume"))).begin({})
            catch_up(*arguments)

        monkeypatch.setattr(FileSink, "catch_up", overtaken)
        with pytest.raises(SigfleetError, match="in use"):
            run_job("records", output="out/")
    assert (folder / "out/part-000001.jsonl").read_bytes() == before
    assert (folder / "out/manifest.json").exists()


def test_a_bad_keyring_leaves_the_earlier_run_whole(folder):
    run_job("records", output="out/")
    before = joined_parts(folder / "out")
    assert verify("records", "--keys", "records", "-o", "out/").status == 2
    assert joined_parts(folder / "out") == before


@pytest.mark.parametrize("output", ["out/", "out"])
@pytest.mark.parametrize("skips_valid", [False, True])
def test_a_resumed_job_with_replays_equals_one_pass(output, skips_valid, folder):
    counters = [*range(150), *range(100, 200), 5000, 7]
    write_lines(folder / "records", [METER.named(json.dumps({"seq": n})) for n in counters])
    options = {
        "keyring_paths": [str(write_lines(folder / "keys", [METER.entry()]))],
        "settings": {"counter_field": "seq"},
        "skips_valid": skips_valid,
    }
    run_job("records", output="whole", threads=1, state_path="other", **options)
    with interrupted("deliver_range", after=6, saying="see --resume"):
        run_job("records", output=output, state_path="state", **options)
    assert not (folder / "out/manifest.json").exists()

    report = run_job(
        "records", output=output, batch_size=3, state_path="state", resumes=True, **options
    )
    written = joined_parts(folder / "out") if output == "out/" else (folder / "out").read_bytes()
    assert written == (folder / "whole").read_bytes()
    assert 0 < report.resumed_records < 200
    assert report.counts()["reasons"] == {"seen_before": 50, "too_old": 1}
    again = run_job("records", output="again", state_path="state", **options)
    assert again.tally.by_verdict()["replayed"] == len(counters)


def test_a_lost_part_is_made_again_on_resuming(folder, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(FileSink, "finish", lambda _: None)
        run_job("records", output="out/")
    (folder / "out/part-000002.jsonl").unlink()
    assert 0 < run_job("records", output="out/", resumes=True).resumed_records < 300
    assert joined_parts(folder / "out") == verify("records").stdout
