import pytest

from tests.support.records import Device, write_lines


@pytest.fixture
def keys(tmp_path):
    return write_lines(tmp_path / "keys.jsonl", [Device("meter").entry()])


@pytest.fixture
def protection(tmp_path):
    return ["--counter-field", "seq", "--state", tmp_path / "state"]
