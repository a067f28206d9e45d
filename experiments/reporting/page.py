"""Findings as one HTML page, which shows all without any other file and runs no script."""

import base64
import html
from collections.abc import Container, Iterator, Mapping, Sequence
from urllib.parse import quote

from sigfleet.experiments.reporting.findings import Findings
from sigfleet.experiments.reporting.text import format_cell, grid

_HEAD = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>sigfleet experiments</title>
<style>
body { font: 16px/1.45 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 72rem; margin: 1rem auto; padding: 0 1rem; overflow-wrap: anywhere }
h1 { font-size: 1.5rem; margin: 0 }
h2, h3 { display: inline; font-size: 1rem }
h3 { font-weight: normal }
summary { cursor: pointer; padding: .3rem 0 }
body > details { border-top: 1px solid #ccc }
details details { margin-left: 1rem }
p { max-width: 50rem; margin: .5rem 0 }
img { max-width: 100%; max-height: 85vh }
dl { display: grid; grid-template-columns: max-content auto; gap: 0 1rem; font-size: .875rem }
dt, small { color: #555 }
dd { margin: 0 }
.warning { background: #fff4d6; border-left: 4px solid #c77c00; padding: .3rem 1rem }
.scroll { overflow: auto; max-height: 32rem }
table { border-collapse: collapse; font-size: .875rem; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .6rem; text-align: left }
.scroll th, .scroll td { white-space: nowrap }
th { position: sticky; top: 0; background: #e8e8e8 }
tr:nth-child(even) { background: #f6f6f6 }
#claims { width: 100%; margin: .5rem 0 1rem }
.held { color: #006b4e; font-weight: 600 }
.failed { color: #b03a00; font-weight: 600 }
@media (max-width: 40rem) {
  #claims tr { display: block; padding: .3rem }
  #claims td { display: inline; padding: 0 .4rem 0 0 }
  #claims td:nth-child(2) { display: block }
  #claims thead { display: none }
}
</style>
<h1>sigfleet experiments</h1>"""


def as_html(
    experiments: Sequence[Findings],
    images: Mapping[str, bytes],
    files: Container[str],
    warnings: Sequence[str],
) -> str:
    """`images` has each figure's PNG, by name. The `files` beside the page become links."""
    parts = [_HEAD, *map(_warning, warnings), *_summary(experiments)]
    for findings in experiments:
        parts += _section(findings, images, files)
    return "\n".join([*parts, "</html>\n"])


def _text(text: str) -> str:
    return html.escape(format_cell(text))


def _warning(text: str) -> str:
    return f'<p class="warning">{_text(text)}</p>'


def _links(names: Sequence[str], files: Container[str]) -> str:
    return " · ".join(
        f'<a href="{quote(name)}">{_text(name)}</a>' for name in names if name in files
    )


def _summary(experiments: Sequence[Findings]) -> Iterator[str]:
    cpus = dict.fromkeys(each.setting.get("CPU", "") for each in experiments)
    cautions = dict.fromkeys(warning for each in experiments for warning in each.warnings)
    # The first sentence of each is enough here.
    lines = [*cpus, *(caution.split(". ")[0].rstrip(".") for caution in cautions)]
    yield f"<small>{_text('. '.join(filter(None, lines)))}.</small>"
    if not any(each.claims for each in experiments):
        return
    yield '<table id="claims"><thead><tr><th>Source<th>Claim<th>Measured<th>Outcome<th>See</thead>'
    for findings in experiments:
        for each in findings.claims:
            cells = "".join(
                f"<td>{_text(text)}" for text in (each.source, each.claim, each.measured)
            )
            outcome = '<td class="held">held' if each.held else '<td class="failed">did not hold'
            name = _text(findings.name)
            yield f'<tr>{cells}{outcome}<td><a href="#{name}-notes">{name}</a>'
    yield "</table>"


def _section(
    findings: Findings, images: Mapping[str, bytes], files: Container[str]
) -> Iterator[str]:
    name = findings.name
    yield f'<details><summary><h2 id="{_text(name)}">{_text(findings.title)}</h2></summary>'
    links = _links([f"{name}.md", f"{name}.tex", f"{name}.json"], files)
    # A link to something inside a closed section opens it.
    yield f'<p id="{_text(name)}-notes">{links}</p>'
    yield from map(_warning, findings.warnings)
    yield from (f"<p>{_text(note)}</p>" for note in findings.notes)
    facts = (f"<dt>{_text(k)}</dt><dd>{_text(v)}</dd>" for k, v in findings.setting.items())
    yield f"<dl>{''.join(facts)}</dl>"
    for place, figure in enumerate(findings.figures):
        image = base64.b64encode(images[figure.name]).decode()
        yield _fold(f"Figure: {figure.title}", is_open=place == 0)
        yield f'<img alt="{_text(figure.title)}" src="data:image/png;base64,{image}">'
        links = _links([f"{figure.name}.pdf", f"{figure.name}.png"], files)
        yield f"<p>{_text(figure.caption)} {links}</p></details>"
    for place, table in enumerate(findings.tables):
        yield _fold(f"Table: {table.title}", is_open=place == 0)
        links = _links([f"{table.name}.csv", findings.float_file(table)], files)
        yield f"<p>{_text(table.caption)} {links}</p>"
        if not table.is_data_only:
            yield f'<div class="scroll">{grid(table, _text, "unsafehtml")}</div>'
        yield "</details>"
    yield "</details>"


def _fold(title: str, *, is_open: bool) -> str:
    return f"<details{' open' * is_open}><summary><h3>{_text(title)}</h3></summary>"
