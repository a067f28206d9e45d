"""Table 2 of Aranha and Pagnin, "The Simplest Multi-key Linearly Homomorphic Signature Scheme"."""

from collections.abc import Callable
from functools import partial

from sigfleet.experiments.reporting.findings import (
    Cell,
    Figure,
    Findings,
    Panel,
    SourceClaim,
    Table,
)
from sigfleet.experiments.schemes.mklhs_fleet import READINGS_EACH, Fleet, SumOf
from sigfleet.experiments.schemes.workloads import time_each
from sigfleet.experiments.trials.estimate import MICROSECONDS
from sigfleet.experiments.trials.lab import Lab

_BLS, _BN = _CURVES = "BLS12-381", "BN-382"
_PAPER_SIGNERS, _PAPER_CYCLES_PER_US = 10, 4000
_SIGNERS, _QUICK_SIGNERS = [1, 2, 4, _PAPER_SIGNERS, 32, 100], [1, 2, 4]
_SUM, _BARE, _READINGS = "the sum", "its bare arithmetic", "every reading"

# The paper's figures for mklhs, and for the scheme of Schabhüser et al.
_CYCLES = {
    ("KeyGen", _BLS): (592_454, 28_575_291),
    ("Sign", _BLS): (1_257_424, 4_137_016),
    ("Eval", _BLS): (661_664, 3_349_471),
    ("Verify", _BLS): (10_710_053, 12_770_063),
    ("KeyGen", _BN): (879_258, 42_071_481),
    ("Sign", _BN): (1_552_369, 5_643_798),
    ("Eval", _BN): (666_542, 3_346_135),
    ("Verify", _BN): (10_814_364, 14_702_224),
}
# In the paper, a sum is one point, and a scalar for each signer.
_POINT_BYTES, _SCALAR_BYTES = 48, {_BLS: 32, _BN: 48}

_NOTES = [
    f"As in the paper, each signer has {READINGS_EACH} readings, and weights have 32 bits. Times "
    "are CPU time in one process. Verifying a sum starts from the program's text and a loaded "
    "keyring, with no hash kept from an earlier run. Its bare arithmetic is the same hashes, "
    "multiplications and pairings, as calls of the kernel on arguments that are ready.",
    "Published times are the cycles of Aranha and Pagnin (2019) at their 4 GHz Core i7-6700K. Our "
    "Sign does twice their work, since a second point covers the whole message; it writes no label "
    "to a disk here. The scheme of Schabhüser et al. is not implemented, and is only quoted.",
]


def run(lab: Lab) -> Findings:
    counts = _QUICK_SIGNERS if lab.options.is_quick else _SIGNERS
    fleets = [Fleet(curve, counts[-1], lab.options.seed) for curve in _CURVES]
    sums = {fleet.curve: [SumOf(fleet, signers) for signers in counts] for fleet in fleets}
    panels = [_sweep(lab, curve, each) for curve, each in sums.items()]
    paper_sized = {
        curve: each[counts.index(min(_PAPER_SIGNERS, counts[-1]))] for curve, each in sums.items()
    }
    tables = [
        _sums_table(sums, panels),
        _operations(lab, paper_sized),
        _sizes(paper_sized),
    ]
    caption = f"Each signer has {READINGS_EACH} readings."
    figure = Figure("mklhs", "Time to verify", caption, "signers", "CPU ms", [panels])
    are_as_published = all(
        len(each.signature) == _published_bytes(curve, each.signers)
        for curve, own in sums.items()
        for each in own
    )
    example = paper_sized[_BLS]
    measured = f"{len(example.signature)} bytes for {example.signers} signers on {_BLS}"
    claim = SourceClaim(
        "Aranha and Pagnin 2019",
        "A sum is one point, and a scalar a signer",
        measured,
        are_as_published,
    )
    return Findings("mklhs", "mklhs: signed sums", _NOTES, [figure], tables, claims=[claim])


def _sweep(lab: Lab, curve: str, sums: list[SumOf]) -> Panel:
    forms = {_SUM: SumOf.verify, _BARE: SumOf.verify_bare, _READINGS: SumOf.verify_readings}
    works = {(name, s.signers): partial(run, s) for s in sums for name, run in forms.items()}
    return time_each(lab, curve, works)


def _sums_table(sums: dict[str, list[SumOf]], panels: list[Panel]) -> Table:
    rows: list[list[Cell]] = []
    for panel in panels:
        times = panel.by_label()
        for each in sums[panel.title]:
            whole, bare, singly = (times[name][each.signers] for name in (_SUM, _BARE, _READINGS))
            sizes = each.signers, len(each.signature), each.bytes_of_readings
            sum_times = whole.median, whole.spread, bare.median, whole.median / bare.median
            rows.append([panel.title, *sizes, *sum_times, singly.median])
    columns = ["curve", "signers", "sum_bytes", "readings_bytes", "sum_ms", "spread_pct"]
    columns += ["bare_ms", "ratio", "readings_ms"]
    caption = "Signature bytes and time to verify, for one sum and for the readings that it covers."
    return Table("mklhs-sums", "Sums by number of signers", caption, columns, rows)


def _operations(lab: Lab, sums: dict[str, SumOf]) -> Table:
    # Each function, and the number of readings or signers that its time is divided by.
    works: dict[tuple[str, str], tuple[Callable[[], bool], int]] = {}
    for curve, each in sums.items():
        works["KeyGen", curve] = each.fleet.make_key, 1
        works["Sign", curve] = each.fleet.sign, READINGS_EACH
        works["Eval", curve] = each.combine, each.signers
        works["Verify", curve] = each.verify, each.signers
    seconds = lab.time_locally("operations", {key: work for key, (work, _) in works.items()})
    rows: list[list[Cell]] = []
    for (operation, curve), (_, units) in works.items():
        time = seconds[operation, curve].scaled(MICROSECONDS / units)
        published = (cycles / _PAPER_CYCLES_PER_US for cycles in _CYCLES[operation, curve])
        rows.append([curve, operation, time.median, time.spread, *published])
    columns = ["curve", "operation", "us", "spread_pct", "published_us", "schabhuser_published_us"]
    caption = f"Eval and Verify are for each of {sums[_BLS].signers} signers; the paper has 10."
    return Table("mklhs-operations", "The paper's Table 2", caption, columns, rows)


def _sizes(sums: dict[str, SumOf]) -> Table:
    rows: list[list[Cell]] = []
    for curve, each in sums.items():
        t = each.signers
        for name, signature, signers in [
            ("a reading", each.claims[0].signature, 1),
            (f"{t} signers", each.signature, t),
        ]:
            published = _published_bytes(curve, signers), _schabhuser_bytes(signers)
            rows.append([curve, name, len(signature), *published])
    columns = ["curve", "signature_of", "bytes", "published", "schabhuser_published"]
    caption = (
        "The paper's reading is a point and the value. Ours leaves the value in the message, and "
        "adds a point for the rest of the message, and the names of its fields."
    )
    return Table("mklhs-sizes", "Signature sizes", caption, columns, rows)


def _published_bytes(curve: str, signers: int) -> int:
    return _POINT_BYTES + _SCALAR_BYTES[curve] * signers


def _schabhuser_bytes(signers: int) -> int:
    return 144 + 240 * signers
