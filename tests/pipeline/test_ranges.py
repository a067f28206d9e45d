"""However files are cut into ranges, the verdicts are those of one pass over them."""

import gzip
import json
from random import Random

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.worker.ranges import RangeWorker
from tests.support.commands import in_process_and_on_ranks, read_json, verify
from tests.support.jobs import run_job
from tests.support.records import Device, lines, mixed_traffic, parse_lines, write_lines

METER = Device("meter")
BOM = "\ufeff"
MAX_RECORD_BYTES = 2000
HEADER = "id,key_id,message,signature"
ROW = f"0,meter,21.5,{METER.named()['signature']}"
TEXTS = ["21.5", f"a\n{ROW}\n{ROW}\nb", f'"\r\n{HEADER}\r\n', "\n" * 300, "é" * 200]
SIGNATURES = {text: METER.named(text)["signature"] for text in TEXTS}


def awkward_csv(rng):
    def row(number):
        text = rng.choice(TEXTS)
        cell = text.replace('"', '""')
        return f'{number},meter,"{cell}",{SIGNATURES[text]}'

    odd = ["", ",,,", HEADER, BOM + ROW, "junk", ROW + "x" * 5000, ROW + ",spare"]
    plain_share = rng.choice([0, 0.9])
    rows = (
        ROW if rng.random() < plain_share else rng.choice([row(n), row(n), rng.choice(odd)])
        for n in range(rng.randint(20, 80))
    )
    return ["A title"] * rng.randint(0, 1) + [HEADER, *rows]


def awkward_json_lines(rng):
    def record(number):
        text = rng.choice(TEXTS)
        fields = {"id": number, "key_id": "meter", "message": text, "signature": SIGNATURES[text]}
        return json.dumps(fields, ensure_ascii=False)

    odd = ["", " " * 700, "{", BOM + record(0), "x" * 5000, record(0)[:-9], record(0) + "\r\r"]
    count = rng.randint(20, 80)
    return [rng.choice(odd) if rng.random() < 0.3 else record(n) for n in range(count)]


@pytest.fixture
def verified_ranges(monkeypatch):
    ranges, verify = [], RangeWorker.verify

    def noting(self, task):
        ranges.append(task.range)
        return verify(self, task)

    monkeypatch.setattr(RangeWorker, "verify", noting)
    return ranges


@pytest.mark.parametrize("make", [awkward_csv, awkward_json_lines])
def test_any_cut_gives_the_verdicts_indexes_and_lines_of_one_pass(make, tmp_path, verified_ranges):
    rng, keys = Random(17), write_lines(tmp_path / "keys", [METER.entry()])
    options = {"keyring_paths": [str(keys)], "settings": {"record_bytes": MAX_RECORD_BYTES}}
    paths, seen = [tmp_path / "a", tmp_path / "b"], set()
    for _ in range(60):
        for path in paths:
            end = rng.choice(["\n", "\r\n"])
            text = rng.choice(["", BOM]) + end.join(make(rng)) + rng.choice(["", end])
            path.write_bytes(text.encode())
        run_job(*paths, output=tmp_path / "one", threads=1, batch_size=1000, **options)
        whole = (tmp_path / "one").read_bytes()
        threads, batch_size = rng.randint(2, 20), rng.randint(1, 3)
        run_job(*paths, output=tmp_path / "cut", threads=threads, batch_size=batch_size, **options)
        assert (tmp_path / "cut").read_bytes() == whole
        seen |= {each.get("reason") for each in parse_lines(whole)}
    assert {None, "too_long"} < seen
    assert sum(bool(each.split) for each in verified_ranges) > 1000


def test_lost_framing_in_a_range_ends_the_run_at_the_same_line(tmp_path):
    path = write_lines(tmp_path / "f", [HEADER, *[ROW] * 50, '1,meter,"open', *[ROW] * 50])
    with pytest.raises(SigfleetError, match="line 52: a quote is not closed"):
        run_job(path, output=tmp_path / "out")
    assert len(parse_lines((tmp_path / "out.partial").read_bytes())) == 50


def test_many_packed_files_go_to_workers_whole(tmp_path, verified_ranges):
    records, truth = mixed_traffic(120)
    paths = [tmp_path / f"{number}.gz" for number in range(6)]
    for number, path in enumerate(paths):
        path.write_bytes(gzip.compress(lines(records[20 * number :][:20])))
    run_job(*paths, output=tmp_path / "out")
    verdicts = parse_lines((tmp_path / "out").read_bytes())
    assert [(each["index"], each["verdict"]) for each in verdicts] == list(enumerate(truth))
    assert sorted(file.name for each in verified_ranges for file in each.files) == list(
        map(str, paths)
    )


def test_a_folder_means_its_visible_files_in_sorted_order(tmp_path):
    for name in ["b", "a10", "a2", ".hidden", "inner/c"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        write_lines(tmp_path / name, [METER.carrying(id=name)])
    ended = verify(tmp_path)
    assert (ended.status, ended.column("id")) == (0, ["a10", "a2", "b"])
    assert "inner is a folder within an input, and is not read" in ended.stderr
    assert "its folder is an input" in verify(tmp_path, "-o", tmp_path / "verdicts").error


@in_process_and_on_ranks
def test_skip_valid_keeps_true_indexes_and_counts(ranks, tmp_path):
    records, truth = mixed_traffic(300)
    path, report = write_lines(tmp_path / "f", records), tmp_path / "report"
    ended = verify(
        path, "--skip-valid", "--batch-size=8", "--threads=2", "--report", report, *ranks
    )
    expected = [(index, each) for index, each in enumerate(truth) if each != "valid"]
    assert [(each["index"], each["verdict"]) for each in ended.lines] == expected
    assert (ended.status, read_json(report)["verdicts"]["valid"]) == (1, truth.count("valid"))
    only_valid = verify("--skip-valid", input=lines([METER.carrying()]))
    assert (only_valid.status, only_valid.stdout) == (0, b"")


def test_a_file_that_shrinks_under_its_ranges_ends_the_run(tmp_path, monkeypatch):
    path, verify = write_lines(tmp_path / "f", [METER.carrying()] * 200), RangeWorker.verify

    def shrinking(self, task):
        if task.range.number == 3:
            write_lines(path, [METER.carrying()] * 100)
        return verify(self, task)

    monkeypatch.setattr(RangeWorker, "verify", shrinking)
    with pytest.raises(SigfleetError, match="during the run"):
        run_job(path, output=tmp_path / "out")


def test_a_file_that_is_rotated_under_its_ranges_is_read_to_its_end(tmp_path, monkeypatch):
    path, verify = write_lines(tmp_path / "f", [METER.carrying()] * 200), RangeWorker.verify

    def rotating(self, task):
        if task.range.number == 1:
            path.rename(tmp_path / "f.1")
            write_lines(path, ["new"] * 9000)
        return verify(self, task)

    monkeypatch.setattr(RangeWorker, "verify", rotating)
    assert run_job(path, output=tmp_path / "out").tally.by_verdict()["valid"] == 200
    assert len(parse_lines((tmp_path / "out").read_bytes())) == 200
