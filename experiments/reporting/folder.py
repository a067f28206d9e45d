"""The output folder. Each experiment leaves NAME.json there, and the report is made of them all."""

import json
import os
import tempfile
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import msgspec

from sigfleet.common.errors import SigfleetError, explained
from sigfleet.experiments.reporting.findings import Findings
from sigfleet.experiments.reporting.latex import as_float, as_section
from sigfleet.experiments.reporting.page import as_html
from sigfleet.experiments.reporting.text import as_csv, as_markdown

FORMAT_VERSION = 1


class Folder:
    """The folder that `--out` names."""

    def __init__(self, path: str) -> None:
        self._path = Path(path)
        self.report = self._path / "report.html"
        # Fail now, not after minutes of measuring.
        with explained(f"write in {path}"):
            self._path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._path).close()

    def add(self, findings: Findings, footer: str) -> None:
        """`footer` says where it was measured, for the floats that may stand alone."""
        from sigfleet.experiments.reporting.plots import draw  # matplotlib takes a second to load.

        files = dict(findings.attachments)
        for figure in (each for each in findings.figures if each.panels):
            files |= draw(figure)
        for table in findings.tables:
            files[f"{table.name}.csv"] = as_csv(table).encode()
            if not table.is_data_only:
                files[findings.float_file(table)] = as_float(table, footer).encode()
        files[f"{findings.name}.md"] = as_markdown(findings).encode()
        files[f"{findings.name}.tex"] = as_section(findings).encode()
        files[f"{findings.name}.json"] = _stored(findings)
        for name, data in files.items():
            self._write(name, data)

    def write_report(self, names: Iterable[str]) -> list[str]:
        """Cover each named experiment that has been run here. Warns of any it cannot read."""
        experiments, images, warnings = [], {}, []
        for name in names:
            if not (self._path / f"{name}.json").exists():
                continue
            try:
                findings = _restored((self._path / f"{name}.json").read_bytes())
                for figure in findings.figures:
                    png = self._path / os.path.basename(f"{figure.name}.png")
                    images[figure.name] = png.read_bytes()
                as_html([findings], images, (), [])  # So that a damaged one fails here, alone.
                experiments.append(findings)
            except SigfleetError as error:
                warnings.append(f"The report leaves out {name}.json: {error}.")
            except (OSError, ValueError, TypeError, LookupError, AttributeError):
                warnings.append(
                    f"The report leaves out {name}: its files are damaged. Run it again."
                )
        files = {path.name for path in self._path.iterdir()}
        self._write(self.report.name, as_html(experiments, images, files, warnings).encode())
        return warnings

    def _write(self, name: str, data: bytes) -> None:
        with explained(f"write {self._path / name}"):
            (self._path / name).write_bytes(data)


def _stored(findings: Findings) -> bytes:
    """Only what the report shows. The rest is in the CSV files and the images."""
    slim = replace(
        findings,
        figures=[replace(figure, panels=()) for figure in findings.figures],
        tables=[replace(each, rows=()) if each.is_data_only else each for each in findings.tables],
        attachments={},
    )
    return json.dumps({"version": FORMAT_VERSION, **asdict(slim)}).encode() + b"\n"


def _restored(data: bytes) -> Findings:
    fields = json.loads(data)
    if (version := fields.pop("version")) != FORMAT_VERSION:
        raise SigfleetError(
            f"it has format version {version}, and this sigfleet reads only {FORMAT_VERSION}"
        )
    return msgspec.convert(fields, Findings)
