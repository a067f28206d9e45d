"""An asset register's export serves as a keyring, under its own names."""

import pytest

import sigfleet
from tests.support.commands import in_process_and_on_ranks, verify
from tests.support.records import Device, lines, outcome, write_lines

A, B, C = DEVICES = [Device(name) for name in "abc"]
RECORDS = [device.named() for device in DEVICES]
REASONS = [None, "revoked_key", "expired_key"]
EXPORT = [
    "Serial;Device Key;State;Expiry Date;Warranty Expires;Status",
    f"a;{A.point.hex()};In service;31.12.2099;2001-01-01;paid",
    f"b;{B.point.hex()};Stolen;;2001-01-01;paid",
    f"c;{C.point.hex()};Installed;31.12.2001;2099-01-01;due",
]
FIELDS = {
    "key_id": "Serial",
    "public_key": "Device Key",
    "status": "State",
    "not_after": "Expiry Date",
}
IGNORED = ["Warranty Expires", "Status"]


@in_process_and_on_ranks
def test_an_export_is_read_as_it_is_beside_a_usual_keyring(tmp_path, ranks):
    other = Device("other")
    flags = [f"--key-field={name}={column}" for name, column in FIELDS.items()]
    flags += [f"--ignore-key-field={column}" for column in IGNORED]
    flags += ["--keys", write_lines(tmp_path / "assets.csv", EXPORT)]
    flags += ["--keys", write_lines(tmp_path / "more", [other.entry(not_before="2099-01-01")])]
    ended = verify(write_lines(tmp_path / "day", [*RECORDS, other.named()]), *flags, *ranks)
    assert ended.column("reason") == [*REASONS, "key_not_yet_valid"]
    assert "not read" not in ended.stderr


@pytest.mark.parametrize(
    ("changes", "ignored", "cause"),
    [
        ({}, ["Status"], "line 2: Warranty Expires would be ignored.*--ignore-key-field"),
        ({"status": "Stat"}, [*IGNORED, "State"], "--key-field status finds nothing at Stat"),
        ({"status": "Status"}, [*IGNORED, "State"], '"paid" is not one of active, revoked'),
        ({"key_id": "No", "public_key": "Key"}, IGNORED, "--key-field NAME=COLUMN"),
        ({"message": "Serial"}, IGNORED, '"message" is not one of key_id'),
        ({"Serial": "key_id"}, IGNORED, "put the field first: key_id=Serial"),
        ({"key_id": "names[*]"}, IGNORED, "cannot have"),
    ],
)
def test_no_limit_is_lost_in_silence(changes, ignored, cause):
    with pytest.raises(sigfleet.SigfleetError, match=cause):
        sigfleet.Verifier(lines(EXPORT), key_fields=FIELDS | changes, ignore_key_fields=ignored)


def test_paths_into_json_leave_their_neighbours_under_suspicion():
    fields = {"key_id": "device.serial", "public_key": "device.keys[0]"}
    entry = {"device": {"serial": "a", "keys": [A.pem], "blocked": True}}
    with pytest.raises(sigfleet.SigfleetError, match="blocked would be ignored"):
        sigfleet.Verifier([entry], key_fields=fields)
    options = {"key_fields": fields, "ignore_key_fields": "device.blocked"}
    assert outcome(A.named(), [entry], **options) == "valid"


def test_a_field_of_the_usual_name_is_not_hidden_by_a_mapped_one():
    entry = A.entry(state="active", status="revoked")
    with pytest.raises(sigfleet.SigfleetError, match="status would be ignored"):
        sigfleet.Verifier([entry], key_fields={"status": "state"})
