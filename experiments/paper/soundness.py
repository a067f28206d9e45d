"""Forgeries that the published checks accept, and that every sound form refuses."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from random import Random

from sigfleet.common.curves import curve_named
from sigfleet.common.errors import SigfleetError
from sigfleet.common.keyring import KeyringData
from sigfleet.experiments.paper import published
from sigfleet.experiments.paper.forgeries import (
    Claim,
    forged_from_public_key,
    forged_with_secret,
    signed,
)
from sigfleet.experiments.reporting.findings import Cell, Figure, Findings, Panel, Series, Table
from sigfleet.experiments.trials.estimate import Estimate
from sigfleet.experiments.trials.forms import INDIVIDUAL, LANES, PAPER_ALGORITHMS, Form
from sigfleet.experiments.trials.lab import Case, Lab
from sigfleet.experiments.trials.traffic import Traffic, Workload
from sigfleet.gateway.packets import Reading, json_lines
from sigfleet.gateway.sensor import Sensor
from sigfleet.schemes.ecdsa import openssl_key
from sigfleet.schemes.registry import ECDSA, scheme_named

_GROUPS, _QUICK_GROUPS = 64, 8
_OUTSIDER, _OWNER = "forged from the public key", "forged by the key's owner"

_NOTES = [
    "The paper takes a batch check to be as secure as individual verification. It is not: the "
    "check sees only a sum, so two invalid signatures whose errors cancel pass together. Such a "
    "pair can be made for any two messages from the public key alone. The forms marked "
    "\"published (unsound)\" are the paper's. The sound forms first multiply each signature's "
    "terms by a secret random number, and then the errors no longer cancel.",
    "The cryptography package (OpenSSL) judged every signature on its own, and refused each forged "
    "one. The two controls show that the published forms do work on ordinary input. ECDSA* was "
    "given the forger's own hints. Nothing is timed here; each repeat draws new multipliers, and "
    "a signature counts as accepted if any repeat accepted it.",
    "To judge the same records yourself: sigfleet verify soundness-records.jsonl --keys "
    "soundness-keys.jsonl",
]


class Forger:
    """Makes groups of each kind against one sensor's key."""

    def __init__(self, curve_name: str, seed: int) -> None:
        self._curve, self._rng = curve_named(curve_name), Random(f"{seed} forger {curve_name}")
        self.sensor = Sensor(f"sensor-{curve_name}", scheme_named(ECDSA), curve_name, self._rng)
        self._secret = int.from_bytes(self.sensor.key.secret)
        self._key = openssl_key(self.sensor.key).public_key()
        self._made = 0
        # Each kind's maker, and which signatures of its group must be valid.
        self.kinds: dict[str, tuple[Callable[[], list[Claim]], list[bool]]] = {
            _OUTSIDER: (self._by_outsider, [False, False]),
            _OWNER: (self._by_owner, [False, False]),
            "forged pair among two valid": (self._hidden, [False, True, False, True]),
            "control: one altered message": (self._altered, [True, False]),
            "control: both valid": (lambda: [self._honest(), self._honest()], [True, True]),
        }

    def group(self, kind: str) -> list[Reading]:
        make, truth = self.kinds[kind]
        claims = make()
        if [claim.holds_for_openssl(self._key) for claim in claims] != truth:
            raise SigfleetError(f"cryptography disagrees about a group of the kind {kind!r}")
        return [self._reading(claim, holds) for claim, holds in zip(claims, truth, strict=True)]

    def _reading(self, claim: Claim, holds: bool) -> Reading:
        self._made += 1
        return Reading(
            f"{self._curve.name}-{self._made}",
            self.sensor.name,
            claim.message,
            claim.der,
            truth="valid" if holds else "invalid",
            recovery_id=claim.recovery_id,
        )

    def _message(self) -> str:
        return self.sensor.message_of(self.sensor.measure(self._rng))

    def _honest(self) -> Claim:
        return signed(self._curve, self._secret, self._message(), self._rng)

    def _by_outsider(self) -> list[Claim]:
        key, messages = self._key.public_numbers(), [self._message(), self._message()]
        return forged_from_public_key(self._curve, (key.x, key.y), messages, self._rng)

    def _by_owner(self) -> list[Claim]:
        messages = [self._message(), self._message()]
        return forged_with_secret(self._curve, self._secret, messages, self._rng)

    def _hidden(self) -> list[Claim]:
        first, second = self._by_outsider()
        return [first, self._honest(), second, self._honest()]

    def _altered(self) -> list[Claim]:
        return [self._honest(), replace(self._honest(), message=self._message())]


