"""Verdicts as CSV and Parquet are those of JSON Lines."""

import csv
import io
import json

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from sigfleet.common.errors import SigfleetError
from tests.support.commands import in_process_and_on_ranks, verify
from tests.support.jobs import interrupted, joined_parts, run_job
from tests.support.records import Device, lines, mixed_traffic, write_lines
from tests.support.tables import outcomes

METER = Device("meter")
RECORDS = [each | {"id": f"r{each['id']}"} for each in mixed_traffic(200)[0]]
each_format = pytest.mark.parametrize("format", ["csv", "parquet"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_lines(tmp_path / "records", RECORDS)
    return tmp_path


def read(path, format):
    """By DuckDB, which takes a pattern for many files."""
    files = f"{path}part-*.{format}" if path.endswith("/") else path
    return duckdb.connect().sql(f"from read_{format}('{files}')").arrow().read_all().to_pylist()


@each_format
@in_process_and_on_ranks
@pytest.mark.parametrize("output", ["out", "out/"])
def test_all_fields_equal_those_of_json_lines(output, ranks, format, folder):
    options = ["--batch-size=8", "--threads=2", f"--output-format={format}", *ranks]
    assert verify("records", "-o", output, *options).status == 1
    rows = read(output, format)
    given = [{k: v for k, v in row.items() if v is not None and v is not False} for row in rows]
    assert given == verify("records").lines
    assert output == "out" or joined_parts(folder / "out")


@each_format
@pytest.mark.parametrize("output", ["out", "out/"])
@pytest.mark.parametrize("threads", [1, 2])
def test_a_resumed_job_equals_one_pass(threads, output, format):
    options = {"output": output, "output_format": format, "skips_valid": True, "threads": threads}
    with interrupted("_write", after=5, saying="verdicts so far"):
        run_job("records", batch_size=8, **options)
    expected = outcomes(verify("records", "--skip-valid").lines)
    if (output, format) == ("out", "parquet"):
        kept = outcomes(read("out.partial", format))
        assert kept == expected[: len(kept)] != []
        with pytest.raises(SigfleetError, match="write parts"):
            run_job("records", resumes=True, **options)
        return
    with pytest.raises(SigfleetError, match="the format of the output has changed"):
        run_job("records", resumes=True, **options | {"output_format": "jsonl"})
    assert run_job("records", resumes=True, **options).resumed_records > 0
    assert outcomes(read(output, format)) == expected


def test_counters_are_not_spent_on_a_parquet_file_that_was_not_finished(folder):
    keys = write_lines(folder / "keys", [METER.entry()])
    readings = lines(METER.named(json.dumps({"seq": n})) for n in range(5))
    options = ["--keys", keys, "--counter-field=seq", "--state=state", "--output-format=parquet"]
    assert "No space" in verify(*options, "-o", "/dev/full", input=readings).error
    for verdict in ("valid", "replayed"):
        table = pq.read_table(pa.BufferReader(verify(*options, input=readings).stdout))
        assert table["verdict"].to_pylist() == [verdict] * 5
        assert table["counter"].to_pylist() == [0, 1, 2, 3, 4]


@each_format
def test_with_nothing_to_write_the_file_still_has_its_columns(format, folder):
    options = ["--skip-valid", f"--output-format={format}", "-o", "out"]
    assert verify(*options, input=lines([METER.carrying()])).status == 0
    relation = duckdb.connect().sql(f"from read_{format}('out')")
    assert ("verdict" in relation.columns, len(relation)) == (True, 0)


def test_a_senders_text_is_no_formula_and_breaks_no_row():
    ids = ["=1+1", "+a", "-a", "@a", " =a", "\t=a", 'a,"b"\r\n=c', "a;=b", "é", -5]
    ended = verify("--output-format=csv", input=lines(METER.carrying(id=each) for each in ids))
    rows = list(csv.DictReader(io.StringIO(ended.stdout.decode(), newline="")))
    assert [row["verdict"] for row in rows] == ["valid"] * len(ids)
    assert [row["id"] for row in rows[:4]] == ["'=1+1", "'+a", "'-a", "'@a"]
    assert not any(row["id"].lstrip().startswith(("=", "+", "@", "-a")) for row in rows)
    assert rows[8]["id"] == "é"


def test_a_name_does_not_choose_the_format(folder):
    ended = verify("records", "-o", "out.CSV")
    assert "out.CSV gets JSON Lines; for csv, add --output-format csv" in ended.stderr
    assert (folder / "out.CSV").read_bytes() == verify("records").stdout
    assert "JSON Lines" not in verify("records", "-o", "out.csv", "--output-format=jsonl").stderr


def test_a_new_format_replaces_the_parts_of_the_old(folder):
    run_job("records", output="out/")
    run_job("records", output="out/", output_format="csv")
    assert joined_parts(folder / "out").startswith(b"index,")
