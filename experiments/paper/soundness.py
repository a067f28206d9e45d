"""Forgeries that the published checks accept, and that every sound form refuses."""

import itertools
from collections import Counter
from collections.abc import Callable, Iterator
from random import Random
from typing import NamedTuple

from sigfleet.common.curves import curve_named
from sigfleet.common.errors import SigfleetError
from sigfleet.common.output import json_lines, to_json
from sigfleet.experiments.bench.peers import openssl
from sigfleet.experiments.paper import published
from sigfleet.experiments.paper.forgeries import Forger
from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    Series,
    SourceClaim,
    Table,
)
from sigfleet.experiments.signers.ecdsa import Signed
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.traffic import Workload, keyring_of
from sigfleet.gateway.packets import Reading
from sigfleet.gateway.sensor import Sensor
from sigfleet.schemes.registry import ECDSA, scheme_named

_GROUPS, _QUICK_GROUPS = 64, 8
_OUTSIDER, _OWNER = "forged from the public key", "forged by the key's owner"

_NOTES = [
    "The paper takes a batch check to be as secure as individual verification. It is not: the "
    "check sees only a sum, so two invalid signatures whose errors cancel pass together. Such a "
    "pair can be made for any two messages from the public key alone. The forms marked "
    "\"published (unsound)\" are the paper's. The sound forms first multiply each signature's "
    "terms by a secret random number, and then the errors no longer cancel.",
    "The cryptography package (OpenSSL) verified every signature singly, and refused each forged "
    "one. The two controls show that the published forms do work on ordinary input. ECDSA* was "
    "given the forger's own hints. Nothing is timed here; each repeat draws new multipliers, and "
    "a signature counts as accepted if any repeat accepted it.",
    "To verify the same records yourself: sigfleet verify soundness-records.jsonl --keys "
    "soundness-keys.jsonl",
]


class _Attempt(NamedTuple):
    """What one form made of one kind of group, in one run."""

    # The indices of the bad signatures that it called valid.
    bad_accepted: set[int]
    groups: int
    fallbacks: int


def run(lab: Lab) -> Findings:
    groups = _QUICK_GROUPS if lab.options.is_quick else _GROUPS
    rng, ecdsa = Random(f"{lab.options.seed} forger"), scheme_named(ECDSA)
    sensors = {curve: Sensor(f"sensor-{curve}", ecdsa, curve, rng) for curve in published.CURVES}
    keyring = keyring_of(sensor.keyring_entry() for sensor in sensors.values())
    lab.load(keyring, key_tables=True)

    rows: list[list[Cell]] = []
    samples: list[list[Cell]] = []
    records = []
    bad: Counter[str] = Counter()
    passed: dict[str, Counter[str]] = {}
    for curve, sensor in sensors.items():
        for kind, readings in _readings_by_kind(sensor, curve, groups, rng):
            size = len(readings) // groups
            workload = Workload.of(readings)
            records.append(json_lines(reading.record() for reading in readings))
            bad_here = workload.truth.count(False)
            bad[kind] += bad_here
            for form in _forms(lab, size):
                attempts = [_attempt(lab, Case(form, workload)) for _ in range(lab.options.repeats)]
                accepted = len({index for each in attempts for index in each.bad_accepted})
                passed.setdefault(kind, Counter())[form.label] += accepted
                case = kind, curve, form.label, size, bad_here
                rows.append([*case, accepted, attempts[-1].groups, attempts[-1].fallbacks])
                for repeat, each in enumerate(attempts, 1):
                    counts = len(each.bad_accepted), each.groups, each.fallbacks
                    samples.append([*case, *counts, repeat])

    columns = ["kind", "curve", "form", "group_size", "bad", "bad_accepted", "groups", "fallbacks"]
    caption = "fallbacks counts the groups that the batch check did not accept."
    forms = _forms(lab, 2)
    tables = [
        _summary(forms, bad, passed),
        Table("soundness-curves", "By curve", caption, columns, rows),
        Table.samples("soundness", "Every run.", [*columns, "repeat"], samples),
    ]
    files = {"soundness-records.jsonl": b"".join(records), "soundness-keys.jsonl": keyring.data}
    title = "Soundness: forgeries that the published checks accept"
    fooled = [passed[_OUTSIDER][form.label] for form in forms if form.is_unsound]
    claim = "A batch check is as secure as individual verification"
    measured = f"accepts {max(fooled, default=0)} of {bad[_OUTSIDER]} forgeries"
    claims = [SourceClaim(published.SOURCE, claim, measured, not any(fooled))] if fooled else []
    figures = [_figure(forms, bad, passed)]
    return Findings("soundness", title, _NOTES, figures, tables, attachments=files, claims=claims)


