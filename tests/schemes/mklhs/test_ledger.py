import os
import sqlite3
from contextlib import closing

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.schemes.mklhs.readings import Reading
from tests.support.mklhs import MKLHS, Sensor

NORTH = Sensor("north")


@pytest.fixture
def labels(tmp_path):
    return tmp_path / "labels.db"


def messages(*readings):
    return [f'{{"seq":{tag},"value":{value}}}'.encode() for tag, value in readings]


def sign(labels, *readings, sensor=NORTH, **options):
    """With a new signer each time, which knows only what is on the disk."""
    with closing(MKLHS.signer(sensor.private, {"labels": str(labels), **options})) as signer:
        return signer.sign(messages(*readings))


def test_a_second_value_under_a_label_is_refused(labels):
    first = sign(labels, (1, 20.5))
    for tag in ("1", '"1"', "1.0"):
        with pytest.raises(SigfleetError, match=r"tag '1' .* already has the value 20\.5"):
            sign(labels, (tag, 21))
    assert sign(labels, (1, 20.5)) == first
    assert sign(labels, (1, "20.50"))[0][:48] == first[0][:48]


def test_another_tag_dataset_or_key_is_another_label(labels):
    signed = sign(labels, (1, 20), (2, 21)) + sign(labels, (1, 22), dataset="next")
    assert len(set(signed + sign(labels, (1, 23), sensor=Sensor("south")))) == 4


def test_a_batch_that_contradicts_itself_leaves_no_trace(labels):
    with pytest.raises(SigfleetError, match="already has"):
        sign(labels, (1, 20), (1, 21))
    assert sign(labels, (1, 22))


def test_the_label_is_stored_before_there_is_a_signature(labels, monkeypatch):
    def sign_a_rival(*_):
        monkeypatch.undo()
        with pytest.raises(SigfleetError, match="already has"):
            sign(labels, (1, 21))
        return b"rival refused"

    monkeypatch.setattr(Reading, "sign", sign_a_rival)
    assert sign(labels, (1, 20)) == [b"rival refused"]


def test_by_default_labels_are_kept_in_the_users_state_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with closing(MKLHS.signer(NORTH.private)) as signer:
        signer.sign(messages((1, 20)))
    with pytest.raises(SigfleetError, match="already has"):
        sign(tmp_path / "sigfleet" / "labels.db", (1, 21))


def test_no_name_gives_a_ledger_that_forgets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sign(":memory:", (1, 20))
    with pytest.raises(SigfleetError, match="already has"):
        sign(":memory:", (1, 21))


@pytest.mark.parametrize(
    ("change", "cause"),
    [("user_version = 2", "format version 2"), ("application_id = 5", "another kind")],
)
def test_a_newer_or_foreign_file_is_refused_untouched(labels, change, cause):
    sign(labels, (1, 20))
    with closing(sqlite3.connect(labels)) as database:
        database.execute(f"PRAGMA {change}")
    before = labels.read_bytes()
    with pytest.raises(SigfleetError, match=cause):
        sign(labels, (2, 20))
    assert labels.read_bytes() == before


def test_without_a_usable_file_nothing_is_signed(labels):
    labels.write_text("These are notes, and no database.")
    os.mkfifo(pipe := labels.with_name("pipe"))
    for path in (labels, labels.parent, labels.parent / "absent" / "labels.db", pipe):
        with pytest.raises(SigfleetError, match="cannot keep labels in"):
            sign(path, (1, 20))
    assert labels.read_text() == "These are notes, and no database."
