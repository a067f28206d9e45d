"""Findings as CSV, Markdown and plain text. Text, such as a host's name, stays text in each."""

import csv
import io
import math
import re
import textwrap
from collections.abc import Callable, Iterator, Sequence

from tabulate import tabulate

from sigfleet.experiments.reporting.findings import Cell, Findings, Table

_DIGITS_SHOWN, _DIGITS_IN_CSV = 3, 5
_NUMBER = re.compile(r"-?[0-9.]*")
_FORMULA_STARTS = ("=", "+", "-", "@")


def format_cell(cell: Cell, digits: int = _DIGITS_SHOWN) -> str:
    """The cell on one line. A float gets `digits` significant digits, and no exponent."""
    if isinstance(cell, float):
        decimals = digits - 1 - math.floor(math.log10(abs(cell))) if cell else 0
        return f"{cell:.{max(0, decimals)}f}"
    return "" if cell is None else "".join(c if c.isprintable() else " " for c in str(cell))


def as_csv(table: Table) -> str:
    def without_formula(cell: Cell) -> str:
        text = format_cell(cell, _DIGITS_IN_CSV)
        is_formula = isinstance(cell, str) and text.lstrip().startswith(_FORMULA_STARTS)
        return f"'{text}" if is_formula else text

    file = io.StringIO()
    rows = [table.columns, *table.rows]
    csv.writer(file, lineterminator="\n").writerows(map(without_formula, row) for row in rows)
    return file.getvalue()


def as_plain_text(table: Table) -> str:
    return f"{table.title}\n{textwrap.fill(table.caption, 100)}\n\n{grid(table, str, 'simple')}"


def grid(table: Table, escape: Callable[[str], str], style: str) -> str:
    """The table in one of `tabulate`'s styles, with text to the left and numbers to the right."""
    table = table.as_printed()
    rows = [[escape(format_cell(cell)) for cell in row] for row in table.rows]
    sides = ["left" if is_text_column(table, i) else "right" for i in range(len(table.columns))]
    headers = list(map(escape, table.columns))
    return tabulate(rows, headers, style, colalign=sides, disable_numparse=True)


def aligned(headers: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Plain text for rows of a label and numbers that are formatted already."""
    sides = ["left", *["right"] * (len(headers) - 1)]
    return tabulate(rows, headers, colalign=sides, disable_numparse=True)


def as_markdown(findings: Findings) -> str:
    return "\n\n".join(_markdown_blocks(findings)) + "\n"


def is_text_column(table: Table, column: int) -> bool:
    """A few words among numbers, such as "too large", do not make it one."""
    cells = [format_cell(row[column]) for row in table.rows]
    return not any(cell and _NUMBER.fullmatch(cell) for cell in cells)


def _markdown(text: str) -> str:
    # An underscore within a word is no emphasis, and column names are full of them.
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", format_cell(text))


def _markdown_blocks(findings: Findings) -> Iterator[str]:
    yield f"# {_markdown(findings.title)}"
    yield from (f"> {_markdown(warning)}" for warning in findings.warnings)
    for each in findings.claims:
        outcome = "Held" if each.held else "Did not hold"
        yield "- " + _markdown(f"{each.source}: {each.claim}. {outcome}: {each.measured}.")
    yield from map(_markdown, findings.notes)
    yield "\n".join(f"- {name}: {_markdown(value)}" for name, value in findings.setting.items())
    for figure in findings.figures:
        yield f"## {_markdown(figure.title)}"
        yield f"![{_markdown(figure.title)}]({figure.name}.png)"
        yield _markdown(figure.caption)
    for table in findings.tables:
        yield f"## {_markdown(table.title)}"
        yield f"{_markdown(table.caption)} Data: [{table.name}.csv]({table.name}.csv)."
        if not table.is_data_only:
            yield grid(table, _markdown, "pipe")