def _readings_by_kind(
    sensor: Sensor, curve: str, groups: int, rng: Random
) -> Iterator[tuple[str, list[Reading]]]:
    """Each kind of group, `groups` times over. OpenSSL confirms which signatures are valid."""
    forger = Forger(curve_named(curve), int.from_bytes(sensor.key.secret), rng)
    numbers = itertools.count(1)

    def message() -> bytes:
        return to_json(sensor.measure(rng).values).encode()

    def honest() -> Signed:
        return forger.sign(message())

    def hidden() -> list[Signed]:
        first, second = forger.pair_from_public_key(message(), message())
        return [first, honest(), second, honest()]

    def reading(signed: Signed) -> Reading:
        fields = f"{curve}-{next(numbers)}", sensor.name, signed.content.decode(), signed.signature
        truth = "valid" if signed.is_valid else "invalid"
        return Reading(*fields, truth=truth, recovery_id=signed.hint)

    kinds: dict[str, Callable[[], list[Signed]]] = {
        _OUTSIDER: lambda: forger.pair_from_public_key(message(), message()),
        _OWNER: lambda: forger.pair_with_secret(message(), message()),
        "forged pair among two valid": hidden,
        "control: one altered message": lambda: [honest(), honest().altered()],
        "control: both valid": lambda: [honest(), honest()],
    }
    for kind, make in kinds.items():
        signed = [each for _ in range(groups) for each in make()]
        truth = bytes(each.is_valid for each in signed)
        if openssl.prepare(curve, signed, loads_keys=False)() != truth:
            raise SigfleetError(f"cryptography disagrees about a group of the kind {kind!r}")
        yield kind, list(map(reading, signed))


def _forms(lab: Lab, group_size: int) -> list[Form]:
    algorithms = lab.options.paper_algorithms
    return [
        *(Form(check.name, group_size, arithmetic="reference") for check in lab.options.own_checks),
        *(Form.published(algorithm, group_size) for algorithm in algorithms),
        *(Form.sound(algorithm, group_size) for algorithm in (*algorithms, "ecdsa-star")),
        LANES,
        INDIVIDUAL,
    ]


def _attempt(lab: Lab, case: Case) -> _Attempt:
    truth = case.workload.truth
    valid, sample = lab.run_unchecked(case)
    wrong = {index for index, is_valid in enumerate(truth) if valid[index] != is_valid}
    # The only error that is expected: a form that is not known to be sound accepts a bad signature.
    if any(truth[index] or not (case.form.is_unsound or case.form.is_own_check) for index in wrong):
        raise SigfleetError(f"the verdicts of {case.form.label} differ from the truth")
    return _Attempt(wrong, sample.groups, sample.fallbacks)


def _summary(forms: list[Form], bad: Counter[str], passed: dict[str, Counter[str]]) -> Table:
    kinds = [kind for kind in passed if bad[kind]]
    rows: list[list[Cell]] = [
        [form.label, *(passed[kind][form.label] for kind in kinds)] for form in forms
    ]
    rows.append(["(out of)", *(bad[kind] for kind in kinds)])
    caption = f"Invalid signatures that were called valid, on {', '.join(published.CURVES)}."
    return Table("soundness", "Bad signatures accepted", caption, ["form", *kinds], rows)


def _figure(forms: list[Form], bad: Counter[str], passed: dict[str, Counter[str]]) -> Figure:
    def bar(kind: str, form: Form) -> Series:
        return Series(form, [(0, Estimate.exact(100 * passed[kind][form.label] / bad[kind]))])

    panels = [Panel(kind, [bar(kind, form) for form in forms]) for kind in (_OUTSIDER, _OWNER)]
    caption = "OpenSSL refuses every one of these signatures."
    return Figure(
        "soundness", "Forged signatures accepted", caption, "% accepted", "", [panels], "bars"
    )
