import os
import sys

import pytest

from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import refuse_overwriting, write_whole
from tests.support.commands import run


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_file_is_known_under_any_name(link, tmp_path):
    original, alias = tmp_path / "original", tmp_path / "alias"
    original.touch()
    link(original, alias)
    with pytest.raises(SigfleetError, match="also being read"):
        refuse_overwriting([str(alias)], [str(original)])


def test_a_new_file_is_not_written_twice_but_a_device_may_be(tmp_path):
    refuse_overwriting([os.devnull, os.devnull], [os.devnull])
    with pytest.raises(SigfleetError, match="also being written"):
        refuse_overwriting([f"{tmp_path}/new", f"{tmp_path}/./new"])


def test_a_file_keeps_its_contents_until_the_new_ones_are_written(tmp_path):
    path = tmp_path / "report"
    write_whole(str(path), b"the first")
    with pytest.raises(TypeError):
        write_whole(str(path), "fails between opening and writing, as a signal might")
    assert path.read_bytes() == b"the first"
    write_whole(str(path), b"next")
    assert path.read_bytes() == b"next"


def test_a_non_blocking_pipe_gets_every_byte():
    program = (
        "import os; from sigfleet.common.output import Output;"
        "os.set_blocking(1, False); Output('-').write(bytes(range(256)) * 20_000)"
    )
    assert run(sys.executable, "-c", program).stdout == bytes(range(256)) * 20_000
