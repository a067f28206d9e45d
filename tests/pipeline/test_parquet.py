"""Parquet as the input of `verify`."""

import gzip
import itertools
import os
import subprocess
import sys
from pathlib import Path
from random import Random

import duckdb
import numpy
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sigfleet
from sigfleet.common.errors import SigfleetError
from sigfleet.common.ranges import Range, RangeVerified, VerifyRange
from sigfleet.master.excerpts import _excerpt
from sigfleet.worker.ranges import RangeWorker
from tests.support.commands import SIGFLEET, in_process_and_on_ranks, read_json, run, verify
from tests.support.jobs import interrupted, run_job
from tests.support.records import parse_lines
from tests.support.tables import by_the_command, outcomes, readings, table_of, write_keys

RECORDS = readings(300)
TABLE = table_of(RECORDS)
KEYS = ("--keys", "keys.jsonl")


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return by_the_command(RECORDS, tmp_path_factory.mktemp("parquet"))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_keys(tmp_path)
    pq.write_table(TABLE, "r.parquet", row_group_size=25)
    return tmp_path


def job(*inputs, **options):
    report = run_job(*inputs, output="out", keyring_paths=["keys.jsonl"], **options)
    with open("out", "rb") as file:
        return report, parse_lines(file.read())


WRITERS = {
    "pyarrow": lambda path: pq.write_table(TABLE, path),
    "delta": lambda path: pq.write_table(
        TABLE,
        path,
        use_dictionary=False,
        column_encoding={"message": "DELTA_BYTE_ARRAY"},
        data_page_version="2.0",
        compression="zstd",
    ),
    "polars": lambda path: (
        pl.from_arrow(TABLE).cast({"key_id": pl.Categorical}).write_parquet(path)
    ),
    "views": lambda path: pq.write_table(pa.table(pl.from_arrow(TABLE)), path),
    "pandas": lambda path: TABLE.to_pandas().set_index("id").to_parquet(path),
    "duckdb": lambda path: duckdb.connect().from_arrow(TABLE).write_parquet(path),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_each_writers_file_is_verified_and_sorted_with_all_columns(writer, expected):
    WRITERS[writer]("any name")
    _, verdicts = job("any name", valid_path="good", rejected_path="bad", batch_size=64)
    assert outcomes(verdicts) == expected
    whole, is_valid = pq.read_table("any name"), [each[3] == "valid" for each in expected]
    for path, wanted in (("good", True), ("bad", False)):
        rows = [
            row for row, valid in zip(whole.to_pylist(), is_valid, strict=True) if valid == wanted
        ]
        assert pq.read_table(path).to_pylist() == rows
        assert pq.read_schema(path) == whole.schema


@in_process_and_on_ranks
def test_workers_read_row_groups_and_only_the_columns_that_they_need(ranks, expected):
    ballast = pa.array([Random(n).randbytes(20_000) for n in range(300)])
    pq.write_table(TABLE.append_column("picture", ballast), "wide", row_group_size=25)
    ended = verify("wide", *KEYS, "--batch-size=8", "--threads=2", "--report=report", *ranks)
    assert outcomes(ended.lines) == expected
    rows = [each["index"] + 1 for each in ended.lines if "line" in each]
    assert list(filter(None, ended.column("line"))) == rows != []
    nodes = read_json(Path("report"))["nodes"]
    assert 0 < nodes[-1]["bytes_read"] < os.path.getsize("wide") / 5


def test_any_cut_gives_the_verdicts_of_one_pass(monkeypatch):
    rng, splits, verify_range = Random(5), [], RangeWorker.verify

    def noting(self, task):
        splits.append(task.range.split)
        return verify_range(self, task)

    monkeypatch.setattr(RangeWorker, "verify", noting)
    for _ in range(15):
        for name in "ab":
            with pq.ParquetWriter(name, TABLE.schema) as writer:
                for _ in range(rng.choice([0, 1, 12])):
                    writer.write_table(TABLE[rng.randrange(200) :][: rng.choice([0, 1, 9, 30])])
        inputs = ["a", "r.parquet", "b"]
        _, whole = job(*inputs, threads=1, batch_size=1000)
        assert job(*inputs, threads=rng.randint(2, 3), batch_size=rng.randint(2, 12))[1] == whole
    assert sum(bool(each and each.span) for each in splits) > 100


def test_a_worker_that_cannot_see_the_file_is_sent_its_row_groups(expected, monkeypatch):
    ballast = pa.array([Random(n).randbytes(5000) for n in range(300)])
    pq.write_table(TABLE.append_column("picture", ballast), "wide", row_group_size=25)
    verify_range, outcomes_of_ranges = RangeWorker.verify, []

    def blind(self, task):
        old = task.range
        files = [file._replace(path="elsewhere") for file in old.files]
        excerpts = [_excerpt(file, old.split) for file in old.files]
        sent = Range(old.number, files, old.split, old.format, old.batch_size, old.now, excerpts)
        outcomes_of_ranges.append(verify_range(self, VerifyRange(sent, task.oldest_open)))
        return outcomes_of_ranges[-1]

    monkeypatch.setattr(RangeWorker, "verify", blind)
    assert outcomes(job("wide")[1]) == expected
    assert [type(each) for each in outcomes_of_ranges] == [RangeVerified] * 12


@pytest.mark.parametrize("threads", [1, 2])
def test_a_job_resumes_within_a_row_group(threads, expected):
    with interrupted("deliver", after=9, saying="see --resume"):
        job("r.parquet", threads=1, batch_size=7)
    report, verdicts = job("r.parquet", threads=threads, batch_size=3, resumes=True)
    assert (report.resumed_records, outcomes(verdicts)) == (63, expected)


def test_a_folder_as_spark_or_dask_leaves_it(folder, expected):
    (folder / "set").mkdir()
    for number in range(3):
        pq.write_table(TABLE[100 * number :][:100], f"set/part-{number}.parquet")
    pq.write_metadata(TABLE.schema, "set/_common_metadata")
    (folder / "set/_SUCCESS").touch()
    ended = verify("set", *KEYS, "-o", "out", "--rejected-out", "-")
    assert outcomes(parse_lines((folder / "out").read_bytes())) == expected
    rejected = pq.read_table(pa.BufferReader(ended.stdout))["id"].to_pylist()
    assert rejected == [each[1] for each in expected if each[3] != "valid"]


@pytest.mark.parametrize("inputs", [("r.parquet", "other"), ("r.parquet", "l"), ("l", "r.parquet")])
def test_unlike_inputs_cannot_share_a_copy(inputs, folder):
    pq.write_table(TABLE.drop_columns("tags"), "other")
    (folder / "l").write_text('{"key_id":"0","message":"a","signature":"00"}')
    with pytest.raises(SigfleetError, match=f"{inputs[1]} differs in format or columns"):
        job(*inputs, valid_path="good")


def test_explain_names_the_row(expected):
    index = next(n for n, each in enumerate(expected) if each[3] == "invalid")
    said = run(SIGFLEET, "explain", "r.parquet", *KEYS, "--index", index).stdout.decode()
    assert f"r.parquet, row {index + 1}, id r{index}): invalid" in said


def test_what_cannot_be_read_as_parquet_says_why(folder):
    data = (folder / "r.parquet").read_bytes()
    (folder / "packed").write_bytes(gzip.compress(data))
    (folder / "cut").write_bytes(data[:-100])
    pq.write_table(TABLE.set_column(2, "message", pa.array([1.5] * 300)), "numbers")
    with pa.ipc.new_file("feather", TABLE.schema) as writer:
        writer.write(TABLE)
    assert "only as a file of its own" in verify(input=data[:4000]).error
    assert "only as a file of its own" in verify("packed").error
    assert "cannot read cut: its Parquet data is damaged" in verify("cut").error
    assert "is damaged" in verify("keys.jsonl", "--format=parquet").error
    assert (
        "cannot read numbers: the column 'message' has the type double" in verify("numbers").error
    )
    assert "an Arrow or Feather file" in verify("feather").error


def test_damage_anywhere_is_an_error_or_harmless(folder, expected):
    pq.write_table(TABLE[:60], "sound", row_group_size=20, write_page_checksum=True)
    data, rng, errors = (folder / "sound").read_bytes(), Random(1), 0
    for _ in range(150):
        at = rng.randrange(5, len(data))
        (folder / "hurt").write_bytes(
            data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
        )
        try:
            _, verdicts = job("hurt", threads=1, batch_size=100)
        except SigfleetError:
            errors += 1
            continue
        # A column whose name is damaged is not read, and its records are then malformed.
        assert len(verdicts) == 60
        assert all(
            wanted[3] == "valid"
            for got, wanted in zip(verdicts, expected, strict=False)
            if got["verdict"] == "valid"
        )
    assert errors > 50


def test_no_bit_of_a_columns_entry_in_the_footer_ends_the_process(folder):
    pq.write_table(TABLE.select(["signature"])[:3], "sound", store_schema=False)
    data, errors = (folder / "sound").read_bytes(), 0
    footer = range(len(data) - 8 - pq.read_metadata("sound").serialized_size, len(data) - 8)
    for at, bit in itertools.product(footer, [1, 2, 16]):
        (folder / "hurt").write_bytes(data[:at] + bytes([data[at] ^ bit]) + data[at + 1 :])
        try:
            assert len(sigfleet.verify(folder / "hurt")) == 3
        except SigfleetError:
            errors += 1
    assert errors > 50


def test_an_empty_keyring_may_stand_beside_another():
    pq.write_table(pa.table({"key_id": ["a"], "public_key": ["b"]})[:0], "none")
    assert "valid" in verify("r.parquet", *KEYS, "--keys", "none").column("verdict")


def test_long_lists_are_copied_in_little_memory():
    waves = pa.FixedSizeListArray.from_arrays(pa.repeat(0.0, 300 * 60_000), 60_000)
    pq.write_table(TABLE.append_column("wave", waves), "waves")
    assert peak_mebibytes("waves", "--valid-out=good") < 450
    assert pq.read_metadata("good").num_rows > 150


def test_the_rows_before_a_damaged_group_get_their_verdicts(folder, expected):
    data = bytearray((folder / "r.parquet").read_bytes())
    at = pq.read_metadata("r.parquet").row_group(7).column(0).dictionary_page_offset
    data[at : at + 8] = b"\xff" * 8
    (folder / "hurt").write_bytes(data)
    with pytest.raises(SigfleetError, match="cannot read hurt: its Parquet data is damaged"):
        job("hurt")
    assert outcomes(parse_lines((folder / "out.partial").read_bytes())) == expected[:175]


def test_a_page_that_unpacks_beyond_the_ratio_is_refused_whatever_the_footer_says(folder):
    bomb = pa.table({"key_id": ["0"], "signature": [b"1"], "message": [bytes(40 << 20)]})
    pq.write_table(bomb, "bomb", compression="zstd", use_dictionary=False, write_statistics=False)
    data = (folder / "bomb").read_bytes()
    claimed = pq.read_metadata("bomb").row_group(0).column(2).total_uncompressed_size
    in_thrift = bytes(2 * claimed >> shift & 0x7F | 0x80 * (shift < 21) for shift in (0, 7, 14, 21))
    (folder / "liar").write_bytes(data.replace(in_thrift, b"\x82\x80\x80\0"))
    assert pq.read_metadata("liar").row_group(0).column(2).total_uncompressed_size == 1
    for name in ("bomb", "liar"):
        with pytest.raises(SigfleetError, match=r"over 200 times .* \(--max-gzip-ratio\)"):
            job(name)
    assert job("bomb", settings={"gzip_ratio": 10**6})[1][0]["reason"] == "too_long"


def peak_mebibytes(*arguments):
    """The child is started by a small process, since it inherits its parent's peak."""
    script = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], stdout=s.DEVNULL); "
    script += "print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    command = [sys.executable, "-c", script, SIGFLEET, "verify", *KEYS, *arguments]
    return int(subprocess.check_output(command)) >> 10


