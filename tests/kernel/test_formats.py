"""CSV and JSON arrays as people save them, and other people's columns."""

import base64
import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import sigfleet
from sigfleet.common.settings import Settings
from sigfleet.common.verdicts import Verdicts
from sigfleet.pipeline.sources.files import batches_in
from sigfleet.worker.verifier import BatchVerifier
from tests.support.commands import verify
from tests.support.envelopes import ocmf, raw_signature
from tests.support.records import Device, line, lines, outcome, write_lines

METER = Device("meter")
KEYS = [METER.entry()]
MESSAGES = ['{"t": 21.5, "u": "°C"}', " spaced; ", "", "two\r\nlines\n", "1.5E+10", "=1+1"]
RECORDS = [METER.named(text, id=f"r{n}") for n, text in enumerate(MESSAGES)]
RECORDS.append(METER.named(id="forged", message="99.9"))
EXPECTED = [(each["id"], each["id"] != "forged") for each in RECORDS]
SIGNATURE = METER.sign(b"21.5").hex()
HEADER, ROW = "key_id,message,signature\n", f"meter,21.5,{SIGNATURE}\n"


def as_csv(records=RECORDS, title=str, **dialect) -> str:
    text = io.StringIO()
    rows = [map(title, records[0]), *(each.values() for each in records)]
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.fixture
def verify_file(tmp_path):
    def verify_file(contents, **options):
        (tmp_path / "f").write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return sigfleet.verify(tmp_path / "f", KEYS, **options)

    return verify_file


SAVED = {
    "commas": as_csv(),
    "semicolons": as_csv(delimiter=";"),
    "tabs": as_csv(delimiter="\t", lineterminator="\n"),
    "all quoted": as_csv(quoting=csv.QUOTE_ALL),
    "doubled returns": as_csv(lineterminator="\r\r\n"),
    "bare returns, and line feeds in cells": "Title\r" + as_csv(lineterminator="\r") + "\n",
    "a title that is CBOR too": "ÄNDERUNGEN\n" + as_csv(),
    "UTF-16 under a title with no ASCII": ("计量数据\r\n" + as_csv()).encode("utf-16"),
    "other headers": as_csv(title=lambda name: name.replace("_", " ").title() + " "),
    "titles": 'sep=,\r\n"Readings, hall 3",,,\r\n,,,\r\n\r\n' + as_csv(),
    "empty rows": as_csv().replace("\r\nmeter", "\r\n,,,\r\n\r\nmeter") + ",,,",
    "joined by cat": ("\ufeff" + as_csv(RECORDS[:2]) + "\ufeff" + as_csv(RECORDS[2:])),
    "UTF-16": as_csv(delimiter="\t").encode("utf-16"),
    "gzip": gzip.compress(as_csv().encode()),
    "an array": json.dumps(RECORDS),
    "an indented array": "\ufeff" + json.dumps(RECORDS, indent=2).replace("\n", "\r\n"),
    "indented objects": "\n".join(json.dumps(each, indent=2) for each in RECORDS),
}


@pytest.mark.parametrize("form", SAVED)
def test_each_gives_the_clean_files_verdicts(form, verify_file):
    assert [(each.id, bool(each)) for each in verify_file(SAVED[form])] == EXPECTED


def test_csv_on_ranks(tmp_path):
    keys = write_lines(tmp_path / "keys", KEYS)
    ended = verify("--keys", keys, "-n", 3, input=SAVED["semicolons"].encode())
    assert [(each["id"], each["verdict"] == "valid") for each in ended.lines] == EXPECTED


VERIFIER = BatchVerifier(Settings(), None)


