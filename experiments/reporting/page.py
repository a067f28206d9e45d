"""Findings as one HTML page, which needs no other file and runs no script."""

import base64
import html
from collections.abc import Iterator, Mapping, Sequence

from sigfleet.experiments.reporting.findings import Findings
from sigfleet.experiments.reporting.text import grid, shown

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sigfleet experiments</title>
<style>
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 72rem; margin: 2rem auto; padding: 0 1rem }
h2 { border-top: 2px solid #222; margin-top: 3rem; padding-top: 1rem }
p { max-width: 50rem }
img { max-width: 100%; max-height: 90vh }
nav a { margin-right: 1rem }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 1rem; font-size: .875rem }
dt { color: #555 }
dd { margin: 0 }
.warning { background: #fff4d6; border-left: 4px solid #c77c00; padding: .5rem 1rem }
.scroll { overflow: auto; max-height: 32rem }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .6rem; text-align: left; white-space: nowrap }
th { position: sticky; top: 0; background: #e8e8e8 }
tr:nth-child(even) { background: #f6f6f6 }
</style>
<h1>sigfleet experiments</h1>"""


def as_html(
    experiments: Sequence[Findings], images: Mapping[str, bytes], warnings: Sequence[str]
) -> str:
    """`images` has each figure's PNG, by name."""
    links = (f'<a href="#{_text(each.name)}">{_text(each.name)}</a>' for each in experiments)
    parts = [_HEAD, f"<nav>{' '.join(links)}</nav>", *map(_warning, warnings)]
    for findings in experiments:
        parts += _section(findings, images)
    return "\n".join([*parts, "</html>\n"])


def _text(text: str) -> str:
    return html.escape(shown(text))


def _warning(text: str) -> str:
    return f'<p class="warning">{_text(text)}</p>'


def _section(findings: Findings, images: Mapping[str, bytes]) -> Iterator[str]:
    yield f'<h2 id="{_text(findings.name)}">{_text(findings.title)}</h2>'
    yield from map(_warning, findings.warnings)
    yield from (f"<p>{_text(note)}</p>" for note in findings.notes)
    facts = (f"<dt>{_text(k)}</dt><dd>{_text(v)}</dd>" for k, v in findings.setting.items())
    yield f"<dl>{''.join(facts)}</dl>"
    for figure in findings.figures:
        image = base64.b64encode(images[figure.name]).decode()
        yield f"<h3>{_text(figure.title)}</h3><p>{_text(figure.caption)}</p>"
        yield f'<img alt="{_text(figure.title)}" src="data:image/png;base64,{image}">'
    for table in findings.tables:
        yield f"<h3>{_text(table.title)}</h3>"
        yield f"<p>{_text(table.caption)} Data: <code>{_text(table.name)}.csv</code>.</p>"
        if not table.is_data_only:
            yield f'<div class="scroll">{grid(table, _text, "unsafehtml")}</div>'
