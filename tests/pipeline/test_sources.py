"""Framing: however the input is cut, each record is found once, at its own line."""

import gzip
import json
import os

import pytest

import sigfleet
from sigfleet.common.errors import SigfleetError
from sigfleet.common.framing import Framing
from sigfleet.common.settings import Settings
from sigfleet.pipeline.sources import files, inputs
from tests.support.commands import SIGFLEET, Running, in_process_and_on_ranks, read_json, verify
from tests.support.records import MEBIBYTE, Device, line, lines, write_lines

METER = Device("meter")
GOOD = json.dumps(METER.carrying()).encode()
BOM = "\ufeff".encode()


def places(verdicts) -> list[str | tuple[str, int]]:
    return ["valid" if each else (each.reason, each.line) for each in verdicts]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"], ids=["LF", "CRLF"])
@pytest.mark.parametrize("start", [b"", BOM], ids=["", "BOM"])
@pytest.mark.parametrize("final_newlines", [0, 1, 3])
def test_marks_line_ends_and_blank_lines(start, newline, final_newlines, tmp_path):
    def save(name, rows):
        (tmp_path / name).write_bytes(start + newline.join(rows) + newline * final_newlines)
        return tmp_path / name

    records = save("records", [GOOD, b"", b" \t", b"junk", start + GOOD, b"  " + GOOD + b" "])
    keys = save("keys", [b"", json.dumps(METER.entry()).encode()])
    verdicts = sigfleet.verify(records, keys)
    assert places(verdicts) == ["valid", ("bad_json", 4), "valid", "valid"]
    assert [each.index for each in verdicts] == [0, 1, 2, 3]


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b""], ids=repr)
def test_the_longest_record(newline, tmp_path):
    for size, expected in [(MEBIBYTE, "valid"), (MEBIBYTE + 1, ("too_long", 1))]:
        (tmp_path / "records").write_bytes(BOM + GOOD.ljust(size) + newline)
        assert places(sigfleet.verify(tmp_path / "records")) == [expected]


LONG_LINES = {
    "a record, then spaces": GOOD.ljust(9 * MEBIBYTE),
    "spaces, then a record": GOOD.rjust(9 * MEBIBYTE),
    "a record and junk, far apart": GOOD.ljust(5 * MEBIBYTE) + b"junk",
    "barely too long": GOOD.ljust(MEBIBYTE + 16),
}


