import re
import sys

from sigfleet.common.settings import ALGORITHMS
from tests.support.commands import run


def test_the_demonstration_shows_seven_ranks_under_each_algorithm():
    program = "from sigfleet.experiments import demo; demo.READINGS = 200; demo.demonstrate()"
    ended = run(sys.executable, "-c", program)
    shown = ended.stdout.decode()
    assert ended.status == 0
    assert re.findall(r"200 records in \S+ s by (\S+)", shown) == list(ALGORITHMS)
    assert shown.count("verdicts match") == len(ALGORITHMS)
    assert len(re.findall(r"^ +\d +worker ", shown, re.MULTILINE)) == 6 * len(ALGORITHMS)
