import re
import sys

from sigfleet.common.settings import ALGORITHMS
from tests.support.commands import run


def test_the_demonstration_shows_seven_ranks_under_each_algorithm(tmp_path):
    program = "from sigfleet.experiments import demo; demo.READINGS = 200; demo.demonstrate()"
    ended = run(sys.executable, "-c", program, cwd=tmp_path)
    shown = ended.stdout.decode()
    assert ended.status == 0
    assert re.findall(r"200 records in \S+ s by (\S+)", shown) == list(ALGORITHMS)
    assert shown.count("verdicts match") == len(ALGORITHMS)
    assert len(re.findall(r"^ +\d +worker ", shown, re.MULTILINE)) == 6 * len(ALGORITHMS)
    header, *table = shown.rstrip().splitlines()[-8:]
    assert header.split() == ["batch_size", "individual", *(f"N{node}" for node in range(1, 8))]
    assert [len(row.split()) for row in table[1:]] == [5, 7, 9, 9, 9, 9]
    assert "out/demo/report.html" in ended.stderr.splitlines()[-1]
    assert (tmp_path / "out/demo/report.html").exists()
