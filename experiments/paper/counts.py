"""Counts the paper's algorithms at every group size, for `operations` and `crossover`."""

from dataclasses import replace
from typing import NamedTuple

from sigfleet.experiments.paper.like_for_like import paper_forms
from sigfleet.experiments.paper.published import MANY_SIGNERS, ONE_SIGNER
from sigfleet.experiments.trials import counting
from sigfleet.experiments.trials.counting import INVERSION, ROOT, Operations
from sigfleet.experiments.trials.forms import INDIVIDUAL, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Lab

COUNTING_NOTE = (
    f"Counted on {counting.CURVE} as the mean of several valid groups, with an inversion "
    f"as {INVERSION} field products and a square root as {ROOT}. No CPU or backend changes this."
)


class Counted(NamedTuple):
    """The operations of one form at one group size."""

    signers: str
    form: Form
    groups: list[Operations]
    # Of one signature, verified singly.
    singly: Operations

    @property
    def mean(self) -> Operations:
        return Operations.mean(self.groups)

    @property
    def gain(self) -> float:
        return self.form.group_size * self.singly.cost / self.mean.cost


def count_all(lab: Lab, algorithms: list[str]) -> list[Counted]:
    """Each form at every size up to its limit, in order."""
    forms = [
        replace(form, group_size=size)
        for form in paper_forms(algorithms)
        for size in range(2, form.group_size + 1)
    ]
    # The same readings, whichever algorithms are chosen.
    largest = max(form.group_size for form in paper_forms([*PAPER_ALGORITHMS]))
    total, seed = counting.GROUPS * largest, lab.options.seed
    counted = []
    with lab.progress("counting", 2 * len(forms)) as advance:
        for signers, keys in ((ONE_SIGNER, 1), (MANY_SIGNERS, total)):
            traffic = lab.traffic(keys, total, counting.CURVE)
            singly = Operations.mean(counting.count(INDIVIDUAL, traffic, seed))
            for form in forms:
                counted.append(Counted(signers, form, counting.count(form, traffic, seed), singly))
                advance(1)
    return counted
