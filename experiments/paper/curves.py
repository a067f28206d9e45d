"""The paper's Figures 8 to 13: time against batch size on three curves."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from sigfleet.experiments.paper import published
from sigfleet.experiments.paper.like_for_like import (
    TOO_LARGE,
    TUNED_NOTE,
    in_groups_of,
    method_note,
    paper_forms,
)
from sigfleet.experiments.paper.published import MANY_SIGNERS, ONE_SIGNER
from sigfleet.experiments.reporting.findings import Figure, Findings, Panel, SourceClaim, Table
from sigfleet.experiments.trials.estimate import MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Case, Lab

_SIZES, _QUICK_SIZES = [*range(2, 17), 32, 64], [2, 4, 6, 8, 10, 12, 16, 32, 64]
_TUNED_SIZES = [1 << power for power in range(1, 11)]
_QUICK_TUNED_SIZES = _TUNED_SIZES[:6]
_AXES = "batch size", "CPU ms"


class _Panels(NamedTuple):
    """The times on one curve with one kind of signer."""

    # On the arithmetic of individual verification, for comparison with the paper.
    plain: Panel
    tuned: Panel


def run(lab: Lab) -> Findings:
    group_size = lab.options.group_size
    forms = in_groups_of(paper_forms([*PAPER_ALGORITHMS]), group_size)
    tuned = [Form.sound(algorithm, group_size) for algorithm in PAPER_ALGORITHMS]
    grid = [
        [_measure(lab, curve, signers, forms, tuned) for curve in published.CURVES]
        for signers in (ONE_SIGNER, MANY_SIGNERS)
    ]
    plain_panels = [[each.plain for each in row] for row in grid]
    tuned_panels = [[each.tuned for each in row] for row in grid]
    method = method_note(forms, "batch")
    groups = ", ".join(f"{form.title} {form.group_size}" for form in tuned)
    tuning = f"{TUNED_NOTE} Groups: {groups}."

    drawn = [[panel.without(LANES) for panel in row] for row in plain_panels]
    figures = [
        Figure("curves", "Time against batch size", method, *_AXES, drawn),
        Figure("curves-tuned", "Time against batch size, tuned", tuning, *_AXES, tuned_panels),
    ]
    for panel in chain(*drawn):
        title = f"Time against batch size: {panel.title}"
        figures.append(Figure(_file_name(panel), title, method, *_AXES, [[panel]]))
    tables = [_table(panel, method) for panel in chain(*plain_panels)]
    for panel in chain(*tuned_panels):
        table = Table.of(panel, f"{_file_name(panel)}-tuned", f"CPU ms. {tuning}", "batch_size")
        tables.append(replace(table, title=f"{table.title}, tuned"))
    notes = [
        "One worker verifies a batch of valid signatures, all by one signer or each by another. "
        "Times are its CPU time in the kernel, without parsing, hashing or messages.",
        f"{method} A line ends at its limit.",
        f"{TUNED_NOTE} No key keeps a table here. With vectors, 8 or 16 groups run side by side, "
        "so time is nearly flat until a batch fills them.",
    ]
    title = "Curves: time against batch size on P-192, P-224 and P-256"
    claims = [] if group_size else list(_claims(plain_panels[0][-1], forms))
    return Findings("curves", title, notes, figures, tables, claims=claims)


def _measure(lab: Lab, curve: str, signers: str, forms: list[Form], tuned: list[Form]) -> _Panels:
    is_quick = lab.options.is_quick
    sides = [
        ([INDIVIDUAL, LANES, *forms], _QUICK_SIZES if is_quick else _SIZES),
        ([INDIVIDUAL, LANES, *tuned], _QUICK_TUNED_SIZES if is_quick else _TUNED_SIZES),
    ]
    largest = max(sizes[-1] for _, sizes in sides)
    traffic = lab.traffic(1 if signers == ONE_SIGNER else largest, largest, curve)
    lab.load(traffic.keyring, key_tables=False)
    lab.build_tables(traffic.whole, workers=1)
    title = f"{curve}, {signers}"
    cases = {
        (form, size): Case(form, traffic.first(size))
        for own_forms, sizes in sides
        for size in sizes
        for form in own_forms
        if form.fits(size)
    }
    samples = lab.measure(title, cases)

    def time(form: Form, size: int) -> Estimate | None:
        runs = samples.get((form, size))
        return Estimate.of((run.kernel_cpu for run in runs), MILLISECONDS) if runs else None

    return _Panels(*(Panel.of(title, own_forms, sizes, time) for own_forms, sizes in sides))


def _table(panel: Panel, method: str) -> Table:
    table = Table.of(panel, _file_name(panel), f"CPU ms. {method}", "batch_size", TOO_LARGE)
    return replace(table, printed=[name for name in table.columns[:-1] if name != LANES.label])


def _claims(panel: Panel, forms: list[Form]) -> Iterator[SourceClaim]:
    times = panel.by_label()
    singly = times[INDIVIDUAL.label]
    losses = {
        form.title: next(
            (x for x, y in times[form.label].items() if y.median > singly[x].median), None
        )
        for form in forms
        if form.is_unsound
    }
    measured = ", ".join(f"{name} {size or 'never'}" for name, size in losses.items())
    claim = "Batching collapses beyond about eight signatures"
    yield SourceClaim(published.SOURCE, claim, f"slower from {measured}", all(losses.values()))


def _file_name(panel: Panel) -> str:
    return "curves-" + panel.title.lower().replace("-", "").replace(",", "").replace(" ", "-")
