"""The API on the tables of pyarrow, Polars, pandas, DuckDB and Dask."""

import dataclasses
import sqlite3
import sys
import tracemalloc
import uuid
from datetime import UTC, date, datetime

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import sigfleet
from sigfleet.common.batches import DEFAULT_BATCH_SIZE
from tests.support.commands import run
from tests.support.records import Device, line, parse_lines
from tests.support.tables import DEVICES, by_the_command, outcomes, readings, table_of

RECORDS = readings(200)
TABLE = table_of(RECORDS)
OBJECTS = pl.Series(TABLE["message"].to_pylist(), dtype=pl.Object)
KEYS = {device.name: device.point for device in DEVICES}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    found = by_the_command(RECORDS, tmp_path_factory.mktemp("tables"))
    assert {each[3] for each in found} == {"valid", "invalid", "malformed", "untrusted"}
    return found


def verified(table, keys=KEYS, **options):
    return outcomes(pa.table(sigfleet.verify(table, keys, **options)).to_pylist())


def with_column(name, column):
    return TABLE.drop_columns(name).append_column(name, column)


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda table: table, id="pyarrow"),
        pytest.param(lambda table: table.to_batches()[0], id="record batch"),
        pytest.param(lambda table: table.to_reader(7), id="reader"),
        pytest.param(pl.from_arrow, id="polars"),
        pytest.param(lambda t: pl.from_arrow(t).cast({"key_id": pl.Categorical}), id="categorical"),
        pytest.param(lambda t: pl.from_arrow(t).with_columns(curve=None), id="column of nulls"),
        pytest.param(lambda table: table.to_pandas(), id="pandas"),
        pytest.param(lambda t: t.to_pandas().astype(object).assign(x=[1, "a"] * 100), id="objects"),
        pytest.param(lambda t: t.to_pandas().astype({"key_id": float}), id="float ids"),
        pytest.param(lambda table: table.to_pandas().set_index(["id", "signature"]), id="index"),
        pytest.param(
            lambda t: t.to_pandas().set_axis([1, "a"] * 100).assign(payload=[1, "a"] * 100),
            id="mixed",
        ),
        pytest.param(lambda table: duckdb.connect().from_arrow(table), id="duckdb"),
    ],
)
def test_each_library_gets_the_verdicts_of_the_command(convert, expected):
    assert verified(convert(TABLE)) == expected


@pytest.mark.parametrize("kind", [pa.large_string(), pa.string_view(), pa.binary()], ids=str)
@pytest.mark.parametrize("name", ["message", "key_id"])
def test_text_of_any_kind(name, kind, expected):
    assert verified(with_column(name, TABLE[name].cast(kind))) == expected


@pytest.mark.parametrize(
    "kind", [pa.int8(), pa.uint16(), pa.int64(), pa.decimal128(20, 0)], ids=str
)
def test_ids_may_be_integers(kind, expected):
    assert verified(with_column("key_id", TABLE["key_id"].cast(kind))) == expected


@pytest.mark.parametrize("name", ["message", "signature", "key_id"])
def test_dictionaries(name, expected):
    assert verified(with_column(name, TABLE[name].dictionary_encode())) == expected


def test_ids_may_be_uuids():
    name = uuid.UUID(int=0x1234 << 100)
    ids, record = pa.array([name.bytes], pa.uuid()), DEVICES[0].named()
    table = pa.table(
        {"id": ids, "key_id": ids, **{n: [record[n]] for n in ("message", "signature")}}
    )
    (verdict,) = sigfleet.verify(table, pa.table({"key_id": ids, "public_key": [KEYS["0"]]}))
    assert (verdict.verdict, verdict.id, verdict.key_id) == ("valid", str(name), str(name))


def test_signatures_of_fixed_size():
    pairs = [DEVICES[0].r_and_s(text) for text in (b"a", b"b")]
    signatures = pa.array([r.to_bytes(32) + s.to_bytes(32) for r, s in pairs], pa.binary(64))
    table = pa.table({"key_id": [0, 0], "message": ["a", "c"], "signature": signatures})
    assert sigfleet.verify(table, KEYS).valid == [True, False]


def test_a_slice_of_nested_structs_with_nulls_and_offsets_of_their_own(expected):
    def shifted(columns, by, mask=None):
        padded = [pa.concat_arrays([each[:by], each]) for each in columns.values()]
        mask = mask and pa.array([True] * by + mask)
        return pa.StructArray.from_arrays(padded, list(columns), mask=mask)[by:]

    flat = {name: TABLE[name].chunk(0) for name in TABLE.column_names}
    inner = shifted({"sig": flat["signature"], "nothing": pa.nulls(200)}, 3)
    is_absent = [n % 10 == 0 for n in range(200)]
    outer = shifted({"proof": inner, "tags": flat["tags"]}, 5, is_absent)
    table = with_column("signature", outer).rename_columns({"signature": "up"})[11:]
    found = verified(table, fields={"signature": "up.proof.sig"})
    for got, wanted, absent in zip(found, expected[11:], is_absent[11:], strict=True):
        assert got[3:] == (("malformed", "missing_field") if absent else wanted[3:])


