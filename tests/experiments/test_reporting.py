"""The experiments' files."""

import csv
import json

import pytest

from sigfleet.cli.experiment import EXPERIMENTS
from sigfleet.experiments.reporting.findings import Findings, Table
from sigfleet.experiments.reporting.folder import Folder
from sigfleet.experiments.reporting.text import format_cell

AWKWARD = r"=1+1 <b>a_b</b> & 5% \input{x} | [y](z)"


@pytest.mark.parametrize(
    ("number", "text"), [(0.0, "0"), (0.00012345, "0.000123"), (1.5, "1.50"), (12345.6, "12346")]
)
def test_numbers_have_three_digits_and_no_exponent(number, text):
    assert format_cell(number) == text


def findings(name, text="plain"):
    table = Table(name, "Title", "Caption.", ["host", "ms"], [[text, -1.5]])
    return Findings(name, name, [text], [], [table], setting={"Hosts": text}, warnings=[text])


def test_a_host_name_stays_text_in_every_format(tmp_path):
    folder = Folder(str(tmp_path))
    folder.add(findings("nodes", AWKWARD), footer="")
    folder.write_report(["nodes"])
    with (tmp_path / "nodes.csv").open() as file:
        assert list(csv.reader(file))[1] == [f"'{AWKWARD}", "-1.5000"]
    escaped = {
        "report.html": r"=1+1 &lt;b&gt;a_b&lt;/b&gt; &amp; 5% \input{x} | [y](z)",
        "nodes.md": r"=1+1 \<b\>a_b\</b\> \& 5% \\input{x} \| \[y\](z)",
        "nodes.tex": r"a\_b\textless{}/b\textgreater{} \& 5\% \textbackslash{}input\{x\}",
    }
    for name, text in escaped.items():
        document = (tmp_path / name).read_text("utf-8")
        # The report has the warning in its summary too.
        assert (document.count(text), document.count("<b>")) == (4 + (name == "report.html"), 0)


@pytest.mark.parametrize("damage", [{"version": 2}, {"tables": [{}]}, {"notes": 1}, None])
def test_the_report_names_an_experiment_that_it_cannot_read(damage, tmp_path):
    folder = Folder(str(tmp_path))
    for name in ("nodes", "curves"):
        folder.add(findings(name), footer="")
    stored = tmp_path / "nodes.json"
    stored.write_text(json.dumps(json.loads(stored.read_text()) | damage) if damage else "{")
    (warning,) = folder.write_report(EXPERIMENTS)
    page = folder.report.read_text("utf-8")
    assert "leaves out nodes" in warning
    assert warning in page
    assert ('id="nodes"' in page, 'id="curves"' in page) == (False, True)
