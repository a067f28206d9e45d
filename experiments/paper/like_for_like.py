"""The forms that are compared with the paper. For fairness, all run on the same arithmetic."""

from dataclasses import replace

from sigfleet import _kernel
from sigfleet.experiments.trials.forms import INDIVIDUAL, Arithmetic, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.traffic import Workload

TOO_LARGE = "too large"
TUNED_NOTE = (
    "The tuned forms are those of verify, and are not compared with the paper: they have vector "
    "instructions, tables and small groups, and individual has none of these. Their fair baseline "
    "is lanes, which has the first two and no batch equation."
)

_ARITHMETIC = {
    "textbook": "scalar kernel code with no tables, which is the same on every backend",
    "reference": "the reference arithmetic, in Python",
}
# The size limit of a user's check is the first size at which one equation takes this long.
_MAX_EQUATION_SECONDS = 0.25
_OWN_SIZES = [*range(2, 17), 20, 24, 28, 32, 48, 64]


def individual_form(lab: Lab) -> Form:
    return replace(INDIVIDUAL, arithmetic=lab.options.shared_arithmetic)


def paper_forms(algorithms: list[str], arithmetic: Arithmetic = "textbook") -> list[Form]:
    """The sound forms and then the published ones, each with its largest group size."""
    return [
        Form(name, _kernel.largest_group(name, as_published=True), is_unsound, arithmetic, True)
        for is_unsound in (False, True)
        for name in algorithms
    ]


def chosen_forms(lab: Lab, workload: Workload) -> list[Form]:
    """Those of `--algorithm`, the user's own first. The lab must have the workload's keys."""
    options = lab.options
    own = [_own_form(lab, check.name, workload) for check in options.own_checks]
    return [*own, *paper_forms(options.paper_algorithms, options.shared_arithmetic)]


def in_groups_of(forms: list[Form], group_size: int | None) -> list[Form]:
    """In groups of `--group-size`, if it is given."""
    if group_size is None:
        return forms
    return [
        replace(form, group_size=min(group_size, form.group_size), is_one_equation=False)
        for form in forms
    ]


def method_note(forms: list[Form], unit: str) -> str:
    """Says how the forms are alike. `unit` is what one equation covers."""
    if not forms:
        return "No algorithm with a batch equation was chosen."
    limits = ", ".join(dict.fromkeys(f"{form.title} {form.group_size}" for form in forms))
    same = f"Like against like: both sides use {_ARITHMETIC[forms[0].arithmetic]}."
    if not forms[0].is_one_equation:
        return f"{same} As --group-size asks, a {unit} is cut into groups ({limits})."
    return f'{same} A {unit} is one equation, or "{TOO_LARGE}" beyond its limit ({limits}).'


def _own_form(lab: Lab, name: str, workload: Workload) -> Form:
    for size in _OWN_SIZES:
        form = Form(name, size, arithmetic="reference", is_one_equation=True)
        if lab.run(Case(form, workload.first(size), workers=0)).kernel_cpu > _MAX_EQUATION_SECONDS:
            break
    return form
