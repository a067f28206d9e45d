"""The paper's Table VIII: the group sizes at which each algorithm pays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from sigfleet.common.errors import SigfleetError
from sigfleet.common.settings import GROUP_SIZES
from sigfleet.experiments.paper.counts import COUNTING_NOTE, count_all
from sigfleet.experiments.paper.crossover_tables import SIGNERS, Gains, Point
from sigfleet.experiments.paper.like_for_like import (
    TUNED_NOTE,
    chosen_forms,
    individual_form,
    method_note,
)
from sigfleet.experiments.paper.published import ONE_SIGNER
from sigfleet.experiments.reporting.findings import Findings
from sigfleet.experiments.trials.estimate import MICROSECONDS, Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.traffic import Traffic
from sigfleet.experiments.trials.trial import Sample

_SIZES = [*range(2, 17), 20, 24]
_QUICK_SIZES = [*range(2, 9), 10, 12, 16]
# With many groups, these would take longer than all the other cases together.
_TOO_SLOW_FOR_QUICK = {"a1": 12, "a2": 8, "a3": 10}
# A multiple of the 16 groups that IFMA runs side by side.
_MANY_GROUPS, _QUICK_MANY_GROUPS = 32, 16


def run(lab: Lab) -> Findings:
    options = lab.options
    if not (options.paper_algorithms or options.own_checks):
        raise SigfleetError("crossover needs an algorithm with a batch equation, which lanes lacks")
    sizes, groups = (
        (_QUICK_SIZES, _QUICK_MANY_GROUPS) if options.is_quick else (_SIZES, _MANY_GROUPS)
    )
    total = sizes[-1] * groups
    forms: list[Form] = []
    points: list[Point] = []
    for signers in SIGNERS:
        traffic = lab.traffic(1 if signers == ONE_SIGNER else total, total)
        lab.load(traffic.keyring, key_tables=False)
        lab.build_tables(traffic.whole, workers=1)
        forms = forms or chosen_forms(lab, traffic.whole)
        points += _measure(lab, signers, traffic, forms, sizes, groups)
    gains = Gains(points, count_all(lab, options.paper_algorithms))
    notes = [
        f"Table VIII is answered by counting operations. {COUNTING_NOTE}",
        f"For the timed answers, one worker verifies valid {options.curve} signatures, all by one "
        "signer or each by another. Times are its CPU time, without parsing, hashing or messages. "
        "A size pays if even the lower quartile of its gains exceeds 1, so that noise is not taken "
        f"for a gain. {method_note(forms, 'group')}",
        f"{TUNED_NOTE} They are timed on {groups} groups, since 8 or 16 run side by side. No key "
        "keeps a table here.",
    ]
    title = "Crossover: the group sizes at which batching pays"
    figures, tables, claims = list(gains.figures()), list(gains.tables()), list(gains.claims())
    return Findings("crossover", title, notes, figures, tables, claims=claims)


@dataclass(frozen=True)
class _Times:
    """The samples of one kind of signer, by form and number of signatures."""

    samples: dict[tuple[Form, int], list[Sample]]

    def micros(self, form: Form, signatures: int, per: int = 1) -> Estimate:
        return Estimate.of(
            (run.kernel_cpu for run in self.samples[form, signatures]), MICROSECONDS / per
        )

    def gain(self, form: Form, over: Form, signatures: int) -> Estimate:
        pairs = zip(self.samples[over, signatures], self.samples[form, signatures], strict=True)
        return Estimate.of(theirs.kernel_cpu / ours.kernel_cpu for theirs, ours in pairs)

    def fallbacks(self, form: Form, signatures: int) -> int:
        return max(run.fallbacks for run in self.samples[form, signatures])


class _Variants(NamedTuple):
    """The two ways to time a form at one group size. Each is None if the size is too large."""

    form: Form
    size: int
    # One group, on the arithmetic of individual verification.
    plain: Form | None
    # Many groups, as `verify` runs the algorithm.
    tuned: Form | None


def _measure(
    lab: Lab, signers: str, traffic: Traffic, forms: list[Form], sizes: Sequence[int], groups: int
) -> Iterator[Point]:
    singly = individual_form(lab)
    variants = [_variants(lab, form, size) for form in forms for size in sizes]
    plan: list[tuple[Form, int]] = []
    for _, size, plain, tuned in sorted(variants, key=lambda each: each.size):
        if plain:
            plan += [(singly, size), (plain, size)]
        if tuned:
            plan += [(each, size * groups) for each in (INDIVIDUAL, LANES, tuned)]
    cases = {(form, count): Case(form, traffic.first(count)) for form, count in plan}
    times = _Times(lab.measure(signers, cases))

    for form, size, plain, tuned in variants:
        point, many = Point(signers, replace(form, group_size=size)), size * groups
        if plain:
            point.lone_us = times.micros(plain, size)
            point.lone_gain = times.gain(plain, singly, size)
            point.fallbacks += times.fallbacks(plain, size)
        if tuned:
            point.signature_us = times.micros(tuned, many, per=many)
            point.gain = times.gain(tuned, INDIVIDUAL, many)
            point.gain_over_lanes = times.gain(tuned, LANES, many)
            point.fallbacks += times.fallbacks(tuned, many)
        if plain or tuned:
            yield point


def _variants(lab: Lab, form: Form, size: int) -> _Variants:
    plain = replace(form, group_size=size) if form.fits(size) else None
    return _Variants(form, size, plain, _tuned(lab, form, size))


def _tuned(lab: Lab, form: Form, size: int) -> Form | None:
    if form.is_own_check or (lab.options.is_quick and size >= _TOO_SLOW_FOR_QUICK[form.algorithm]):
        return None
    largest = form.group_size if form.is_unsound else GROUP_SIZES[form.algorithm].largest
    return Form(form.algorithm, size, form.is_unsound) if size <= largest else None
