"""The paper's Tables V to VII: a master scatters one batch to its workers.

The paper does not say what its columns N1 to N7 are, so both readings are measured: the time of
node k, and the time with k nodes.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from random import Random

from sigfleet.common.errors import SigfleetError
from sigfleet.experiments.paper import published
from sigfleet.experiments.paper.like_for_like import (
    TUNED_NOTE,
    chosen_forms,
    in_groups_of,
    individual_form,
    method_note,
)
from sigfleet.experiments.paper.nodes_tables import CaseKey, NodeSamples
from sigfleet.experiments.reporting.findings import Figure, Findings, Panel, SourceClaim
from sigfleet.experiments.trials.estimate import MILLISECONDS, Estimate
from sigfleet.experiments.trials.forms import LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.options import Options
from sigfleet.experiments.trials.traffic import Traffic, Workload
from sigfleet.experiments.trials.trial import Sample
from sigfleet.schemes.keyrings import load_reader

_PAPER_SIZES = [1 << power for power in range(1, 7)]
_TUNED_SIZES, _QUICK_TUNED_SIZES = [1 << power for power in range(1, 13)], [*_PAPER_SIZES, 4096]
# Up to here every number of nodes is tried; beyond it, only doublings and the whole cluster.
_NODES_OF_PAPER = 7


def run(lab: Lab) -> Findings:
    options, nodes = lab.options, lab.options.ranks
    traffic, sizes, tuned_sizes = _traffic_and_sizes(lab)
    lab.load(traffic.keyring, key_tables=True)
    for workers in (0, nodes - 1):
        lab.build_tables(traffic.whole, workers)
    serial = individual_form(lab)
    forms = in_groups_of(chosen_forms(lab, traffic.whole), options.group_size)
    sound = [form for form in forms if not form.is_unsound]
    unsound = [form for form in forms if form.is_unsound]
    tuned = [*options.tuned_forms(), LANES]
    counts = [
        k for k in range(1, nodes + 1) if k <= _NODES_OF_PAPER or k.bit_count() == 1 or k == nodes
    ]

    clean = {size: traffic.first(size) for size in tuned_sizes}
    planted = _with_bad(options, traffic, tuned_sizes if options.bad_rate else sizes)
    # The fallback table needs both kinds of batch. All else is timed on the kind that --bad chose.
    main, control = (planted, clean) if options.bad_rate else (clean, planted)
    main_cases = {
        **_cases(options, sound, sizes, counts, main),
        **_cases(options, unsound, sizes, [nodes], main),
        **_cases(options, tuned, tuned_sizes, counts, main),
        **_cases(options, [serial], tuned_sizes, [1, nodes], main),
    }
    control_cases = {
        **_cases(options, sound, sizes, [nodes], control),
        **_cases(options, [serial], sizes, [1], control),
    }
    results, controls = (
        NodeSamples(samples, counts, serial)
        for samples in _measure_together(lab, f"{nodes} nodes", main_cases, control_cases)
    )
    with_bad, all_valid = (results, controls) if options.bad_rate else (controls, results)

    every = [serial, LANES, *forms, *options.tuned_forms()]
    sizes_of = {form: sizes if form in forms else tuned_sizes for form in every}
    tables = [results.by_node(form, sizes) for form in sound]
    if sound:
        tables.append(with_bad.fallback(all_valid, sound, {size: planted[size] for size in sizes}))
    tables += [
        *(results.by_node(form, sizes) for form in unsound),
        *(results.by_node(form, tuned_sizes) for form in tuned),
        *(results.by_count(form, sizes_of[form]) for form in [*sound, *tuned]),
        results.scaling({form: sizes_of[form] for form in [*sound, *tuned]}),
        results.side_by_side([serial, LANES, *forms], sizes),
        results.compute_and_waiting(sizes_of),
        published.node_times(),
    ]
    figures = [
        _times(results, "nodes-time", method_note(forms, "share"), [serial, *forms], sizes),
        _times(results, "nodes-time-tuned", TUNED_NOTE, [serial, *tuned], tuned_sizes),
        _speed_up(results, tuned, tuned_sizes[-1]),
    ]
    title = f"Nodes: one batch on a master and {nodes - 1} workers"
    is_as_in_paper = nodes == _NODES_OF_PAPER and options.threads == 1 and not options.bad_rate
    claims = list(_claims(results, forms)) if is_as_in_paper and sizes == _PAPER_SIZES else []
    return Findings("nodes", title, _notes(options, forms), figures, tables, claims=claims)


def _traffic_and_sizes(lab: Lab) -> tuple[Traffic, list[int], list[int]]:
    """The traffic, the batch sizes for the paper's forms, and those for the tuned forms."""
    options = lab.options
    sizes = list(options.batch_sizes or _PAPER_SIZES)
    tuned = list(options.batch_sizes or (_QUICK_TUNED_SIZES if options.is_quick else _TUNED_SIZES))
    if not options.records:
        return lab.traffic(options.signers, _TUNED_SIZES[-1]), sizes, tuned
    traffic = Traffic.read(options.records, options.keys, options.settings(), tuned[-1])
    records = len(traffic.whole.truth)
    if records < (needed := sizes[-1] if options.batch_sizes else sizes[0]):
        raise SigfleetError(
            f"a batch of {needed} needs more than the {records} of {options.records}"
        )
    return traffic, [n for n in sizes if n <= records], [n for n in tuned if n <= records]


