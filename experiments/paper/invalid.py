"""What bad signatures cost. The paper times only batches in which all are valid."""

from itertools import product
from random import Random

from sigfleet.experiments.reporting.findings import Cell, Figure, Findings, Panel, Table
from sigfleet.experiments.trials.estimate import MICROSECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.traffic import Traffic, Workload
from sigfleet.gateway.network import Network

_PER_CENTS, _SIGNATURES = [0, 0.1, 0.3, 1, 3, 10, 25, 50], 2048
_QUICK_PER_CENTS, _QUICK_SIGNATURES = [0, 1, 10, 50], 512


def run(lab: Lab) -> Findings:
    options = lab.options
    count = _QUICK_SIGNATURES if options.is_quick else _SIGNATURES
    tuned = [Form.sound(algorithm, options.group_size) for algorithm in PAPER_ALGORITHMS]
    forms = [INDIVIDUAL, LANES, *tuned, Form.sound("ecdsa-star")]
    warm, warm_rows = _measure(lab, forms, count, key_tables=True)
    new, new_rows = _measure(lab, forms, count, key_tables=False)
    notes = [
        f"One worker verifies {count} {options.curve} signatures, of which a share, at random "
        "places, belong to messages altered after signing. All forms are sound and tuned, and "
        "ECDSA* gets correct hints. Times are CPU time in the kernel, fallback included, without "
        "parsing, hashing or messages.",
        f"With warm keys, the signers ({options.signers}) have tables already. With new keys, each "
        "signature has a key of its own, and no key a table. Individual verification never uses a "
        "table; lanes does, and has no groups to fail.",
    ]
    figure = Figure(
        "invalid",
        "Cost against the share of bad signatures",
        "A group with a bad signature fails, and its work is lost.",
        "bad signatures, %",
        "CPU µs a signature",
        [[warm, new]],
        x_scale="share",
    )
    columns = [
        *("keys", "form", "group_size", "bad_pct", "bad", "us_per_signature", "spread_pct"),
        *("groups", "fallbacks"),
    ]
    caption = (
        "groups counts the batch equations checked, with those by which ECDSA* narrows down a "
        "failure. fallbacks counts the groups that were left to a check of each signature."
    )
    tables = [
        Table.of(warm, "invalid-warm-keys", "CPU µs a signature.", "bad_pct"),
        Table.of(new, "invalid-new-keys", "CPU µs a signature.", "bad_pct"),
        Table("invalid", "Groups and fallbacks", caption, columns, warm_rows + new_rows),
    ]
    return Findings("invalid", "Invalid: the cost of bad signatures", notes, [figure], tables)


def _measure(
    lab: Lab, forms: list[Form], count: int, *, key_tables: bool
) -> tuple[Panel, list[list[Cell]]]:
    """The panel, and a row for each form and share of bad signatures."""
    options = lab.options
    title, signers = ("warm keys", options.signers) if key_tables else ("new keys", count)
    networks = [
        Network(signers, options.curve, options.seed, {"tamper": rate}, hints=True)
        for rate in (0, 1)
    ]
    honest, tampered = (list(network.readings(count)) for network in networks)
    # Each set of bad places has an exact size and contains the last, so the curve is not noisy.
    places = Random(options.seed).sample(range(count), count)
    workloads: dict[float, Workload] = {}
    for per_cent in _QUICK_PER_CENTS if options.is_quick else _PER_CENTS:
        readings = list(honest)
        for place in places[: round(count * per_cent / 100)]:
            readings[place] = tampered[place]
        workloads[per_cent] = Workload.of(readings)

    lab.load(Traffic.of(networks[0], 0).keyring, key_tables=key_tables)
    lab.build_tables(workloads[0], workers=1)
    cases = {(form, p): Case(form, load) for p, load in workloads.items() for form in forms}
    samples = lab.measure(title, cases)

    def cost(form: Form, per_cent: float) -> Estimate:
        seconds = (run.kernel_cpu for run in samples[form, per_cent])
        return Estimate.of(seconds, MICROSECONDS / count)

    rows: list[list[Cell]] = []
    for form, (per_cent, workload) in product(forms, workloads.items()):
        time, first = cost(form, per_cent), samples[form, per_cent][0]
        case = (title, form.label, form.group_size, per_cent, workload.truth.count(False))
        rows.append([*case, time.median, time.spread, first.groups, first.fallbacks])
    return Panel.of(title, forms, list(workloads), cost), rows