def test_a_long_value_that_a_dictionary_repeats_takes_little_memory():
    message = pa.DictionaryArray.from_arrays([0] * 1500, [Random(0).randbytes(900_000)])
    table = pa.table({"key_id": ["x"] * 1500, "signature": [b"1"] * 1500, "message": message})
    for keeps_type in (True, False):
        pq.write_table(table, "repeats", store_schema=keeps_type)
        assert peak_mebibytes("repeats", "--threads=1", "--report=report") < 600
        assert read_json(Path("report"))["records"] == 1500


@pytest.mark.parametrize("group_rows", [5000, 10**9], ids=["many groups", "one group"])
def test_ten_times_the_rows_take_no_more_memory(group_rows):
    peaks = []
    for rows in (600_000, 6_000_000):  # Both fill the queues, which grow with the batch size.
        noise = pa.py_buffer(numpy.random.default_rng(0).bytes(64 * rows))
        signatures = pa.Array.from_buffers(pa.binary(64), rows, [None, noise])
        same = pa.repeat("stranger", rows)
        table = pa.table({"key_id": same, "message": same, "signature": signatures})
        pq.write_table(table, "big", row_group_size=group_rows)
        options = ["--threads=2", "--output-format=parquet", "-o", "out", "--batch-size=1024"]
        peaks.append(peak_mebibytes("big", *options))
        assert pq.read_metadata("out").num_rows == rows
    # The larger file has 330 MiB more.
    assert peaks[1] < peaks[0] + 45