def _with_bad(options: Options, traffic: Traffic, sizes: Sequence[int]) -> dict[int, Workload]:
    reader, rng = load_reader(options.settings(), traffic.keyring), Random(options.seed)
    return {
        size: traffic.first(size).with_bad(max(1, round(options.bad_rate * size)), reader, rng)
        for size in sizes
    }


def _cases(
    options: Options,
    forms: Sequence[Form],
    sizes: Sequence[int],
    counts: Sequence[int],
    workloads: Mapping[int, Workload],
) -> dict[CaseKey, Case]:
    """Leaves out each case whose shares are too large for its form."""
    cases = {}
    for size, form, count in product(sizes, forms, counts):
        is_serial = form.algorithm == "individual" and count == 1
        threads = 1 if is_serial else options.threads
        if form.fits(math.ceil(size / (max(1, count - 1) * threads))):
            cases[form, size, count] = Case(form, workloads[size], count - 1, threads)
    return cases


def _measure_together(
    lab: Lab, step: str, *plans: Mapping[CaseKey, Case]
) -> list[dict[CaseKey, list[Sample]]]:
    """The samples of each plan. They share their rounds, so drift affects all plans alike."""
    cases = {(n, key): case for n, plan in enumerate(plans) for key, case in plan.items()}
    samples = lab.measure(step, cases)
    return [{key: samples[n, key] for key in plan} for n, plan in enumerate(plans)]


def _notes(options: Options, forms: list[Form]) -> list[str]:
    records = f"{options.curve} signatures (signers: {options.signers})"
    if options.records:
        records = f"the first records of {options.records}"
    bad = f" In each, {100 * options.bad_rate:g}% are made bad, and at least one."
    return [
        f"The master splits a batch of {records} evenly among the workers' threads "
        f"({options.threads} each), and gathers their verdicts. A share of one is verified singly, "
        f"with no batch equation.{bad if options.bad_rate else ''}",
        method_note(forms, "share"),
        TUNED_NOTE,
        "The master and the workers are those of verify. Every time here includes parsing and "
        "hashing, but not the writing of verdicts.",
        "Ranks poll for messages and sleep in between, for 0.1 ms or a tenth of the time waited so "
        "far. They are woken before each run, but on small batches these sleeps and the messages "
        "can outweigh the arithmetic; the table of compute and waiting separates the two.",
    ]


def _times(
    results: NodeSamples, name: str, method: str, forms: list[Form], sizes: list[int]
) -> Figure:
    panels = [
        Panel.of("scatter to gather (N1, wall)", forms, sizes, results.wall),
        Panel.of("busiest thread (CPU)", forms, sizes, results.compute),
    ]
    title = f"Time for one batch on {results.counts[-1]} nodes"
    if LANES in forms:
        title += ", tuned"
    return Figure(name, title, method, "batch size", "ms", [panels])


def _speed_up(results: NodeSamples, forms: list[Form], size: int) -> Figure:
    def speed_up(form: Form, workers: int) -> Estimate:
        alone = Estimate.of(run.longest_cpu for run in results.samples[form, size, 2]).median
        return Estimate.of(
            alone / run.longest_cpu for run in results.samples[form, size, workers + 1]
        )

    panel = Panel.of(f"batch of {size}", forms, [k - 1 for k in results.counts[1:]], speed_up)
    caption = (
        "Over one worker, by the CPU time of the busiest thread: what nodes with cores of their "
        "own would gain if messages were free. The cluster experiment adds the messages."
    )
    title = "Speed-up of the tuned forms"
    return Figure(
        "nodes-speed-up", title, caption, "workers", "speed-up", [[panel]], "linear", level=1
    )


def _claims(results: NodeSamples, forms: list[Form]) -> Iterator[SourceClaim]:
    theirs = [form for form in forms if form.is_unsound and form.is_one_equation]
    if len(theirs) < len(PAPER_ALGORITHMS):
        return

    def busiest(form: Form, size: int, count: int = _NODES_OF_PAPER) -> float:
        return Estimate.of(
            (run.longest_cpu for run in results.samples[form, size, count]), MILLISECONDS
        ).median

    gain = min(busiest(results.serial, 16, 1) / busiest(form, 16) for form in theirs)
    claim = "At 16 signatures, each node beats one serial node"
    yield SourceClaim(published.SOURCE, claim, f"{gain:.1f} times as fast", gain > 1)
    times = [busiest(form, 32) for form in theirs]
    ratio, claim = max(times) / min(times), "At 32, A1, A2 and A3 take the same time"
    yield SourceClaim(published.SOURCE, claim, f"{ratio:.1f} times apart", ratio < 1.2)