@given(st.lists(st.text(' ",;\t\r\nxé'), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_cells_are_read_as_pythons_csv_module_wrote_them(texts, separator):
    data = as_csv([METER.carrying(text, id=n) for n, text in enumerate(texts)], delimiter=separator)
    verdicts = Verdicts(
        VERIFIER.verify(each).verdicts
        for each in batches_in(data.encode(), "csv", Settings(), 2, 0)
    )
    assert verdicts.valid == [True] * len(texts)


def test_a_space_after_every_separator_and_old_line_ends(verify_file):
    assert verify_file((HEADER + ROW * 2).replace(",", ", ")).valid == [True, True]
    assert verify_file((HEADER + ROW * 2).replace("\n", "\r")).valid == [True, True]


def test_a_return_in_an_oversized_first_line_hides_no_record(verify_file):
    junk = b"{}\r" + b"x" * (2 << 20)
    assert verify_file(lines([junk, METER.named(), METER.named()])).valid[-2:] == [True, True]


def test_a_row_above_the_header_is_no_title(verify_file):
    with pytest.raises(sigfleet.SigfleetError, match="line 1: a row of data stands above"):
        verify_file(f"meter,21.5,{METER.sign(b'21.5').hex(':')}\n{HEADER}{ROW}")


def test_an_unknown_field_does_not_make_a_record_a_jws(verify_file):
    assert verify_file(line({"protected": True, "ocmf": ocmf(METER)}))


def test_an_empty_cell_is_absent_beside_its_alternative(verify_file):
    rows = f"key_id,message,message_hex,signature\nmeter,,32312e35,{SIGNATURE}\n"
    assert (
        verify_file(rows + f"meter,21.5,,{SIGNATURE}\nmeter,,,{METER.sign(b'').hex()}").valid
        == [True] * 3
    )


@pytest.mark.parametrize(
    ("row", "reason", "cause"),
    [
        (f"meter,21,5,{SIGNATURE}", "bad_csv", "must be quoted"),
        (f'meter,"{{"t":1}}",{SIGNATURE}', "bad_csv", "must be doubled"),
        ("meter,21.5,3.04402E+139", "bad_field", "signature was destroyed by a spreadsheet"),
        ("meter,21.5,#NAME?", "bad_field", "signature was destroyed by a spreadsheet"),
        (f"meter,21.5 °C,{SIGNATURE}", "bad_field", "save the file as CSV UTF-8"),
        ("meter,21.5", "missing_field", "signature"),
        (f'meter,"{"x" * (3 << 20)}",00', "too_long", "--max-record-bytes"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_row_is_named_and_its_neighbours_are_verified(row, reason, cause, verify_file):
    before, bad, after = verify_file(f"{HEADER}{ROW}{row}\n{ROW}".encode("cp1252"))
    assert (before.verdict, bad.reason, bad.line, after.verdict) == ("valid", reason, 3, "valid")
    assert cause in bad.detail


LOST = {
    "unclosed": (HEADER + ROW + 'meter,"21.5,00\n' + ROW * 3, "line 3: a quote is not closed"),
    "closed rows later": (
        HEADER + ROW + 'meter,"a,00\n' + ROW + 'meter,"b",00\n',
        "line 3: a quote",
    ),
    "closed at a row's end": (
        HEADER + ROW + '"meter,a,00\n' + ROW + 'meter,b,00"\n',
        "line 3: a quote",
    ),
    "never ending": (HEADER + ROW + 'meter,"21.5,00\n' + ROW * 20_000, "line 3: a quote"),
    "an array cut short": (f"[\n{json.dumps(METER.named())},\n", "line 3: the JSON array is never"),
    "an unclosed string": (
        f'[{json.dumps(METER.named())},\n{{"id":"a}},\n{{}}]',
        "line 2: a JSON value",
    ),
}


@pytest.mark.parametrize(("contents", "cause"), LOST.values(), ids=LOST)
def test_lost_framing_ends_the_run_with_its_position(contents, cause, tmp_path):
    ended = verify("--keys", write_lines(tmp_path / "keys", KEYS), input=contents.encode())
    assert ended.column("verdict") == ["valid"]
    assert cause in ended.error


def test_unknown_columns_ask_for_a_map(verify_file):
    export = "Device,Reading,Sig\n" + ROW
    with pytest.raises(sigfleet.SigfleetError, match="--field NAME=COLUMN"):
        verify_file(export)
    assert verify_file(
        export, fields={"key_id": "device", "message": "Reading", "signature": "sig"}
    )


def uplink(data: bytes, **changes) -> dict:
    payload = {"f_port": 1, "frm_payload": base64.b64encode(data).decode()}
    return {"end_device_ids": {"device_id": "meter"}, "uplink_message": payload, **changes}


def test_a_lorawan_uplink_needs_no_script(tmp_path):
    frame = b"\x01\x02\xff" + raw_signature(METER, b"\x01\x02\xff")
    records = [uplink(frame, message="theirs"), uplink(b"\0" + frame[1:]), uplink(b"\1"), {}]
    ended = verify(
        *("--keys", write_lines(tmp_path / "keys", KEYS), "-n", 2),
        *("--field", "key_id=end_device_ids.device_id"),
        *("--field", "message_b64=uplink_message.frm_payload[:-64]"),
        *("--field", "signature=uplink_message.frm_payload[-64:]"),
        input=lines(records),
    )
    assert ended.column("reason") == [None, "bad_signature", "bad_field", "missing_field"]
    assert "--field finds nothing at end_device_ids.device_id" in ended.lines[3]["detail"]


@pytest.mark.parametrize(
    ("members", "path", "expected"),
    [
        ('"a": [0, {"b": "21.5"}]', "a[1].b", "valid"),
        ('"a": [0, {"b": "21.5"}]', "$.a.1.b", "valid"),
        ('"a.b": "21.5"', "a.b", "valid"),
        ('"a": "{\\"b\\": \\"21.5\\"}"', "a.b", "valid"),
        ('"hash": "21.5"', "hash", "valid"),
        ('"a": {"b": "21.5", "b": "99"}', "a.b", "malformed: repeated_field"),
        ('"a": {"b": "21.5"}, "a.b": "99"', "a.b", "malformed: repeated_field"),
        ('"message": "21.5"', "a.b", "malformed: missing_field"),
    ],
)
def test_paths(members, path, expected):
    record = f'{{"key_id": "meter", "signature": "{SIGNATURE}", {members}}}'
    assert outcome(record, KEYS, fields={"message": path}) == expected


def test_a_nested_object_keeps_its_signed_bytes():
    signature = METER.sign(b'{"t" : 0.00}').hex()
    record = f'{{"key_id": "meter", "signature": "{signature}", "a": {{"b": {{"t" : 0.00}}}}}}'
    assert outcome(record, KEYS, fields={"message": "a.b"}) == "valid"


def test_a_database_export_with_json_bytes_and_envelopes_in_its_columns(verify_file):
    row = {"meta": '{"device": "meter"}', "body": "\\x32312e35", "sig": "\\x" + SIGNATURE}
    fields = {"key_id": "meta.device", "message_hex": "body", "signature": "sig"}
    assert verify_file(as_csv([row]), fields=fields)
    assert verify_file(
        as_csv([{"Session": 7, "Signed Value": ocmf(METER)}]), fields={"ocmf": "signed_value"}
    )


@pytest.mark.parametrize(
    ("field", "cause"),
    [("sig=x", "not one of id, key_id"), ("id", "NAME=PATH"), ("id=", "needs a column")],
)
def test_a_bad_map_is_refused(field, cause):
    assert cause in verify("--field", field, input=line(METER.carrying())).error
