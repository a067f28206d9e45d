"""KTP: the paper's Tables 3 and 4, and the faults of its printed form.

Wu, Zhou and Fu, "Improved blockchain-based ECDSA batch verification scheme" (2025).
"""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from sigfleet.common.arithmetic.points import INFINITY, points_of
from sigfleet.common.settings import Settings
from sigfleet.experiments.paper.published import MANY_SIGNERS, ONE_SIGNER
from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    SourceClaim,
    Table,
)
from sigfleet.experiments.schemes.ktp_faults import HONEST_PAIR, PRINTED, faults_table
from sigfleet.experiments.schemes.ktp_printed import CURVE
from sigfleet.experiments.schemes.workloads import all_valid, genuine_claims, time_each
from sigfleet.experiments.trials.lab import Lab
from sigfleet.experiments.trials.traffic import Traffic
from sigfleet.gateway.network import Network
from sigfleet.schemes.interface import Claim
from sigfleet.schemes.keyrings import load_reader
from sigfleet.schemes.ktp.signatures import GROUP_SIZE, scheme, terms_of
from sigfleet.schemes.screening import draw_multipliers
from sigfleet.worker.reference import individual, star
from sigfleet.worker.reference.batch import signatures_in
from sigfleet.worker.reference.individual import Signature

_ECDSA_SINGLY, _ECDSA_BATCH = "ECDSA individual", "ECDSA batch"
_SINGLY, _BATCH, _WITHOUT_KGLP = "KTP individual", "KTP batch", "KTP batch without KGLP"

_PAPER_SIZES = (1, 2, 4, 16, 64, 256, 1024)
# Milliseconds at those sizes, on a 1.6 GHz Core i5.
_PUBLISHED = {
    (ONE_SIGNER, _ECDSA_SINGLY): "- 153 457 4737 76462 - -",
    (ONE_SIGNER, _ECDSA_BATCH): "- 79 131 431 1630 - -",
    (ONE_SIGNER, _SINGLY): "5.2 10.7 17.5 58 219 952 3808",
    (ONE_SIGNER, _BATCH): "2.0 2.7 3.2 4.8 8.5 16.3 32.9",
    (MANY_SIGNERS, _ECDSA_SINGLY): "- 153 457 4737 76462 - -",
    (MANY_SIGNERS, _ECDSA_BATCH): "- 128 344 3273 51630 - -",
    (MANY_SIGNERS, _SINGLY): "5.2 12.9 34.6 177 1079 3014 8417",
    (MANY_SIGNERS, _BATCH): "2.0 2.7 3.4 5.2 8.9 17.7 34.2",
    (MANY_SIGNERS, _WITHOUT_KGLP): "- - - - - - 1540",
}
_SIZES, _QUICK_SIZES = sorted([*_PAPER_SIZES, GROUP_SIZE]), [1, 2, 4, GROUP_SIZE]
_MAX_ECDSA_SIZE, _QUICK_MAX_ECDSA_SIZE = 64, 4
_TRIALS, _QUICK_TRIALS = 50, 2
_SCHEME = scheme()

_NOTES = [
    "One process verifies a batch of valid P-256 signatures, all by one signer or each by another. "
    "Times are CPU time without parsing. KTP is the repaired scheme, with random multipliers. "
    "ECDSA is the reference backend, in the same Python arithmetic, and its batch is ECDSA*. The "
    "native kernel verifies ECDSA far faster than any of these.",
    "Published times are those of Wu, Zhou and Fu (2025), on a 1.6 GHz Core i5. Compare them "
    "with care: individual ECDSA grows quadratically there, and 1,024 keys cost only 4% more than "
    "one. The paper's own batch check refuses honest signatures, so it is not timed.",
]


