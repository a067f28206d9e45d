"""`--valid-out` and `--rejected-out` give back the records as they came."""

import json

import pytest

from tests.support.commands import verify
from tests.support.envelopes import cose, cose_sign1
from tests.support.records import Device, lines, write_lines

METER = Device("meter")
SIGNATURE = METER.sign(b'{"t" : 0.00}').hex()
GOOD = f'{{ "message":{{"t" : 0.00}}, "key_id":"meter","signature":"{SIGNATURE}"}}'
BAD = GOOD.replace("0.00", "0.0")
HEADER, ROW = "Key ID;Message;Signature\n", f'meter;"{{""t"" : 0.00}}";{SIGNATURE}\n'
FORGED_ROW = 'meter;"=1+1\n";00\n'
SIGNED = cose(cose_sign1(METER), 18)

# The input, its valid records and the others.
FILES = {
    "lines": (f"junk\n{GOOD}\n\n{BAD}\r\n{GOOD}", f"{GOOD}\n{GOOD}\n", f"junk\n{BAD}\n"),
    "CSV": (f"Title\n{HEADER}{FORGED_ROW}{ROW}", HEADER + ROW, HEADER + FORGED_ROW),
    "array": (f"[{BAD},{GOOD},{GOOD}]", f"[\n{GOOD},\n{GOOD}\n]\n", f"[\n{BAD}\n]\n"),
    "none rejected": (f"[{GOOD}]", f"[\n{GOOD}\n]\n", "[\n]\n"),
    "CBOR": (SIGNED + SIGNED[:-1] + b"?" + SIGNED, SIGNED * 2, SIGNED[:-1] + b"?"),
}


@pytest.fixture
def keys(tmp_path):
    return ["--keys", write_lines(tmp_path / "keys", [METER.entry()])]


@pytest.mark.parametrize("name", FILES)
def test_records_are_parted_in_their_own_layout(name, keys, tmp_path):
    given, valid, rejected = (each if name == "CBOR" else each.encode() for each in FILES[name])
    copies = ["--valid-out", tmp_path / "valid", "--rejected-out", tmp_path / "rejected"]
    verify(*keys, *copies, "--batch-size", 1, input=given)
    assert (tmp_path / "valid").read_bytes() == valid
    assert (tmp_path / "rejected").read_bytes() == rejected
    assert verify(tmp_path / "valid", *keys).status == 0


def test_as_a_filter_on_ranks(keys):
    ended = verify(*keys, "--valid-out", "-", "-n", 3, input=lines([GOOD, BAD] * 5))
    assert (ended.stdout, ended.status) == (lines([GOOD] * 5), 1)


def test_a_copy_replaces_neither_an_input_nor_the_verdicts(keys, tmp_path):
    path = write_lines(tmp_path / "records", [GOOD])
    assert "also being read" in verify(path, *keys, "--valid-out", path).error
    assert "standard output" in verify(path, *keys, "--valid-out", "-", "-o", "-").error
    assert path.read_bytes() == lines([GOOD])


def test_inputs_of_two_layouts_cannot_share_a_copy(keys, tmp_path):
    first = write_lines(tmp_path / "first", [GOOD])
    array = json.dumps([METER.named()]).encode()
    assert (
        "differs in format"
        in verify(first, "-", *keys, "--valid-out", tmp_path / "valid", input=array).error
    )