@pytest.mark.parametrize("name", LONG_LINES)
@pytest.mark.parametrize("block_bytes", [65_521, MEBIBYTE + 16, 4 * MEBIBYTE])
def test_oversized_lines_across_read_blocks(name, block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", block_bytes)
    long = LONG_LINES[name]
    (tmp_path / "records").write_bytes(b"\n".join([long, GOOD, long, long, GOOD, long]))
    expected = [
        ("too_long", 1),
        "valid",
        ("too_long", 3),
        ("too_long", 4),
        "valid",
        ("too_long", 6),
    ]
    assert places(sigfleet.verify(tmp_path / "records")) == expected


@in_process_and_on_ranks
def test_oversized_lines_through_a_pipe(ranks):
    ended = verify(
        *ranks, input=lines(each for long in LONG_LINES.values() for each in (long, GOOD))
    )
    assert ended.column("reason") == ["too_long", None] * 4
    assert ended.column("line") == [1, None, 3, None, 5, None, 7, None]


@pytest.mark.parametrize("block_bytes", [1, 2, 3, 100, len(GOOD), len(GOOD) + 1])
def test_a_block_may_end_anywhere(block_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", block_bytes)
    (tmp_path / "records").write_bytes(BOM + GOOD + b"\r\n\r\n?\n" + GOOD + b"\n\n?")
    expected = ["valid", ("bad_json", 3), "valid", ("bad_json", 6)]
    assert places(sigfleet.verify(tmp_path / "records")) == expected


def test_batches_are_bounded_in_records_and_in_bytes(tmp_path):
    short = write_lines(tmp_path / "short", [GOOD] * 25)
    assert [
        each.records for each in files.read_batches([str(short)], "auto", Settings(), 10, 0)
    ] == [10, 10, 5]
    long = write_lines(tmp_path / "long", [GOOD.ljust(MEBIBYTE)] * 60)
    sizes = [each.records for each in files.read_batches([str(long)], "auto", Settings(), 1000, 0)]
    assert sum(sizes) == 60
    assert max(sizes) < 25


@pytest.mark.parametrize("buffer_bytes", [18 * MEBIBYTE, 9 * len(GOOD)], ids=["ample", "too small"])
def test_batches_are_the_same_in_whatever_memory(buffer_bytes, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 700)
    monkeypatch.setattr(files, "_SMALL_FILE_BYTES", 0)
    records = [GOOD.replace(b"{", bytes([letter])) for letter in b"abcdefghijklmnopqrstuvwxy"]
    paths = [str(write_lines(tmp_path / "records", records))] * 2
    buffers = (memoryview(bytearray(buffer_bytes)) if n % 3 else None for n in range(1000))
    batches = list(
        files.FileSource(
            paths, Framing("jsonl", Settings(), 10, 0), lambda: next(buffers)
        ).batches()
    )
    assert [each.data for each in batches] == [
        b"".join(records[n : n + 10]) for n in (0, 10, 20)
    ] * 2


@in_process_and_on_ranks
def test_each_file_is_framed_on_its_own(ranks, tmp_path):
    contents = {"a": GOOD + b"\n" + GOOD[:50], "empty": b"", "b": GOOD[50:] + b"\n\n" + GOOD}
    for name, data in contents.items():
        (tmp_path / name).write_bytes(data)
    ended = verify("a", "empty", "b", "-", "a", *ranks, input=b"\njunk", cwd=tmp_path)
    assert ended.column("index") == list(range(7))
    assert ended.column("file") == [None, "a", "b", None, "-", None, "a"]
    assert ended.column("line") == [None, 2, 1, None, 2, None, 2]


def test_small_files_of_one_layout_share_batches(tmp_path):
    rows = ["public_key,message,signature", "a,b,c"]
    contents = [[GOOD] * 4, [], [GOOD] * 4, [GOOD] * 4, rows, rows, [GOOD]]
    paths = [str(write_lines(tmp_path / str(n), each)) for n, each in enumerate(contents)]
    batches = files.read_batches(paths, "auto", Settings(), 10, 0)
    assert [each.records for each in batches] == [8, 4, 2, 1]


def test_files_before_a_damaged_one_get_their_verdicts(tmp_path):
    write_lines(tmp_path / "good", [GOOD])
    (tmp_path / "cut").write_bytes(gzip.compress(lines([GOOD]))[:-4])
    ended = verify("good", "good", "cut", cwd=tmp_path)
    assert "cannot read cut" in ended.error
    assert ended.column("verdict") == ["valid"] * 3


CHANGES = {
    "emptied": (lambda path: os.truncate(path, 0), "shrank"),
    "cut ahead of the reader": (lambda path: os.truncate(path, 50 * (len(GOOD) + 1)), "shrank"),
    "emptied and filled again": (lambda path: write_lines(path, [b" " + GOOD] * 200), "rewritten"),
}


@pytest.mark.parametrize(("change", "cause"), CHANGES.values(), ids=CHANGES)
def test_a_file_that_loses_records_while_it_is_read(change, cause, tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 1000)
    path = write_lines(tmp_path / "records", [GOOD] * 100)
    batches = files.read_batches([str(path)], "jsonl", Settings(), 10, 0)
    next(batches)
    change(path)
    with pytest.raises(SigfleetError, match=f"records: it (was )?{cause}"):
        list(batches)


@pytest.mark.parametrize("cause", ["shrank", "replaced"])
def test_a_file_that_changes_before_its_turn(cause, tmp_path):
    path = write_lines(tmp_path / "records", [GOOD] * 3)
    with Running([SIGFLEET, "verify", "-", path, "--report", tmp_path / "report"]) as running:
        running.ask(METER.carrying())
        if cause == "shrank":
            write_lines(path, [GOOD])
        else:
            write_lines(tmp_path / "new", [GOOD] * 4).replace(path)
        assert cause in running.finish().error
    assert read_json(tmp_path / "report")["complete"] is False


def test_a_file_that_grows_is_read_to_its_new_end(tmp_path, monkeypatch):
    monkeypatch.setattr(inputs, "BLOCK_BYTES", 1000)
    path = write_lines(tmp_path / "records", [GOOD] * 100)
    batches = files.read_batches([str(path)], "jsonl", Settings(), 10, 0)
    first = next(batches)
    with path.open("ab") as file:
        file.write(lines([GOOD] * 7))
    assert sum(each.records for each in [first, *batches]) == 107


def test_a_file_name_need_not_be_utf8(tmp_path):
    path = write_lines(tmp_path / os.fsdecode(b"caf\xe9"), ["junk", GOOD])
    assert verify(path).column("verdict") == ["malformed", "valid"]


ALTERED = METER.carrying(message="altered")
OTHER_FORMATS = {
    "UTF-16": lambda rows: lines(rows).decode().encode("utf-16"),
    "gzip": lambda rows: gzip.compress(lines(rows), mtime=0),
    "array": lambda rows: json.dumps(rows).encode(),
    "array in lines": lambda rows: b"[\n%s\n]" % ",\n".join(map(json.dumps, rows)).encode(),
    "CSV": lambda rows: lines([",".join(rows[0]), *(",".join(row.values()) for row in rows)]),
    "carriage returns": lambda rows: lines(rows).replace(b"\n", b"\r"),
}


@pytest.mark.parametrize("name", OTHER_FORMATS)
def test_other_formats_are_read_rightly_or_refused(name, tmp_path):
    convert = OTHER_FORMATS[name]
    ended = verify(input=convert([ALTERED, METER.carrying()]))
    verdicts = ended.column("verdict")
    assert ended.status == 2 or "malformed" in verdicts or verdicts == ["invalid", "valid"]

    entries = [METER.entry(status="revoked"), METER.entry(status="active")]
    (tmp_path / "keys").write_bytes(convert(entries))
    ended = verify("--keys", tmp_path / "keys", input=line(METER.named()))
    assert ended.status == 2 or ended.column("reason") == ["revoked_key"]
