"""Runs the rows that were asked for, and writes what they found."""

import tempfile
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path

from sigfleet.common.errors import SigfleetError
from sigfleet.common.extras import needing
from sigfleet.experiments.bench import rivals, stages, tables
from sigfleet.experiments.bench.catalogue import all_rows
from sigfleet.experiments.bench.ours import Command
from sigfleet.experiments.bench.rounds import Result, measure
from sigfleet.experiments.bench.workloads import Size
from sigfleet.experiments.machine import cpu_name, date_now, versions
from sigfleet.experiments.reporting.findings import Figure, Findings, Table
from sigfleet.experiments.reporting.folder import Folder
from sigfleet.experiments.reporting.text import as_plain_text

FULL = Size()
QUICK = Size(
    rounds=3,
    command_rounds=1,
    keys=100,
    large_fleet_keys=2000,
    peer=50,
    warm=4096,
    cold=512,
    records=20_000,
)
_STAGES = "stages"
_QUICK = "This was a quick run: few rounds and small sizes. Use a full run for figures to quote."


def run(
    size: Size, announce: Callable[[str], None], only: Sequence[str] = (), out: str | None = None
) -> str:
    """`only` has beginnings of the names of rows. `out` is a folder for the files."""
    if out:
        with needing("experiments", "bench --out"):
            import_module("matplotlib")
    with tempfile.TemporaryDirectory(prefix="sigfleet-") as scratch:
        command = Command(size, Path(scratch))
        rows = {row.name: row for row in all_rows(size, command)}
        names = _chosen([*rows, _STAGES], only)
        folder = Folder(out) if out else None
        results, by_stage = [], []
        for number, name in enumerate(names, 1):
            announce(f"{number} of {len(names)}: {name}")
            if name == _STAGES:
                by_stage.append(tables.stages(stages.measure(command)))
            else:
                results.append(measure(rows[name], size))
    findings = _findings(results, by_stage, size)
    if folder:
        folder.add(_with_plot(findings, results), footer="")
    return _as_text(findings)


def _chosen(names: Sequence[str], only: Sequence[str]) -> list[str]:
    for start in only:
        if not any(name.startswith(start) for name in names):
            raise SigfleetError(f"no row begins with {start!r}; there are {', '.join(names)}")
    return [name for name in names if not only or name.startswith(tuple(only))]


def _findings(results: Sequence[Result], by_stage: Sequence[Table], size: Size) -> Findings:
    setting = {
        "Date": date_now(),
        "CPU": cpu_name(),
        "Versions": versions(*rivals.versions()),
        "Rounds": f"{size.rounds}, and {size.command_rounds} of the whole command",
    }
    warnings = list(dict.fromkeys(why for result in results for why in result.absences))
    if size != FULL:
        warnings.append(_QUICK)
    found = [tables.speeds(results), tables.comparisons(results), *by_stage]
    return Findings(
        "bench",
        "Speed per core, beside other verifiers",
        tables.METHOD,
        figures=[],
        tables=[table for table in [*found, tables.samples(results)] if table.rows],
        setting=setting,
        warnings=warnings,
    )


def _with_plot(findings: Findings, results: Sequence[Result]) -> Findings:
    from sigfleet.experiments.bench import plot  # Only this needs matplotlib.

    if not (shown := plot.worth_plotting(results)):
        return findings
    title = "Signatures verified on one core, as a multiple of cryptography"
    files = plot.draw(shown, f"{title}\n{cpu_name()}")
    figure = Figure("bench", title, "Blue is sigfleet, and grey its peers.", "", "")
    return replace(findings, figures=[figure], attachments=files)


def _as_text(findings: Findings) -> str:
    return "\n\n".join(
        [
            "\n".join(f"{name}: {value}" for name, value in findings.setting.items()),
            *(textwrap.fill(note, 100) for note in findings.notes),
            *(as_plain_text(table) for table in findings.tables if not table.is_data_only),
            *findings.warnings,
        ]
    )
