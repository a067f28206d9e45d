"""Findings as LaTeX floats that fit a paper of one or two columns. Text stays text."""

import textwrap
import unicodedata
from collections.abc import Iterator, Sequence

from sigfleet.experiments.reporting.findings import Figure, Findings, Table
from sigfleet.experiments.reporting.text import format_cell, is_text_column

_NEEDS = r"% Needs \usepackage{booktabs,graphicx}."
_ESCAPES = {
    **{character: f"\\{character}" for character in "&%$#_{}"},
    # In braces, or at the start of a row LaTeX would read them as options of the line break.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "µ": r"$\mu$",
    "×": r"$\times$",
    "σ": r"$\sigma$",
    "Θ": r"$\Theta$",
    "²": "$^2$",
    "³": "$^3$",
}
# A longer table continues in another float, and a wider one spans both columns.
_ROWS_A_FLOAT, _CHARACTERS_A_COLUMN = 40, 66
_HEADER_CHARACTERS = 10
# LaTeX can hold only so many floats that it has not placed.
_FLOATS_AT_ONCE = 8


def as_float(table: Table, setting: str) -> str:
    """To `\\input`. The caption ends with the `setting`, since the float may stand alone."""
    return "\n".join([_NEEDS, *_floats(table, setting)]) + "\n"


def as_section(findings: Findings) -> str:
    """To `\\input`: the notes, and every figure and table."""
    blocks = [
        _NEEDS,
        r"\begin{sloppypar}",
        rf"\section*{{\raggedright {_text(findings.title)}}}",
        *(rf"\textbf{{{_text(warning)}}}" for warning in findings.warnings),
        *map(_text, findings.notes),
        " ".join(f"{name}: {_text(value)}." for name, value in findings.setting.items()),
        r"\end{sloppypar}",
    ]
    tables = (table for table in findings.tables if not table.is_data_only)
    floats = [*map(_figure, findings.figures), *(each for t in tables for each in _floats(t, ""))]
    for start in range(0, len(floats), _FLOATS_AT_ONCE):
        blocks += [*floats[start : start + _FLOATS_AT_ONCE], r"\clearpage"]
    return "\n\n".join(blocks) + "\n"


def _text(text: str) -> str:
    return "".join(_ESCAPES.get(each) or _as_ascii(each) for each in format_cell(text))


def _as_ascii(character: str) -> str:
    """pdfLaTeX stops at a letter that its fonts lack, which a user's file name may have."""
    letter = unicodedata.normalize("NFD", character)[0]
    return letter if letter.isascii() and letter not in _ESCAPES else "?"


def _figure(figure: Figure) -> str:
    is_narrow = bool(figure.panels) and len(figure.panels[0]) == 1
    kind = "figure" if is_narrow else "figure*"
    size = r"width=\linewidth,height=0.7\textheight,keepaspectratio"
    return "\n".join(
        [
            rf"\begin{{{kind}}}[tp]\centering\sloppy",
            rf"\includegraphics[{size}]{{{figure.name}.pdf}}",
            rf"\caption{{{_text(figure.title)}. {_text(figure.caption)}}}",
            rf"\label{{fig:{figure.name}}}",
            rf"\end{{{kind}}}",
        ]
    )


def _floats(table: Table, setting: str) -> Iterator[str]:
    table = table.as_printed()
    rows = [list(map(format_cell, row)) for row in table.rows]
    headers = [
        textwrap.wrap(name.replace("_", " "), _HEADER_CHARACTERS, break_long_words=False)
        for name in table.columns
    ]
    widths = [max(map(len, [*lines, *(row[i] for row in rows)])) for i, lines in enumerate(headers)]
    kind = "table" if sum(widths) + len(widths) <= _CHARACTERS_A_COLUMN else "table*"
    sides = ["l" if is_text_column(table, i) else "r" for i in range(len(headers))]
    stacks = [
        rf"\shortstack[{side}]{{" + r"\\".join(map(_text, lines)) + r"\strut}"
        for side, lines in zip(sides, headers, strict=True)
    ]
    caption = rf"\caption{{{_text(f'{table.title}. {table.caption} {setting}'.strip())}}}"
    for start in range(0, len(rows), _ROWS_A_FLOAT):
        yield "\n".join(
            [
                rf"\begin{{{kind}}}[tp]\centering\sloppy",
                rf"\caption{{{_text(table.title)}, continued.}}"
                if start
                else rf"{caption}\label{{tab:{table.name}}}",
                r"\footnotesize\setlength{\tabcolsep}{3pt}",
                r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
                rf"\begin{{tabular}}{{{''.join(sides)}}}\toprule",
                _row(stacks) + r"\midrule",
                *(_row(list(map(_text, row))) for row in rows[start : start + _ROWS_A_FLOAT]),
                r"\bottomrule\end{tabular}}",
                rf"\end{{{kind}}}",
            ]
        )


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
