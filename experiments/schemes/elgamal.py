"""ElGamal screening: the source's timing and sweeps, and the faults of its printed form."""

from collections.abc import Callable, Sequence
from functools import partial
from random import Random

from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    SourceClaim,
    Table,
)
from sigfleet.experiments.schemes.elgamal_faults import FORGED_PAIR, PRINTED, SOUND, faults_table
from sigfleet.experiments.schemes.elgamal_printed import GROUP, Textbook
from sigfleet.experiments.schemes.workloads import all_valid, genuine_claims, time_each
from sigfleet.experiments.trials.lab import Lab
from sigfleet.schemes.elgamal.signatures import GROUP_SIZE, scheme
from sigfleet.schemes.interface import Claim

# The source's one timing: 20 messages in groups of 10, in milliseconds.
_COUNT, _SIZE, _PUBLISHED_SINGLY, _PUBLISHED_SCREENED = 20, 10, "0.8003", "0.3432"
_COUNTS, _QUICK_COUNTS = [10, _COUNT, 50, 100], [5, 10, _COUNT]
_SWEPT, _SWEPT_SIZES = 1000, [_SIZE, *range(50, 1001, 50)]
_QUICK_SWEPT, _QUICK_SWEPT_SIZES = GROUP_SIZE, [8, 16, GROUP_SIZE]
_TRIALS, _QUICK_TRIALS = 50, 2

_SINGLY = "singly"
_SCHEME = scheme()

_NOTES = [
    f"One process verifies valid signatures in the group {GROUP}, on gmpy2. Times are CPU "
    "time without parsing. Sound screening is the elgamal scheme: a subgroup of prime order, "
    "random multipliers and one multi-exponentiation. The published form has a primitive root, "
    "MD5, no multipliers and separate exponentiations. It accepts forgeries.",
    "The source is the post A Digital Signature Batch Verification Scheme for ElGamal. Its times "
    "are far too short for a modulus of 2,048 bits, so compare only the gain.",
]


def run(lab: Lab) -> Findings:
    is_quick = lab.options.is_quick
    claims = genuine_claims(_SCHEME, 1, _QUICK_SWEPT if is_quick else _SWEPT, lab.options.seed)
    by_count, by_size = _by_count(lab, claims), _by_size(lab, claims)
    times = by_count.by_label()
    singly, sound, unsound = (times[form][_COUNT].median for form in (_SINGLY, SOUND, PRINTED))
    published_gain = f"{float(_PUBLISHED_SINGLY) / float(_PUBLISHED_SCREENED):.2f}"
    headline: list[list[Cell]] = [
        ["the source", PRINTED, _PUBLISHED_SINGLY, _PUBLISHED_SCREENED, published_gain],
        ["measured", PRINTED, singly, unsound, singly / unsound],
        ["measured", SOUND, singly, sound, singly / sound],
    ]
    columns = ["origin", "form", "singly_ms", "screened_ms", "gain"]
    faults = faults_table(_QUICK_TRIALS if is_quick else _TRIALS, Random(lab.options.seed))
    tables = [
        _gains(lab, claims[:GROUP_SIZE]),
        Table("elgamal", f"{_COUNT} messages", f"In groups of {_SIZE}.", columns, headline),
        Table.of(by_count, "elgamal-by-count", "CPU ms for all.", "messages"),
        Table.of(by_size, "elgamal-by-size", "CPU ms for all.", "group_size"),
        faults,
    ]
    figures = [
        Figure(f"elgamal-{name}", f"Time by {x}", "One signer.", x, "CPU ms", [[panel]], "linear")
        for name, x, panel in [
            ("by-count", "messages", by_count),
            ("by-size", "group size", by_size),
        ]
    ]
    forged = faults.row_named(FORGED_PAIR)
    trials, accepted = forged["trials"], forged[PRINTED]
    source, gain = "The ElGamal post", singly / unsound
    source_claims = [
        SourceClaim(
            source,
            f"Screening is {published_gain}× as fast as single checks",
            f"{gain:.2f}×",
            gain > 0.8 * float(published_gain),
        ),
        SourceClaim(
            source,
            "Screening refuses forgeries",
            f"accepts {accepted} of {trials} forged pairs",
            not accepted,
        ),
    ]
    title = "ElGamal: screening signatures in groups"
    return Findings("elgamal", title, _NOTES, figures, tables, claims=source_claims)


def _verify(claims: Sequence[Claim], group_size: int) -> bool:
    return all_valid(_SCHEME.verify(claims, group_size))


def _gains(lab: Lab, of_one_signer: Sequence[Claim]) -> Table:
    of_many = genuine_claims(_SCHEME, GROUP_SIZE, GROUP_SIZE, lab.options.seed)
    works = {
        # A single check costs the same, whoever signed.
        "singly": partial(_verify, of_many, 1),
        "one signer": partial(_verify, of_one_signer, GROUP_SIZE),
        "many signers": partial(_verify, of_many, GROUP_SIZE),
    }
    seconds = lab.time_locally("the default group", works)
    singly = seconds.pop("singly").median
    rows: list[list[Cell]] = [[who, singly / each.median] for who, each in seconds.items()]
    caption = f"CPU time of single checks over that of sound screening in groups of {GROUP_SIZE}."
    return Table("elgamal-gains", "The default group size", caption, ["signers", "gain"], rows)


def _by_count(lab: Lab, claims: Sequence[Claim]) -> Panel:
    counts = _QUICK_COUNTS if lab.options.is_quick else _COUNTS
    book, rng = Textbook.printed(), Random(lab.options.seed)
    x = rng.randrange(book.order)
    signed = [book.sign(x, claim.message, rng) for claim in claims[: counts[-1]]]
    forms: dict[str, Callable[[int], bool]] = {
        _SINGLY: lambda count: _verify(claims[:count], 1),
        SOUND: lambda count: _verify(claims[:count], _SIZE),
        PRINTED: lambda count: all(
            book.screens(signed[at : at + _SIZE]) for at in range(0, count, _SIZE)
        ),
    }
    works = {(form, n): partial(work, n) for n in counts for form, work in forms.items()}
    return time_each(lab, f"groups of {_SIZE}", works)


def _by_size(lab: Lab, claims: Sequence[Claim]) -> Panel:
    sizes = _QUICK_SWEPT_SIZES if lab.options.is_quick else _SWEPT_SIZES
    works = {(SOUND, size): partial(_verify, claims, size) for size in sizes}
    return time_each(lab, f"{len(claims)} messages", works)