def run(lab: Lab) -> Findings:
    groups = _QUICK_GROUPS if lab.options.is_quick else _GROUPS
    forgers = {curve: Forger(curve, lab.options.seed) for curve in published.CURVES}
    keys = json_lines(forger.sensor.keyring_entry() for forger in forgers.values())
    lab.load(Traffic(KeyringData("of the experiment", keys), []), key_tables=True)

    rows: list[list[Cell]] = []
    records = []
    bad: Counter[str] = Counter()
    passed: dict[str, Counter[str]] = {}
    for curve, forger in forgers.items():
        for kind, (_, truth) in forger.kinds.items():
            readings = [reading for _ in range(groups) for reading in forger.group(kind)]
            workload = Workload.of(readings)
            records.append(json_lines(reading.record() for reading in readings))
            bad[kind] += (bad_here := workload.truth.count(False))
            for form in _forms(len(truth)):
                accepted, *counts = _attempt(lab, Case(form, workload))
                passed.setdefault(kind, Counter())[form.label] += accepted
                rows.append([kind, curve, form.label, len(truth), bad_here, accepted, *counts])

    columns = ["kind", "curve", "form", "group_size", "bad", "bad_accepted", "groups", "fallbacks"]
    caption = "fallbacks counts the groups that the batch check did not accept."
    tables = [_summary(bad, passed), Table("soundness-curves", "By curve", caption, columns, rows)]
    files = {"soundness-records.jsonl": b"".join(records), "soundness-keys.jsonl": keys}
    title = "Soundness: forgeries that the published checks accept"
    return Findings("soundness", title, _NOTES, [_figure(bad, passed)], tables, attachments=files)


def _forms(group_size: int) -> list[Form]:
    return [
        *(Form.published(algorithm, group_size) for algorithm in PAPER_ALGORITHMS),
        *(Form.sound(algorithm, group_size) for algorithm in (*PAPER_ALGORITHMS, "ecdsa-star")),
        LANES,
        INDIVIDUAL,
    ]


def _attempt(lab: Lab, case: Case) -> tuple[int, int, int]:
    """How many bad signatures were accepted, the groups, and the fallbacks."""
    truth = case.workload.truth
    accepted: set[int] = set()
    for _ in range(lab.options.repeats):
        valid, sample = lab.run_unchecked(case)
        wrong = {index for index, holds in enumerate(truth) if valid[index] != holds}
        # The only error that is expected: an unsound form accepts a bad signature.
        if any(truth[index] or not case.form.is_unsound for index in wrong):
            raise SigfleetError(f"the verdicts of {case.form.label} differ from the truth")
        accepted |= wrong
    return len(accepted), sample.groups, sample.fallbacks


def _summary(bad: Counter[str], passed: dict[str, Counter[str]]) -> Table:
    kinds = [kind for kind in passed if bad[kind]]
    rows: list[list[Cell]] = [
        [form.label, *(passed[kind][form.label] for kind in kinds)] for form in _forms(2)
    ]
    rows.append(["(out of)", *(bad[kind] for kind in kinds)])
    caption = f"Invalid signatures that were called valid, on {', '.join(published.CURVES)}."
    return Table("soundness", "Bad signatures accepted", caption, ["form", *kinds], rows)


def _figure(bad: Counter[str], passed: dict[str, Counter[str]]) -> Figure:
    def bar(kind: str, form: Form) -> Series:
        return Series(form, [(0, Estimate.of([100 * passed[kind][form.label] / bad[kind]]))])

    panels = [Panel(kind, [bar(kind, form) for form in _forms(2)]) for kind in (_OUTSIDER, _OWNER)]
    caption = "OpenSSL refuses every one of these signatures."
    return Figure(
        "soundness", "Forged signatures accepted", caption, "% accepted", "", [panels], "bars"
    )