def run(lab: Lab) -> Findings:
    panels = [_measure(lab, signers) for signers in (ONE_SIGNER, MANY_SIGNERS)]
    rows: list[list[Cell]] = []
    for panel in panels:
        times = panel.by_label()
        for form, by_size in times.items():
            for size, time in by_size.items():
                published = _published(panel.title, form, int(size))
                gain = times[_SINGLY][size].median / time.median
                rows.append([panel.title, form, size, time.median, time.spread, published, gain])
    columns = ["signers", "form", "batch_size", "ms", "spread_pct", "published_ms", "gain"]
    caption = f"Times are for the whole batch. gain is the time of {_SINGLY} over this form's."
    faults = faults_table(
        _QUICK_TRIALS if lab.options.is_quick else _TRIALS, Random(lab.options.seed)
    )
    tables = [Table("ktp", "The paper's Tables 3 and 4", caption, columns, rows), faults]
    caption = "Each batch is one equation."
    figure = Figure("ktp", "Time against batch size", caption, "batch size", "CPU ms", [panels])
    honest = faults.row_named(HONEST_PAIR)
    trials, accepted = honest["trials"], honest[PRINTED]
    last = {series.label: series.points[-1] for series in panels[0].series}
    (size, singly), (_, batch) = last[_SINGLY], last[_BATCH]
    source, gain = "Wu et al. 2025", singly.median / batch.median
    claims = [
        SourceClaim(
            source,
            "The printed batch check accepts honest signatures",
            f"accepts {accepted} of {trials} pairs",
            accepted == trials,
        ),
        SourceClaim(
            source,
            "A batch is faster than single checks",
            f"{gain:.1f}× at {size}, once repaired",
            gain > 1,
        ),
    ]
    return Findings("ktp", "KTP: batches by KGLP", _NOTES, [figure], tables, claims=claims)


def _published(signers: str, form: str, size: int) -> str | None:
    times = dict(zip(_PAPER_SIZES, _PUBLISHED.get((signers, form), "").split(), strict=False))
    return times.get(size, "-").strip("-") or None


def _measure(lab: Lab, signers: str) -> Panel:
    is_quick, seed = lab.options.is_quick, lab.options.seed
    sizes = _QUICK_SIZES if is_quick else _SIZES
    largest = _QUICK_MAX_ECDSA_SIZE if is_quick else _MAX_ECDSA_SIZE
    ecdsa_sizes = [size for size in sizes if size <= largest]
    claims = genuine_claims(_SCHEME, 1 if signers == ONE_SIGNER else sizes[-1], sizes[-1], seed)
    ecdsa = _ecdsa_signatures(1 if signers == ONE_SIGNER else largest, largest, seed)
    forms: dict[str, tuple[Callable[[int], bool], list[int]]] = {
        _ECDSA_SINGLY: (lambda t: all(map(individual.verify, ecdsa[:t])), ecdsa_sizes),
        _ECDSA_BATCH: (lambda t: star.accepts(ecdsa[:t]), ecdsa_sizes),
        _SINGLY: (lambda t: all_valid(_SCHEME.verify(claims[:t], group_size=1)), sizes),
        _BATCH: (lambda t: all_valid(_SCHEME.verify(claims[:t], group_size=t)), sizes),
        _WITHOUT_KGLP: (lambda t: _all_hold_without_kglp(claims[:t]), sizes),
    }
    works = {(form, t): partial(work, t) for form, (work, own) in forms.items() for t in own}
    return time_each(lab, signers, works)


def _all_hold_without_kglp(claims: Sequence[Claim]) -> bool:
    curve, decoded = points_of(CURVE), [each for each in map(_SCHEME.decode, claims) if each]
    terms = terms_of(decoded, draw_multipliers(len(claims)))
    return curve.sum([curve.multiply(scalar, point) for scalar, point in terms]) is INFINITY


def _ecdsa_signatures(signers: int, count: int, seed: int) -> list[Signature]:
    traffic = Traffic.of(Network(signers, CURVE.name, seed, {}, hints=True), count)
    return signatures_in(traffic.whole.batch.parse(load_reader(Settings(), traffic.keyring)))