def test_a_field_may_lie_in_a_column_of_json(expected):
    table = pa.table({"value": [line(each) for each in RECORDS]})
    fields = {name: f"value.{name}" for name in RECORDS[0]}
    assert verified(table, fields=fields) == expected


@pytest.mark.parametrize("threads", [1, 3, None])
def test_many_batches_stay_in_order_on_any_number_of_threads(threads):
    copies = 2 * DEFAULT_BATCH_SIZE // 200 + 5
    verifier, valid = sigfleet.Verifier(KEYS, threads=threads), sigfleet.verify(TABLE, KEYS).valid
    for records in (pa.concat_tables([TABLE] * copies), RECORDS * copies):
        verdicts = verifier.verify(records)
        assert verdicts.valid == valid * copies
        assert pa.table(verdicts)["index"].to_pylist() == list(range(200 * copies))


def test_threads_leave_an_iterator_on_the_callers_thread():
    with sqlite3.connect(":memory:") as database:
        rows = database.execute("select ?", [line(DEVICES[0].named())])
        assert sigfleet.verify((text for (text,) in rows), KEYS, threads=2)


def test_no_python_runs_for_a_row_and_no_message_is_copied():
    record = DEVICES[0].named("x" * 2000)
    table, verifier, calls = pa.Table.from_pylist([record] * 5000), sigfleet.Verifier(KEYS), []
    verifier.verify(table[:1])
    tracemalloc.start()
    sys.setprofile(lambda *_: calls.append(None))
    try:
        verdicts = verifier.verify(table)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        sys.setprofile(None)
        tracemalloc.stop()
    assert verdicts.counts["valid"] == 5000
    assert len(calls) < 2000
    assert peak < table.nbytes / 20


@pytest.mark.parametrize(
    ("table", "fields", "cause"),
    [
        (with_column("message", pa.array([21.5] * 200)), {}, "'message' has the type double"),
        (with_column("signature", TABLE["tags"]), {}, "'signature' has the type list"),
        (with_column("message", pa.array([{"t": 1}] * 200)), {}, "'message' has the type struct"),
        (TABLE.drop_columns("signature")[:0], {}, "no column named signature, only 'id', 'key_id'"),
        (TABLE, {"signature": "sigg"}, "no column for signature=sigg, only"),
        (TABLE.to_pandas().rename(columns={"signature": "sig"}), {}, "'sig', 'tags'"),
        (TABLE.to_pandas().assign(message=[1, "a"] * 100), {}, "'message' must have values of one"),
        (pl.from_arrow(TABLE).with_columns(id=pl.lit(1, pl.Int128)), {}, "'id' has the type"),
        (pl.from_arrow(TABLE).with_columns(message=OBJECTS), {}, "'message' has the type object"),
        (TABLE, {"signature": "tags[*]"}, "a row of its own"),
    ],
)
def test_a_table_that_cannot_be_read_says_why(table, fields, cause):
    with pytest.raises(sigfleet.SigfleetError, match=cause):
        sigfleet.verify(table, KEYS, fields=fields)


def test_a_lazy_frame_is_not_taken_for_the_names_of_its_columns():
    with pytest.raises(TypeError, match="LazyFrame has no Arrow stream"):
        sigfleet.verify(pl.from_arrow(TABLE).lazy(), KEYS)


def test_a_query_result_with_columns_is_still_a_sequence_of_records(expected):
    class Result(list):
        def columns(self): ...

    assert verified(Result(RECORDS)) == expected


def test_a_series_is_still_a_sequence_of_records(expected):
    texts = [line(each) for each in RECORDS]
    assert verified(pl.Series(texts)) == verified(pd.Series(texts)) == expected


@pytest.mark.parametrize(
    "convert",
    [
        pytest.param(lambda column: column.chunk(0), id="array"),
        pytest.param(lambda column: column.chunk(0).cast(pa.binary_view()), id="views"),
        pytest.param(lambda c: pa.chunked_array(c[:70].chunks + c[70:].chunks), id="chunks"),
        pytest.param(pl.from_arrow, id="polars"),
        pytest.param(lambda c: c.to_pandas().set_axis(range(200, 0, -1)), id="pandas"),
        pytest.param(lambda column: column.to_numpy(), id="numpy"),
        pytest.param(lambda column: pl.Series(column.to_pylist(), dtype=pl.Object), id="objects"),
    ],
)
def test_verify_columns_takes_arrays(convert, expected):
    columns = {f"{name}s": convert(TABLE[name]) for name in ("message", "signature", "key_id")}
    verdicts = sigfleet.Verifier(KEYS).verify_columns(**columns)
    assert [each[2:] for each in outcomes(pa.table(verdicts).to_pylist())] == [
        each[2:] for each in expected
    ]


