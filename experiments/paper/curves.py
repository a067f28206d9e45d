"""The paper's Figures 8 to 13: time against batch size on three curves."""

from sigfleet.experiments.paper import published
from sigfleet.experiments.paper.published import MANY_SIGNERS, ONE_SIGNER
from sigfleet.experiments.reporting.findings import Figure, Findings, Panel, Table
from sigfleet.experiments.trials.estimate import MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, Form
from sigfleet.experiments.trials.lab import Case, Lab

_SIZES = [1 << power for power in range(1, 11)]
_QUICK_SIZES = _SIZES[:6]

_NOTES = [
    "One worker verifies a batch of valid signatures, all by one signer or each by another. Times "
    "are its CPU time in the kernel, without parsing, hashing or messages.",
    "No key keeps a table, as in the paper; the table for the generator is warm. Individual "
    "verification has neither that table nor vector instructions, so a gain over it is not all "
    "due to batching. The fair baseline is lanes, which has both and no batch equation. With "
    "vectors, 8 or 16 groups run side by side, so time is nearly flat until a batch fills them.",
]


def run(lab: Lab) -> Findings:
    sizes = _QUICK_SIZES if lab.options.is_quick else _SIZES
    sound = lab.options.sound_forms()
    forms = [INDIVIDUAL, LANES, *sound, *published.forms_beside(sound, lab.options.group_size)]
    panels = [
        [_measure(lab, curve, signers, forms, sizes) for curve in published.CURVES]
        for signers in (ONE_SIGNER, MANY_SIGNERS)
    ]
    largest = ", ".join(f"{form.label} {form.group_size}" for form in forms[2:])
    caption = f"CPU ms for the batch. Largest groups: {largest}."
    figure = Figure("curves", "Time against batch size", caption, "batch size", "CPU ms", panels)
    tables = [
        Table.of(panel, _file_name(panel), caption, "batch_size") for row in panels for panel in row
    ]
    title = "Curves: time against batch size on P-192, P-224 and P-256"
    return Findings("curves", title, _NOTES, [figure], tables)


def _measure(lab: Lab, curve: str, signers: str, forms: list[Form], sizes: list[int]) -> Panel:
    traffic = lab.traffic(1 if signers == ONE_SIGNER else sizes[-1], sizes[-1], curve)
    workloads = {size: traffic.first(size) for size in sizes}
    lab.load(traffic.keyring, key_tables=False)
    lab.build_tables(traffic.readings, workers=1)
    title = f"{curve}, {signers}"
    cases = {(form, size): Case(form, workloads[size]) for size in sizes for form in forms}
    samples = lab.measure(title, cases)

    def time(form: Form, size: int) -> Estimate:
        return Estimate.of((run.kernel_cpu for run in samples[form, size]), MILLISECONDS)

    return Panel.of(title, forms, sizes, time)


def _file_name(panel: Panel) -> str:
    return "curves-" + panel.title.lower().replace("-", "").replace(",", "").replace(" ", "-")