def test_numpy_keeps_the_zeros_that_end_a_signature():
    device = DEVICES[0]
    ending = next(m for m in map(b"%d".__mod__, range(9999)) if device.sign(m).endswith(b"\0"))
    messages = [ending, *(b"m%d" % n for n in range(9))]
    fixed = [b"".join(n.to_bytes(32) for n in device.r_and_s(each)) for each in messages]
    for signatures in (
        np.array(list(map(device.sign, messages))),
        np.array(fixed),
        np.array([each.hex().encode() for each in fixed], "U").astype("U200"),
        np.frombuffer(b"".join(fixed), np.uint8).reshape(-1, 64),
    ):
        given = {"signatures": signatures, "key_ids": np.zeros(10, int)}
        assert sigfleet.Verifier(KEYS).verify_columns(messages=np.array(messages), **given)


@pytest.mark.parametrize("form", ["pyarrow", "polars", "pandas", "file"])
def test_a_keyring_may_be_a_table(form, tmp_path):
    table = pa.table(
        {
            "key_id": [9, 0, 1, 2],
            "public_key": [Device("other").point, *KEYS.values()],
            "not_after": [None, None, datetime(2020, 1, 1, tzinfo=UTC), None],
            "not_before": [None, date(2019, 1, 1), None, None],
            "status": [None, None, None, "revoked"],
            "hash": pa.nulls(4),
        }
    )[1:]
    pq.write_table(table, path := tmp_path / "keys")
    keys = {"pyarrow": table, "polars": pl.from_arrow(table), "pandas": table.to_pandas()}
    verdicts = sigfleet.verify([each.named() for each in DEVICES], keys.get(form, path))
    assert [each.reason for each in verdicts] == [None, "expired_key", "revoked_key"]


def keyring_with(*columns):
    names, values = zip(("key_id", [0.0]), ("public_key", [KEYS["0"]]), *columns, strict=True)
    return pa.Table.from_arrays(list(map(pa.array, values)), names)


@pytest.mark.parametrize(
    ("name", "values", "reason"),
    [
        ("status", [b"revoked"], "revoked_key"),
        ("curve", [b"P-256"], None),
        (
            "not_after",
            pa.array([datetime(9999, 12, 31)], pa.timestamp("us", "Europe/Berlin")),
            None,
        ),
        ("not_after", pa.array([0], pa.timestamp("ns", "Asia/Tokyo")), "expired_key"),
        ("height", [float("nan")], None),
        ("labels", pa.array([[("room", "7")]], pa.map_(pa.string(), pa.string())), None),
    ],
)
def test_a_keyrings_columns_may_have_any_type(name, values, reason):
    assert sigfleet.verify([DEVICES[0].named()], keyring_with((name, values)))[0].reason == reason


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ([("status", ["revoked"]), ("status", ["active"])], "two columns named 'status'"),
        ([("state", [b"retired"])], "state"),
        ([("revoked", [True])], "revoked"),
    ],
)
def test_no_column_hides_that_a_key_is_withdrawn(columns, cause):
    with pytest.raises(sigfleet.SigfleetError, match=cause):
        sigfleet.Verifier(keyring_with(*columns))


def test_verdicts_are_a_table_with_the_fields_of_a_verdict():
    verdicts = sigfleet.verify(TABLE, KEYS)
    rows = [dataclasses.asdict(each) for each in verdicts]
    assert verdicts.to_arrow().to_pylist() == rows
    assert pl.DataFrame(verdicts.to_arrow()).to_dicts() == rows
    assert duckdb.sql("from verdicts").arrow().read_all().to_pylist() == rows
    assert pa.table(verdicts[3:5]).to_pylist() == rows[3:5]
    assert pa.table(verdicts[:0]).schema == pa.table(verdicts).schema
    pa.table(verdicts).validate(full=True)


def test_the_repr_counts_verdicts_and_reasons():
    records = [DEVICES[0].named()] * 1200 + [DEVICES[0].named(message="x"), Device("x").named()]
    assert repr(sigfleet.verify(records, KEYS)) == (
        "<Verdicts: 1,200 valid, 1 invalid (1 bad_signature), 1 untrusted (1 unknown_key)>"
    )


DASK = """
import sys, dask.dataframe as dd, sigfleet
from dask.distributed import Client

def verdicts_of(part):
    return sigfleet.verify(part, sys.argv[2]).to_arrow().to_pandas()

if __name__ == "__main__":
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None):
        frame = dd.read_parquet(sys.argv[1], split_row_groups=True)
        assert frame.npartitions == 4
        result = frame.map_partitions(verdicts_of, meta=verdicts_of(frame._meta)).compute()
    print(result.to_json(orient="records", lines=True), end="")
"""


def test_dask_verifies_partitions_on_a_local_cluster(expected, tmp_path):
    by_the_command(RECORDS, tmp_path)
    pq.write_table(TABLE, tmp_path / "r.parquet", row_group_size=50)
    (script := tmp_path / "script.py").write_text(DASK)
    ended = run(sys.executable, script, tmp_path / "r.parquet", tmp_path / "keys.jsonl")
    found = outcomes(parse_lines(ended.stdout))
    assert [each[1:] for each in found] == [each[1:] for each in expected], ended.stderr
